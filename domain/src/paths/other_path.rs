//! Decides whether one connection can take over another's traffic.

use ipnet::IpNet;

use super::{Parts, Resiliency, resiliency};
use crate::{
    any_prefix::AnyPrefix,
    resource::{Connection, OtherPath},
    telemetry::{BgpState, LinkState, Session},
};

/// A connection that might take over, with its parts and its latest readings.
pub struct Path<'a> {
    pub connection: &'a Connection,
    pub parts: Parts,
    /// The connection's reading, or `None` if there is no recent one.
    pub reading: Option<&'a LinkState>,
    /// The trunk's reading, or `None` if there is no recent one.
    pub trunk_reading: Option<&'a LinkState>,
    /// Whether the connection is not suspended, drained or being changed, and deploys reach its
    /// devices.
    pub is_undisturbed: bool,
}

/// Whether one of `others` would carry the connection's traffic if the `lost` parts failed. A path
/// whose state is unknown does not count as up.
pub fn other_path(
    connection: &Connection,
    reading: Option<&LinkState>,
    others: &[Path],
    lost: &Parts,
) -> OtherPath {
    let equivalent = others
        .iter()
        .filter(|other| other.is_ordered_like(connection));
    let ordered: Vec<_> = equivalent.clone().map(|other| &other.parts).collect();
    let working: Vec<_> = equivalent
        .filter(|other| other.can_carry(connection, reading))
        .map(|other| &other.parts)
        .collect();
    match (resiliency(&ordered, lost), resiliency(&working, lost)) {
        (Resiliency::None, _) => OtherPath::None,
        (_, Resiliency::None) => OtherPath::Down,
        _ => OtherPath::Up,
    }
}

impl Path<'_> {
    /// Whether this path is up with all the routes that `other` had at `other_reading`. Returns
    /// `None` if the readings do not tell.
    pub fn has_all_routes_of(
        &self,
        other: &Connection,
        other_reading: Option<&LinkState>,
    ) -> Option<bool> {
        if !self.is_ordered_like(other) {
            return Some(false);
        }
        let own = self.reading?;
        let has_ipv6 = other.ipv6.is_some();
        Some(self.is_up(has_ipv6) && self.has_routes(own, other_reading?, has_ipv6))
    }

    /// Whether this path is up with a route to all of the prefix. Returns `None` if the readings do
    /// not tell.
    pub fn reaches(&self, prefix: AnyPrefix) -> Option<bool> {
        let own = self.reading?;
        if !self.is_up(false) {
            return Some(false);
        }
        let reached = self.reached_with(own.received.as_ref()?);
        Some(reached.iter().any(|wider| wider.contains(&prefix.net())))
    }

    /// Whether this path was ordered with all the address families, static routes, services and
    /// listed prefixes of `other`, and carries packets that are as large.
    pub(super) fn is_ordered_like(&self, other: &Connection) -> bool {
        let own = self.connection;
        let has_families = own.ipv6.is_some() || other.ipv6.is_none();
        let is_routed = |route: &_| {
            own.static_routes()
                .iter()
                .any(|wider| wider.contains(*route))
        };
        let has_reach = match (own.public(), other.public()) {
            (Some(own), Some(other)) => {
                other
                    .services
                    .iter()
                    .all(|service| own.services.contains(service))
                    && other.peer_prefixes.iter().all(|prefix| {
                        own.peer_prefixes
                            .iter()
                            .any(|wider| wider.contains(*prefix))
                    })
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        let has_mtu = own.packet_size() >= other.packet_size();
        has_families && has_mtu && has_reach && other.static_routes().iter().all(is_routed)
    }

    /// Whether this path is known to be up from the tenant to the gateway, with the routes that
    /// `other` has at present.
    pub(super) fn can_carry(&self, other: &Connection, other_reading: Option<&LinkState>) -> bool {
        let Some(own) = self.reading else {
            return false;
        };
        let has_ipv6 = other.ipv6.is_some();
        let is_in_use = self.is_undisturbed && self.connection.failover_until.is_none();
        let other_is_established =
            other_reading.is_some_and(|reading| is_established(reading.session.as_ref()));
        is_in_use
            && self.is_up(has_ipv6)
            && other_reading.is_none_or(|other| self.has_routes(own, other, has_ipv6))
            // If the other session is down or unread, it counts no prefixes and any path matches
            // it. This path must then have a route of its own.
            && (other_is_established || self.has_a_route_to_the_tenant(own))
    }

    /// Whether the links and the sessions are known to be up from the tenant to the gateway.
    pub(super) fn is_up(&self, has_ipv6: bool) -> bool {
        let has_trunk = self
            .trunk_reading
            .is_none_or(|trunk| trunk.link_up != Some(false));
        has_trunk
            && self.reading.is_some_and(|own| {
                own.link_up == Some(true)
                    && own.reaches_gateway(has_ipv6) == Some(true)
                    && if self.connection.bgp_options.disabled {
                        own.peer_answers() == Some(true)
                    } else {
                        sessions(own, has_ipv6).all(is_established)
                    }
            })
    }

    fn has_a_route_to_the_tenant(&self, own: &LinkState) -> bool {
        let has_received = sessions(own, true)
            .flatten()
            .any(|session| session.prefixes_received > Some(0));
        has_received || self.connection.is_routed_without_bgp()
    }

    /// Returns the addresses that this path reaches by its static routes and these received ones.
    fn reached_with(&self, received: &[AnyPrefix]) -> Vec<IpNet> {
        let static_routes = self.connection.static_routes().iter();
        let static_routes = static_routes.map(|route| IpNet::from(route.net()));
        let received = received.iter().map(|prefix| prefix.net());
        IpNet::aggregate(&received.chain(static_routes).collect())
    }

    /// Whether this path reaches every address that the other receives, and advertises at least as
    /// many prefixes.
    fn has_routes(&self, own: &LinkState, other: &LinkState, has_ipv6: bool) -> bool {
        let has_as_many = |count: fn(&Session) -> Option<u32>| {
            let counts = |reading| {
                sessions(reading, has_ipv6).map(move |session| session.and_then(count).unwrap_or(0))
            };
            counts(own)
                .zip(counts(other))
                .all(|(own, other)| own >= other)
        };
        let has_received = match own.received.as_ref().zip(other.received.as_ref()) {
            Some((own, other)) => {
                let reached = self.reached_with(own);
                other
                    .iter()
                    .all(|prefix| reached.iter().any(|wider| wider.contains(&prefix.net())))
            }
            // Fewer prefixes may cover the same addresses, but without the lists nothing shows that
            // they do.
            None => has_as_many(|session| session.prefixes_received),
        };
        has_received && has_as_many(|session| session.prefixes_advertised)
    }
}

fn is_established(session: Option<&Session>) -> bool {
    session.is_some_and(|session| session.state == BgpState::Established)
}

/// The IPv4 session and, with `has_ipv6`, the IPv6 session. An unread session is `None`.
fn sessions(reading: &LinkState, has_ipv6: bool) -> impl Iterator<Item = Option<&Session>> {
    [reading.session.as_ref()]
        .into_iter()
        .chain(has_ipv6.then_some(reading.ipv6_session.as_ref()))
}
