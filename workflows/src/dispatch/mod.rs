//! Redis's whole part. A hint says "look at this operation" and nothing more, so any of them may be lost, late or
//! doubled. Nobody waits for Redis: hints leave through a buffer, and the sweeper replaces those that never arrive.

mod address;
mod queue;
mod roster;
mod session;
mod shares;
pub mod sweeper;
mod worker;

use std::{
    sync::{PoisonError, atomic::AtomicBool},
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, mpsc};
use trunkline_entities::operations::Hint;

use crate::engine::signals::Topic;

pub use address::RedisAddress;
pub use queue::{MOST_WAITING, Queue};
pub use roster::Workforce;
pub use session::serve;
pub(crate) use shares::Shares;

pub(crate) struct Hints {
    pub roster: roster::Roster,
    /// Redis is up, and the last sweep found no unfinished operation.
    pub quiet: AtomicBool,
    /// Redis answers, but a worker was replaced because it got no hints, and none has got one since.
    pub is_stuck: AtomicBool,
    /// Since when a delivery has been due: Redis has failed or has been sent a hint, and has delivered none after that.
    silent_since: std::sync::Mutex<Option<Instant>>,
    sender: mpsc::Sender<Outgoing>,
    receiver: Mutex<mpsc::Receiver<Outgoing>>,
}

enum Outgoing {
    Hint(Hint),
    Signal(Topic),
}

impl Hints {
    pub fn send(&self, hint: Hint) {
        let _ = self.sender.try_send(Outgoing::Hint(hint));
    }

    pub fn send_after(&self, hint: Hint, delay: Duration) {
        let sender = self.sender.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let _ = sender.try_send(Outgoing::Hint(hint));
        });
    }

    pub fn expect_delivery(&self) {
        self.silent_since().get_or_insert_with(Instant::now);
    }

    pub fn note_delivery(&self) {
        *self.silent_since() = None;
        self.is_stuck
            .store(false, std::sync::atomic::Ordering::Relaxed);
    }

    /// How long a delivery has been due. Another server's worker may have got the hint, so this proves no failure.
    pub fn silence(&self) -> Duration {
        self.silent_since()
            .map(|since| since.elapsed())
            .unwrap_or_default()
    }

    fn silent_since(&self) -> std::sync::MutexGuard<'_, Option<Instant>> {
        self.silent_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn broadcast(&self, topic: Topic) {
        let _ = self.sender.try_send(Outgoing::Signal(topic));
    }
}

impl Default for Hints {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(4096);
        Self {
            roster: Default::default(),
            quiet: false.into(),
            is_stuck: false.into(),
            silent_since: None.into(),
            sender,
            receiver: Mutex::new(receiver),
        }
    }
}
