//! What tenants own. Every kind shares one shape, and differs only in its `Spec`.

mod footprint;
mod maintenance;
mod pins;
mod rules;
mod spec;
mod ticket;

use std::collections::{BTreeMap, BTreeSet};

pub use footprint::{Claim, Footprint, PrefixClaim, Reference};
pub use maintenance::{Maintenance, OtherPath, Site};
pub use pins::{MOST_LAG_PORTS, MOST_NAT_ADDRESSES, pin_field};
pub use rules::World;
use serde::{Deserialize, Serialize};
pub use spec::{
    Access, Connection, Handoff, Joint, NetworkPrefixes, Placement, PublicAccess, RoutingInstance,
    Spec, Subnet, Trunk,
};
pub use ticket::{Answer, Ticket};

use crate::{
    Time,
    id::{FolderId, OrganizationId, ResourceId},
    label::{Description, Labels, Name},
    peering::{CHANGED, HIDDEN},
    pool::PoolValue,
    text::named_enum,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub id: ResourceId,
    pub organization_id: OrganizationId,
    pub folder_id: FolderId,
    pub name: Name,
    pub description: Description,
    pub labels: Labels,
    pub deletion_protection: bool,
    pub created_at: Time,
    pub spec: Spec,
}

pub type Resources = BTreeMap<ResourceId, Resource>;

named_enum!(Kind, "a kind of resource" {
    Trunk = "trunk",
    PrivateConnection = "private_connection",
    PublicConnection = "public_connection",
    RoutingInstance = "routing_instance",
    Network = "network",
    Subnet = "subnet",
    Ticket = "ticket",
    Maintenance = "maintenance",
});

named_enum!(Status, "a status" {
    Creating = "CREATING",
    Updating = "UPDATING",
    Deleting = "DELETING",
    Active = "ACTIVE",
});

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

impl Kind {
    pub fn noun(self) -> String {
        self.as_str().replace('_', " ")
    }

    pub fn new_id(self) -> ResourceId {
        ResourceId::with_prefix(match self {
            Self::Trunk => "trk",
            Self::PrivateConnection => "prc",
            Self::PublicConnection => "pbc",
            Self::RoutingInstance => "rti",
            Self::Network => "net",
            Self::Subnet => "sub",
            Self::Ticket => "tkt",
            Self::Maintenance => "mnt",
        })
    }
}

impl Resource {
    /// A resource with a new id and no name.
    pub fn new(organization_id: OrganizationId, folder_id: FolderId, spec: Spec) -> Self {
        let id = spec.kind().new_id();
        let created_at = crate::now();
        let (name, description, labels) = Default::default();
        Self {
            id,
            organization_id,
            folder_id,
            name,
            description,
            labels,
            deletion_protection: false,
            created_at,
            spec,
        }
    }

    pub fn kind(&self) -> Kind {
        self.spec.kind()
    }
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind().noun(), self.id)
    }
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
