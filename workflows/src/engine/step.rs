//! What a step can reach: one transaction, and nothing on the network.

use serde_json::Value;
use trunkline_domain::id::OperationId;
use trunkline_entities::{Store, Tx, Writes, clusters::versions::Published};

use super::Direction;
use crate::engine::signals::Topic;

pub struct Step {
    /// The step's effect commits in here, together with its journal row.
    pub tx: Tx,
    pub store: Store,
    pub operation: OperationId,
    pub direction: Direction,
    /// The operation's versions, if an earlier step of this transaction has learnt how they stand.
    pub versions: Option<Vec<Published>>,
    pub(super) unsent: Writes,
    pub(super) then: Then,
    pub(super) output: Option<Value>,
    pub(super) signals: Vec<Topic>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Then {
    #[default]
    GoOn,
    Commit,
    Park,
    /// Parks, and commits what the step has written even if it was parked before.
    CommitAndPark,
}

impl Step {
    /// Goes into the journal, which tenants read. It must hold no secret.
    pub fn output(&mut self, output: Value) {
        self.output = Some(output);
    }

    /// They run before the next step, or else with the journal's row.
    pub fn write(&mut self, writes: Writes) {
        self.unsent = std::mem::take(&mut self.unsent).and(writes);
    }

    /// Leaves the step unfinished, holding no worker, until the operation's versions are deployed or one is blamed.
    pub fn park(&mut self) {
        self.then = Then::Park;
    }

    /// The same, for a step that has stored what else it waits for.
    pub fn commit_and_park(&mut self) {
        self.then = Then::CommitAndPark;
    }

    /// Commits right after this step, because it took a lock that the next steps' locks may not follow.
    pub fn commit_after(&mut self) {
        self.then = Then::Commit;
    }

    /// Sent once the transaction has committed.
    pub fn signal(&mut self, topic: Topic) {
        self.signals.push(topic);
    }
}
