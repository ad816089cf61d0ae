//! The workflow engine. It knows steps, journals and retries, and nothing of trunks.

mod control;
mod definition;
pub(crate) mod outbox;
mod probe;
mod runner;
pub mod signals;
mod step;

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use trunkline_domain::id::InstallationId;
use trunkline_entities::{Result, Store, clusters::inventory, operations::Hint};

use outbox::Outbox;
use signals::{Listener, Signals, Topic};

pub use definition::{Action, Direction, ForwardStep, Plan, Registry, State, Version, Workflow};
pub use probe::{Point, Probe};
pub use runner::direction;
pub use step::Step;

/// How long a waiter trusts that it will be signalled.
pub const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

pub struct Parts {
    pub store: Store,
    pub registry: Registry,
    pub settings: Settings,
    pub installation: InstallationId,
    /// Cancel it to stop the workers and end the long polls.
    pub stopping: CancellationToken,
    pub signals: Signals,
    pub(crate) outbox: Outbox,
    /// True while Redis is up and the last sweep found no unfinished operation.
    pub(crate) is_idle: AtomicBool,
}

#[derive(Clone)]
pub struct Settings {
    /// How many steps may share one transaction.
    pub steps_per_commit: usize,
    /// The longest wait before a failed step or deploy is tried again.
    pub max_backoff: Duration,
    pub probe: Option<Arc<dyn Probe>>,
}

impl Engine {
    pub async fn new(store: Store, registry: Registry, settings: Settings) -> Result<Self> {
        let installation = inventory::installation_id(store.db()).await?;

        Ok(Self(Arc::new(Parts {
            store,
            registry,
            settings,
            installation,
            stopping: CancellationToken::new(),
            signals: Signals::default(),
            outbox: Outbox::default(),
            is_idle: AtomicBool::new(false),
        })))
    }

    /// Has a worker look at an operation soon. Without this, the sweeper finds it later.
    pub fn hint(&self, hint: Hint) {
        self.outbox.send(hint);
    }

    /// For a long poll: returns when it is worth looking again, or after `at_most`. While nothing is under way, that takes
    /// a signal.
    pub async fn await_news(&self, listener: &mut Listener<'_>, at_most: Duration) {
        let deadline = Instant::now() + at_most;
        loop {
            let signalled = listener
                .wait(LOOK_AGAIN.min(deadline.saturating_duration_since(Instant::now())))
                .await;
            let is_over = self.stopping.is_cancelled() || Instant::now() >= deadline;
            if signalled || is_over || !self.is_idle.load(Ordering::Relaxed) {
                return;
            }
        }
    }

    /// Wakes the waiters on this server and, if Redis is there, on the others.
    pub fn signal(&self, topic: Topic) {
        self.signals.wake(&topic);
        self.outbox.broadcast(topic);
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
        Self {
            steps_per_commit: usize::MAX,
            max_backoff: Duration::from_secs(10),
            probe: None,
        }
    }
}
