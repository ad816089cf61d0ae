//! The model that predicts an installation's answers. It keeps a list of deployed resources and a
//! list of pending changes, and applies the rules of docs/reference/api.md. It shares no code with
//! the product.

use std::{collections::BTreeSet, fmt};

use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, path};

pub const PORTS: u32 = 3;
pub const HANDOFF_VLANS: u32 = 4;
const CONNECTIONS_PER_TRUNK: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Trunk { gbps: u32 },
    Connection { trunk: String, vlan: u16, asn: u32 },
}

#[derive(Default)]
pub struct Model {
    deployed: Vec<(ResourceRef, Spec)>,
    pub pending: Vec<Pending>,
}

pub struct Pending {
    resource: ResourceRef,
    after: Option<Spec>,
    /// The reason that the change will fail with, if it will fail.
    pub error: Option<Reason>,
}

#[derive(Debug)]
pub enum Prediction {
    Refused(Reason),
    /// The operation fails before any device is involved.
    Fails(Reason),
    Published,
}

impl Model {
    /// Lists the resources as the API shows them. A resource that is being created has its new
    /// values, and any other has its old ones.
    pub fn visible(&self) -> impl Iterator<Item = (&ResourceRef, &Spec)> {
        let deployed = self
            .deployed
            .iter()
            .map(|(resource, spec)| (resource, spec));
        deployed.chain(
            self.becoming()
                .filter(|(resource, _)| !self.is_deployed(resource)),
        )
    }

    pub fn status(&self, resource: &ResourceRef) -> &'static str {
        match self.holder(&resource.id) {
            None => "ACTIVE",
            Some(Pending { after: None, .. }) => "DELETING",
            Some(_) if self.is_deployed(resource) => "UPDATING",
            Some(_) => "CREATING",
        }
    }

    pub fn predict(&self, resource: Option<&ResourceRef>, after: Option<&Spec>) -> Prediction {
        let count = |collection| {
            self.visible()
                .filter(|(resource, _)| resource.collection == collection)
                .count() as u32
        };
        match (resource, after) {
            (Some(resource), _) if self.holder(&resource.id).is_some() => {
                Prediction::Refused(Reason::ResourceBusy)
            }
            (Some(resource), None) if self.on_trunk(&resource.id).next().is_some() => {
                Prediction::Refused(Reason::ResourceInUse)
            }
            (None, Some(Spec::Trunk { .. })) if count(path::TRUNKS) == PORTS => {
                Prediction::Fails(Reason::NoFreePort)
            }
            (_, Some(Spec::Connection { trunk, vlan, .. })) => {
                let arrives = !self.on_trunk(trunk).any(|(user, _)| Some(user) == resource);
                let users: BTreeSet<_> = self.on_trunk(trunk).map(|(user, _)| &user.id).collect();
                if arrives && self.holder(trunk).is_some() {
                    Prediction::Refused(Reason::ResourceBusy)
                } else if self
                    .on_trunk(trunk)
                    .any(|(user, taken)| taken == *vlan && Some(user) != resource)
                {
                    Prediction::Refused(Reason::VlanTaken)
                } else if arrives && users.len() == CONNECTIONS_PER_TRUNK {
                    Prediction::Refused(Reason::QuotaExceeded)
                } else if resource.is_none() && count(path::PRIVATE) == HANDOFF_VLANS {
                    Prediction::Fails(Reason::PoolExhausted)
                } else {
                    Prediction::Published
                }
            }
            _ => Prediction::Published,
        }
    }

    pub fn begin(&mut self, resource: ResourceRef, after: Option<Spec>, error: Option<Reason>) {
        self.pending.push(Pending {
            resource,
            after,
            error,
        });
    }

    /// Ends every pending change, and returns their errors.
    pub fn settle(&mut self) -> Vec<Option<Reason>> {
        let errors = self.pending.iter().map(|pending| pending.error).collect();
        for Pending {
            resource, after, ..
        } in self
            .pending
            .drain(..)
            .filter(|pending| pending.error.is_none())
        {
            self.deployed.retain(|(other, _)| *other != resource);
            self.deployed.extend(after.map(|spec| (resource, spec)));
        }
        errors
    }

    /// Returns how many values are Free, Busy and in Limbo, in a pool from which each resource of
    /// the collection takes one value.
    pub fn pool(&self, collection: &str, size: u32) -> [u32; 3] {
        let leaving = |resource: &ResourceRef| match self.holder(&resource.id) {
            Some(Pending {
                error: Some(Reason::Cancelled),
                ..
            }) => !self.is_deployed(resource),
            holder => holder.is_some_and(|pending| pending.after.is_none()),
        };
        let resources = self
            .visible()
            .filter(|(resource, _)| resource.collection == collection);
        let (limbo, busy): (Vec<_>, Vec<_>) =
            resources.partition(|(resource, _)| leaving(resource));
        [
            size - (busy.len() + limbo.len()) as u32,
            busy.len() as u32,
            limbo.len() as u32,
        ]
    }

    pub fn deployed_asns(&self) -> BTreeSet<u32> {
        let asn = |(_, spec): &(ResourceRef, Spec)| {
            if let Spec::Connection { asn, .. } = spec {
                Some(*asn)
            } else {
                None
            }
        };
        self.deployed.iter().filter_map(asn).collect()
    }

    /// Lists the connections that are on a trunk or are moving to it, with their VLANs.
    fn on_trunk(&self, id: &str) -> impl Iterator<Item = (&ResourceRef, u16)> {
        self.visible()
            .chain(self.becoming())
            .filter_map(move |(resource, spec)| match spec {
                Spec::Connection { trunk, vlan, .. } if trunk == id => Some((resource, *vlan)),
                _ => None,
            })
    }

    fn becoming(&self) -> impl Iterator<Item = (&ResourceRef, &Spec)> {
        self.pending
            .iter()
            .filter_map(|pending| Some((&pending.resource, pending.after.as_ref()?)))
    }

    fn holder(&self, id: &str) -> Option<&Pending> {
        self.pending
            .iter()
            .find(|pending| pending.resource.id == id)
    }

    fn is_deployed(&self, resource: &ResourceRef) -> bool {
        self.deployed.iter().any(|(other, _)| other == resource)
    }
}

/// Writes the fields as the API shows them.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trunk { gbps } => write!(f, "CAPACITY_{gbps}_GBPS"),
            Self::Connection { trunk, vlan, asn } => write!(f, "{trunk} {vlan} {asn}"),
        }
    }
}
