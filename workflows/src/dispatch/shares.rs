//! Shares a server's workers among the organizations, and gathers operations into batches.
//!
//! Each organization may use half of the workers, so one tenant's burst leaves workers free for the
//! others. Its remaining operations wait here, where they delay no other organization.
//!
//! An organization's operations take turns to start. Those that arrive during one turn can run
//! together in the next, so batches grow with the load, and a lone operation never waits for one.
//! An operation that cannot run in a batch ends its turn as soon as it has started.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indexmap::IndexSet;
use tokio::{
    sync::{Semaphore, SemaphorePermit, oneshot},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::task::TaskTracker;
use trunkline_domain::id::{OperationId, OrganizationId};
use trunkline_entities::{Result, operations::Hint};

use crate::{
    engine::Engine,
    keyed_semaphore::{KeyedSemaphore, Permit},
};

/// A run that takes longer than this goes on, but no longer holds back the next one.
const MAX_TURN: Duration = Duration::from_millis(20);
/// How many of the waiting operations are considered for a batch.
const MAX_CANDIDATES: usize = 64;

pub(crate) struct WorkerShares {
    engine: Engine,
    turns: KeyedSemaphore<OrganizationId>,
    organizations: KeyedSemaphore<OrganizationId>,
    workers: Semaphore,
    /// The operations that were delivered and have not started yet, oldest first.
    waiting: Mutex<HashMap<OrganizationId, IndexSet<OperationId>>>,
}

/// The task that handles one hint. The task keeps running if this value is dropped.
pub(crate) struct Delivery {
    pub task: JoinHandle<()>,
    /// Whether the operation waits for other operations of its organization.
    pub is_throttled: bool,
}

impl WorkerShares {
    pub fn new(engine: Engine, workers: usize) -> Self {
        Self {
            engine,
            turns: KeyedSemaphore::new(1),
            organizations: KeyedSemaphore::new(workers.div_ceil(2)),
            workers: Semaphore::new(workers),
            waiting: Mutex::default(),
        }
    }

    /// Returns how many delivered operations have not started yet.
    pub fn backlog(&self) -> usize {
        self.waiting().values().map(IndexSet::len).sum()
    }

    pub fn idle_workers(&self) -> usize {
        self.workers.available_permits()
    }

    /// Runs the operation once it has its turn, and its organization and the server both have a
    /// free worker. Returns `None` if an earlier delivery of the operation has not started yet,
    /// because that delivery will do the work.
    pub(crate) fn deliver(self: &Arc<Self>, hint: Hint, running: &TaskTracker) -> Option<Delivery> {
        let organization = hint.organization.clone();
        let is_new =
            (self.waiting().entry(organization).or_default()).insert(hint.operation.clone());
        if !is_new {
            return None;
        }
        let free_turn = self.turns.try_acquire(&hint.organization);
        // This only looks, because a share is not taken before the turn.
        let has_share = self.organizations.try_acquire(&hint.organization).is_some();
        let is_throttled = free_turn.is_none() || !has_share;
        let shares = self.clone();
        let tracker = running.clone();
        // In a task of its own, a step can run on any core and outlives a failing apalis worker,
        // and its panic cannot end that worker.
        let task = running.spawn(async move {
            let turn = match free_turn {
                Some(turn) => turn,
                None => shares.turns.acquire(&hint.organization).await,
            };
            let run = shares.run_in_turn(&hint, turn);
            for operation in log_failure(&hint.operation, run.await) {
                let organization = hint.organization.clone();
                tracker.spawn(shares.clone().run_without_turn(Hint {
                    operation,
                    organization,
                }));
            }
        });
        Some(Delivery { task, is_throttled })
    }

    /// Runs the operation with any others that can join it, unless it has joined another's batch.
    /// Returns the operations that must go on alone.
    async fn run_in_turn(&self, hint: &Hint, turn: Permit) -> Result<Vec<OperationId>> {
        let organization = &hint.organization;
        if !self.is_waiting(hint) {
            return Ok(Vec::new());
        }
        let _worker = self.take_worker(organization).await;
        if !self.stop_waiting(organization, &hint.operation) || self.engine.stopping.is_cancelled()
        {
            return Ok(Vec::new());
        }
        // The turn ends when `end_turn` is dropped, or after `MAX_TURN`.
        let (end_turn, turn_ended) = oneshot::channel::<()>();
        let hold_turn = async {
            let _ = timeout(MAX_TURN, turn_ended).await;
            drop(turn);
        };
        tokio::join!(self.claim_and_run(hint, end_turn), hold_turn).0
    }

    async fn claim_and_run(
        &self,
        hint: &Hint,
        end_turn: oneshot::Sender<()>,
    ) -> Result<Vec<OperationId>> {
        let candidates = self.candidates(&hint.organization);
        let Some(claim) = self.engine.claim(&hint.operation, &candidates).await? else {
            return Ok(Vec::new());
        };
        if !claim.allows_batch {
            drop(end_turn);
        }
        // The steps read all else after this, so they see whatever an earlier hint stood for.
        for operation in &claim.operations {
            self.stop_waiting(&hint.organization, &operation.id);
        }
        self.engine.run_claim(claim).await
    }

    async fn run_without_turn(self: Arc<Self>, hint: Hint) {
        let _worker = self.take_worker(&hint.organization).await;
        if !self.engine.stopping.is_cancelled() {
            log_failure(&hint.operation, self.engine.run(&hint.operation).await);
        }
    }

    /// Waits for one of the organization's share of the workers, and then for a free worker.
    async fn take_worker(&self, organization: &OrganizationId) -> (Permit, SemaphorePermit<'_>) {
        let share = self.organizations.acquire(organization).await;
        let worker = self.workers.acquire().await;
        (share, worker.expect("nothing closes the semaphore"))
    }

    fn is_waiting(&self, hint: &Hint) -> bool {
        let waiting = self.waiting();
        let own = waiting.get(&hint.organization);
        own.is_some_and(|own| own.contains(&hint.operation))
    }

    fn candidates(&self, organization: &OrganizationId) -> Vec<OperationId> {
        let waiting = self.waiting();
        let own = waiting.get(organization).into_iter().flatten();
        own.take(MAX_CANDIDATES).cloned().collect()
    }

    /// Returns whether the operation was waiting.
    fn stop_waiting(&self, organization: &OrganizationId, operation: &OperationId) -> bool {
        let mut waiting = self.waiting();
        let Some(own) = waiting.get_mut(organization) else {
            return false;
        };
        let was_waiting = own.shift_remove(operation);
        if own.is_empty() {
            waiting.remove(organization);
        }
        was_waiting
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<OrganizationId, IndexSet<OperationId>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn log_failure<T: Default>(operation: &OperationId, result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        tracing::warn!(operation_id = %operation, %error, "delivery failed; the sweeper will send another");
        T::default()
    })
}
