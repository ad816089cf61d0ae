//! Whether one connection can carry another's traffic. Every feature that speaks of "another path" asks here.

use crate::{
    resource::{Connection, OtherPath},
    telemetry::{BgpState, LinkState, Session},
};

/// A connection, with what is known of it and of all that it depends on.
pub struct Path<'a> {
    pub connection: &'a Connection,
    /// `None` unless it is recent.
    pub reading: Option<&'a LinkState>,
    /// The same for its trunk.
    pub trunk_reading: Option<&'a LinkState>,
    /// It is not suspended, drained or being changed, and deploys reach its devices.
    pub is_undisturbed: bool,
}

impl Path<'_> {
    /// What this path is to a connection whose traffic it would have to carry. Unknown is not up.
    pub fn standing_in_for(&self, connection: &Connection, reading: Option<&LinkState>) -> OtherPath {
        if !self.is_ordered_like(connection) {
            return OtherPath::None;
        }
        let Some(own) = self.reading else { return OtherPath::Down };
        let has_link = own.link_up == Some(true) && self.trunk_reading.is_none_or(|trunk| trunk.link_up != Some(false));
        let has_ipv4 = has_routes(own.session.as_ref(), reading.and_then(|it| it.session.as_ref()));
        let has_ipv6 = connection.ipv6.is_none()
            || has_routes(own.ipv6_session.as_ref(), reading.and_then(|it| it.ipv6_session.as_ref()));
        let is_in_use = self.is_undisturbed && self.connection.failover_until.is_none();
        if is_in_use && has_link && has_ipv4 && has_ipv6 { OtherPath::Up } else { OtherPath::Down }
    }

    /// Whether it has the address families, the static routes, the services and the listed prefixes of the other.
    fn is_ordered_like(&self, other: &Connection) -> bool {
        let own = self.connection;
        let has_families = own.ipv6.is_some() || other.ipv6.is_none();
        let is_routed = |route: &_| own.static_routes().iter().any(|wider| wider.contains(*route));
        let has_reach = match (own.public(), other.public()) {
            (Some(own), Some(other)) => {
                other.services.iter().all(|service| own.services.contains(service))
                    && other.peer_prefixes.iter().all(|it| own.peer_prefixes.iter().any(|wider| wider.contains(*it)))
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        has_families && has_reach && other.static_routes().iter().all(is_routed)
    }
}

/// A reading has only the number of prefixes. Fewer may still cover the same addresses, but none cannot.
fn has_routes(own: Option<&Session>, other: Option<&Session>) -> bool {
    let has_prefixes = |session: &Session| session.prefixes_received.is_some_and(|count| count > 0);
    own.is_some_and(|own| own.state == BgpState::Established && (has_prefixes(own) || !other.is_some_and(has_prefixes)))
}
