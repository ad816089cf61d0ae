//! The context in which a step runs. A step gets one transaction, and makes no other network call.
//!
//! A step is written either for one operation or for a batch. The first kind runs once for each
//! operation of a batch, and the second kind can send one statement for all of them.

use serde_json::Value;
use trunkline_domain::{id::OperationId, resource::Resources};
use trunkline_entities::{
    Store, Tx, Writes, clusters::versions::PublishedVersion, operations::Operation,
};

use super::{Direction, signals::Topic};

/// One step of several operations of one organization, which share a transaction. It has at least
/// one member. After any error, each operation runs again alone.
pub struct Batch<'a, S> {
    pub tx: Tx,
    pub store: Store,
    pub members: Vec<(&'a mut Step, &'a mut S)>,
}

/// One step of one operation.
pub struct Step {
    /// The step's effect commits in this transaction, together with its journal row.
    pub tx: Tx,
    pub store: Store,
    pub operation: OperationId,
    pub direction: Direction,
    /// The operation's config versions, if an earlier step of this transaction has published them.
    pub versions: Option<Vec<PublishedVersion>>,
    /// The resources that `validate` has read in this transaction.
    pub related: Resources,
    pub(super) queued_writes: Writes,
    pub(super) after: AfterStep,
    pub(super) output: Option<Value>,
    pub(super) signals: Vec<Topic>,
}

/// What the runner does after the current step returns.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum AfterStep {
    /// Runs the next step in the same transaction.
    #[default]
    Continue,
    Commit,
    Park,
    /// Parks, and commits what the step has written even if the operation was already parked.
    CommitAndPark,
}

impl Step {
    pub(super) fn new(tx: &Tx, store: &Store, operation: &Operation) -> Self {
        Self {
            tx: tx.share(),
            store: store.clone(),
            operation: operation.id.clone(),
            direction: Direction::of(operation),
            versions: None,
            related: Resources::new(),
            queued_writes: Writes::default(),
            after: AfterStep::Continue,
            output: None,
            signals: Vec::new(),
        }
    }

    pub(super) fn is_parked(&self) -> bool {
        matches!(self.after, AfterStep::Park | AfterStep::CommitAndPark)
    }

    /// Sets the step's output in the journal. Tenants read the journal, so the output must hold no
    /// secret.
    pub fn output(&mut self, output: Value) {
        self.output = Some(output);
    }

    /// Queues writes. They run before the next step, or else together with the journal's row.
    pub fn write(&mut self, writes: Writes) {
        self.queued_writes = std::mem::take(&mut self.queued_writes).and(writes);
    }

    /// Leaves the step unfinished and frees the worker. The step runs again when the operation's
    /// versions are deployed, or when one of them is blamed.
    pub fn park(&mut self) {
        self.after = AfterStep::Park;
    }

    /// Parks like `park`, and always commits. A step calls this after it has stored what else it
    /// waits for.
    pub fn commit_and_park(&mut self) {
        self.after = AfterStep::CommitAndPark;
    }

    /// Ends the transaction right after this step. A step calls this when it has taken a lock that
    /// comes later in the lock order than the locks of the following steps.
    pub fn commit_after(&mut self) {
        self.after = AfterStep::Commit;
    }

    /// Queues a signal, which is sent once the transaction has committed.
    pub fn signal(&mut self, topic: Topic) {
        self.signals.push(topic);
    }
}
