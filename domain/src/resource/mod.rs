//! The resources that tenants own. All kinds share `Resource`, and differ only in their `Spec`.

mod change;
mod footprint;
mod maintenance;
mod pins;
mod records;
mod rules;
mod spec;
mod support;
mod ticket;

use std::collections::BTreeMap;

pub use change::Change;
pub use footprint::{Claim, Footprint, PrefixClaim, Reference};
pub use maintenance::{Maintenance, OtherPath, Site};
pub use pins::{MAX_LAG_PORTS, MAX_NAT_ADDRESSES, pin_field};
pub use records::{Records, read_staff_notes};
pub use rules::RuleContext;
use serde::{Deserialize, Serialize};
pub use spec::{
    Access, Connection, Handoff, Joint, Network, NetworkPrefixes, Placement, PublicAccess,
    Relocation, RoutingInstance, Spec, Subnet, Trunk,
};
pub use ticket::{Answer, Ticket};

use crate::{
    Time,
    id::{FolderId, OrganizationId, ResourceId},
    label::{Description, Labels, Name},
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

impl Kind {
    pub fn noun(self) -> String {
        self.as_str().replace('_', " ")
    }

    pub fn new_id(self) -> ResourceId {
        ResourceId::with_prefix(self.id_prefix())
    }

    /// Returns the kind whose ids look like this word.
    pub fn of_id(word: &str) -> Option<Self> {
        const ID_LENGTH: usize = 20;
        let mut kinds = Self::ALL.iter().copied();
        kinds.find(|kind| word.len() == ID_LENGTH && word.starts_with(kind.id_prefix()))
    }

    fn id_prefix(self) -> &'static str {
        match self {
            Self::Trunk => "trk",
            Self::PrivateConnection => "prc",
            Self::PublicConnection => "pbc",
            Self::RoutingInstance => "rti",
            Self::Network => "net",
            Self::Subnet => "sub",
            Self::Ticket => "tkt",
            Self::Maintenance => "mnt",
        }
    }
}

impl Resource {
    /// Creates a resource with a new id and no name.
    pub fn new(organization_id: OrganizationId, folder_id: FolderId, spec: Spec) -> Self {
        let id = spec.kind().new_id();
        let created_at = crate::now();
        Self {
            id,
            organization_id,
            folder_id,
            name: Name::default(),
            description: Description::default(),
            labels: Labels::default(),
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
