//! The workflow engine. It runs, retries and rolls back steps, records them in a journal, and wakes
//! whoever waits for the result. It knows nothing of trunks or connections.

mod action;
mod control;
mod definition;
mod direction;
pub(crate) mod outbox;
mod probe;
mod runner;
pub mod signals;
mod step;
mod stretch;

use std::{ops::Deref, sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;
use trunkline_domain::id::InstallationId;
use trunkline_entities::{Result, Store, clusters::inventory, events, operations::Hint};

use outbox::Outbox;
use signals::{Listener, Signals, Topic};

pub use action::Action;
pub use definition::{ForwardStep, Plan, Registry, State, Version, Workflow};
pub use direction::Direction;
pub use probe::{Point, Probe};
pub use runner::Claim;
pub use step::{Batch, Step};

/// How long a waiter waits for a signal before it checks the database again, in case the signal was
/// lost.
pub const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A handle to one server's engine. Clones share the same state.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub struct Shared {
    pub store: Store,
    pub registry: Registry,
    pub settings: Settings,
    pub installation: InstallationId,
    /// Cancelling this token stops the workers and ends the long polls.
    pub stopping: CancellationToken,
    pub signals: Signals,
    pub(crate) outbox: Outbox,
    /// True while Redis is up and the last sweep found no unfinished operation.
    is_idle: watch::Sender<bool>,
}

#[derive(Clone)]
pub struct Settings {
    /// How many steps may share one transaction.
    pub steps_per_commit: usize,
    /// The longest wait before a failed step or deploy is tried again.
    pub max_backoff: Duration,
    /// Tests set this to inject faults.
    pub probe: Option<Arc<dyn Probe>>,
}

impl Engine {
    pub async fn new(store: Store, registry: Registry, settings: Settings) -> Result<Self> {
        let installation = inventory::installation_id(store.db()).await?;

        Ok(Self(Arc::new(Shared {
            store,
            registry,
            settings,
            installation,
            stopping: CancellationToken::new(),
            signals: Signals::default(),
            outbox: Outbox::default(),
            is_idle: watch::Sender::new(false),
        })))
    }

    /// Asks a worker to run an operation soon. If the hint is lost, the sweeper finds the operation
    /// later.
    pub fn hint(&self, hint: Hint) {
        self.outbox.send(hint);
    }

    /// Pauses a long poll until it should read the database again, or until `timeout` has passed.
    ///
    /// While operations are under way, this returns after `RECHECK_INTERVAL` even without a signal.
    /// While the engine is idle it waits for a signal, which spares the database.
    pub async fn wait_for_change(&self, listener: &mut Listener<'_>, timeout: Duration) {
        let recheck = async {
            let mut is_idle = self.is_idle.subscribe();
            // The sender lives in `self`, so the wait cannot fail.
            let _ = is_idle.wait_for(|is_idle| !is_idle).await;
            sleep(RECHECK_INTERVAL).await;
        };
        tokio::select! {
            _ = listener.wait(timeout) => {}
            () = recheck => {}
            () = self.stopping.cancelled() => {}
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        *self.is_idle.borrow()
    }

    pub(crate) fn set_idle(&self, is_idle: bool) {
        self.is_idle
            .send_if_modified(|known| std::mem::replace(known, is_idle) != is_idle);
    }

    /// Publishes the events that have been committed, and wakes their readers.
    pub async fn publish_events(&self) -> Result<()> {
        if events::publish(&self.store).await? {
            self.signal(Topic::events());
        }
        Ok(())
    }

    /// Wakes the topic's waiters on this server and, if Redis is up, on the other servers.
    pub fn signal(&self, topic: Topic) {
        self.signals.wake(&topic);
        self.outbox.broadcast(topic);
    }
}

impl Deref for Engine {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Settings {
    /// Returns the delay before the next try. It doubles with each failure, up to `max_backoff`.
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
