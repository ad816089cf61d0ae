//! A change to a resource: its state before and after an operation.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Connection, Footprint, Resource, Spec, Status};
use crate::{
    id::{OfferId, ResourceId},
    peering::{CHANGED, HIDDEN},
    pool::PoolValue,
};

/// What an operation does to one resource. The operation's steps write the values that they
/// allocate into `after`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Change {
    Create {
        after: Box<Resource>,
    },
    Update {
        before: Box<Resource>,
        after: Box<Resource>,
    },
    Delete {
        before: Box<Resource>,
    },
    /// Gives a trunk different ports. Any ports that `after` still lacks are chosen on its switch.
    Rewire {
        before: Box<Resource>,
        after: Box<Resource>,
        /// If the trunk leaves its cluster, this holds an update for each of its connections.
        connections: Vec<Change>,
        old_ports_broken: bool,
    },
}

impl Change {
    pub fn before(&self) -> Option<&Resource> {
        match self {
            Self::Create { .. } => None,
            Self::Update { before, .. } | Self::Delete { before } | Self::Rewire { before, .. } => {
                Some(before)
            }
        }
    }

    pub fn after(&self) -> Option<&Resource> {
        match self {
            Self::Create { after } | Self::Update { after, .. } | Self::Rewire { after, .. } => {
                Some(after)
            }
            Self::Delete { .. } => None,
        }
    }

    /// The spec after the change, or `None` for a deletion.
    pub fn spec_mut(&mut self) -> Option<&mut Spec> {
        match self {
            Self::Create { after } | Self::Update { after, .. } | Self::Rewire { after, .. } => {
                Some(&mut after.spec)
            }
            Self::Delete { .. } => None,
        }
    }

    /// The resource after the change or, for a deletion, before it. Use it for the id, kind and
    /// owner.
    pub fn resource(&self) -> &Resource {
        match self {
            Self::Create { after: resource }
            | Self::Update {
                after: resource, ..
            }
            | Self::Rewire {
                after: resource, ..
            }
            | Self::Delete { before: resource } => resource,
        }
    }

    /// The resource's status while the change is under way.
    pub fn status(&self) -> Status {
        match self {
            Self::Create { .. } => Status::Creating,
            Self::Update { .. } | Self::Rewire { .. } => Status::Updating,
            Self::Delete { .. } => Status::Deleting,
        }
    }

    /// The footprint that only the new resource needs. The operation takes it while the change is
    /// under way.
    pub fn gained(&self) -> Footprint {
        Footprint::of(self.after()).minus(&Footprint::of(self.before()))
    }

    /// The footprint that only the old resource needs. The operation keeps it until the change can
    /// no longer be rolled back.
    pub fn lost(&self) -> Footprint {
        Footprint::of(self.before()).minus(&Footprint::of(self.after()))
    }

    /// The old and the new resource, with each key replaced by a word that says whether it changed.
    pub fn without_keys(&self) -> [Option<Resource>; 2] {
        let old_key = self
            .before()
            .and_then(|before| before.spec.connection()?.key.as_ref());
        [self.before(), self.after()].map(|resource| {
            let mut resource = resource?.clone();
            if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
                let is_changed = old_key.is_some_and(|old| old != key);
                let mask = if is_changed { CHANGED } else { HIDDEN };
                key.0 = mask.to_owned();
            }
            Some(resource)
        })
    }

    /// The changes to other resources that go with this one.
    pub fn dependent_changes(&self) -> &[Self] {
        if let Self::Rewire { connections, .. } = self {
            connections
        } else {
            &[]
        }
    }

    /// This change, followed by its `dependent_changes`.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.dependent_changes())
    }

    /// The pool values that this change and its dependent changes take.
    pub fn values_gained(&self) -> BTreeSet<PoolValue> {
        self.all()
            .flat_map(|change| change.gained().values)
            .collect()
    }

    /// The pool values that this change and its dependent changes give up.
    pub fn values_lost(&self) -> BTreeSet<PoolValue> {
        self.all().flat_map(|change| change.lost().values).collect()
    }

    /// Whether the change only turns a link off or on, by a suspension or a failover test, and
    /// leaves everything that was ordered as it is.
    pub fn only_toggles_link(&self) -> bool {
        let Self::Update { before, after } = self else {
            return false;
        };
        before.spec != after.spec && before.spec.as_ordered() == after.spec.as_ordered()
    }

    /// Whether the change shuts a connection's BGP for a test. Prolonging a test starts none.
    pub fn starts_failover_test(&self) -> bool {
        !is_under_test(self.before()) && is_under_test(self.after())
    }

    pub fn ends_failover_test(&self) -> bool {
        is_under_test(self.before()) && !is_under_test(self.after())
    }

    /// The ticket that this change approves, if it creates a trunk for one.
    pub fn approved_ticket(&self) -> Option<&ResourceId> {
        if let Self::Create { after } = self {
            after.spec.trunk()?.ticket.as_ref()
        } else {
            None
        }
    }

    /// The offer that this change accepts, if it creates a trunk for one.
    pub fn accepted_offer(&self) -> Option<&OfferId> {
        if let Self::Create { after } = self {
            after.spec.trunk()?.offer.as_ref()
        } else {
            None
        }
    }

    /// Whether attachments may move with their connections to another cluster. The operation must
    /// then hold their routing instances too.
    pub fn may_move_attachments(&self) -> bool {
        self.moves_connection() || !self.dependent_changes().is_empty()
    }

    /// Whether the change moves a connection to another trunk.
    pub fn moves_connection(&self) -> bool {
        let trunk = |resource: Option<&Resource>| Some(resource?.spec.connection()?.trunk.clone());
        trunk(self.before())
            .zip(trunk(self.after()))
            .is_some_and(|(old, new)| old != new)
    }
}

fn is_under_test(resource: Option<&Resource>) -> bool {
    let connection = resource.and_then(|resource| resource.spec.connection());
    connection.is_some_and(|connection| connection.failover_until.is_some())
}
