//! A change to a resource: its state before and after an operation.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Connection, Footprint, Resource, Spec, Status};
use crate::{
    id::ResourceId,
    peering::{CHANGED, HIDDEN},
    pool::PoolValue,
};

/// What an operation does to one resource. Its steps fill in what they allocate.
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
    /// Gives a trunk other ports. Those that `after` lacks are chosen on its switch.
    Rewire {
        before: Box<Resource>,
        after: Box<Resource>,
        /// When it leaves its cluster, an update for each of its connections.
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

    pub fn spec_mut(&mut self) -> Option<&mut Spec> {
        match self {
            Self::Create { after } | Self::Update { after, .. } | Self::Rewire { after, .. } => {
                Some(&mut after.spec)
            }
            Self::Delete { .. } => None,
        }
    }

    /// The resource as last known: for its id, kind and owner.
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

    /// What only the new resource needs. It is taken while the change is under way.
    pub fn gained(&self) -> Footprint {
        Footprint::of(self.after()).beyond(&Footprint::of(self.before()))
    }

    /// What only the old resource needs. It is kept until the change can no longer be rolled back.
    pub fn lost(&self) -> Footprint {
        Footprint::of(self.before()).beyond(&Footprint::of(self.after()))
    }

    /// The old and the new resource, with each key replaced by a word that says whether it changed.
    pub fn without_keys(&self) -> [Option<Resource>; 2] {
        let old_key = self
            .before()
            .and_then(|before| before.spec.connection()?.key.as_ref());
        [self.before(), self.after()].map(|resource| {
            let mut resource = resource?.clone();
            if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
                key.0 = if old_key.is_none_or(|old| old == key) {
                    HIDDEN
                } else {
                    CHANGED
                }
                .to_owned();
            }
            Some(resource)
        })
    }

    /// The changes to other resources that go with this one.
    pub fn along(&self) -> &[Self] {
        if let Self::Rewire { connections, .. } = self {
            connections
        } else {
            &[]
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.along())
    }

    /// Of this change and those that go with it.
    pub fn values_gained(&self) -> BTreeSet<PoolValue> {
        self.all()
            .flat_map(|change| change.gained().values)
            .collect()
    }

    pub fn values_lost(&self) -> BTreeSet<PoolValue> {
        self.all().flat_map(|change| change.lost().values).collect()
    }

    /// Whether it turns a link off or on, and leaves all that was ordered as it is.
    pub fn only_switches(&self) -> bool {
        let Self::Update { before, after } = self else {
            return false;
        };
        before.spec != after.spec && before.spec.as_ordered() == after.spec.as_ordered()
    }

    /// The ticket that a new trunk answers.
    pub fn approves(&self) -> Option<&ResourceId> {
        if let Self::Create { after } = self {
            after.spec.trunk()?.ticket.as_ref()
        } else {
            None
        }
    }

    /// Whether it holds routing instances, because their connections may change clusters.
    pub fn takes_attachments_along(&self) -> bool {
        self.moves_connection() || !self.along().is_empty()
    }

    /// Whether a connection goes to another trunk.
    pub fn moves_connection(&self) -> bool {
        let trunk = |resource: Option<&Resource>| Some(resource?.spec.connection()?.trunk.clone());
        trunk(self.before())
            .zip(trunk(self.after()))
            .is_some_and(|(old, new)| old != new)
    }
}
