//! Shares a server's workers among the organizations. Each may use half of them, so one tenant's burst leaves workers
//! free for the others. The rest of its operations wait here, where they hold up nobody else's.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::{sync::Semaphore, task::JoinHandle};
use tokio_util::task::TaskTracker;
use trunkline_domain::id::{OperationId, OrganizationId};
use trunkline_entities::operations::Hint;

use crate::{engine::Engine, turns::Turns};

pub(crate) struct Shares {
    engine: Engine,
    organizations: Turns<OrganizationId>,
    workers: Semaphore,
    /// The operations that have a delivery which has yet to start.
    waiting: Mutex<HashSet<OperationId>>,
}

/// The handling of one hint. It goes on if this is dropped.
pub(crate) struct Delivery {
    pub outcome: JoinHandle<()>,
    /// Whether it waits behind other operations of its organization.
    pub is_in_line: bool,
}

impl Shares {
    pub fn new(engine: Engine, workers: usize) -> Self {
        Self {
            engine,
            organizations: Turns::new(workers.div_ceil(2)),
            workers: Semaphore::new(workers),
            waiting: Mutex::default(),
        }
    }

    pub fn backlog(&self) -> usize {
        self.waiting().len()
    }

    pub fn idle_workers(&self) -> usize {
        self.workers.available_permits()
    }

    fn waiting(&self) -> MutexGuard<'_, HashSet<OperationId>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the operation in its organization's turn. `None` if an earlier delivery is still to start, and so will do it.
    pub(crate) fn deliver(self: &Arc<Self>, hint: Hint, running: &TaskTracker) -> Option<Delivery> {
        if !self.waiting().insert(hint.operation.clone()) {
            return None;
        }
        let free_turn = self.organizations.try_take(&hint.organization);
        let is_in_line = free_turn.is_none();
        let shares = self.clone();
        // In a task of its own, a step uses any core, outlives a failing worker, and cannot take it down by a panic.
        let outcome = running.spawn(async move {
            let _turn = match free_turn {
                Some(turn) => turn,
                None => shares.organizations.take(&hint.organization).await,
            };
            let _worker = shares.workers.acquire().await;
            shares.waiting().remove(&hint.operation);
            if !shares.engine.stopping.is_cancelled()
                && let Err(error) = shares.engine.run(&hint.operation).await
            {
                tracing::warn!(operation_id = %hint.operation, %error, "delivery failed; the sweeper will send another");
            }
        });
        Some(Delivery {
            outcome,
            is_in_line,
        })
    }
}
