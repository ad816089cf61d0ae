//! The manual's module, and the data sources.

use std::fs;

use serde_json::{Value, json};
use trunkline_tests::{in_repository, path};

use super::workspace::Workspace;

const DATA_SOURCES: &str = r#"
data "trunkline_point_of_presences" "all" {}
data "trunkline_partners" "all" {}
data "trunkline_customer_config" "router" {
  connection_id = module.link.connections["frankfurt"].id
  platform      = "frr"
  interface     = "eth7"
  prefixes      = ["192.168.1.0/24", "192.168.2.0/24"]
}
"#;

#[tokio::test]
async fn a_tenant_builds_a_redundant_link_with_the_manuals_module() {
    let page = fs::read_to_string(in_repository("docs/links/terraform.md")).unwrap();
    let blocks = page
        .split("```hcl\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let example = blocks
        .into_iter()
        .find(|block| block.contains("module \"link\""))
        .unwrap();
    let mut workspace = Workspace::start("").await;
    workspace.token = workspace.accounts.tenants[0].token.clone();
    for (name, pop) in [("amsterdam", "ams-1"), ("frankfurt", "fra-1")] {
        let mut trunk = workspace.trunk_body(pop);
        trunk["name"] = name.into();
        workspace.create(path::TRUNKS, trunk).await.succeeds().await;
    }
    std::os::unix::fs::symlink(
        in_repository("docs/examples/redundant-link"),
        workspace.file("redundant-link"),
    )
    .unwrap();
    workspace.write(&format!("{example}{DATA_SOURCES}"));
    fs::write(
        workspace.file("terraform.tfvars"),
        "bgp_key = \"module-key\"",
    )
    .unwrap();
    workspace.succeeds("init").await;
    let output = workspace.apply().await;
    assert!(!output.contains("Warning"), "{output}");

    assert_eq!(workspace.state("resiliency.this")["level"], "SITE");
    let sites = &workspace.state("point_of_presences.all")["point_of_presences"];
    let expected = json!({"id": "fra-1", "name": "Frankfurt", "location_address": "2 Example Street", "closed": false});
    assert_eq!(sites[1], expected);
    assert_eq!(
        workspace.state("partners.all")["partners"][0]["pop_ids"],
        json!(["ams-1"])
    );
    let router = workspace.state("customer_config.router");
    for text in [
        "eth7",
        "192.168.2.0/24",
        router["key_placeholder"].as_str().unwrap(),
    ] {
        assert!(
            !text.is_empty() && router["config"].as_str().unwrap().contains(text),
            "{router}"
        );
    }
    let state = fs::read_to_string(workspace.file("terraform.tfstate")).unwrap();
    assert!(!state.contains("module-key"));

    workspace.edit(&[("\"amsterdam\", ", "")]);
    let output = workspace.succeeds("apply -auto-approve").await;
    assert!(output.contains("One failure can cut this link"), "{output}");
    workspace.edit(&[("[\"frankfurt\"]\n", "[\"frankfurt\", \"nowhere\"]\n")]);
    let output = workspace.fails("plan").await;
    assert!(output.contains("no trunk named nowhere"), "{output}");
    workspace.edit(&[(", \"nowhere\"", "")]);
    workspace.succeeds("destroy -auto-approve").await;
    assert_eq!(workspace.list(path::PRIVATE).await, [Value::Null; 0]);
    workspace.finish().await;
}
