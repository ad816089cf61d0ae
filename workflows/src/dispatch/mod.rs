//! Delivers operations to workers through Redis and apalis.
//!
//! A hint only tells a worker to check an operation, so any hint may be lost, late or duplicated.
//! The sweeper replaces the hints that never arrive, and runs operations itself while Redis is
//! down.

mod address;
mod delivery_watch;
mod notifier;
mod queue;
mod roster;
mod session;
mod shares;
mod sweeper;
mod worker;

use std::{sync::Arc, time::Duration};

use crate::{delivery::Courier, engine::Engine};
use delivery_watch::DeliveryWatch;
use roster::Roster;
use shares::WorkerShares;

pub use address::RedisAddress;
pub use queue::{MAX_QUEUED_HINTS, Queue};
pub use roster::Workforce;
pub use session::serve;

/// What one server's Redis sessions, workers and sweeper share.
pub struct Dispatcher {
    engine: Engine,
    courier: Courier,
    settings: Settings,
    shares: Arc<WorkerShares>,
    roster: Roster,
    deliveries: DeliveryWatch,
}

#[derive(Clone)]
pub struct Settings {
    /// How many operations this server runs at once. One organization may use half of the workers.
    pub workers: usize,
    /// How long an operation that could run may go without a hint before the sweeper sends another.
    pub resend_hint_after: Duration,
    /// How long Redis may deliver no hint before this server runs the due operations by itself.
    pub bypass_redis_after: Duration,
}

impl Dispatcher {
    pub fn new(engine: Engine, courier: Courier, settings: Settings) -> Self {
        Self {
            shares: Arc::new(WorkerShares::new(engine.clone(), settings.workers)),
            roster: Roster::default(),
            deliveries: DeliveryWatch::default(),
            engine,
            courier,
            settings,
        }
    }

    /// Returns the servers that have workers, and how much work waits for them.
    pub fn workforce(&self) -> Workforce {
        self.roster.workforce()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workers: 8,
            resend_hint_after: Duration::from_secs(2),
            bypass_redis_after: Duration::from_secs(3),
        }
    }
}
