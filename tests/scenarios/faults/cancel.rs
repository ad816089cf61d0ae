//! Cancels operations before and after their change is published.

use serde_json::json;
use trunkline_domain::{Reason, pool::PoolState};
use trunkline_tests::{TestCloud, refused};

use super::{
    AMS, EDGE,
    manual_agent::{ManualAgent, pointers},
    snapshot::Snapshot,
    trap::{Trap, forward},
};

#[tokio::test]
async fn a_cancel_before_publishing_needs_no_agent() {
    let (cloud, trap) = Trap::start(TestCloud::builder()).await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.pause_agent().await;
    let before = Snapshot::of(&cloud).await;

    trap.block(forward("compile_config"));
    let order = cloud.order_connection(&trunk, 100).await;
    order.reaches("compile_config").await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Busy);
    order.cancel().await;

    assert_eq!(order.fails_with(Reason::Cancelled).await.code, 1);
    assert_eq!(pointers(&cloud, AMS).await, [1, 1, 1]);
    Snapshot::of(&cloud).await.assert_is(&before);
}

#[tokio::test]
async fn a_cancel_after_publishing_keeps_values_in_limbo_until_the_devices_have_dropped_them() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let before = Snapshot::of(&cloud).await;
    let order = cloud.order_connection(&trunk, 100).await;
    order.reaches("await_deploy").await;
    let job = agent.take().await.unwrap();

    let rolling_back = cloud.tenant.cancel(&order.id).await.unwrap();
    assert!(rolling_back.error.is_some() && !rolling_back.done);
    order.reaches("await_rollback").await;
    // The agent took the version before the cancel, so the change still reaches the edge.
    assert_eq!(agent.apply(&job).await, None);
    agent.report(&job, None).await.unwrap();
    cloud
        .engine()
        .run(&order.id.parse().unwrap())
        .await
        .unwrap();
    assert!(cloud.device(EDGE).config.contains("4200100100"));
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);

    agent.attempt().await;
    order.fails_with(Reason::Cancelled).await;
    Snapshot::of(&cloud).await.assert_is(&before);
}

#[tokio::test]
async fn a_cancelled_deletion_takes_its_values_back_and_never_touches_the_devices() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    cloud.pause_agent().await;
    let before = Snapshot::of(&cloud).await;
    let commits = cloud.device(EDGE).commits;
    let deletion = cloud.delete(&connection).await;
    deletion.reaches("await_deploy").await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Limbo);

    deletion.cancel().await;
    deletion.reaches("await_rollback").await;
    assert_eq!(cloud.handoff_vlan(1000).await, PoolState::Busy);
    cloud.resume_agent().await;
    deletion.fails_with(Reason::Cancelled).await;
    Snapshot::of(&cloud).await.assert_is(&before);
    assert_eq!(cloud.device(EDGE).commits, commits);
}

#[tokio::test]
async fn cancelling_twice_rolls_back_once_and_what_has_succeeded_cannot_be_cancelled() {
    let cloud = TestCloud::start().await;
    let done = cloud.order_trunk("ams-1").await;
    let trunk = done.succeeds().await;
    for verb in ["cancel", "retry"] {
        refused(
            cloud
                .support
                .post(&format!("/operations/{}:{verb}", done.id), &json!({}))
                .await,
            Reason::TooLate,
        );
    }

    cloud.pause_agent().await;
    let order = cloud.order_connection(&trunk, 100).await;
    order.reaches("await_deploy").await;
    tokio::join!(order.cancel(), order.cancel());
    cloud.resume_agent().await;
    order.fails_with(Reason::Cancelled).await;
    order.cancel().await;
    assert_eq!(pointers(&cloud, AMS).await, [3, 3, 3]);
}
