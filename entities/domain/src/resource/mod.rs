//! What tenants own. Every kind shares one shape, and differs only in its `Spec`.

mod footprint;
mod pins;
mod rules;
mod spec;
mod ticket;

use std::collections::BTreeMap;

pub use footprint::{Claim, Footprint, PrefixClaim, Reference};
pub use pins::{MOST_LAG_PORTS, MOST_NAT_ADDRESSES, pin_field};
pub use rules::World;
use serde::{Deserialize, Serialize};
pub use spec::{
    Access, Connection, Handoff, Joint, NetworkPrefixes, Placement, PublicAccess, RoutingInstance, Spec, Subnet, Trunk,
};
pub use ticket::{Answer, Ticket};

use crate::{
    Time,
    id::{FolderId, OrganizationId, ResourceId},
    label::{Description, Labels, Name},
    peering::{CHANGED, HIDDEN},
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
    Create { after: Box<Resource> },
    Update { before: Box<Resource>, after: Box<Resource> },
    Delete { before: Box<Resource> },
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
        })
    }
}

impl Resource {
    /// A resource with a new id and no name.
    pub fn new(organization_id: OrganizationId, folder_id: FolderId, spec: Spec) -> Self {
        let (id, created_at) = (spec.kind().new_id(), crate::now());
        let (name, description, labels) = Default::default();
        Self { id, organization_id, folder_id, name, description, labels, deletion_protection: false, created_at, spec }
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
            Self::Update { before, .. } | Self::Delete { before } => Some(before),
        }
    }

    pub fn after(&self) -> Option<&Resource> {
        match self {
            Self::Create { after } | Self::Update { after, .. } => Some(after),
            Self::Delete { .. } => None,
        }
    }

    pub fn spec_mut(&mut self) -> Option<&mut Spec> {
        match self {
            Self::Create { after } | Self::Update { after, .. } => Some(&mut after.spec),
            Self::Delete { .. } => None,
        }
    }

    /// The resource as last known: for its id, kind and owner.
    pub fn resource(&self) -> &Resource {
        match self {
            Self::Create { after: resource }
            | Self::Update { after: resource, .. }
            | Self::Delete { before: resource } => resource,
        }
    }

    /// The resource's status while the change is under way.
    pub fn status(&self) -> Status {
        match self {
            Self::Create { .. } => Status::Creating,
            Self::Update { .. } => Status::Updating,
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
        let old_key = self.before().and_then(|before| before.spec.connection()?.key.as_ref());
        [self.before(), self.after()].map(|resource| {
            let mut resource = resource?.clone();
            if let Spec::Connection(Connection { key: Some(key), .. }) = &mut resource.spec {
                key.0 = if old_key.is_none_or(|old| old == key) { HIDDEN } else { CHANGED }.to_owned();
            }
            Some(resource)
        })
    }

    /// The ticket that a new trunk answers.
    pub fn approves(&self) -> Option<&ResourceId> {
        if let Self::Create { after } = self { after.spec.trunk()?.ticket.as_ref() } else { None }
    }

    /// Whether a connection goes to another trunk.
    pub fn moves_connection(&self) -> bool {
        let trunk = |resource: Option<&Resource>| Some(resource?.spec.connection()?.trunk.clone());
        trunk(self.before()).zip(trunk(self.after())).is_some_and(|(old, new)| old != new)
    }
}
