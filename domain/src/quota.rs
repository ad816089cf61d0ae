//! What is counted, and up to what limit.

use std::collections::BTreeMap;

use crate::text::named_enum;

named_enum!(
    /// In the order that their rows are locked.
    Measure, "a quota" {
    Trunks = "trunks",
    RoutingInstances = "routingInstances",
    PrivateConnectionsPerTrunk = "privateConnectionsPerTrunk",
    PublicConnectionsPerTrunk = "publicConnectionsPerTrunk",
    NetworksPerRoutingInstance = "networksPerRoutingInstance",
    ConnectionsPerRoutingInstance = "connectionsPerRoutingInstance",
    PrefixesPerRoutingInstance = "prefixesPerRoutingInstance",
    /// This and the next three have no counter. They are counted afresh when an order arrives.
    Networks = "networks",
    SubnetsPerNetwork = "subnetsPerNetwork",
    OpenTickets = "openTickets",
    UnfinishedOperations = "unfinishedOperations",
    /// Sold on a partner's joint. Its limit is in the inventory, not with an organization.
    JointMbps = "jointMbps",
});

/// One counter: a measure on an organization, a trunk, a routing instance or a joint.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Meter {
    pub measure: Measure,
    pub scope: String,
}

pub type Usage = BTreeMap<Meter, i64>;

impl Measure {
    /// `None` for what is not an organization's quota.
    pub fn default_limit(self) -> Option<i64> {
        match self {
            Self::Trunks => Some(10),
            Self::RoutingInstances | Self::PrivateConnectionsPerTrunk => Some(2),
            Self::PublicConnectionsPerTrunk => Some(1),
            Self::NetworksPerRoutingInstance | Self::ConnectionsPerRoutingInstance => Some(5),
            Self::PrefixesPerRoutingInstance | Self::SubnetsPerNetwork => Some(100),
            Self::Networks => Some(50),
            Self::OpenTickets => Some(20),
            Self::UnfinishedOperations => Some(1000),
            Self::JointMbps => None,
        }
    }

    pub fn quotas() -> impl Iterator<Item = (Self, i64)> {
        Self::ALL
            .iter()
            .filter_map(|measure| Some((*measure, measure.default_limit()?)))
    }

    pub fn on(self, scope: impl ToString) -> Meter {
        Meter {
            measure: self,
            scope: scope.to_string(),
        }
    }
}

/// What `usage` counts beyond `other`.
pub fn beyond(usage: &Usage, other: &Usage) -> Usage {
    let extra =
        |(meter, amount): (&Meter, &i64)| (meter.clone(), amount - other.get(meter).unwrap_or(&0));
    usage
        .iter()
        .map(extra)
        .filter(|(_, amount)| *amount > 0)
        .collect()
}
