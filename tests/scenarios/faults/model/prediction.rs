//! The model: two lists, and the rules of docs/reference/api.md. It shares no code with the product.

use std::{collections::BTreeSet, fmt};

use trunkline_domain::Reason;
use trunkline_tests::{Res, path};

pub const PORTS: u32 = 3;
pub const HANDOFF_VLANS: u32 = 4;
const CONNECTIONS_PER_TRUNK: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub enum Thing {
    Trunk { gbps: u32 },
    Connection { trunk: String, vlan: u16, asn: u32 },
}

#[derive(Default)]
pub struct Model {
    deployed: Vec<(Res, Thing)>,
    pub pending: Vec<Pending>,
}

pub struct Pending {
    res: Res,
    after: Option<Thing>,
    /// How it will fail.
    pub error: Option<Reason>,
}

#[derive(Debug)]
pub enum Fate {
    Refused(Reason),
    /// The operation fails before any device is involved.
    Fails(Reason),
    Published,
}

impl Model {
    /// What is being created shows its new values, and everything else its old ones.
    pub fn visible(&self) -> impl Iterator<Item = (&Res, &Thing)> {
        let deployed = self.deployed.iter().map(|(res, thing)| (res, thing));
        deployed.chain(self.becoming().filter(|(res, _)| !self.is_deployed(res)))
    }

    pub fn status(&self, res: &Res) -> &'static str {
        match self.holder(&res.id) {
            None => "ACTIVE",
            Some(Pending { after: None, .. }) => "DELETING",
            Some(_) if self.is_deployed(res) => "UPDATING",
            Some(_) => "CREATING",
        }
    }

    pub fn foretell(&self, res: Option<&Res>, after: Option<&Thing>) -> Fate {
        let count = |collection| {
            self.visible()
                .filter(|(res, _)| res.collection == collection)
                .count() as u32
        };
        match (res, after) {
            (Some(res), _) if self.holder(&res.id).is_some() => Fate::Refused(Reason::ResourceBusy),
            (Some(res), None) if self.on_trunk(&res.id).next().is_some() => {
                Fate::Refused(Reason::ResourceInUse)
            }
            (None, Some(Thing::Trunk { .. })) if count(path::TRUNKS) == PORTS => {
                Fate::Fails(Reason::NoFreePort)
            }
            (_, Some(Thing::Connection { trunk, vlan, .. })) => {
                let arrives = !self.on_trunk(trunk).any(|(user, _)| Some(user) == res);
                let users: BTreeSet<_> = self.on_trunk(trunk).map(|(user, _)| &user.id).collect();
                if arrives && self.holder(trunk).is_some() {
                    Fate::Refused(Reason::ResourceBusy)
                } else if self
                    .on_trunk(trunk)
                    .any(|(user, taken)| taken == *vlan && Some(user) != res)
                {
                    Fate::Refused(Reason::VlanTaken)
                } else if arrives && users.len() == CONNECTIONS_PER_TRUNK {
                    Fate::Refused(Reason::QuotaExceeded)
                } else if res.is_none() && count(path::PRIVATE) == HANDOFF_VLANS {
                    Fate::Fails(Reason::PoolExhausted)
                } else {
                    Fate::Published
                }
            }
            _ => Fate::Published,
        }
    }

    pub fn begin(&mut self, res: Res, after: Option<Thing>, error: Option<Reason>) {
        self.pending.push(Pending { res, after, error });
    }

    /// Ends every pending change, and returns their errors.
    pub fn settle(&mut self) -> Vec<Option<Reason>> {
        let errors = self.pending.iter().map(|pending| pending.error).collect();
        for Pending { res, after, .. } in self
            .pending
            .drain(..)
            .filter(|pending| pending.error.is_none())
        {
            self.deployed.retain(|(other, _)| *other != res);
            self.deployed.extend(after.map(|thing| (res, thing)));
        }
        errors
    }

    /// Free, Busy and Limbo, in a pool from which each thing of the collection has one value.
    pub fn pool(&self, collection: &str, size: u32) -> [u32; 3] {
        let leaving = |res: &Res| match self.holder(&res.id) {
            Some(Pending {
                error: Some(Reason::Cancelled),
                ..
            }) => !self.is_deployed(res),
            holder => holder.is_some_and(|pending| pending.after.is_none()),
        };
        let things = self
            .visible()
            .filter(|(res, _)| res.collection == collection);
        let (limbo, busy): (Vec<_>, Vec<_>) = things.partition(|(res, _)| leaving(res));
        [
            size - (busy.len() + limbo.len()) as u32,
            busy.len() as u32,
            limbo.len() as u32,
        ]
    }

    pub fn deployed_asns(&self) -> BTreeSet<u32> {
        let asn = |(_, thing): &(Res, Thing)| {
            if let Thing::Connection { asn, .. } = thing {
                Some(*asn)
            } else {
                None
            }
        };
        self.deployed.iter().filter_map(asn).collect()
    }

    /// The connections that are on a trunk or on their way to it, with their VLANs.
    fn on_trunk(&self, id: &str) -> impl Iterator<Item = (&Res, u16)> {
        self.visible()
            .chain(self.becoming())
            .filter_map(move |(res, thing)| match thing {
                Thing::Connection { trunk, vlan, .. } if trunk == id => Some((res, *vlan)),
                _ => None,
            })
    }

    fn becoming(&self) -> impl Iterator<Item = (&Res, &Thing)> {
        self.pending
            .iter()
            .filter_map(|pending| Some((&pending.res, pending.after.as_ref()?)))
    }

    fn holder(&self, id: &str) -> Option<&Pending> {
        self.pending.iter().find(|pending| pending.res.id == id)
    }

    fn is_deployed(&self, res: &Res) -> bool {
        self.deployed.iter().any(|(other, _)| other == res)
    }
}

/// As the API shows it.
impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trunk { gbps } => write!(f, "CAPACITY_{gbps}_GBPS"),
            Self::Connection { trunk, vlan, asn } => write!(f, "{trunk} {vlan} {asn}"),
        }
    }
}
