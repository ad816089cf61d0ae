//! What an edge knows of one connection's routes and neighbors. It is read on demand, and not with
//! every poll.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{peering::PrefixLimit, telemetry::Neighbor};

/// RFC 8326's community, 65535:0, as a route shows it.
pub const GRACEFUL_SHUTDOWN: &str = "graceful-shutdown";

/// In each list IPv4 comes before IPv6, and low before high.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LookingGlass {
    /// The tenant's routes that passed the import filter.
    pub received: Vec<Route>,
    /// The cloud's routes, as the tenant gets them.
    pub advertised: Vec<Route>,
    /// One for each peer address whose entry is known.
    pub neighbors: Vec<Neighbor>,
    /// Whether a list of routes, an AS path or a list of communities was cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Why the routes could not be read. Both lists are then empty, which says nothing about the routes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routes_unavailable: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "BgpRoute")]
pub struct Route {
    pub prefix: String,
    pub next_hop: IpAddr,
    /// Nearest first.
    pub as_path: Vec<u32>,
    /// Well-known ones by name, such as `graceful-shutdown`, and others as numbers, such as `65001:7`.
    pub communities: Vec<String>,
}

impl LookingGlass {
    /// The longest list of routes. It fits the default prefix limit in both address families.
    pub const MAX_ROUTES: usize = 2 * PrefixLimit::DEFAULT.get() as usize;
    /// The limit on one route's ASNs, and also on its communities.
    pub const MAX_ATTRIBUTES: usize = 32;

    /// Sorts the routes, and truncates every list that a tenant can make long.
    pub fn new(
        mut received: Vec<Route>,
        mut advertised: Vec<Route>,
        neighbors: Vec<Neighbor>,
    ) -> Self {
        let mut truncated = false;
        for routes in [&mut received, &mut advertised] {
            routes.sort_by_cached_key(|route| route.prefix.parse::<ipnet::IpNet>().ok());
            truncated |= truncate(routes, Self::MAX_ROUTES);
            for route in routes {
                truncated |= truncate(&mut route.as_path, Self::MAX_ATTRIBUTES);
                truncated |= truncate(&mut route.communities, Self::MAX_ATTRIBUTES);
            }
        }
        Self {
            received,
            advertised,
            neighbors,
            truncated,
            routes_unavailable: None,
        }
    }

    /// The answer when the routes could not be read. `why` gives the cause.
    pub fn without_routes(why: impl Into<String>, neighbors: Vec<Neighbor>) -> Self {
        Self {
            neighbors,
            routes_unavailable: Some(why.into()),
            ..Self::default()
        }
    }
}

/// Shortens the list to `limit`, and returns whether any item was dropped.
fn truncate<T>(items: &mut Vec<T>, limit: usize) -> bool {
    let too_many = items.len() > limit;
    items.truncate(limit);
    too_many
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routes_are_sorted_by_number_and_bounded() {
        let route = |prefix: &str| Route {
            prefix: prefix.to_owned(),
            next_hop: [10, 9, 0, 2].into(),
            as_path: vec![65001],
            communities: Vec::new(),
        };
        let glass = LookingGlass::new(
            ["::/0", "10.0.0.0/8", "9.0.0.0/8"].map(route).into(),
            Vec::new(),
            Vec::new(),
        );
        assert_eq!(
            (glass.received, glass.truncated),
            (["9.0.0.0/8", "10.0.0.0/8", "::/0"].map(route).into(), false)
        );

        let glass = LookingGlass::new(Vec::new(), vec![route("::/0"); 1001], Vec::new());
        assert_eq!((glass.advertised.len(), glass.truncated), (1000, true));
        let glass = LookingGlass::new(
            vec![Route {
                as_path: vec![1; 33],
                ..route("::/0")
            }],
            Vec::new(),
            Vec::new(),
        );
        assert_eq!(
            (glass.received[0].as_path.len(), glass.truncated),
            (32, true)
        );
    }
}
