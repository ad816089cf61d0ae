//! What became of the config file on each cluster. The clusters' loops publish this, and `mirror`
//! reads it.

use std::{collections::BTreeMap, sync::Arc};

use trunkline_domain::{id::ClusterId, marker::Epoch};

use super::watch::Revision;

pub type Statuses = BTreeMap<ClusterId, ClusterStatus>;

/// What became of one revision on one cluster.
#[derive(Clone)]
pub struct ClusterStatus {
    pub revision: Revision,
    /// The epoch with which this agent last fenced the devices, or `None` if it never has.
    pub epoch: Option<Epoch>,
    pub state: State,
}

#[derive(Clone, PartialEq)]
pub enum State {
    Deployed,
    /// The revision is deployed, but hand edits were left in place on the listed devices.
    Drifted(String),
    /// The revision is not deployed, for the given reason.
    Failed(String),
    /// The API deploys the cluster, so the agent leaves it alone. The text explains that to the
    /// user.
    Released(String),
}

impl State {
    pub fn is_released(&self) -> bool {
        matches!(self, Self::Released(_))
    }
}

/// Revisions are compared by identity, so each reading of the file counts as a new one.
impl PartialEq for ClusterStatus {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.revision, &other.revision)
            && self.epoch == other.epoch
            && self.state == other.state
    }
}
