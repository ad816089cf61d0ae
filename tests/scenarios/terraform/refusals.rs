//! What a plan says about a configuration that the API would refuse.

use serde_json::json;
use trunkline_tests::path;

use super::workspace::{TRUNK, Workspace};

const CONNECTION: &str = r#"
resource "trunkline_private_connection" "office" {
  name                = "office"
  trunk_connection_id = trunkline_trunk_connection.main.id
  vlan_id             = 100
  ipv4_peering        = { peer_bgp_asn = 65001 }
}
"#;

/// Checks that the plan has exactly these diagnostics, each of which is given by how it starts.
async fn assert_plan_says(workspace: &Workspace, expected: &[&str]) {
    let mut found = workspace.diagnostics().await;
    found.sort();
    let all_match = found
        .iter()
        .zip(expected)
        .all(|(found, start)| found.starts_with(start));
    assert!(all_match && found.len() == expected.len(), "{found:#?}");
}

#[tokio::test]
async fn a_plan_shows_each_refusal_at_its_attribute() {
    let link = format!("{TRUNK}{CONNECTION}");
    let workspace = Workspace::start(&link).await;
    assert_plan_says(&workspace, &[]).await;

    // The trunk's id is not known yet.
    workspace.edit(&[(
        "= 100",
        "= 5000\nipv4_static_routes = [{ prefix = \"10.1.0.1/24\" }]",
    )]);
    let faults = [
        "error | ipv4_static_routes = [{ prefix = \"10.1.0.1/24\" }] | Trunkline refuses this (INVALID_PREFIX) | ipv4_static_routes[0].prefix: ",
        "error | vlan_id = 5000 | Trunkline refuses this (OUT_OF_RANGE) | vlan_id: ",
    ];
    assert_plan_says(&workspace, &faults).await;
    workspace.write(&link);
    workspace.edit(&[("= 100", "= 100\nuntagged = true")]);
    assert_plan_says(
        &workspace,
        &["error | vlan_id = 100 | Conflicting attributes"],
    )
    .await;

    workspace.write(&link);
    workspace.edit(&[("\"1G\"", "\"100G\"")]);
    let output = workspace.fails("plan").await;
    assert!(output.contains("CAPACITY_EXCEEDS_PORT"), "{output}");
    workspace.write(&link);
    let key = "65001, peer_bgp_md5_key_wo = \"a b\", peer_bgp_md5_key_wo_version = 1";
    workspace.edit(&[("65001", key)]);
    let output = workspace.fails("plan").await;
    assert!(
        output.contains("ipv4_peering.peer_bgp_md5_key_wo: "),
        "{output}"
    );

    workspace.write(&link);
    workspace.succeeds("apply -auto-approve").await;
    workspace.edit(&[("65001", "23456")]);
    let fault = "error | ipv4_peering = { peer_bgp_asn = 23456 } | Trunkline refuses this (ASN_RESERVED) | ipv4_peering.peer_bgp_asn: ";
    assert_plan_says(&workspace, &[fault]).await;

    // The same plan could free the VLAN, so only the apply fails.
    let trunk = workspace.resource(path::TRUNKS, "trunk_connection.main");
    workspace.active_connection(&trunk, 200).await;
    workspace.edit(&[("23456", "65001"), ("= 100", "= 200")]);
    assert_plan_says(
        &workspace,
        &["warning | vlan_id = 200 | Trunkline refuses this (VLAN_TAKEN)"],
    )
    .await;
    let output = workspace.fails("apply -auto-approve").await;
    assert!(
        output.contains("Error: Trunkline refuses this (VLAN_TAKEN)"),
        "{output}"
    );

    // A limit that only fits the trunk's new capacity must not block the plan.
    workspace.edit(&[
        ("= 200", "= 100\nbandwidth_limit_mbps = 1500"),
        ("\"1G\"", "\"2G\"\ndeletion_protection = true"),
    ]);
    workspace.apply().await;
    for command in ["destroy", "apply -replace=trunkline_trunk_connection.main"] {
        let output = workspace.fails(&format!("{command} -auto-approve")).await;
        assert!(output.contains("The resource is protected"), "{output}");
    }
    assert_eq!(workspace.list(path::PRIVATE).await.len(), 2);
    workspace.finish().await;
}

#[tokio::test]
async fn a_viewer_can_plan_and_wrong_settings_lose_no_state() {
    let mut workspace = Workspace::start(TRUNK).await;
    workspace.succeeds("apply -auto-approve").await;
    let url = workspace.url().to_owned();
    for (settings, advice) in [
        (
            format!("api = \"{url}/wrong\""),
            "Cannot use Trunkline's API",
        ),
        ("token = \"wrong\"".to_owned(), "token: "),
        (
            "api = \"http://trunkline.invalid\"".to_owned(),
            "or set allow_plain_http",
        ),
        ("timeout = \"soon\"".to_owned(), "timeout: write one like"),
    ] {
        workspace.write(&format!("{TRUNK}provider \"trunkline\" {{ {settings} }}"));
        let output = workspace.fails("apply -refresh-only -auto-approve").await;
        assert!(output.contains(advice), "{output}");
    }
    assert_eq!(workspace.state("trunk_connection.main")["name"], "main");

    workspace.token = workspace
        .token_with("reviewer", "viewer", json!({"folderId": workspace.folder}))
        .await;
    workspace.write(&format!("{TRUNK}{CONNECTION}"));
    assert_eq!(
        workspace.plan().await,
        json!({"private_connection.office": "create"})
    );
    let output = workspace
        .fails("import trunkline_private_connection.office ../networks")
        .await;
    assert!(output.contains("is not an id"), "{output}");
    workspace.finish().await;
}
