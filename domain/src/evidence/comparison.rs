//! Compares a link's reading from before a maintenance with its reading now.

use crate::telemetry::{BgpState, Light, LinkState, Session};

/// A smaller change of a light level is within what a transceiver's meter varies by.
const LIGHT_TOLERANCE_DB: f64 = 2.0;
const UNKNOWN: &str = "unknown";

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub what: String,
    pub before: String,
    pub now: String,
}

/// Lists what is not back as it was. Something that was down and is up now is no difference.
pub fn differences(before: Option<&LinkState>, now: Option<&LinkState>) -> Vec<Difference> {
    let mut found = Found::default();
    let (Some(before), Some(now)) = (before, now) else {
        let word = |reading: Option<_>| reading.map(|_| "read");
        found.add("reading", word(before), word(now));
        return found.0;
    };
    found.if_lost("link", before.link_up, now.link_up);
    if before.lag_members_up > now.lag_members_up {
        found.add("LAG members up", before.lag_members_up, now.lag_members_up);
    }
    for old in &before.light {
        let new = now.light.iter().find(|light| light.port == old.port);
        found.compare_light(old, new);
    }
    found.compare_session("IPv4", before.session.as_ref(), now.session.as_ref());
    found.compare_session(
        "IPv6",
        before.ipv6_session.as_ref(),
        now.ipv6_session.as_ref(),
    );
    let has_ipv6 = before.gateway.ipv6_bgp_state.is_some();
    found.if_lost(
        "gateway",
        before.reaches_gateway(has_ipv6),
        now.reaches_gateway(has_ipv6),
    );
    found.0
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn compare_light(&mut self, old: &Light, new: Option<&Light>) {
        let received = (old.to_cloud_dbm, new.and_then(|it| it.to_cloud_dbm));
        let sent = (old.from_cloud_dbm, new.and_then(|it| it.from_cloud_dbm));
        for (direction, (before, now)) in [("received", received), ("sent", sent)] {
            let has_dropped =
                |before: f64| now.is_none_or(|now| before - now >= LIGHT_TOLERANCE_DB);
            if before.is_some_and(has_dropped) {
                let in_dbm = |level: Option<f64>| level.map(|level| format!("{level:.1} dBm"));
                let what = format!("light {direction} on {}", old.port);
                self.add(&what, in_dbm(before), in_dbm(now));
            }
        }
    }

    fn compare_session(&mut self, family: &str, before: Option<&Session>, now: Option<&Session>) {
        let is_established = |session: &&Session| session.state == BgpState::Established;
        let Some(before) = before.filter(is_established) else {
            return;
        };
        let Some(now) = now.filter(is_established) else {
            let state = now.map(|session| session.state);
            return self.add(&format!("{family} BGP"), Some(before.state), state);
        };
        self.if_lost(&format!("{family} BFD"), before.bfd_up, now.bfd_up);
        for (direction, old, new) in [
            ("received", before.prefixes_received, now.prefixes_received),
            (
                "advertised",
                before.prefixes_advertised,
                now.prefixes_advertised,
            ),
        ] {
            if old.is_some() && old != new {
                self.add(&format!("{family} prefixes {direction}"), old, new);
            }
        }
    }

    /// Adds a difference if something was up, and is not known to be up now.
    fn if_lost(&mut self, what: &str, was_up: Option<bool>, is_up: Option<bool>) {
        if was_up == Some(true) && is_up != Some(true) {
            self.add(what, Some("up"), is_up.map(|_| "down"));
        }
    }

    fn add<T: ToString>(&mut self, what: &str, before: Option<T>, now: Option<T>) {
        let text = |value: Option<T>| value.map_or(UNKNOWN.to_owned(), |it| it.to_string());
        self.0.push(Difference {
            what: what.to_owned(),
            before: text(before),
            now: text(now),
        });
    }
}
