//! Tests finding things: in the audit trail, among operations, and by their names.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused, wider_inventory};

use super::Visitor;
use crate::api::{faults_of, with};

fn routes(numbers: std::ops::Range<u32>) -> Value {
    numbers
        .map(|number| json!({"prefix": format!("10.1.{number}.0/24")}))
        .collect()
}

#[tokio::test]
async fn the_audit_trail_shows_only_what_changed_and_says_when_it_cuts() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = with(
        connection_body(&trunk, 100),
        json!({"ipv4StaticRoutes": routes(0..250)}),
    );
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    cloud
        .update(&connection, json!({"ipv4StaticRoutes": routes(1..250)}))
        .await
        .succeeds()
        .await;

    let token = cloud
        .token_with("owner", "admin", json!({"folderId": cloud.folder}))
        .await;
    let owner = Visitor::new(&cloud, &token).await;
    let page = owner.get(&format!("/ui/resources/{}", connection.id)).await;
    let link = page
        .links()
        .find(|link| link.starts_with("/ui/audit?target="))
        .unwrap();
    owner.get(&link).await.says(&[
        "1 line − ipv4StaticRoutes 10.1.0.0/24 2",
        "These are the first 200 of 26",
    ]);
}

#[tokio::test]
async fn the_audit_trail_is_searched_by_time_and_by_a_name_old_or_new() {
    let cloud = TestCloud::start().await;
    let network = cloud
        .create(path::NETWORKS, json!({"name": "first-name"}))
        .await
        .succeeds()
        .await;
    cloud
        .update(&network, json!({"name": "second-name"}))
        .await
        .succeeds()
        .await;
    cloud.active_network().await;
    let list = async |query: &str| {
        cloud
            .admin
            .get::<Value>(&format!("/admin/v1/audit?{query}"))
            .await
    };
    let actions = async |query: &str| {
        let entries = list(query).await.unwrap()["entries"].take();
        let entries = entries.as_array().cloned().unwrap_or_default();
        entries
            .iter()
            .map(|entry| entry["action"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for name in ["FIRST", "second"] {
        assert_eq!(
            actions(&format!("name={name}")).await,
            ["network.Update", "network.Create"]
        );
    }
    let renamed = list("name=first").await.unwrap()["entries"][0]["time"].take();
    let renamed = renamed.as_str().unwrap();
    assert_eq!(
        actions(&format!("name=first&since={renamed}")).await,
        ["network.Update"]
    );
    assert_eq!(
        actions(&format!("name=first&until={renamed}")).await,
        ["network.Create"]
    );
    assert_eq!(faults_of(list("since=soon").await), ["since INVALID_VALUE"]);

    let admin = Visitor::new(&cloud, &cloud.accounts.tokens.admin).await;
    let page = admin
        .get("/ui/audit?name=first&since=2020-01-01T00:00&until=2099-01-01T00:00")
        .await;
    page.says(&["network.Update second-name"]);
    admin
        .get("/ui/audit?until=2020-01-01T00:00")
        .await
        .says(&["No entry matches"]);
    let backwards = admin
        .get("/ui/audit?since=2021-01-01T00:00&until=2020-01-01T00:00")
        .await;
    backwards.says(&["Give a time after the start"]);
    assert_eq!(backwards.input("since"), "2021-01-01T00:00");
}

#[tokio::test]
async fn operations_are_found_and_counted_by_cluster_device_and_the_start_of_an_id() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await;
    let mut orders = Vec::new();
    let switches = [
        ("ams-1-a", "ams-access-1"),
        ("ams-1-a", "ams-access-3"),
        ("ams-1-b", "ams-access-2"),
    ];
    for (cluster, switch) in switches {
        let pinned = json!({"pinned": {"clusterId": cluster, "accessDeviceName": switch, "portNames": ["port1"]}});
        let order = cloud
            .create(path::TRUNKS, with(cloud.trunk_body("ams-1"), pinned))
            .await;
        order.succeeds().await;
        orders.push(order);
    }
    let connection = cloud
        .order_connection(&orders[0].succeeds().await, 100)
        .await;
    connection.succeeds().await;
    orders.push(connection);

    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    for (parameter, text, expected) in [
        ("clusterId", "ams-1-a", [true, true, false, true]),
        ("deviceName", "ams-edge-1", [true, true, false, true]),
        ("deviceName", "ams-access-1", [true, false, false, true]),
        ("deviceName", "ams-access-3", [false, true, false, false]),
        ("idPrefix", &orders[2].id[..12], [false, false, true, false]),
    ] {
        let query = format!("{parameter}={text}");
        let listed: Value = cloud
            .support
            .get(&format!("/operations?{query}"))
            .await
            .unwrap();
        let page = support.get(&format!("/ui/operations?q={text}")).await;
        for shown in [&listed.to_string(), &page.html] {
            let found: Vec<_> = orders
                .iter()
                .map(|order| shown.contains(&order.id))
                .collect();
            assert_eq!(found, expected, "{query}");
        }
        let count = expected.iter().filter(|is_listed| **is_listed).count();
        let counted: Value = cloud
            .support
            .get(&format!("/operations:count?{query}"))
            .await
            .unwrap();
        assert_eq!(counted, json!({"count": count.to_string()}));
        page.says(&[&format!("{count} operation"), "Unfinished 0"]);
    }
    refused(
        cloud.tenant.get("/operations?clusterId=ams-1-a").await,
        Reason::PermissionDenied,
    );
}

#[tokio::test]
async fn the_search_finds_the_parts_of_the_network_and_folders() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let mark = json!({"names": ["port9"], "mark": "RESERVED", "note": "For the new bank"});
    cloud
        .support
        .post::<Value>("/inventory/v1/devices/ams-access-1:markPorts", &mark)
        .await
        .unwrap();
    let folder = json!({"organizationId": cloud.organization, "name": "staging"});
    cloud
        .admin
        .post::<Value>("/admin/v1/folders", &folder)
        .await
        .unwrap();

    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    let reserved = "ams-access-1/port9 in ams-1-a Port mark RESERVED For the new bank";
    for (text, expected) in [
        ("AMS-EDGE-1", "ams-edge-1 in ams-1-a Device"),
        ("fra-1", "fra-1 fra Point of presence"),
        ("ams-1", &trunk.id),
        ("carr", "carrier Carrier Partner"),
        ("stag", "tenant-a/staging Folder"),
        ("ams-access-1/port9", reserved),
        ("reserved", reserved),
        ("new+bank", reserved),
        ("ams-access-1+port10", "ams-access-1/port10 in ams-1-a Port"),
    ] {
        support
            .get(&format!("/ui/search?find={text}"))
            .await
            .says(&[expected]);
    }
}

#[tokio::test]
async fn refusals_and_limbo_show_names_and_a_deleted_resource_has_a_page() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = with(connection_body(&trunk, 100), json!({"name": "head-office"}));
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let tenant = Visitor::new(&cloud, &cloud.accounts.tenants[0].token).await;
    let delete_trunk = format!("/ui/forms/delete?id={}", trunk.id);
    tenant
        .post(&delete_trunk, &[])
        .await
        .says(&["is used by private connection head-office (prc"]);
    cloud
        .update(&trunk, json!({"deletionProtection": true}))
        .await
        .succeeds()
        .await;
    tenant
        .post(&delete_trunk, &[])
        .await
        .says(&["Set “Protect it from deletion” to false"]);

    cloud
        .cluster_command("devices/ams-edge-1:takeOutOfService")
        .await;
    cloud.delete(&connection).await.succeeds().await;
    let support = Visitor::new(&cloud, &cloud.accounts.tokens.support).await;
    support
        .get("/ui/clusters/ams-1-a")
        .await
        .says(&["Hand-off VLAN 1000 head-office"]);
    let address = format!("/ui/resources/{}", connection.id);
    tenant
        .get(&address)
        .await
        .says(&["head-office Deleted", "Delete private connection"]);
    let stranger = Visitor::new(&cloud, &cloud.accounts.tenants[1].token).await;
    assert_eq!(stranger.get(&address).await.status, 404);
    cloud
        .cluster_command("devices/ams-edge-1:returnToService")
        .await;
}
