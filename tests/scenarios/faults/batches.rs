//! Runs operations in batches, and lets one member fail at each step in each way.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::oneshot;
use trunkline_domain::{Reason, Refusal, id::OperationId};
use trunkline_entities::{
    Error, Result,
    clusters::{self, versions},
    operations::{self, journal},
};
use trunkline_tests::{Order, ResourceRef, TestCloud, eventually, path, peering};
use trunkline_workflows::{
    catalog,
    engine::{Direction, Point, Probe},
};

use super::{
    AMS,
    snapshot::{assert_invariants, select},
    trap::{INJECTED, REFUSED},
};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Fails,
    Refused,
    Panics,
}

/// Holds one worker, and fails one operation at one step.
#[derive(Default)]
struct Saboteur {
    /// The next operation to run takes this, and keeps its worker until the sender is dropped.
    gate: Mutex<Option<oneshot::Receiver<()>>>,
    victim: Mutex<Option<(OperationId, String, Fault)>>,
}

/// A cloud on which the tenant's only worker is held, so that the test runs the operations.
struct Fixture {
    cloud: TestCloud,
    saboteur: Arc<Saboteur>,
    trunks: [ResourceRef; 2],
    closed_gate: Option<oneshot::Sender<()>>,
}

#[tokio::test]
async fn a_fault_at_any_step_of_a_batch_touches_only_its_own_operation() {
    let fixture = Fixture::start().await;
    let registry = catalog::registry();
    let steps_of = |workflow| &registry.newest(workflow).unwrap().forward;
    for step in steps_of("connection.create") {
        for fault in [Fault::Fails, Fault::Refused, Fault::Panics] {
            println!("{fault:?} at {}", step.name);
            let creates = fixture.order_connections(4).await;
            fixture.sabotage(&creates, 3, &step.name, fault).await;
            let is_rolled_back = matches!(fault, Fault::Refused) && step.rollback.is_some();
            let exists = fixture.cloud.exists(&creates[3].resource).await;
            assert_eq!(exists, !is_rolled_back);

            if steps_of("connection.delete")
                .iter()
                .any(|it| it.name == step.name)
            {
                let deletes = fixture.delete_remaining(&creates).await;
                fixture.sabotage(&deletes, 1, &step.name, fault).await;
                let exists = fixture.cloud.exists(&creates[1].resource).await;
                assert_eq!(exists, is_rolled_back);
            }
            let deletes = fixture.delete_remaining(&creates).await;
            fixture.finish(&deletes).await;
            assert_invariants(&fixture.cloud).await;
        }
    }
}

#[tokio::test]
async fn waiting_orders_share_a_commit_and_each_gets_its_own_version_and_vlans() {
    let mut fixture = Fixture::start().await;
    let quotas = json!({"privateConnectionsPerTrunk": 5});
    fixture.cloud.set_quotas(quotas).await;
    let orders = fixture.order_connections(10).await;
    fixture.closed_gate = None;

    let mut vlans = Vec::new();
    for order in &orders {
        let connection = fixture.cloud.get(&order.succeeds().await).await;
        vlans.push(connection["vlanId"].as_str().unwrap().to_owned());
    }
    vlans.sort();
    assert_eq!(vlans, ["2", "2", "3", "3", "4", "4", "5", "5", "6", "6"]);
    let commits =
        "SELECT DISTINCT s.xmin::text FROM steps s JOIN operations o ON o.id = operation_id
                   WHERE workflow = 'connection.create' AND name = 'compile_config'";
    assert!(select(&fixture.cloud, commits).await.len() < orders.len());
    let versions =
        "SELECT DISTINCT cluster_id || version FROM changes WHERE piece LIKE 'connection%'";
    assert_eq!(select(&fixture.cloud, versions).await.len(), 10);
    assert_invariants(&fixture.cloud).await;
}

#[tokio::test]
async fn a_batch_that_exceeds_a_quota_refuses_only_the_orders_beyond_it() {
    let mut fixture = Fixture::start().await;
    let quotas = json!({"privateConnectionsPerTrunk": 2});
    fixture.cloud.set_quotas(quotas).await;
    let orders = fixture.order_connections(5).await;
    fixture.closed_gate = None;
    let mut refusals = Vec::new();
    for order in &orders {
        refusals.extend(order.ends().await.error.map(|error| error.reason()));
    }
    assert_eq!(refusals, [Some(Reason::QuotaExceeded)]);
}

#[tokio::test]
async fn a_batch_leaves_out_what_is_locked_or_not_its_kind_and_gives_way_to_a_locked_cluster() {
    let fixture = Fixture::start().await;
    let engine = fixture.cloud.engine();
    let orders = fixture.order_connections(4).await;
    let mut ids = ids_of(&orders);
    orders[3].cancel().await;
    let network = fixture.cloud.create(path::NETWORKS, json!({})).await;
    ids.push(network.id.parse().unwrap());
    let other = engine.store.begin().await.unwrap();
    operations::lock(&other, &ids[2]).await.unwrap();
    clusters::lock(&other, &AMS.parse().unwrap()).await.unwrap();

    let claim = engine.claim(&ids[0], &ids).await.unwrap().unwrap();
    assert!(claim.operations.iter().map(|it| &it.id).eq(&ids[..2]));
    assert_eq!(engine.run_claim(claim).await.unwrap(), ids[..2]);
    // The order on the other cluster goes on alone.
    engine.run(&ids[1]).await.unwrap();
    let published = versions::of_operation(engine.store.db(), &ids[1]).await;
    assert_eq!(published.unwrap().len(), 1);
}

impl Fixture {
    async fn start() -> Self {
        let saboteur = Arc::<Saboteur>::default();
        let builder = TestCloud::builder().with(|builder| {
            builder.settings.engine.probe = Some(saboteur.clone());
            builder.settings.dispatch.workers = 2;
        });
        let cloud = builder.start().await;
        let trunks = [
            cloud.active_trunk("ams-1").await,
            cloud.active_trunk("fra-1").await,
        ];
        let (closed_gate, gate) = oneshot::channel();
        *saboteur.gate.lock().unwrap() = Some(gate);
        cloud.create(path::NETWORKS, json!({})).await;
        eventually("the worker is held", async || {
            saboteur.gate.lock().unwrap().is_none()
        })
        .await;
        Self {
            cloud,
            saboteur,
            trunks,
            closed_gate: Some(closed_gate),
        }
    }

    /// Orders connections on the two trunks in turn.
    async fn order_connections(&self, count: usize) -> Vec<Order> {
        let mut orders = Vec::new();
        for trunk in self.trunks.iter().cycle().take(count) {
            let body = json!({"trunkConnectionId": trunk.id, "ipv4Peering": peering(65001)});
            orders.push(self.cloud.create(path::PRIVATE, body).await);
        }
        orders
    }

    async fn delete_remaining(&self, creates: &[Order]) -> Vec<Order> {
        let mut deletes = Vec::new();
        for create in creates {
            if self.cloud.exists(&create.resource).await {
                deletes.push(self.cloud.delete(&create.resource).await);
            }
        }
        deletes
    }

    /// Runs the orders to their ends, while one of them has the fault until its batch has split.
    async fn sabotage(&self, orders: &[Order], victim: usize, step: &str, fault: Fault) {
        let ids = ids_of(orders);
        *self.saboteur.victim.lock().unwrap() = Some((ids[victim].clone(), step.into(), fault));
        let mut left = self.run_batch(&ids).await;
        if left.is_empty() {
            self.await_devices(&ids).await;
            left = self.run_batch(&ids).await;
        }
        assert_eq!(left, ids, "the batch did not split");
        for id in left {
            let engine = self.cloud.engine().clone();
            let _may_panic = tokio::spawn(async move { engine.run(&id).await }).await;
        }
        *self.saboteur.victim.lock().unwrap() = None;
        self.finish(orders).await;
        for (index, order) in orders.iter().enumerate().filter(|(it, _)| *it != victim) {
            order.succeeds().await;
            let failures = journal::failures(self.cloud.engine().store.db(), &ids[index]).await;
            assert_eq!(failures.unwrap().len(), 0);
        }
    }

    /// Runs all the operations in one batch, and returns those that must go on alone.
    async fn run_batch(&self, ids: &[OperationId]) -> Vec<OperationId> {
        let engine = self.cloud.engine();
        let claim = engine.claim(&ids[0], ids).await.unwrap().unwrap();
        assert_eq!(claim.operations.len(), ids.len());
        engine.run_claim(claim).await.unwrap()
    }

    async fn await_devices(&self, ids: &[OperationId]) {
        eventually("the devices have the changes", async || {
            let published = versions::of_operations(self.cloud.engine().store.db(), ids).await;
            published.unwrap().iter().all(|version| version.deployed)
        })
        .await;
    }

    /// Does a worker's job until the orders have ended.
    async fn finish(&self, orders: &[Order]) {
        let engine = self.cloud.engine();
        let ids = ids_of(orders);
        eventually("the orders have ended", async || {
            for id in &ids {
                if let Some(claim) = engine.claim(id, &ids).await.unwrap() {
                    for id in engine.run_claim(claim).await.unwrap() {
                        engine.run(&id).await.unwrap();
                    }
                }
            }
            let stored = operations::get_many(engine.store.db(), &ids).await.unwrap();
            stored.iter().all(|operation| operation.is_done())
        })
        .await;
    }
}

fn ids_of(orders: &[Order]) -> Vec<OperationId> {
    orders.iter().map(|it| it.id.parse().unwrap()).collect()
}

#[async_trait::async_trait]
impl Probe for Saboteur {
    async fn at(
        &self,
        point: Point,
        id: &OperationId,
        direction: Direction,
        step: &str,
    ) -> Result<()> {
        let gate = self
            .gate
            .lock()
            .unwrap()
            .take_if(|_| point == Point::BeforeEffect);
        if let Some(gate) = gate {
            let _ = gate.await;
        }
        let victim = self.victim.lock().unwrap().clone();
        let Some((_, _, fault)) = victim.filter(|(victim, at, _)| {
            (victim, &**at, point, direction) == (id, step, Point::AfterEffect, Direction::Forward)
        }) else {
            return Ok(());
        };
        match fault {
            Fault::Fails => Err(Error::internal(INJECTED)),
            Fault::Refused => Err(Refusal::new(REFUSED, INJECTED).into()),
            Fault::Panics => panic!("{INJECTED}"),
        }
    }
}
