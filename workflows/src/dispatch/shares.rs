//! Shares a server's workers among the organizations. Each organization may use half of them, so
//! one tenant's burst leaves workers free for the others. Its remaining operations wait here, where
//! they delay no other organization.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{sync::Semaphore, task::JoinHandle};
use tokio_util::task::TaskTracker;
use trunkline_domain::id::{OperationId, OrganizationId};
use trunkline_entities::operations::Hint;

use crate::{engine::Engine, keyed_semaphore::KeyedSemaphore};

pub(crate) struct WorkerShares {
    engine: Engine,
    organizations: KeyedSemaphore<OrganizationId>,
    workers: Semaphore,
    /// The operations that were delivered and have not started yet.
    waiting: Mutex<HashSet<OperationId>>,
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
            organizations: KeyedSemaphore::new(workers.div_ceil(2)),
            workers: Semaphore::new(workers),
            waiting: Mutex::default(),
        }
    }

    /// Returns how many delivered operations have not started yet.
    pub fn backlog(&self) -> usize {
        self.waiting().len()
    }

    pub fn idle_workers(&self) -> usize {
        self.workers.available_permits()
    }

    fn waiting(&self) -> MutexGuard<'_, HashSet<OperationId>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the operation once its organization and the server both have a free worker. Returns
    /// `None` if an earlier delivery of the operation has not started yet, because that delivery
    /// will do the work.
    pub(crate) fn deliver(self: &Arc<Self>, hint: Hint, running: &TaskTracker) -> Option<Delivery> {
        if !self.waiting().insert(hint.operation.clone()) {
            return None;
        }
        let free_permit = self.organizations.try_acquire(&hint.organization);
        let is_throttled = free_permit.is_none();
        let shares = self.clone();
        // In a task of its own, a step can run on any core and outlives a failing apalis worker,
        // and its panic cannot end that worker.
        let task = running.spawn(async move {
            let _permit = match free_permit {
                Some(permit) => permit,
                None => shares.organizations.acquire(&hint.organization).await,
            };
            let _worker = shares.workers.acquire().await;
            shares.waiting().remove(&hint.operation);
            if !shares.engine.stopping.is_cancelled()
                && let Err(error) = shares.engine.run(&hint.operation).await
            {
                tracing::warn!(operation_id = %hint.operation, %error, "delivery failed; the sweeper will send another");
            }
        });
        Some(Delivery { task, is_throttled })
    }
}
