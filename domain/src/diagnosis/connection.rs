//! Diagnoses the layers that a connection adds to its trunk's: ARP, BGP, the gateway and routes.

use std::net::IpAddr;

use super::{
    Diagnosis, Layer,
    trunk::{TrunkFacts, lost_members, outage},
};
use crate::{
    config::TrunkKind,
    ipv6::Ipv6Addresses,
    listed,
    net::{Asn, Prefix, TenantTag},
    peering::{Addresses, BgpOptions},
    telemetry::{BgpState, DownCause, LinkState, Neighbor, Session},
};

#[derive(Clone, Copy, Debug)]
pub struct ConnectionFacts<'a> {
    pub trunk: TrunkFacts<'a>,
    /// The connection's reading, or `None` if there is no recent one.
    pub reading: Option<&'a LinkState>,
    pub failover_test: bool,
    pub vlan: TenantTag,
    pub ipv4: Addresses,
    pub ipv6: Option<Ipv6Addresses>,
    pub peer_asn: Asn,
    pub cloud_asn: Asn,
    pub options: BgpOptions,
    pub has_key: bool,
    /// Whether the cloud reaches the tenant over IPv4 without BGP, by static routes or allotted
    /// addresses.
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

/// The BGP peering of one address family, with its readings.
struct FamilyPeering<'a> {
    family: &'static str,
    peer_ip: IpAddr,
    cloud_ip: IpAddr,
    prefix_length: u8,
    neighbor: Option<&'a Neighbor>,
    session: Option<&'a Session>,
}

/// Finds the connection's first broken layer, checking IPv4's peering before IPv6's. A LAG that has
/// lost a port comes last, since that explains no outage.
pub fn diagnose_connection(facts: &ConnectionFacts) -> Diagnosis {
    let peerings = peerings(facts);
    outage(&facts.trunk)
        .or_else(|| facts.failover_test.then(in_failover_test))
        .or_else(|| {
            peerings
                .iter()
                .find_map(|peering| peering_fault(facts, peering))
        })
        .or_else(|| gateway_fault(facts))
        .or_else(|| routes_fault(facts, &peerings))
        .or_else(|| lost_members(&facts.trunk))
        .or_else(|| gateway_unread(facts))
        .unwrap_or_else(|| healthy(facts, &peerings))
}

fn gateway_unread(facts: &ConnectionFacts) -> Option<Diagnosis> {
    let is_unknown = reaches_gateway(facts).is_none();
    is_unknown.then(|| Diagnosis::unread("the session with the cloud's gateway"))
}

fn healthy(facts: &ConnectionFacts, peerings: &[FamilyPeering]) -> Diagnosis {
    let has_ipv6 = facts.ipv6.is_some();
    let lacks_a_gateway = facts.reading.and_then(|it| it.gateways_up(has_ipv6)) == Some(1);
    let mut sessions = peerings.iter().filter_map(|peering| peering.session);
    let is_bfd_down = sessions.any(|session| session.bfd_up == Some(false));
    let advice = match facts.options.bfd.timers() {
        Some(bfd) if is_bfd_down => &format!(
            "BFD is not up. Enable it at {} ms × {}, so that a failure is noticed quickly.",
            bfd.interval_ms, bfd.multiplier
        ),
        _ if lacks_a_gateway => {
            "One of the cloud's two gateways is down, and the other has all the traffic."
        }
        _ => "",
    };
    let summary = if facts.options.disabled {
        "Your router answers, and the cloud has static routes to it."
    } else {
        "BGP is established, and routes are exchanged."
    };
    Diagnosis::healthy(summary, advice)
}

fn peerings<'a>(facts: &ConnectionFacts<'a>) -> Vec<FamilyPeering<'a>> {
    let ipv4 = FamilyPeering {
        family: "IPv4",
        peer_ip: facts.ipv4.peer_ip.into(),
        cloud_ip: facts.ipv4.cloud_ip.into(),
        prefix_length: facts.ipv4.subnet.length(),
        neighbor: facts.reading.and_then(|reading| reading.neighbor.as_ref()),
        session: facts.reading.and_then(|reading| reading.session.as_ref()),
    };
    let ipv6 = facts.ipv6.map(|addresses| FamilyPeering {
        family: "IPv6",
        peer_ip: addresses.peer_ip.into(),
        cloud_ip: addresses.cloud_ip.into(),
        prefix_length: addresses.subnet.length(),
        neighbor: facts
            .reading
            .and_then(|reading| reading.ipv6_neighbor.as_ref()),
        session: facts
            .reading
            .and_then(|reading| reading.ipv6_session.as_ref()),
    });
    [ipv4].into_iter().chain(ipv6).collect()
}

fn in_failover_test() -> Diagnosis {
    Diagnosis::broken(
        Layer::Bgp,
        "A failover test keeps BGP shut down.",
        "Wait for the test to end, or stop it early. The sessions then come back by themselves.",
    )
}

fn peering_fault(facts: &ConnectionFacts, peering: &FamilyPeering) -> Option<Diagnosis> {
    let &FamilyPeering {
        family,
        peer_ip,
        cloud_ip,
        ..
    } = peering;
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
    if facts.options.disabled {
        return match peering.neighbor {
            None => Some(Diagnosis::unread("your router's answer to ARP")),
            Some(neighbor) => neighbor
                .mac
                .is_none()
                .then(|| peer_does_not_answer(facts, peering)),
        };
    }
    let Some(session) = peering.session else {
        return Some(Diagnosis::unread(&format!("the {family} BGP session")));
    };
    let (summary, advice) = match session.down_cause {
        _ if session.state == BgpState::Established => return None,
        // In these two states the edge does not look for the peer, so a missing neighbor means
        // nothing.
        Some(DownCause::Shutdown) => (
            format!("The cloud has shut down the {family} BGP session."),
            "If a failover test or a suspension has just ended, try again in a minute. Otherwise tell support.".into(),
        ),
        Some(DownCause::PrefixLimit) => (
            format!("The {family} BGP session was closed, as your router announced more than {} prefixes.", facts.options.max_prefixes()),
            "Aggregate or filter them, or raise the connection's prefix limit. The cloud tries again every minute.".to_owned(),
        ),
        _ if peering.neighbor.is_some_and(|neighbor| neighbor.mac.is_none()) => return Some(peer_does_not_answer(facts, peering)),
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
                 that it has {}, and that no filter drops TCP port 179.{}",
                if facts.has_key { "the connection's MD5 key" } else { "no MD5 key" },
                if facts.options.ttl_security { " It must send with a TTL of 255." } else { "" }
            ),
        ),
    };
    Some(Diagnosis::broken(Layer::Bgp, summary, advice))
}

fn peer_does_not_answer(
    facts: &ConnectionFacts,
    &FamilyPeering {
        peer_ip,
        prefix_length,
        ..
    }: &FamilyPeering,
) -> Diagnosis {
    let protocol = if peer_ip.is_ipv4() {
        "ARP"
    } else {
        "neighbor discovery"
    };
    let partner_advice = if facts.trunk.kind == TrunkKind::Partner {
        " Ask the partner whether it carries that tag."
    } else {
        ""
    };
    let tag = match facts.vlan {
        TenantTag::Untagged => "no tag".to_owned(),
        TenantTag::Vlan(vlan) => format!("the 802.1Q tag {vlan}"),
    };
    // Without BGP the edge has no reason of its own to look for the peer.
    let static_advice = if facts.options.disabled {
        " Then ping the cloud's address."
    } else {
        ""
    };
    Diagnosis::broken(
        Layer::Arp,
        format!("Your router does not answer {protocol} for {peer_ip}."),
        format!(
            "Give it {peer_ip}/{prefix_length} on an interface with {tag}.{partner_advice}{static_advice}"
        ),
    )
}

fn reaches_gateway(facts: &ConnectionFacts) -> Option<bool> {
    facts.reading?.reaches_gateway(facts.ipv6.is_some())
}

fn gateway_fault(facts: &ConnectionFacts) -> Option<Diagnosis> {
    // A connection in no routing instance leads to no network, so the gateway has nothing to build
    // for it.
    if matches!(facts.routing, Routing::Detached) || reaches_gateway(facts)? {
        return None;
    }
    let summary = if facts.reading?.gateway.link_up == Some(false) {
        "The link from the cloud's router to its gateway is down, so no traffic reaches the cloud."
    } else if facts.reading?.gateway.is_silent {
        "The cloud's gateway gives its router no sign of life, so the router announces nothing to you."
    } else {
        "A BGP session between the cloud's router and its gateway is down, so the cloud lacks your routes."
    };
    let advice = "The fault is on the cloud's side. If the connection is new, try again in a minute. Otherwise tell support.";
    Some(Diagnosis::broken(Layer::Gateway, summary, advice))
}

fn routes_fault(facts: &ConnectionFacts, peerings: &[FamilyPeering]) -> Option<Diagnosis> {
    let advertised = |peering: &FamilyPeering| {
        peering
            .session
            .and_then(|session| session.prefixes_advertised)
    };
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
        _ if facts.options.disabled && facts.has_static_routes => return None,
        _ if facts.options.disabled => (
            "The connection has neither BGP nor a static route, so the cloud has no route back."
                .to_owned(),
            "Add your prefixes as static routes.",
        ),
        routing
            if peerings
                .iter()
                .all(|peering| advertised(peering) == Some(0)) =>
        {
            (
                "The cloud announces no prefix on this connection.".to_owned(),
                match routing {
                    Routing::Public => "Ask support to allow the services that you need.",
                    _ => "Add your subnets to the routing instance's prefixes.",
                },
            )
        }
        routing => {
            let is_one_way = |peering: &&FamilyPeering| {
                let is_routed = facts.has_static_routes && peering.peer_ip.is_ipv4();
                let received = peering
                    .session
                    .and_then(|session| session.prefixes_received);
                received == Some(0) && advertised(peering) != Some(0) && !is_routed
            };
            let family = peerings.iter().find(is_one_way)?.family;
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
