//! Redis's whole part. A hint says "look at this operation" and nothing more, so any of them may be lost, late or
//! doubled. Nobody waits for Redis: hints leave through a buffer, and the sweeper replaces those that never arrive.

mod address;
mod queue;
mod roster;
mod session;
mod worker;

use std::{sync::atomic::AtomicBool, time::Duration};

pub use address::RedisAddress;
pub use queue::{MOST_WAITING, Queue};
pub use roster::Workforce;
pub use session::serve;
use tokio::sync::{Mutex, mpsc};
use trunkline_domain::id::OperationId;

use crate::signals::Topic;

pub(crate) struct Hints {
    pub roster: roster::Roster,
    /// Redis is up, and the last sweep found no unfinished operation.
    pub quiet: AtomicBool,
    sender: mpsc::Sender<Outgoing>,
    receiver: Mutex<mpsc::Receiver<Outgoing>>,
}

enum Outgoing {
    Hint(OperationId),
    Signal(Topic),
}

impl Hints {
    pub fn send(&self, operation: OperationId) {
        let _ = self.sender.try_send(Outgoing::Hint(operation));
    }

    pub fn send_after(&self, operation: OperationId, delay: Duration) {
        let sender = self.sender.clone();
        tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            let _ = sender.try_send(Outgoing::Hint(operation));
        });
    }

    pub fn broadcast(&self, topic: Topic) {
        let _ = self.sender.try_send(Outgoing::Signal(topic));
    }
}

impl Default for Hints {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(4096);
        Self { roster: Default::default(), quiet: false.into(), sender, receiver: Mutex::new(receiver) }
    }
}
