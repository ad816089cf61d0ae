//! An attached connection moves from a trunk in Amsterdam to one in Frankfurt.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, TestCloud, eventually, refused};
use trunkline_workflows::engine::Point;

use super::{
    AMS, EDGE, FRA,
    manual_agent::pointers,
    rejection::reject_vlan,
    snapshot::{Snapshot, select},
    trap::{Trap, forward},
};

const FRA_EDGE: &str = "fra-edge-1";

#[tokio::test]
async fn the_old_values_stay_in_limbo_until_both_clusters_confirm() {
    for (slow, quick) in [(AMS, FRA), (FRA, AMS)] {
        let cloud = TestCloud::start().await;
        let Prepared {
            connection,
            instance,
            trunk,
        } = prepare(&cloud).await;
        cloud
            .cluster_command(&format!("clusters/{slow}:pause"))
            .await;
        let order = cloud.update(&connection, onto(&trunk)).await;
        order
            .waits_for(&format!("on {slow}: the cluster is paused"))
            .await;
        eventually(
            "one has confirmed",
            async || matches!(pointers(&cloud, quick).await, [deployed, _, last_new] if deployed == last_new),
        )
        .await;
        cloud
            .engine()
            .run(&order.id.parse().unwrap())
            .await
            .unwrap();

        let limbo = "SELECT kind || ' ' || value FROM pool_values WHERE state = 'LIMBO' ORDER BY 1";
        assert_eq!(
            select(&cloud, limbo).await,
            ["HANDOFF_VLAN 1000", "TENANT_VLAN 100"]
        );
        refused(
            cloud.tenant.delete(&instance.to_string()).await,
            Reason::ResourceBusy,
        );
        refused(
            cloud.support.delete(&trunk.to_string()).await,
            Reason::ResourceInUse,
        );

        cloud
            .cluster_command(&format!("clusters/{slow}:resume"))
            .await;
        assert_eq!(order.succeeds().await, connection);
        assert_eq!(cloud.get(&connection).await["trunkConnectionId"], *trunk.id);
        assert_eq!(cloud.get(&instance).await["status"], "ACTIVE");
        assert_eq!(select(&cloud, limbo).await, [""; 0]);
        for text in ["4200100100", "10.128.0.0/24"] {
            assert_eq!(
                [EDGE, FRA_EDGE].map(|edge| cloud.device(edge).config.contains(text)),
                [false, true]
            );
        }
    }
}

#[tokio::test]
async fn a_rejection_on_one_cluster_rolls_back_both() {
    let cloud = TestCloud::start().await;
    let Prepared {
        connection, trunk, ..
    } = prepare(&cloud).await;
    let before = Snapshot::of(&cloud).await;
    cloud.cluster_command("clusters/fra-1-a:pause").await;
    reject_vlan(&cloud, FRA_EDGE, 100).await;
    let order = cloud.update(&connection, onto(&trunk)).await;
    eventually("Amsterdam has dropped it", async || {
        !cloud.device(EDGE).config.contains("4200100100")
    })
    .await;

    cloud.cluster_command("clusters/fra-1-a:resume").await;
    assert!(
        order
            .fails_with(Reason::DeviceRejected)
            .await
            .message
            .contains(FRA)
    );
    Snapshot::of(&cloud).await.assert_is(&before);
}

#[tokio::test]
async fn a_vlan_clash_changes_nothing() {
    let cloud = TestCloud::start().await;
    let Prepared {
        connection, trunk, ..
    } = prepare(&cloud).await;
    cloud.active_connection(&trunk, 100).await;
    let before = Snapshot::of(&cloud).await;
    let operations = cloud.database.count("operations").await;

    refused(
        cloud
            .tenant
            .patch(&connection.to_string(), &onto(&trunk))
            .await,
        Reason::VlanTaken,
    );
    Snapshot::of(&cloud).await.assert_is(&before);
    assert_eq!(cloud.database.count("operations").await, operations);
}

#[tokio::test]
async fn moves_in_opposite_directions_do_not_deadlock() {
    let (cloud, trap) = Trap::start(TestCloud::builder()).await;
    let ams = cloud.active_trunk("ams-1").await;
    let fra = cloud.active_trunk("fra-1").await;
    let east = cloud.active_connection(&ams, 100).await;
    let west = cloud.active_connection(&fra, 200).await;
    // The agent is stopped because its calls would wait for locks too, and be mistaken for the
    // second move.
    cloud.pause_agent().await;
    trap.take_commits();

    let mut first = trap.pause(Point::AfterEffect, forward("allocate_vlan"));
    let eastward = cloud.update(&east, onto(&fra)).await;
    first.reached().await;
    let westward = cloud.update(&west, onto(&ams)).await;
    let blocked = "SELECT query FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%clusters%'";
    eventually("the second waits for the first", async || {
        !select(&cloud, blocked).await.is_empty()
    })
    .await;
    drop(first);
    for order in [&eastward, &westward] {
        order.reaches("await_deploy").await;
    }
    // The victim of a deadlock would have run again, with a commit for each step.
    assert!(!trap.take_commits().contains(&forward("allocate_vlan")));
    cloud.resume_agent().await;
    for order in [eastward, westward] {
        order.succeeds().await;
    }
}

struct Prepared {
    connection: ResourceRef,
    instance: ResourceRef,
    /// The trunk in Frankfurt that the connection is to move to.
    trunk: ResourceRef,
}

/// Creates an attached connection in Amsterdam, and a trunk in Frankfurt.
async fn prepare(cloud: &TestCloud) -> Prepared {
    let connection = cloud.active_private_connection().await;
    let instance = cloud.active_instance(&[&connection]).await;
    let trunk = cloud.active_trunk("fra-1").await;
    Prepared {
        connection,
        instance,
        trunk,
    }
}

fn onto(trunk: &ResourceRef) -> Value {
    json!({"trunkConnectionId": trunk.id})
}
