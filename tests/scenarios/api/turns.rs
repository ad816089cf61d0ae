//! Checks that one organization's backlog leaves workers free for the others.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;
use trunkline_tests::{CloudBuilder, TestCloud};
use trunkline_workflows::engine::Point;

use crate::faults::trap::{Trap, forward};

const WORKERS: usize = 8;

#[tokio::test]
async fn one_organizations_backlog_takes_half_of_the_workers_and_anothers_order_passes_it() {
    let (cloud, trap) = Trap::start(builder()).await;
    another_order_passes_a_backlog(cloud, &trap).await;
}

#[tokio::test]
async fn organizations_take_turns_without_redis_too() {
    let builder =
        builder().with(|builder| builder.settings.dispatch.bypass_redis_after = Duration::ZERO);
    let (mut cloud, trap) = Trap::start(builder).await;
    cloud.redis.process.stop(Signal::KILL).await;
    another_order_passes_a_backlog(cloud, &trap).await;
}

fn builder() -> CloudBuilder {
    TestCloud::builder()
        .one_step_per_commit()
        .with(|builder| builder.settings.dispatch.workers = WORKERS)
}

async fn another_order_passes_a_backlog(cloud: TestCloud, trap: &Trap) {
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 30}))
        .await;
    // A network's workflow has no such step, so only the backlog's workers stop here.
    let pause = || trap.pause(Point::BeforeEffect, forward("allocate_vlan"));
    let mut fair_share: Vec<_> = (0..WORKERS / 2).map(|_| pause()).collect();
    let one_too_many = pause();
    let mut backlog = Vec::new();
    for (index, vlan) in (100..130).enumerate() {
        backlog.push(cloud.order_connection(&trunk, vlan).await);
        // Without this wait, the first orders could run as a batch on one worker.
        if let Some(pause) = fair_share.get_mut(index) {
            pause.reached().await;
        }
    }
    cloud.as_stranger().active_network().await;
    assert!(
        trap.is_pending(),
        "the backlog took more than half of the workers"
    );

    drop(fair_share);
    drop(one_too_many);
    for order in backlog {
        order.succeeds().await;
    }
}
