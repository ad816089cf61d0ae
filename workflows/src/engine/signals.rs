//! Wakes whoever waits for an operation or a cluster. A signal can be lost, so every waiter also looks now and then.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::sync::watch;
use trunkline_domain::id::{ClusterId, OperationId, ResourceId};
use trunkline_entities::operations::Operation;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Topic(pub(crate) String);

#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<Option<Operation>>>>);

pub struct Listener<'a> {
    signals: &'a Signals,
    topic: Topic,
    receiver: watch::Receiver<Option<Operation>>,
}

impl Topic {
    pub fn done(operation: &OperationId) -> Self {
        Self(format!("done/{operation}"))
    }

    pub fn looks() -> Self {
        Self("looks".to_owned())
    }

    pub fn seen(connection: &ResourceId) -> Self {
        Self(format!("seen/{connection}"))
    }

    pub fn cluster(cluster: &ClusterId) -> Self {
        Self(format!("cluster/{cluster}"))
    }
}

impl Signals {
    /// Listen first and look second, so that nothing falls between the two.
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

    /// Wakes those who wait for an operation that is done, and spares them reading it.
    pub(crate) fn hand_over(&self, done: Operation) {
        if let Some(sender) = self.topics().get(&Topic::done(&done.id)) {
            sender.send_replace(Some(done));
        }
    }

    fn topics(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<Option<Operation>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Listener<'_> {
    /// Returns true at the next signal, or false after `at_most`.
    pub async fn wait(&mut self, at_most: Duration) -> bool {
        tokio::time::timeout(at_most, self.receiver.changed())
            .await
            .is_ok()
    }

    pub fn handed_over(&self) -> Option<Operation> {
        self.receiver.borrow().clone()
    }
}

impl Drop for Listener<'_> {
    fn drop(&mut self) {
        let mut topics = self.signals.topics();
        // Lets go under the lock, so that the last of several listeners always sees that it is the last.
        self.receiver = watch::channel(None).1;
        if topics
            .get(&self.topic)
            .is_some_and(|sender| sender.receiver_count() == 0)
        {
            topics.remove(&self.topic);
        }
    }
}
