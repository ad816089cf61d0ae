//! The BGP key: as an ordinary attribute, as a write-only one, and when Terraform does not know it.

use std::fs;

use serde_json::{Value, json};
use trunkline_tests::path;

use super::workspace::Workspace;

const CONNECTION: &str = r#"
data "trunkline_trunk_connection" "main" { name = "main" }
resource "trunkline_private_connection" "office" {
  name                = "office"
  trunk_connection_id = data.trunkline_trunk_connection.main.id
  ipv4_peering        = { peer_bgp_asn = 65001, peer_bgp_md5_key = "first-key" }
}
"#;

#[tokio::test]
async fn a_key_is_never_shown_or_cleared_by_accident_and_can_stay_out_of_the_state() {
    let mut workspace = Workspace::start(CONNECTION).await;
    let mut trunk = workspace.trunk_body("fra-1");
    trunk["name"] = "main".into();
    workspace.create(path::TRUNKS, trunk).await.succeeds().await;
    let scope = json!({"folderId": workspace.folder});
    workspace.token = workspace
        .token_with("pipeline", "editor", scope.clone())
        .await;
    let output = workspace.apply().await;
    assert!(
        output.contains("(sensitive value)") && !output.contains("first-key"),
        "{output}"
    );

    let office = workspace.resource(path::PRIVATE, "private_connection.office");
    workspace
        .token_with("auditor", "viewer", scope.clone())
        .await;
    let reader = workspace
        .client_with("auditor", "secretViewer", scope.clone())
        .await;
    let key = async || {
        reader.get::<Value>(&office.to_string()).await.unwrap()["ipv4Peering"]["peerBgpMd5Key"]
            .take()
    };
    let set_key = async |key: &str| {
        let body = json!({"ipv4Peering": {"peerBgpMd5Key": key}});
        workspace.update(&office, body).await.succeeds().await;
    };
    let an_update = json!({"private_connection.office": "update"});

    // An editor cannot read the key, and its plan still shows a change of it.
    set_key("changed-by-hand").await;
    assert_eq!(workspace.plan().await, an_update);
    workspace.edit(&[("65001", "65002")]);
    workspace.apply().await;
    assert_eq!(key().await, "first-key");

    // From here on the API shows the key to Terraform.
    workspace
        .token_with("pipeline", "secretViewer", scope)
        .await;
    let write_only = "peer_bgp_md5_key_wo = \"second-key\", peer_bgp_md5_key_wo_version = 1";
    workspace.edit(&[("peer_bgp_md5_key = \"first-key\"", write_only)]);
    workspace.succeeds("plan -out=saved").await;
    assert!(
        !workspace
            .succeeds("show saved")
            .await
            .contains("second-key")
    );
    workspace.succeeds("apply saved").await;
    assert_eq!(key().await, "second-key");
    workspace.edit(&[("second-key", "third-key"), ("65002", "65003")]);
    workspace.apply().await;
    assert_eq!(key().await, "second-key");
    workspace.edit(&[("version = 1", "version = 2")]);
    workspace.succeeds("apply -auto-approve").await;
    assert_eq!(key().await, "third-key");
    set_key("").await;
    workspace.apply().await;
    assert_eq!(key().await, "third-key");
    let state = fs::read_to_string(workspace.file("terraform.tfstate")).unwrap();
    assert!(!state.contains("-key\""), "{state}");

    workspace.edit(&[(
        ", peer_bgp_md5_key_wo = \"third-key\", peer_bgp_md5_key_wo_version = 2",
        "",
    )]);
    workspace.succeeds("apply -auto-approve").await;
    assert_eq!(key().await, Value::Null);
    set_key("set-by-hand").await;
    workspace.edit(&[("65003", "65004")]);
    let output = workspace.apply().await;
    assert!(output.contains("The BGP key is not managed"), "{output}");
    assert_eq!(key().await, "set-by-hand");
    assert!(
        !workspace
            .state("private_connection.office")
            .to_string()
            .contains("set-by-hand")
    );
    workspace.finish().await;
}
