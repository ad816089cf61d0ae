//! Tests LAGs, trunks on a partner's port, and the choice of a cluster for a new trunk.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{Cloud, Order, TestCloud, path, refused};

use super::with;

async fn order_lag(cloud: &Cloud, size: u8) -> Order {
    let lag = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": size}});
    cloud
        .create(
            path::TRUNKS,
            json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_20_GBPS", "lagDirectJoint": lag}),
        )
        .await
}

async fn order_partner_trunk(cloud: &Cloud, capacity: &str) -> Order {
    cloud
        .create(
            path::TRUNKS,
            json!({"pointOfPresenceId": "ams-1", "capacity": capacity, "partnerJointInfo": {"partnerId": "carrier"}}),
        )
        .await
}

/// Moves Frankfurt's cluster to Amsterdam, which then has two.
fn two_clusters(inventory: &mut Value) {
    let second = inventory["points_of_presence"][1]["clusters"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    inventory["points_of_presence"][0]["clusters"]
        .as_array_mut()
        .unwrap()
        .push(second);
}

#[tokio::test]
async fn a_lag_is_on_one_switch_or_takes_nothing() {
    let builder = TestCloud::builder().ports(3).with(|builder| {
        builder.inventory["points_of_presence"][1]["clusters"][0]["devices"][1]["ports"][0]["name"] =
            "port[1-2]".into();
        two_clusters(&mut builder.inventory);
    });
    let cloud = builder.start().await;
    let status = order_lag(&cloud, 4)
        .await
        .fails_with(Reason::NoFreePort)
        .await;
    assert!(
        status
            .message
            .ends_with("The most that is free on one switch: 3 × 10GBASE-LR."),
        "{}",
        status.message
    );
    assert_eq!(cloud.pool("ams-1-a", "PORT").await, [3, 0, 0]);

    let joint = cloud
        .get(&order_lag(&cloud, 3).await.succeeds().await)
        .await["lagDirectJoint"]
        .take();
    assert_eq!(
        joint["lagAllocationSettings"],
        json!({"lagInfo": {"portNames": ["port1", "port2", "port3"]}})
    );
    assert_eq!(
        (
            &joint["accessDeviceName"],
            cloud.pool("ams-1-a", "PORT").await
        ),
        (&json!("ams-access-1"), [0, 3, 0])
    );
}

#[tokio::test]
async fn a_tenants_second_trunk_goes_to_another_cluster() {
    let cloud = TestCloud::builder()
        .ports(2)
        .with(|builder| two_clusters(&mut builder.inventory))
        .start()
        .await;
    let mut switches = Vec::new();
    for order in [
        cloud.order_trunk("ams-1").await,
        cloud.order_trunk("ams-1").await,
    ] {
        switches.push(
            cloud.get(&order.succeeds().await).await["singlePortDirectJoint"]["accessDeviceName"]
                .to_string(),
        );
    }
    assert_ne!(switches[0], switches[1]);
}

#[tokio::test]
async fn placement_passes_over_a_cluster_with_no_service_vlan() {
    let builder = TestCloud::builder()
        .ports(100)
        .service_vlans(100..=100)
        .with(|builder| two_clusters(&mut builder.inventory));
    let cloud = builder.start().await;
    cloud.as_stranger().active_trunk("ams-1").await;
    let trunk = cloud.active_trunk("ams-1").await;
    assert_eq!(
        cloud.get(&trunk).await["singlePortDirectJoint"]["accessDeviceName"],
        "fra-access-1"
    );
}

#[tokio::test]
async fn a_partners_port_is_sold_once_unless_the_inventory_allows_more() {
    let cloud = TestCloud::start().await;
    let first = order_partner_trunk(&cloud, "CAPACITY_5_GBPS")
        .await
        .succeeds()
        .await;
    let second = order_partner_trunk(&cloud.as_stranger(), "CAPACITY_5_GBPS")
        .await
        .succeeds()
        .await;
    assert_ne!(
        cloud.get(&first).await["partnerJointInfo"]["serviceKey"],
        cloud.as_stranger().get(&second).await["partnerJointInfo"]["serviceKey"]
    );
    assert_eq!(
        cloud.get(&first).await["partnerJointInfo"]["partnerId"],
        "carrier"
    );

    let status = order_partner_trunk(&cloud, "CAPACITY_50_MBPS")
        .await
        .fails_with(Reason::PartnerCapacityExceeded)
        .await;
    assert!(
        status
            .message
            .contains("10000 of 10000 Mbit/s are sold, so 0 are left and 50 are needed"),
        "{}",
        status.message
    );
    cloud
        .update(&first, json!({"capacity": "CAPACITY_10_GBPS"}))
        .await
        .fails_with(Reason::PartnerCapacityExceeded)
        .await;
    cloud
        .update(&first, json!({"capacity": "CAPACITY_4_GBPS"}))
        .await
        .succeeds()
        .await;
    order_partner_trunk(&cloud, "CAPACITY_1_GBPS")
        .await
        .succeeds()
        .await;

    let mut inventory = trunkline_tests::test_inventory();
    inventory["partners"][0]["joints"][0]["oversubscription"] = 1.5.into();
    cloud.put_inventory(&inventory).await.unwrap();
    order_partner_trunk(&cloud, "CAPACITY_5_GBPS")
        .await
        .succeeds()
        .await;
    refused(
        cloud
            .put_inventory(&trunkline_tests::test_inventory())
            .await,
        Reason::ResourceInUse,
    );
    let elsewhere = with(
        cloud.trunk_body("fra-1"),
        json!({"singlePortDirectJoint": null, "partnerJointInfo": {"partnerId": "carrier"}}),
    );
    assert!(
        refused(
            cloud.support.post(path::TRUNKS, &elsewhere).await,
            Reason::UnknownReference
        )
        .message
        .contains("It is in: ams-1")
    );
}

#[tokio::test]
async fn only_support_changes_capacity_and_only_the_policer_changes() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let access = cloud.device("ams-access-1");
    let edge = cloud.device("ams-edge-1");
    refused(
        cloud
            .tenant
            .patch(&trunk.to_string(), &json!({"capacity": "CAPACITY_2_GBPS"}))
            .await,
        Reason::PermissionDenied,
    );
    refused(
        cloud
            .support
            .patch(&trunk.to_string(), &json!({"capacity": "CAPACITY_20_GBPS"}))
            .await,
        Reason::CapacityExceedsPort,
    );

    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
        .await
        .succeeds()
        .await;
    let version: Value = cloud
        .netinfra
        .get("/inventory/v1/clusters/ams-1-a/versions/2")
        .await
        .unwrap();
    let commands = version["commands"]["ams-access-1"].as_str().unwrap();
    assert!(
        commands.contains("2000mbit") && !commands.contains("link "),
        "{commands}"
    );
    assert_eq!(
        (
            cloud.device("ams-access-1").commits,
            cloud.device("ams-edge-1").commits
        ),
        (access.commits + 1, edge.commits)
    );
}
