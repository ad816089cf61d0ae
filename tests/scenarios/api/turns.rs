//! Checks that one organization's backlog leaves workers free for the others.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use rustix::process::Signal;
use serde_json::json;
use tokio::sync::RwLock;
use trunkline_domain::id::OperationId;
use trunkline_tests::{TestCloud, eventually};
use trunkline_workflows::engine::{Direction, Point, Probe};

const WORKERS: usize = 8;

/// While it is closed, it stops each worker that comes to `allocate_vlan`. A network's workflow has
/// no such step.
#[derive(Default)]
struct Gate {
    closed: RwLock<()>,
    stopped_workers: AtomicUsize,
}

#[tokio::test]
async fn one_organizations_backlog_takes_half_of_the_workers_and_anothers_order_passes_it() {
    // The sweeper must not rescue an order whose hint is stuck behind the backlog's.
    let (cloud, gate) = start(Duration::from_secs(3600)).await;
    another_order_passes_a_backlog(cloud, &gate).await;
}

#[tokio::test]
async fn organizations_take_turns_without_redis_too() {
    let (mut cloud, gate) = start(Duration::ZERO).await;
    cloud.redis.process.stop(Signal::KILL).await;
    another_order_passes_a_backlog(cloud, &gate).await;
}

async fn start(bypass_redis_after: Duration) -> (TestCloud, Arc<Gate>) {
    let gate = Arc::new(Gate::default());
    let builder = TestCloud::builder().one_step_per_commit().with(|builder| {
        builder.settings.engine.probe = Some(gate.clone());
        builder.settings.dispatch.workers = WORKERS;
        builder.settings.dispatch.bypass_redis_after = bypass_redis_after;
    });
    (builder.start().await, gate)
}

async fn another_order_passes_a_backlog(cloud: TestCloud, gate: &Gate) {
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 30}))
        .await;
    let closed = gate.closed.write().await;
    let stopped_workers = || gate.stopped_workers.load(Ordering::Relaxed);
    let mut backlog = Vec::new();
    for vlan in 100..130 {
        backlog.push(cloud.order_connection(&trunk, vlan).await);
        // Without this wait, the first orders could run as a batch on one worker.
        let expected = backlog.len().min(WORKERS / 2);
        eventually("the order has its worker", async || {
            stopped_workers() >= expected
        })
        .await;
    }
    cloud.as_stranger().active_network().await;
    assert_eq!(stopped_workers(), WORKERS / 2);

    drop(closed);
    for order in backlog {
        order.succeeds().await;
    }
}

#[async_trait::async_trait]
impl Probe for Gate {
    async fn at(
        &self,
        point: Point,
        _: &OperationId,
        _: Direction,
        step: &str,
    ) -> trunkline_entities::Result<()> {
        let is_at_gate = (point, step) == (Point::BeforeEffect, "allocate_vlan");
        if is_at_gate && self.closed.try_read().is_err() {
            self.stopped_workers.fetch_add(1, Ordering::Relaxed);
            drop(self.closed.read().await);
        }
        Ok(())
    }
}
