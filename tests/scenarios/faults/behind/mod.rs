//! A device stops answering and no person steps in, so Trunkline sets the device aside as behind.

mod model;

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::{Reason, diagnosis::Layer, pool::PoolState};
use trunkline_tests::{
    ResourceRef, TestCloud, connection_body, eventually, path, refused, test_inventory, until,
};

use super::{ACCESS, AMS, EDGE};

const OTHER_EDGE: &str = "ams-edge-2";
const OTHER_ACCESS: &str = "ams-access-2";

/// Starts a cloud whose Amsterdam cluster has two edges, each with a switch. A device is set aside
/// at its second failure.
async fn start() -> TestCloud {
    let mut inventory = test_inventory();
    let others = inventory["points_of_presence"][1]["clusters"][0]["devices"].to_string();
    let others = others
        .replace("fra-edge-1", OTHER_EDGE)
        .replace("fra-access-1", OTHER_ACCESS);
    let devices = inventory["points_of_presence"][0]["clusters"][0]["devices"]
        .as_array_mut()
        .unwrap();
    devices.extend(serde_json::from_str::<Vec<Value>>(&others).unwrap());
    let builder = TestCloud::builder().with(|builder| {
        builder.inventory = inventory;
        builder.settings.rollout.set_aside_after = Duration::from_millis(1);
        builder.settings.dispatch.resend_hint_after = Duration::from_millis(200);
        builder.drift_interval = Duration::from_millis(200);
    });
    builder.start().await
}

async fn trunk_on(cloud: &TestCloud, switch: &str) -> ResourceRef {
    let mut body = cloud.trunk_body("ams-1");
    body["pinned"] = json!({"clusterId": AMS, "accessDeviceName": switch, "portNames": ["port1"]});
    cloud.create(path::TRUNKS, body).await.succeeds().await
}

async fn behind(cloud: &TestCloud) -> Vec<String> {
    cloud.cluster(AMS).await.details.behind_devices
}

async fn kill(cloud: &TestCloud, device: &str) {
    cloud.set_faults(device, json!({"unreachable": true})).await;
    eventually("it is set aside", async || {
        behind(cloud).await.iter().any(|name| name == device)
    })
    .await;
}

async fn revive(cloud: &TestCloud, device: &str) {
    cloud.set_faults(device, json!({})).await;
    eventually("it has caught up", async || {
        behind(cloud).await.iter().all(|name| name != device)
    })
    .await;
}

fn new_key() -> Value {
    json!({"ipv4Peering": {"peerBgpMd5Key": "new-key"}})
}

#[tokio::test]
async fn a_dead_switch_stops_nobody_else_and_returns_by_itself() {
    let cloud = start().await;
    let trunk = trunk_on(&cloud, ACCESS).await;
    cloud
        .set_faults(OTHER_ACCESS, json!({"unreachable": true}))
        .await;
    cloud.active_connection(&trunk, 100).await;
    assert_eq!(behind(&cloud).await, [OTHER_ACCESS]);
    assert!(
        cloud
            .cluster(AMS)
            .await
            .details
            .out_of_service_devices
            .is_empty()
    );
    let placed = cloud.get(&cloud.active_trunk("ams-1").await).await;
    assert_eq!(placed["singlePortDirectJoint"]["accessDeviceName"], ACCESS);

    revive(&cloud, OTHER_ACCESS).await;
    trunk_on(&cloud, OTHER_ACCESS).await;
    let trail: Value = cloud
        .admin
        .get(&format!("/admin/v1/audit?target={OTHER_ACCESS}"))
        .await
        .unwrap();
    assert_eq!(
        [
            &trail["entries"][1]["action"],
            &trail["entries"][0]["action"]
        ],
        ["device.SetAside", "device.CatchUp"]
    );
}

#[tokio::test]
async fn no_change_is_reported_done_while_its_device_lacks_it() {
    for is_out_of_service in [false, true] {
        let cloud = start().await;
        let trunk = trunk_on(&cloud, ACCESS).await;
        let connection = cloud.active_connection(&trunk, 100).await;
        let maintenance = cloud.planned_maintenance(AMS, &[EDGE]).await;
        kill(&cloud, EDGE).await;
        if is_out_of_service {
            cloud
                .cluster_command("devices/ams-edge-1:takeOutOfService")
                .await;
        }
        refused(
            cloud
                .tenant
                .post(path::PRIVATE, &connection_body(&trunk, 101))
                .await,
            Reason::DeviceOutOfService,
        );

        let resizing = cloud
            .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
            .await;
        resizing.waits_for("ams-edge-1 to get this change").await;
        resizing.cancel().await;
        resizing.fails_with(Reason::Cancelled).await;
        let waiting = [
            cloud.update(&connection, new_key()).await,
            cloud
                .post_staff_verb(&trunk, "suspend", json!({"reason": "Unpaid."}))
                .await,
            cloud
                .post_staff_verb(&maintenance, "drain", json!({}))
                .await,
        ];
        for order in &waiting {
            order
                .waits_for(if is_out_of_service {
                    "it is out of service"
                } else {
                    "unreachable for"
                })
                .await;
        }
        let steps = format!("/operations/{}/steps", waiting[0].id);
        for (caller, shown) in [(&cloud.support, EDGE), (&cloud.tenant, "ams-1")] {
            assert_eq!(
                caller.get::<Value>(&steps).await.unwrap()["pendingDevices"],
                json!([shown])
            );
        }
        assert_eq!(
            cloud.health(&connection, |_| true).await.pending_devices,
            ["ams-1"]
        );
        // Other operations finish while these wait.
        cloud
            .active_connection(&trunk_on(&cloud, OTHER_ACCESS).await, 200)
            .await;

        cloud.set_faults(EDGE, json!({})).await;
        cloud
            .cluster_command("devices/ams-edge-1:returnToService")
            .await;
        for order in &waiting {
            order.succeeds().await;
            assert!(cloud.device(EDGE).config.contains("password new-key"));
            assert!(order.steps().await.pending_devices.is_empty());
        }
    }
}

#[tokio::test]
async fn a_customer_with_a_second_path_changes_its_routes_and_leaves_the_dead_one() {
    let cloud = start().await;
    let first = cloud
        .active_connection(&trunk_on(&cloud, ACCESS).await, 100)
        .await;
    let spare_trunk = trunk_on(&cloud, OTHER_ACCESS).await;
    let second = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    let instance = cloud.active_instance(&[&first, &second]).await;
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&first, |health| health.bgp_established_at.is_some())
        .await;
    cloud
        .cluster_command("devices/ams-edge-1:takeOutOfService")
        .await;
    // Monapp still reads the first connection as up, but a path through an edge that is out of
    // service does not count.
    let test = cloud
        .tenant
        .post(
            &format!("{second}:startFailoverTest"),
            &json!({"minutes": 5}),
        )
        .await;
    assert!(
        refused(test, Reason::NoOtherPath)
            .message
            .contains("is down")
    );

    let mut networks = cloud.get(&instance).await["vpcInfo"].take();
    networks[0]["azInfos"][0]["manualInfo"]["prefixes"] = json!(["10.200.0.0/24"]);
    let change = cloud.update(&instance, json!({"vpcInfo": networks})).await;
    change.succeeds().await;
    assert_eq!(
        [EDGE, "fra-edge-1"].map(|edge| cloud.device(edge).config.contains("10.200.0.0/24")),
        [false, true]
    );
    assert_eq!(change.steps().await.pending_devices.len(), 1);
    assert_eq!(
        cloud.diagnosis(&first, "older config").await.broken_layer,
        Some(Layer::Config)
    );

    // The connection keeps its hand-off VLAN, which the dead edge still has too.
    cloud
        .update(&first, json!({"trunkConnectionId": spare_trunk.id}))
        .await
        .succeeds()
        .await;
    cloud.diagnosis(&first, "BGP is established").await;
    cloud.delete(&instance).await.succeeds().await;
    cloud.delete(&first).await.succeeds().await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);
    cloud
        .cluster_command("devices/ams-edge-1:returnToService")
        .await;
    eventually("the VLAN is Free", async || {
        cloud.handoff_vlan(1000).await == PoolState::Free
    })
    .await;
}

#[tokio::test]
async fn a_value_waits_only_for_a_device_that_may_have_had_it() {
    let cloud = start().await;
    let stranded = cloud
        .active_connection(&trunk_on(&cloud, ACCESS).await, 100)
        .await;
    let trunk = trunk_on(&cloud, OTHER_ACCESS).await;
    let older = cloud.active_connection(&trunk, 200).await;
    kill(&cloud, EDGE).await;
    for connection in [older, cloud.active_connection(&trunk, 201).await, stranded] {
        cloud.delete(&connection).await.succeeds().await;
    }
    assert_eq!(cloud.pool(AMS, "HANDOFF_VLAN").await, [2999, 0, 1]);
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);

    revive(&cloud, EDGE).await;
    assert_eq!(cloud.pool(AMS, "HANDOFF_VLAN").await, [3000, 0, 0]);
    assert!(!cloud.device(EDGE).config.contains("4200100100"));
}

#[tokio::test]
async fn a_device_that_refuses_its_config_stays_behind_and_blames_nobody() {
    let cloud = start().await;
    let connection = cloud
        .active_connection(&trunk_on(&cloud, ACCESS).await, 100)
        .await;
    kill(&cloud, EDGE).await;
    let change = cloud
        .update(
            &connection,
            json!({"ipv4Peering": {"peerBgpAsn": 4_200_300_000u32}}),
        )
        .await;
    change.waits_for("unreachable for").await;
    cloud
        .set_faults(EDGE, json!({"rejectContaining": "remote-as 4200300000"}))
        .await;
    change.waits_for("refuses its config").await;

    let refusal = async || {
        cloud
            .cluster(AMS)
            .await
            .details
            .behind_errors
            .pop()
            .filter(|error| error.outcome == "REJECTED")
    };
    assert!(
        until("the refusal is shown", refusal)
            .await
            .message
            .contains("refused this line")
    );
    let (_, metrics) = trunkline_tests::scrape(
        &format!("{}/metrics", cloud.server.url),
        &cloud.accounts.tokens.admin,
    )
    .await;
    let sample = metrics
        .lines()
        .find(|line| line.starts_with("trunkline_device_behind{"))
        .unwrap();
    assert!(
        sample.contains(EDGE) && sample.contains("refused this line"),
        "{sample}"
    );
    trunk_on(&cloud, OTHER_ACCESS).await;

    change.cancel().await;
    change.fails_with(Reason::Cancelled).await;
    eventually("it has caught up", async || behind(&cloud).await.is_empty()).await;
}

#[tokio::test]
async fn a_failover_test_on_a_dead_edge_ends_and_a_cluster_that_is_all_dead_comes_back() {
    let cloud = start().await;
    let connection = cloud
        .active_connection(&trunk_on(&cloud, ACCESS).await, 100)
        .await;
    cloud
        .post_verb(
            &connection,
            "startFailoverTest",
            json!({"minutes": 5, "acceptOutage": true}),
        )
        .await
        .succeeds()
        .await;
    let all = [EDGE, ACCESS, OTHER_EDGE, OTHER_ACCESS];
    for device in all {
        kill(&cloud, device).await;
    }
    cloud
        .post_verb(&connection, "stopFailoverTest", json!({}))
        .await
        .succeeds()
        .await;
    assert!(cloud.device(EDGE).config.contains("shutdown"));
    cloud.diagnosis(&connection, "older config").await;
    for device in all {
        revive(&cloud, device).await;
    }
    assert!(!cloud.device(EDGE).config.contains("shutdown"));
}

#[tokio::test]
async fn handing_the_cluster_to_a_file_does_not_finish_what_waits_for_a_device() {
    let cloud = start().await;
    let connection = cloud
        .active_connection(&trunk_on(&cloud, ACCESS).await, 100)
        .await;
    kill(&cloud, EDGE).await;
    let change = cloud.update(&connection, new_key()).await;
    change.waits_for("to get this change").await;
    cloud.pause_agent().await;
    let mirror = json!({"installationId": cloud.engine().installation, "epoch": 1_000_000});
    cloud
        .admin
        .post::<Value>("/inventory/v1/clusters/ams-1-a:mirror", &mirror)
        .await
        .unwrap();
    cloud
        .engine()
        .run(&change.id.parse().unwrap())
        .await
        .unwrap();
    change.waits_for("to get this change").await;
}
