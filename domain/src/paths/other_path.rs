//! Whether one connection can carry another's traffic.

use ipnet::IpNet;

use super::{Parts, Resiliency, resiliency};
use crate::{
    resource::{Connection, OtherPath},
    telemetry::{BgpState, LinkState, Session},
};

/// A connection, with what is known of it and of all that it depends on.
pub struct Path<'a> {
    pub connection: &'a Connection,
    pub parts: Parts,
    /// `None` unless it is recent.
    pub reading: Option<&'a LinkState>,
    /// The same for its trunk.
    pub trunk_reading: Option<&'a LinkState>,
    /// It is not suspended, drained or being changed, and deploys reach its devices.
    pub is_undisturbed: bool,
}

/// What would carry a connection's traffic if the `lost` parts failed. Unknown is not up.
pub fn other_path(
    connection: &Connection,
    reading: Option<&LinkState>,
    others: &[Path],
    lost: &Parts,
) -> OtherPath {
    let alike = others
        .iter()
        .filter(|other| other.is_ordered_like(connection));
    let ordered: Vec<_> = alike.clone().map(|other| &other.parts).collect();
    let working: Vec<_> = alike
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
    /// Whether it has the address families, the static routes, the services and the listed prefixes of the other.
    fn is_ordered_like(&self, other: &Connection) -> bool {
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
                    && other
                        .peer_prefixes
                        .iter()
                        .all(|it| own.peer_prefixes.iter().any(|wider| wider.contains(*it)))
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        has_families && has_reach && other.static_routes().iter().all(is_routed)
    }

    /// Whether it is known to be up from the tenant to the gateway, with the routes that the other has now.
    fn can_carry(&self, other: &Connection, other_reading: Option<&LinkState>) -> bool {
        let Some(own) = self.reading else {
            return false;
        };
        let has_ipv6 = other.ipv6.is_some();
        let is_in_use = self.is_undisturbed && self.connection.failover_until.is_none();
        let has_link = own.link_up == Some(true)
            && self
                .trunk_reading
                .is_none_or(|trunk| trunk.link_up != Some(false));
        let is_shown_by_other =
            other_reading.is_some_and(|reading| is_established(reading.session.as_ref()));
        is_in_use
            && has_link
            && own.reaches_gateway(has_ipv6) == Some(true)
            && sessions(own, has_ipv6).all(is_established)
            && other_reading.is_none_or(|other| self.has_routes(own, other, has_ipv6))
            // A session that is down or unread counts no prefixes, and any path has as many as that.
            && (is_shown_by_other || self.has_a_route_to_the_tenant(own))
    }

    fn has_a_route_to_the_tenant(&self, own: &LinkState) -> bool {
        let has_received = sessions(own, true)
            .flatten()
            .any(|session| session.prefixes_received > Some(0));
        has_received || self.connection.is_routed_without_bgp()
    }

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
                let static_routes = self
                    .connection
                    .static_routes()
                    .iter()
                    .map(|route| IpNet::from(route.net()));
                let reached = IpNet::aggregate(
                    &own.iter()
                        .map(|prefix| prefix.net())
                        .chain(static_routes)
                        .collect(),
                );
                other
                    .iter()
                    .all(|prefix| reached.iter().any(|wider| wider.contains(&prefix.net())))
            }
            // Fewer prefixes may cover the same addresses, but without the lists nothing shows that they do.
            None => has_as_many(|session| session.prefixes_received),
        };
        has_received && has_as_many(|session| session.prefixes_advertised)
    }
}

fn is_established(session: Option<&Session>) -> bool {
    session.is_some_and(|session| session.state == BgpState::Established)
}

fn sessions(reading: &LinkState, has_ipv6: bool) -> impl Iterator<Item = Option<&Session>> {
    [reading.session.as_ref()]
        .into_iter()
        .chain(has_ipv6.then_some(reading.ipv6_session.as_ref()))
}
