//! An apply that is killed or times out, and the takeover with which the next one resumes.

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline_tests::{eventually, path, until};

use super::workspace::{TRUNK, Workspace};

const CONNECTION: &str = r#"
resource "trunkline_private_connection" "office" {
  name                = "office"
  trunk_connection_id = trunkline_trunk_connection.main.id
  ipv4_peering        = { peer_bgp_asn = 65001, peer_bgp_md5_key = "first-key" }
}
"#;

const NETWORK: &str = r#"
resource "trunkline_network" "main" {
  folder_id = var.folder
  name      = "main"
}
"#;

/// Starts an apply that cannot end, and signals it once a resource of the collection has this status.
async fn stop_apply(workspace: &Workspace, signal: Signal, collection: &str, status: &str) {
    workspace.cluster_command("clusters/fra-1-a:pause").await;
    let mut apply = workspace.spawn("apply -auto-approve");
    eventually("the order is accepted", async || {
        assert_eq!(apply.exit_status(), None, "{}", apply.output());
        workspace
            .list(collection)
            .await
            .iter()
            .any(|it| it["status"] == status)
    })
    .await;
    apply.signal(signal);
    let status = until("the apply has ended", async || apply.exit_status()).await;
    assert!(!status.success());
}

/// Applies again while the stopped apply's operation is still unfinished.
async fn resume_apply(workspace: &Workspace) {
    let mut apply = workspace.spawn("apply -auto-approve");
    // Terraform ends the line with these dots when it starts to create or to modify or to destroy.
    apply.wait_for_output("ing...").await.unwrap();
    workspace.cluster_command("clusters/fra-1-a:resume").await;
    let status = until("the apply has ended", async || apply.exit_status()).await;
    assert!(status.success(), "{}", apply.output());
    workspace.assert_plan_is_empty().await;
}

#[tokio::test]
async fn a_killed_apply_that_is_run_again_makes_nothing_twice() {
    let lag = "lag_direct_joint = { transceiver_type = \"10GBASE-LR\", lag_allocation_settings = { lag_size = 1 } }";
    let workspace = Workspace::start(&format!("{TRUNK}{NETWORK}")).await;
    workspace.edit(&[(
        "single_port_direct_joint = { transceiver_type = \"10GBASE-LR\" }",
        lag,
    )]);
    stop_apply(&workspace, Signal::KILL, path::TRUNKS, "CREATING").await;
    resume_apply(&workspace).await;
    for (collection, address) in [
        (path::TRUNKS, "trunk_connection.main"),
        (path::NETWORKS, "network.main"),
    ] {
        let ids = Vec::from_iter(
            workspace
                .list(collection)
                .await
                .iter()
                .map(|it| it["id"].clone()),
        );
        assert_eq!(ids, [workspace.id(address)]);
    }

    workspace.edit(&[("lag_size = 1", "lag_size = 2")]);
    stop_apply(&workspace, Signal::KILL, path::TRUNKS, "UPDATING").await;
    resume_apply(&workspace).await;
    let joint = &workspace.list(path::TRUNKS).await[0]["lagDirectJoint"];
    assert_eq!(
        joint["lagAllocationSettings"]["lagInfo"]["portNames"],
        json!(["port1", "port2"])
    );

    workspace.write("");
    stop_apply(&workspace, Signal::KILL, path::TRUNKS, "DELETING").await;
    resume_apply(&workspace).await;
    assert_eq!(workspace.list(path::TRUNKS).await, [Value::Null; 0]);
    workspace.finish().await;
}

#[tokio::test]
async fn after_ctrl_c_a_timeout_or_a_rollback_the_next_apply_goes_on() {
    let workspace = Workspace::start(TRUNK).await;
    stop_apply(&workspace, Signal::INT, path::TRUNKS, "CREATING").await;
    workspace.write(&format!(
        "{TRUNK}provider \"trunkline\" {{ timeout = \"100ms\" }}"
    ));
    let output = workspace.fails("apply -auto-approve").await;
    assert!(output.contains("Not done after 100ms"), "{output}");
    workspace.write(TRUNK);
    resume_apply(&workspace).await;
    assert_eq!(workspace.list(path::TRUNKS).await.len(), 1);

    workspace.write(&format!("{TRUNK}{CONNECTION}"));
    workspace
        .set_faults("fra-edge-1", json!({"rejectContaining": "65001"}))
        .await;
    let output = workspace.fails("apply -auto-approve").await;
    assert!(
        output.contains("DEVICE_REJECTED") && !output.contains("first-key"),
        "{output}"
    );
    workspace.set_faults("fra-edge-1", json!({})).await;
    workspace.apply().await;
    assert_eq!(workspace.list(path::PRIVATE).await.len(), 1);
    workspace.finish().await;
}

#[tokio::test]
async fn a_create_takes_over_nothing_that_belongs_to_another_block_or_to_a_person() {
    let workspace = Workspace::start(NETWORK).await;
    workspace.succeeds("apply -auto-approve").await;
    let first = workspace.id("network.main");
    let copy = NETWORK.replace(
        "\"trunkline_network\" \"main\"",
        "\"trunkline_network\" \"copy\"",
    );
    workspace.write(&format!("{NETWORK}{copy}"));
    let output = workspace.fails("plan").await;
    assert!(output.contains("Two resources are the same"), "{output}");

    // The old name is free for a new block, but only once the rename is applied.
    workspace.write(&(NETWORK.replace("= \"main\"", "= \"renamed\"") + &copy));
    let output = workspace.fails("plan").await;
    assert!(output.contains("The name is not free yet"), "{output}");
    workspace.write(&NETWORK.replace("= \"main\"", "= \"renamed\""));
    workspace.succeeds("apply -auto-approve").await;
    workspace.write(&(NETWORK.replace("= \"main\"", "= \"renamed\"") + &copy));
    workspace.succeeds("apply -auto-approve").await;
    assert_eq!(workspace.id("network.main"), first);
    assert_ne!(workspace.id("network.copy"), first);

    // A block that gets another address is deleted and created at once. Either may come first.
    workspace.edit(&[("\"copy\"", "\"moved\"")]);
    workspace.apply().await;
    let moved = workspace.id("network.moved");
    workspace
        .succeeds("apply -auto-approve -replace=trunkline_network.moved")
        .await;
    let replaced = workspace.id("network.moved");
    assert_ne!(replaced, moved);
    workspace.edit(&[(
        "\"moved\" {",
        "\"moved\" {\nlifecycle { create_before_destroy = true }",
    )]);
    let output = workspace
        .succeeds("apply -auto-approve -replace=trunkline_network.moved")
        .await;
    assert!(output.contains("Not deleted"), "{output}");
    assert!(
        workspace
            .exists(&workspace.resource(path::NETWORKS, "network.moved"))
            .await
    );

    workspace
        .create(path::NETWORKS, json!({"name": "by-hand"}))
        .await
        .succeeds()
        .await;
    workspace.write(&copy.replace("= \"main\"", "= \"by-hand\""));
    let output = workspace.fails("apply -auto-approve").await;
    assert!(
        output.contains("Error: Trunkline refuses this (NAME_TAKEN)"),
        "{output}"
    );
    workspace.finish().await;
}

#[tokio::test]
async fn an_object_that_a_failed_apply_left_behind_does_not_delete_its_successor() {
    const DEPENDENT: &str = r#"
        resource "terraform_data" "dependent" {
          triggers_replace = trunkline_network.main.created_at
          provisioner "local-exec" { command = "test ! -e broken" }
        }"#;
    let workspace = Workspace::start(&format!("{NETWORK}{DEPENDENT}")).await;
    workspace.edit(&[(
        "\"main\" {",
        "\"main\" {\nlifecycle { create_before_destroy = true }",
    )]);
    workspace.succeeds("apply -auto-approve").await;
    let network = workspace.resource(path::NETWORKS, "network.main");
    std::fs::write(workspace.file("broken"), "").unwrap();
    workspace
        .fails("apply -auto-approve -replace=trunkline_network.main")
        .await;
    std::fs::remove_file(workspace.file("broken")).unwrap();

    let output = workspace.fails("apply -auto-approve").await;
    assert!(output.contains("has one resource twice"), "{output}");
    workspace.succeeds("state rm trunkline_network.main").await;
    let import = format!("import trunkline_network.main {}", network.id);
    workspace.succeeds(&import).await;
    workspace.apply().await;
    assert!(workspace.exists(&network).await);
    workspace.finish().await;
}
