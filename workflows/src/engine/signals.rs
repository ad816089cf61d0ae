//! Wakes the tasks that wait for an operation, a cluster or the looking glass. A signal can be
//! lost, so every waiter also checks the database, at the latest when its time is up.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::watch;
use trunkline_domain::id::{ClusterId, OperationId, ResourceId};
use trunkline_entities::operations::Operation;

/// Names what a signal is about. Servers send this text to each other through Redis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(pub(crate) String);

/// The topics that have listeners on this server.
#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<Option<Operation>>>>);

pub struct Listener<'a> {
    signals: &'a Signals,
    topic: Topic,
    receiver: watch::Receiver<Option<Operation>>,
}

impl Topic {
    /// The operation has finished.
    pub fn done(operation: &OperationId) -> Self {
        Self(format!("done/{operation}"))
    }

    /// Someone has asked the looking glass for a connection's routes.
    pub fn looking_glass_requests() -> Self {
        Self("looks".to_owned())
    }

    /// The looking glass has an answer for the connection.
    pub fn looking_glass_reply(connection: &ResourceId) -> Self {
        Self(format!("seen/{connection}"))
    }

    /// New events are published.
    pub fn events() -> Self {
        Self("events".to_owned())
    }

    /// The cluster has a new version, or its state has changed.
    pub fn cluster(cluster: &ClusterId) -> Self {
        Self(format!("cluster/{cluster}"))
    }
}

impl Signals {
    /// Subscribes to a topic. Call this before reading the database, so that a change between the
    /// read and the wait is not missed.
    pub fn listen(&self, topic: Topic) -> Listener<'_> {
        let receiver = self.topics().entry(topic.clone()).or_default().subscribe();
        Listener {
            signals: self,
            topic,
            receiver,
        }
    }

    pub(crate) fn wake(&self, topic: &Topic) {
        if let Some(sender) = self.topics().get(topic) {
            sender.send_modify(|_| {});
        }
    }

    /// Wakes the waiters of a finished operation. They get the operation with the signal, so they
    /// need not read it.
    pub(crate) fn wake_with_result(&self, done: Operation) {
        if let Some(sender) = self.topics().get(&Topic::done(&done.id)) {
            sender.send_replace(Some(done));
        }
    }

    fn topics(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<Option<Operation>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener<'_> {
    /// Returns true at the next signal, or false after `timeout`.
    pub async fn wait(&mut self, timeout: Duration) -> bool {
        tokio::time::timeout(timeout, self.receiver.changed())
            .await
            .is_ok()
    }

    /// Returns the finished operation, if this server finished it while the listener existed.
    pub fn finished_operation(&self) -> Option<Operation> {
        self.receiver.borrow().clone()
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let mut topics = self.signals.topics();
        // Drop the receiver while holding the lock, so that the last of several listeners always
        // sees that it is the last.
        self.receiver = watch::channel(None).1;
        if topics
            .get(&self.topic)
            .is_some_and(|sender| sender.receiver_count() == 0)
        {
            topics.remove(&self.topic);
        }
    }
}
