//! The layers that a connection adds to its trunk's: ARP, BGP, the gateway and routes.

use std::net::IpAddr;

use super::{
    Diagnosis, Layer,
    trunk::{TrunkFacts, lost_members, outage},
};
use crate::{
    config::{MAX_PREFIXES, TrunkKind},
    ipv6::Ipv6Addresses,
    listed,
    net::{Asn, Prefix, VlanId},
    peering::Addresses,
    telemetry::{BgpState, DownCause, LinkState, Neighbor, Session},
};

#[derive(Clone, Copy, Debug)]
pub struct ConnectionFacts<'a> {
    pub trunk: TrunkFacts<'a>,
    /// `None` unless it is recent.
    pub reading: Option<&'a LinkState>,
    pub failover_test: bool,
    pub vlan: VlanId,
    pub ipv4: Addresses,
    pub ipv6: Option<Ipv6Addresses>,
    pub peer_asn: Asn,
    pub cloud_asn: Asn,
    pub has_key: bool,
    /// Whether the cloud reaches the tenant over IPv4 without BGP, by static routes or allotted addresses.
    pub has_static_routes: bool,
    pub routing: Routing<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Routing<'a> {
    Public,
    /// A private connection in no routing instance.
    Detached,
    Attached {
        /// The subnets of the attached networks that no announced prefix covers.
        unannounced: &'a [Prefix],
    },
}

/// The peering of one address family.
struct Side<'a> {
    family: &'static str,
    peer_ip: IpAddr,
    cloud_ip: IpAddr,
    length: u8,
    neighbor: Option<&'a Neighbor>,
    session: Option<&'a Session>,
}

/// IPv4's peering is looked at before IPv6's. A LAG that has lost a port comes last, since it explains no outage.
pub fn diagnose_connection(facts: &ConnectionFacts) -> Diagnosis {
    let sides = sides(facts);
    outage(&facts.trunk)
        .or_else(|| facts.failover_test.then(under_test))
        .or_else(|| sides.iter().find_map(|side| peering_fault(facts, side)))
        .or_else(|| gateway_fault(facts))
        .or_else(|| routes_fault(facts, &sides))
        .or_else(|| lost_members(&facts.trunk))
        .or_else(|| reaches_gateway(facts).is_none().then(|| Diagnosis::unread("the session with the cloud's gateway")))
        .unwrap_or_else(|| {
            let without_bfd = sides.iter().any(|side| side.session.is_some_and(|it| it.bfd_up == Some(false)));
            let advice = "BFD is not up. Enable it at 300 ms × 3, so that a failure is noticed within a second.";
            Diagnosis::healthy("BGP is established, and routes are exchanged.", if without_bfd { advice } else { "" })
        })
}

fn sides<'a>(facts: &ConnectionFacts<'a>) -> Vec<Side<'a>> {
    let ipv4 = Side {
        family: "IPv4",
        peer_ip: facts.ipv4.peer_ip.into(),
        cloud_ip: facts.ipv4.cloud_ip.into(),
        length: facts.ipv4.subnet.length(),
        neighbor: facts.reading.and_then(|reading| reading.neighbor.as_ref()),
        session: facts.reading.and_then(|reading| reading.session.as_ref()),
    };
    let ipv6 = facts.ipv6.map(|addresses| Side {
        family: "IPv6",
        peer_ip: addresses.peer_ip.into(),
        cloud_ip: addresses.cloud_ip.into(),
        length: addresses.subnet.length(),
        neighbor: facts
            .reading
            .and_then(|reading| reading.ipv6_neighbor.as_ref()),
        session: facts
            .reading
            .and_then(|reading| reading.ipv6_session.as_ref()),
    });
    [ipv4].into_iter().chain(ipv6).collect()
}

fn under_test() -> Diagnosis {
    Diagnosis::broken(
        Layer::Bgp,
        "A failover test keeps BGP shut down.",
        "Wait for the test to end, or stop it early. The sessions then come back by themselves.",
    )
}

fn peering_fault(facts: &ConnectionFacts, side: &Side) -> Option<Diagnosis> {
    let &Side {
        family,
        peer_ip,
        cloud_ip,
        ..
    } = side;
    let &ConnectionFacts {
        peer_asn,
        cloud_asn,
        ..
    } = facts;
    if facts
        .reading
        .is_some_and(|reading| reading.link_up == Some(false))
    {
        let summary = "The connection's link on the cloud's router is down.";
        return Some(Diagnosis::broken(
            Layer::Link,
            summary,
            "The fault is on the cloud's side. Tell support.",
        ));
    }
    let Some(session) = side.session else {
        return Some(Diagnosis::unread(&format!("the {family} BGP session")));
    };
    let (summary, advice) = match session.down_cause {
        _ if session.state == BgpState::Established => return None,
        // In these two states the edge does not look for the peer, so a missing neighbor means nothing.
        Some(DownCause::Shutdown) => (
            format!("The cloud has shut down the {family} BGP session."),
            "If a failover test or a suspension has just ended, try again in a minute. Otherwise tell support.".into(),
        ),
        Some(DownCause::PrefixLimit) => (
            format!("The {family} BGP session was closed, as your router announced more than {MAX_PREFIXES} prefixes."),
            "Aggregate or filter them. The cloud tries again every minute.".to_owned(),
        ),
        _ if side.neighbor.is_some_and(|neighbor| neighbor.mac.is_none()) => return Some(silent(facts, side)),
        Some(DownCause::WrongAsn) => (
            format!("The last attempt at the {family} BGP session failed on a wrong ASN."),
            format!(
                "Your router must be AS {peer_asn}, and must expect AS {cloud_asn} at {cloud_ip}. \
                 Correct the router, or change the connection's peer ASN."
            ),
        ),
        Some(DownCause::Other) | None => (
            format!("The {family} BGP session is down, in the state {}.", session.state),
            format!(
                "Check that your router peers from {peer_ip} as AS {peer_asn} with {cloud_ip} in AS {cloud_asn}, \
                 that it has {}, and that no filter drops TCP port 179.",
                if facts.has_key { "the connection's MD5 key" } else { "no MD5 key" }
            ),
        ),
    };
    Some(Diagnosis::broken(Layer::Bgp, summary, advice))
}

fn silent(
    facts: &ConnectionFacts,
    &Side {
        peer_ip, length, ..
    }: &Side,
) -> Diagnosis {
    let protocol = if peer_ip.is_ipv4() {
        "ARP"
    } else {
        "neighbor discovery"
    };
    let partner = if facts.trunk.kind == TrunkKind::Partner {
        " Ask the partner whether it carries that tag."
    } else {
        ""
    };
    Diagnosis::broken(
        Layer::Arp,
        format!("Your router does not answer {protocol} for {peer_ip}."),
        format!(
            "Give it {peer_ip}/{length} on an interface with the 802.1Q tag {}.{partner}",
            facts.vlan
        ),
    )
}

fn reaches_gateway(facts: &ConnectionFacts) -> Option<bool> {
    facts.reading?.reaches_gateway(facts.ipv6.is_some())
}

fn gateway_fault(facts: &ConnectionFacts) -> Option<Diagnosis> {
    // A connection in no routing instance leads to no network, so the gateway has nothing to build for it.
    if matches!(facts.routing, Routing::Detached) || reaches_gateway(facts)? {
        return None;
    }
    let summary = if facts.reading?.handoff_link_up == Some(false) {
        "The link from the cloud's router to its gateway is down, so no traffic reaches the cloud."
    } else {
        "A BGP session between the cloud's router and its gateway is down, so the cloud lacks your routes."
    };
    let advice = "The fault is on the cloud's side. If the connection is new, try again in a minute. Otherwise tell support.";
    Some(Diagnosis::broken(Layer::Gateway, summary, advice))
}

fn routes_fault(facts: &ConnectionFacts, sides: &[Side]) -> Option<Diagnosis> {
    let advertised = |side: &Side| side.session.and_then(|session| session.prefixes_advertised);
    let (summary, advice) = match facts.routing {
        Routing::Detached => (
            "The connection is in no routing instance, so the cloud announces nothing on it."
                .to_owned(),
            "Add it to a routing instance that has your network.",
        ),
        Routing::Attached {
            unannounced: subnets @ [_, ..],
        } => (
            format!(
                "These subnets of your networks are not announced: {}.",
                listed(subnets)
            ),
            "Add them to the routing instance's prefixes, if they are to be reached over this connection.",
        ),
        routing if sides.iter().all(|side| advertised(side) == Some(0)) => (
            "The cloud announces no prefix on this connection.".to_owned(),
            match routing {
                Routing::Public => "Ask support to allow the services that you need.",
                _ => "Add your subnets to the routing instance's prefixes.",
            },
        ),
        routing => {
            let is_one_way = |side: &&Side| {
                let is_routed = facts.has_static_routes && side.peer_ip.is_ipv4();
                let received = side.session.and_then(|session| session.prefixes_received);
                received == Some(0) && advertised(side) != Some(0) && !is_routed
            };
            let family = sides.iter().find(is_one_way)?.family;
            (
                format!(
                    "The cloud has accepted no {family} prefix from you, so it has no route back."
                ),
                match routing {
                    Routing::Public => {
                        "Announce exactly the prefixes that the connection lists. No others pass."
                    }
                    _ => {
                        "Announce your prefixes, and check that they pass your router's export policy."
                    }
                },
            )
        }
    };
    Some(Diagnosis::broken(Layer::Routes, summary, advice))
}
