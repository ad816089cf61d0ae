//! Takes a whole link from its creation to its destruction.

use std::fs;

use serde_json::{Value, json};
use trunkline_tests::path;

use super::workspace::{TRUNK, Workspace};

const LINK: &str = include_str!("link.tf");
const ADDRESSES: [&str; 7] = [
    "trunk_connection.main",
    "private_connection.office",
    "public_connection.storage",
    "network.main",
    "subnet.main",
    "routing_instance.main",
    "routing_instance_attachment.office",
];
const COLLECTIONS: [&str; 6] = [
    path::TRUNKS,
    path::PRIVATE,
    path::PUBLIC,
    path::NETWORKS,
    path::SUBNETS,
    path::INSTANCES,
];

#[tokio::test]
async fn a_link_is_created_updated_in_place_and_destroyed() {
    let workspace = Workspace::start(LINK).await;
    workspace.apply().await;
    let ids = ADDRESSES.map(|address| workspace.id(address));
    let office = workspace.resource(path::PRIVATE, "private_connection.office");
    let storage = workspace.resource(path::PUBLIC, "public_connection.storage");
    assert_eq!(
        workspace.get(&office).await["ipv4Peering"]["peerBgpAsn"],
        "4200000001"
    );
    let allotted = workspace.get(&storage).await;
    let state = workspace.state("public_connection.storage");
    assert_eq!(
        state["ipv4_peering"]["peer_ip"],
        allotted["ipv4Peering"]["peerIp"]
    );
    assert_eq!(state["vlan_id"], 2);

    let body = json!({"organizationId": workspace.organization, "name": "second"});
    let folder: Value = workspace
        .admin
        .post("/admin/v1/folders", &body)
        .await
        .unwrap();
    workspace.edit(&[
        (
            "= var.folder\n  name        =",
            &format!("= {}\n  name =", folder["id"]),
        ),
        ("CAPACITY_1000_MBPS", "2G"),
        ("\"100\"", "200"),
        ("10.9.0.", "10.8.0."),
        ("mtu                 = 8910", ""),
        ("labels              = {}", "labels = { team = \"net\" }"),
        (", { prefix = \"192.168.1.0/24\" }", ""),
        (
            "standby = false, prefix_limit = 500, bfd = { interval_ms = 300 }",
            "local_asn = 64999",
        ),
        (
            "ipv4_nat_address_count       = 1",
            "ipv4_nat_address_count = 2\nuntagged = true",
        ),
        ("= \"zone-a\"\n", "= \"zone-b\"\n"),
        ("\"10.128.0.0/24\"] } }", "\"10.128.1.0/24\"] } }"),
    ]);
    let updates: Value = ADDRESSES[..6]
        .iter()
        .map(|address| (*address, "update"))
        .collect();
    assert_eq!(workspace.plan().await, updates);
    workspace.apply().await;
    assert_eq!(ADDRESSES.map(|address| workspace.id(address)), ids);
    let changed = workspace.get(&office).await;
    assert_eq!(changed["vlanId"], "200");
    assert_eq!(changed["ipv4Peering"]["peerIp"], "10.8.0.2");
    assert_eq!(changed["bgpOptions"], json!({"localAsn": "64999"}));
    assert_eq!(changed["mtu"], Value::Null);
    assert_eq!(
        workspace.state("private_connection.office")["ipv4_peering"]["cloud_bgp_asn"],
        64999
    );
    let state = workspace.state("public_connection.storage");
    assert_eq!(state["ipv4_nat_addresses"].as_array().unwrap().len(), 2);
    assert_eq!(state["vlan_id"], Value::Null);
    assert_eq!(
        workspace.get(&storage).await["ipv4Peering"],
        allotted["ipv4Peering"]
    );
    assert_eq!(
        workspace.list(path::NETWORKS).await[0]["folderId"],
        folder["id"]
    );
    assert_eq!(workspace.list(path::SUBNETS).await[0]["zoneId"], "zone-b");
    // The update of the routing instance has left its attachment alone.
    let members = &workspace.list(path::INSTANCES).await[0]["cicPrivateConnectionInfo"];
    assert_eq!(*members, json!([{"cicPrivateConnectionId": office.id}]));

    workspace.succeeds("destroy -auto-approve").await;
    for collection in COLLECTIONS {
        assert_eq!(workspace.list(collection).await, [Value::Null; 0]);
    }
    workspace.finish().await;
}

#[tokio::test]
async fn a_link_is_imported_and_what_changes_outside_shows_in_the_plan() {
    let workspace = Workspace::start(LINK).await;
    workspace.succeeds("apply -auto-approve").await;
    let import = |address| {
        format!(
            "import {{\nto = trunkline_{address}\nid = {:?}\n}}\n",
            workspace.id(address)
        )
    };
    fs::write(workspace.file("imports.tf"), ADDRESSES.map(import).concat()).unwrap();
    fs::remove_file(workspace.file("terraform.tfstate")).unwrap();
    let output = workspace.apply().await;
    assert!(
        output.contains("7 imported, 0 added, 0 changed, 0 destroyed"),
        "{output}"
    );
    fs::remove_file(workspace.file("imports.tf")).unwrap();

    let office = workspace.resource(path::PRIVATE, "private_connection.office");
    let instance = workspace.resource(path::INSTANCES, "routing_instance.main");
    let subnet = workspace.resource(path::SUBNETS, "subnet.main");
    let reordered = json!({"v4CidrBlocks": ["10.128.0.0/24", "10.128.1.0/24"]});
    workspace.update(&subnet, reordered).await.succeeds().await;
    workspace.assert_plan_is_empty().await;
    workspace
        .update(&office, json!({"bgpOptions": {"standby": true}}))
        .await
        .succeeds()
        .await;
    let member = json!({"cicPrivateConnectionId": office.id});
    workspace
        .post_verb(&instance, "removePrivateConnection", member)
        .await
        .succeeds()
        .await;
    workspace.delete(&subnet).await.succeeds().await;
    let expected = json!({
        "private_connection.office": "update",
        "routing_instance_attachment.office": "create",
        "subnet.main": "create",
    });
    assert_eq!(workspace.plan().await, expected);
    workspace.apply().await;
    assert_eq!(
        workspace.get(&office).await["bgpOptions"]["standby"],
        Value::Null
    );
    assert_ne!(workspace.id("subnet.main"), subnet.id);
    workspace.finish().await;
}

#[tokio::test]
async fn ten_attachments_are_made_and_removed_in_parallel() {
    let config = r#"
resource "trunkline_private_connection" "branch" {
  count               = 10
  name                = "branch-${count.index}"
  trunk_connection_id = trunkline_trunk_connection.main.id
  ipv4_peering        = { peer_bgp_asn = 65001 }
}
resource "trunkline_routing_instance" "main" {
  folder_id = var.folder
  name      = "main"
}
resource "trunkline_routing_instance_attachment" "branch" {
  count                     = 10
  routing_instance_id       = trunkline_routing_instance.main.id
  cic_private_connection_id = trunkline_private_connection.branch[count.index].id
}
"#;
    let workspace = Workspace::start(&format!("{TRUNK}{config}")).await;
    workspace
        .set_quotas(json!({"privateConnectionsPerTrunk": 10, "connectionsPerRoutingInstance": 10}))
        .await;
    workspace.apply().await;
    let members = &workspace.list(path::INSTANCES).await[0]["cicPrivateConnectionInfo"];
    assert_eq!(members.as_array().unwrap().len(), 10);
    workspace.succeeds("destroy -auto-approve").await;
    assert_eq!(workspace.list(path::PRIVATE).await, [Value::Null; 0]);
    workspace.finish().await;
}
