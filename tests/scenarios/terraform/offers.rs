//! A partner offers a trunk and a tenant accepts it, each with its own token.

use std::fs;

use serde_json::{Value, json};
use trunkline_tests::path;

use super::workspace::Workspace;

const OFFERS: &str = "/cic/v1/trunkOffers";

const OFFER: &str = r#"
provider "trunkline" {
  alias = "partner"
  token = "PARTNER_TOKEN"
}
resource "trunkline_trunk_offer" "office" {
  provider             = trunkline.partner
  partner_id           = "example-carrier"
  point_of_presence_id = "ams-1"
  capacity             = "500M"
  organization_id      = "ORGANIZATION"
}
"#;

const ACCEPTANCE: &str = r#"
resource "trunkline_trunk_offer_acceptance" "office" {
  trunk_offer_id = trunkline_trunk_offer.office.id
  folder_id      = var.folder
  name           = "office"
}
"#;

#[tokio::test]
async fn an_offer_is_made_once_accepted_imported_and_destroyed() {
    let mut workspace = Workspace::start("").await;
    workspace.token = workspace.accounts.tenants[0].token.clone();
    let partner = workspace
        .token_with("sales", "partner", json!({"partnerId": "example-carrier"}))
        .await;
    let offer = OFFER
        .replace("PARTNER_TOKEN", &partner)
        .replace("ORGANIZATION", &workspace.organization);
    let forget = || fs::remove_file(workspace.file("terraform.tfstate")).unwrap();
    workspace.write(&offer);
    workspace.succeeds("apply -auto-approve").await;
    workspace.succeeds("destroy -auto-approve").await;
    assert_eq!(workspace.list(OFFERS).await[0]["status"], "WITHDRAWN");

    // An apply that is killed loses its state in the same way.
    workspace.succeeds("apply -auto-approve").await;
    forget();
    workspace.write(&format!("{offer}{ACCEPTANCE}"));
    workspace.apply().await;
    assert_eq!(workspace.list(OFFERS).await.len(), 2);
    let trunk = workspace.resource(path::TRUNKS, "trunk_offer_acceptance.office");
    assert_eq!(workspace.get(&trunk).await["capacity"], "CAPACITY_500_MBPS");
    assert_eq!(
        workspace.state("trunk_offer_acceptance.office")["trunk_connection_id"],
        trunk.id
    );

    // The offer could not be accepted again, so the trunk must stay.
    let replace = "apply -auto-approve -replace=trunkline_trunk_offer_acceptance.office";
    let output = workspace.fails(replace).await;
    assert!(output.contains("OFFER_CLOSED"), "{output}");
    assert!(workspace.exists(&trunk).await);

    let id = workspace.id("trunk_offer.office");
    forget();
    for address in ["trunk_offer.office", "trunk_offer_acceptance.office"] {
        workspace
            .succeeds(&format!("import trunkline_{address} {id}"))
            .await;
    }
    workspace.assert_plan_is_empty().await;
    workspace.edit(&[("= \"office\"", "= \"head-office\"")]);
    workspace.apply().await;
    assert_eq!(workspace.get(&trunk).await["name"], "head-office");
    workspace.succeeds("destroy -auto-approve").await;
    assert_eq!(workspace.list(path::TRUNKS).await, [Value::Null; 0]);
    workspace.finish().await;
}
