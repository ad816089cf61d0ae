//! The hints and signals that wait to be sent to Redis. Nobody waits for Redis, so a message that
//! does not fit in the buffer is dropped. The sweeper replaces a lost hint, and a waiter that
//! misses a signal looks again by itself.

use std::time::Duration;

use tokio::sync::{Mutex, mpsc};
use trunkline_domain::id::SubscriptionId;
use trunkline_entities::operations::Hint;

use super::signals::Topic;

const CAPACITY: usize = 4096;

pub struct Outbox {
    sender: mpsc::Sender<Outgoing>,
    /// The current Redis session holds this lock for as long as it lasts.
    pub receiver: Mutex<mpsc::Receiver<Outgoing>>,
}

pub enum Outgoing {
    Hint(Hint),
    /// The subscription has a delivery due.
    Delivery(SubscriptionId),
    Signal(Topic),
}

impl Outbox {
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

    pub fn send_delivery(&self, subscription: SubscriptionId) {
        let _ = self.sender.try_send(Outgoing::Delivery(subscription));
    }

    /// Sends a signal to the other servers.
    pub fn broadcast(&self, topic: Topic) {
        let _ = self.sender.try_send(Outgoing::Signal(topic));
    }
}

impl Default for Outbox {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        Self {
            sender,
            receiver: Mutex::new(receiver),
        }
    }
}
