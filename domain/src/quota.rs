//! Quotas: what Trunkline counts, and the default limits.

use std::collections::BTreeMap;

use crate::{peering::PrefixLimit, text::named_enum};

named_enum!(
    /// Something that a quota counts. The variants are in the order in which their rows are locked.
    Measure, "a quota" {
    Trunks = "trunks",
    RoutingInstances = "routingInstances",
    PrivateConnectionsPerTrunk = "privateConnectionsPerTrunk",
    PublicConnectionsPerTrunk = "publicConnectionsPerTrunk",
    NetworksPerRoutingInstance = "networksPerRoutingInstance",
    ConnectionsPerRoutingInstance = "connectionsPerRoutingInstance",
    PrefixesPerRoutingInstance = "prefixesPerRoutingInstance",
    /// This measure and the next four have no stored counter. They are counted afresh when an
    /// order arrives.
    Networks = "networks",
    SubnetsPerNetwork = "subnetsPerNetwork",
    OpenTickets = "openTickets",
    UnfinishedOperations = "unfinishedOperations",
    /// The highest prefix limit that a connection may have.
    ReceivedPrefixesPerConnection = "receivedPrefixesPerConnection",
    /// The capacity sold on a partner's joint. The inventory sets its limit, which belongs to no
    /// organization.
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
    /// Returns `None` for a measure that is not a quota of an organization.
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
            Self::ReceivedPrefixesPerConnection => Some(PrefixLimit::DEFAULT.get().into()),
            Self::JointMbps => None,
        }
    }

    /// Every quota of an organization, with its default limit.
    pub fn quotas() -> impl Iterator<Item = (Self, i64)> {
        Self::ALL
            .iter()
            .filter_map(|measure| Some((*measure, measure.default_limit()?)))
    }

    /// The counter of this measure for one organization, trunk, routing instance or joint.
    pub fn on(self, scope: impl ToString) -> Meter {
        Meter {
            measure: self,
            scope: scope.to_string(),
        }
    }
}

/// The amounts by which `usage` exceeds `baseline`. Other meters are left out.
pub fn excess(usage: &Usage, baseline: &Usage) -> Usage {
    let extra = |(meter, amount): (&Meter, &i64)| {
        (meter.clone(), amount - baseline.get(meter).unwrap_or(&0))
    };
    usage
        .iter()
        .map(extra)
        .filter(|(_, amount)| *amount > 0)
        .collect()
}
