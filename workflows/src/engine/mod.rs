//! The workflow engine. It knows steps, journals and retries, and nothing of trunks.

mod control;
mod definition;
mod probe;
mod runner;
pub mod signals;
mod step;

use std::{
    ops::Deref,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use trunkline_domain::id::InstallationId;
use trunkline_entities::{Result, Store, clusters::inventory, operations::Hint};

use crate::{
    dispatch::{Hints, Shares},
    engine::signals::{Listener, Signals, Topic},
    jobs::billing::Endpoint,
};

pub use definition::{Action, Direction, ForwardStep, Plan, Registry, State, Version, Workflow};
pub use probe::{Point, Probe};
pub use runner::direction;
pub use step::Step;

/// How long a waiter trusts that it will be signalled.
pub(crate) const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

pub struct Parts {
    pub store: Store,
    pub registry: Registry,
    pub settings: Settings,
    pub installation: InstallationId,
    /// Cancel it to stop the workers and end the long polls.
    pub stopping: CancellationToken,
    pub(crate) hints: Hints,
    pub(crate) shares: Shares,
    pub(crate) signals: Signals,
}

#[derive(Clone)]
pub struct Settings {
    /// How many operations this server runs at once. Half of them may be one organization's.
    pub workers: usize,
    pub steps_per_commit: usize,
    /// How long an operation that could run may go without a hint before the sweeper sends another.
    pub hint_patience: Duration,
    /// The longest wait before a failed step or deploy is tried again.
    pub max_backoff: Duration,
    /// How long a silent agent keeps a cluster.
    pub lease: Duration,
    /// How long a device may fail to answer before deploys skip it.
    pub set_aside_after: Duration,
    /// How long Redis may deliver no hint before this server runs the operations that are due by itself.
    pub redis_patience: Duration,
    pub keep_operations: Duration,
    pub keep_idempotency_keys: Duration,
    /// Without one, usage records wait in the outbox.
    pub billing: Option<Endpoint>,
    /// How often the server looks for hours to meter and records to send.
    pub billing_interval: Duration,
    pub probe: Option<Arc<dyn Probe>>,
}

impl Engine {
    pub async fn new(store: Store, registry: Registry, settings: Settings) -> Result<Self> {
        let installation = inventory::installation_id(store.db()).await?;
        let (stopping, hints, signals) = Default::default();
        let shares = Shares::new(settings.workers);
        Ok(Self(Arc::new(Parts {
            store,
            registry,
            settings,
            installation,
            stopping,
            hints,
            shares,
            signals,
        })))
    }

    /// Has a worker look at an operation soon. Without this, the sweeper finds it later.
    pub fn hint(&self, hint: Hint) {
        self.hints.send(hint);
    }

    /// For a long poll: returns when it is worth looking again, or after `at_most`. While nothing is under way, that takes
    /// a signal.
    pub(crate) async fn await_news(&self, listener: &mut Listener<'_>, at_most: Duration) {
        let deadline = Instant::now() + at_most;
        loop {
            let signalled = listener
                .wait(LOOK_AGAIN.min(deadline.saturating_duration_since(Instant::now())))
                .await;
            let is_over = self.stopping.is_cancelled() || Instant::now() >= deadline;
            if signalled || is_over || !self.hints.quiet.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    /// Wakes the waiters on this server and, if Redis is there, on the others.
    pub(crate) fn signal(&self, topic: Topic) {
        self.signals.wake(&topic);
        self.hints.broadcast(topic);
    }
}

impl Deref for Engine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Settings {
    pub(crate) fn backoff(&self, earlier_failures: u32) -> Duration {
        (Duration::from_millis(100) * 2u32.pow(earlier_failures.min(20))).min(self.max_backoff)
    }
}

impl Default for Settings {
    fn default() -> Self {
        const DAY: Duration = Duration::from_secs(24 * 60 * 60);
        Self {
            workers: 8,
            steps_per_commit: usize::MAX,
            hint_patience: Duration::from_secs(2),
            max_backoff: Duration::from_secs(10),
            lease: Duration::from_secs(10),
            set_aside_after: Duration::from_secs(60),
            redis_patience: Duration::from_secs(3),
            keep_operations: 90 * DAY,
            keep_idempotency_keys: 7 * DAY,
            billing: None,
            billing_interval: Duration::from_secs(5),
            probe: None,
        }
    }
}
