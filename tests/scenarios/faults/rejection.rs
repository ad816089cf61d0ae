//! Tests blame and rollback when a device refuses one change, or all changes.

use serde_json::json;
use trunkline_domain::Reason;
use trunkline_tests::{Order, ResourceRef, TestCloud, eventually};

use super::{
    ACCESS, AMS, EDGE,
    manual_agent::{ManualAgent, pointers},
    snapshot::{Snapshot, select},
};

/// Makes an edge refuse the connection with this VLAN.
pub async fn reject_vlan(cloud: &TestCloud, edge: &str, vlan: u32) {
    cloud
        .set_faults(
            edge,
            json!({"rejectContaining": format!("remote-as {}", 4_200_100_000 + vlan)}),
        )
        .await;
}

/// Orders a connection for each VLAN in turn, and waits until each has published its version.
async fn publish_connections(
    cloud: &TestCloud,
    trunk: &ResourceRef,
    vlans: std::ops::Range<u16>,
) -> Vec<Order> {
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 50}))
        .await;
    let mut orders = Vec::new();
    for vlan in vlans {
        orders.push(cloud.order_connection(trunk, vlan).await);
        orders.last().unwrap().reaches("await_deploy").await;
    }
    orders
}

#[tokio::test]
async fn one_rejected_change_among_fifty_fails_alone() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.pause_agent().await;
    reject_vlan(&cloud, EDGE, 131).await;
    let orders = publish_connections(&cloud, &trunk, 100..150).await;

    cloud.resume_agent().await;
    let mut failed = Vec::new();
    for (vlan, order) in (100..).zip(&orders) {
        failed.extend(
            order
                .ends()
                .await
                .error
                .map(|status| (vlan, status.reason())),
        );
    }
    assert_eq!(failed, [(131, Some(Reason::DeviceRejected))]);
    let edge = cloud.device(EDGE).config;
    assert_eq!(
        (
            edge.matches("remote-as 42001001").count(),
            edge.contains("4200100131")
        ),
        (49, false)
    );
    assert_eq!(cloud.pool(AMS, "HANDOFF_VLAN").await[1..], [49, 0]);
}

#[tokio::test]
async fn a_rejected_connection_locks_neither_its_trunk_nor_its_cluster() {
    let cloud = TestCloud::start().await;
    let other = cloud.as_stranger();
    let trunk = cloud.active_trunk("ams-1").await;
    let others_trunk = other.active_trunk("ams-1").await;
    reject_vlan(&cloud, EDGE, 100).await;

    let order = cloud.order_connection(&trunk, 100).await;
    order.fails_with(Reason::DeviceRejected).await;
    assert!(!cloud.exists(&order.resource).await);
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_2_GBPS"}))
        .await
        .succeeds()
        .await;
    other.active_connection(&others_trunk, 200).await;
    assert!(cloud.device(ACCESS).config.contains("police 2000mbit"));
    assert!(cloud.device(EDGE).config.contains("4200100200"));
    assert_eq!(cloud.cluster(AMS).await.details.last_error, None);
}

#[tokio::test]
async fn a_device_that_refuses_every_commit_gets_no_operation_blamed() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    cloud
        .set_faults(EDGE, json!({"rejectContaining": ""}))
        .await;
    let orders = publish_connections(&cloud, &trunk, 100..104).await;

    // Five attempts would be enough to blame a version, if the device worked.
    for _ in 0..15 {
        agent.attempt().await;
        assert_eq!(cloud.cluster(AMS).await.details.blamed_version.0, 0);
    }
    assert_eq!(pointers(&cloud, AMS).await, [1, 5, 5]);

    cloud.set_faults(EDGE, json!({})).await;
    agent.release().await;
    cloud.resume_agent().await;
    for order in orders {
        order.succeeds().await;
    }
}

#[tokio::test]
async fn the_real_agent_backs_off_from_a_device_that_refuses_every_commit_until_it_heals() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .set_faults(EDGE, json!({"rejectContaining": ""}))
        .await;
    let order = cloud.order_connection(&trunk, 100).await;

    let backed_off = "SELECT id FROM clusters WHERE (notes->>'setbacks')::int >= 4";
    eventually("it has backed off four times", async || {
        !select(&cloud, backed_off).await.is_empty()
    })
    .await;
    order
        .waits_for("version 2 on ams-1-a: ams-edge-1 has been refusing commits for")
        .await;
    cloud.set_faults(EDGE, json!({})).await;
    order.succeeds().await;
}

#[tokio::test]
async fn blame_takes_a_rejection_then_a_real_commit_then_a_rejection() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    reject_vlan(&cloud, EDGE, 100).await;
    let orders = publish_connections(&cloud, &trunk, 100..101).await;
    let commits = cloud.device(EDGE).commits;

    for expected in [(2, false), (1, true), (2, false)] {
        assert_eq!(cloud.cluster(AMS).await.details.blamed_version.0, 0);
        let (job, deployed) = agent.attempt().await;
        assert_eq!((job.version, deployed), expected);
    }
    assert_eq!(cloud.device(EDGE).commits, commits + 1);
    orders[0].reaches("await_rollback").await;
    while pointers(&cloud, AMS).await[0] < 3 {
        assert!(agent.attempt().await.1);
    }
    orders[0].fails_with(Reason::DeviceRejected).await;
}

#[tokio::test]
async fn when_the_second_device_refuses_the_first_is_put_back() {
    let cloud = TestCloud::start().await;
    cloud.active_private_connection().await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let before = Snapshot::of(&cloud).await;
    let edge = cloud.device(EDGE);
    cloud
        .set_faults(ACCESS, json!({"rejectContaining": "port2"}))
        .await;
    let order = cloud.order_trunk("ams-1").await;
    order.reaches("await_deploy").await;

    assert!(!agent.attempt().await.1);
    let now = cloud.device(EDGE);
    assert_eq!((now.config, now.commits), (edge.config, edge.commits + 2));

    agent.release().await;
    cloud.resume_agent().await;
    order.fails_with(Reason::DeviceRejected).await;
    Snapshot::of(&cloud).await.assert_is(&before);
}

#[tokio::test]
async fn a_held_change_blocks_its_cluster_until_it_is_cancelled() {
    let cloud = TestCloud::builder()
        .cluster(|cluster| cluster["on_reject"] = "hold".into())
        .start()
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    reject_vlan(&cloud, EDGE, 100).await;
    let orders = publish_connections(&cloud, &trunk, 100..102).await;

    let held = "version 2 on ams-1-a: ams-edge-1 refuses it, so it is held. The agent keeps trying";
    let steps = orders[0].waits_for(held).await.steps;
    assert_eq!(
        steps
            .iter()
            .find(|step| step.name == "await_deploy")
            .unwrap()
            .state,
        "HELD"
    );
    orders[1]
        .waits_for("version 3 on ams-1-a: it is behind version 2, which a device refuses")
        .await;
    assert_eq!(cloud.cluster(AMS).await.details.blamed_version.0, 2);

    orders[0].cancel().await;
    orders[0].fails_with(Reason::Cancelled).await;
    orders[1].succeeds().await;
}

#[tokio::test]
async fn only_staff_see_what_a_device_said() {
    let cloud = TestCloud::builder()
        .cluster(|cluster| cluster["on_reject"] = "hold".into())
        .start()
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    reject_vlan(&cloud, EDGE, 100).await;
    let order = cloud.order_connection(&trunk, 100).await;
    let assert_private = async || {
        let device_error = "matches its fault";
        assert!(
            cloud
                .support
                .steps(&order.id)
                .await
                .unwrap()
                .device_error
                .contains(device_error)
        );
        let operation = cloud
            .tenant
            .wait(&order.id, std::time::Duration::ZERO)
            .await
            .unwrap();
        let seen = json!([order.steps().await, operation]).to_string();
        assert!(
            !seen.contains(device_error) && !seen.contains("deviceError"),
            "{seen}"
        );
    };
    order.waits_for("held").await;
    assert_private().await;

    cloud
        .put_inventory(&trunkline_tests::test_inventory())
        .await
        .unwrap();
    order.fails_with(Reason::DeviceRejected).await;
    assert_private().await;
}

#[tokio::test]
async fn orders_that_are_cancelled_again_and_again_do_not_keep_a_refused_change_from_being_blamed()
{
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "slow").await;
    reject_vlan(&cloud, EDGE, 100).await;
    let refused = publish_connections(&cloud, &trunk, 100..101)
        .await
        .remove(0);
    // Blame takes three attempts, and an order is placed and cancelled during each.
    for vlan in 200..203 {
        let job = agent.take().await.unwrap();
        let cancelled = publish_connections(&cloud, &trunk, vlan..vlan + 1)
            .await
            .remove(0);
        cancelled.cancel().await;
        cancelled.reaches("await_rollback").await;
        agent.report(&job, agent.apply(&job).await).await.unwrap();
    }
    refused.reaches("await_rollback").await;
    agent.release().await;
    cloud.resume_agent().await;
    refused.fails_with(Reason::DeviceRejected).await;
}
