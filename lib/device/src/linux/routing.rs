//! Writes FRR's part of a Linux edge's text: static routes, BGP sessions and what they share.

use std::{collections::BTreeSet, net::IpAddr};

use trunkline_domain::{
    config::Topology,
    ipv6::Ipv6Addresses,
    net::{Asn, VlanId},
    peering::{Addresses, Peering},
    put,
};

use super::{bfd, route_filters};
use crate::layout::{self, ANNOUNCED_TAG, Circuit};

/// The addresses of a connection's neighbors in one address family. Each is on many lines and is slow
/// to format, so it is formatted once.
struct Neighbors {
    /// It is `None` if the connection has no BGP with its tenant.
    tenant: Option<String>,
    gateways: Vec<String>,
}

/// The name of a connection's link on the edge's first uplink, or on its second.
pub fn handoff_link(uplink_index: usize, vlan: VlanId) -> String {
    match uplink_index {
        0 => format!("tl-h{vlan}"),
        _ => format!("tl-g{vlan}"),
    }
}

pub fn of_connection(out: &mut String, circuit: &Circuit, asn: Asn) {
    routes(out, circuit);
    bgp(out, circuit, asn);
}

/// Writes the filters and the BFD profiles that these connections use.
pub fn shared(out: &mut String, circuits: &[Circuit], topology: &Topology) {
    if circuits.is_empty() {
        return;
    }
    route_filters::shared(out);
    let has_ipv6 = circuits.iter().any(|circuit| circuit.ipv6.is_some());
    if has_ipv6 {
        route_filters::ipv6_import(
            out,
            &layout::unroutable_ipv6(circuits[0].gateways().count()),
        );
    }
    let standby_asns = layout::standby_asns(circuits);
    if !standby_asns.is_empty() {
        route_filters::for_standby(out, topology.asn, &standby_asns);
    }
    if topology.track_gateway {
        route_filters::beacon(out, &Vec::from_iter(circuits[0].gateways()), has_ipv6);
    }
    let timers: BTreeSet<_> = circuits.iter().filter_map(|circuit| circuit.bfd).collect();
    for timers in timers {
        bfd::write_profile(out, timers);
    }
}

fn routes(out: &mut String, circuit: &Circuit) {
    let handoff = circuit.handoff_vlan;
    let peer = circuit.peering.addresses.peer_ip;
    let announced = &circuit.announced;
    let to_peer = &circuit.to_peer;
    let announced_ipv6 = &circuit.announced_ipv6;
    if announced.is_empty() && to_peer.is_empty() && announced_ipv6.is_empty() {
        return;
    }
    // FRR before 9.1 has no BFD on a VRF's static routes. So a tracked route points at the beacon,
    // which only the gateway's BGP session resolves. Naming the link keeps a tenant's route from
    // resolving it.
    let mut next_hops = Vec::new();
    for (index, addresses) in circuit.gateways().enumerate() {
        let link = handoff_link(index, handoff);
        next_hops.push(if circuit.tracks_gateway {
            (addresses.beacon, addresses.ipv6_beacon, link)
        } else {
            (addresses.gateway, addresses.ipv6_gateway, link)
        });
    }
    let bfd = match circuit.route_bfd().map(bfd::profile_name) {
        Some(Some(profile)) => format!(" bfd profile {profile}"),
        Some(None) => " bfd".to_owned(),
        None => String::new(),
    };
    put!(out, "vrf tl-v{handoff}");
    for prefix in announced {
        for (gateway, _, link) in &next_hops {
            put!(
                out,
                " ip route {prefix} {gateway} {link} tag {ANNOUNCED_TAG}"
            );
        }
    }
    for prefix in to_peer {
        put!(out, " ip route {prefix} {peer} tl-c{handoff}{bfd}");
    }
    for prefix in announced_ipv6 {
        for (_, gateway, link) in &next_hops {
            put!(
                out,
                " ipv6 route {prefix} {gateway} {link} tag {ANNOUNCED_TAG}"
            );
        }
    }
    put!(out, "exit-vrf");
}

fn bgp(out: &mut String, circuit: &Circuit, asn: Asn) {
    // The patterns here and in `tenant_neighbor` have no `..`, so a new option of a connection does not
    // compile until this renderer handles it. Other functions handle the ignored fields.
    let Circuit {
        id: _,
        sources: _,
        vlan: _,
        handoff_vlan,
        mtu: _,
        limit_mbps: _,
        has_bgp,
        has_service_tag: _,
        is_blocked: _,
        handoffs: _,
        peering,
        service_vlan: _,
        downlink: _,
        announced: _,
        to_peer: _,
        accepted,
        allotted_subnet,
        ipv6,
        announced_ipv6: _,
        shutdown: _,
        tracks_gateway: _,
        tracks_peer: _,
        is_standby: _,
        prefix_limit: _,
        bfd: _,
        ttl_security: _,
        local_asn: _,
        drained,
    } = *circuit;
    let Addresses {
        subnet: _,
        peer_ip,
        cloud_ip,
    } = peering.addresses;
    let import = circuit.import_filter();
    let in_family_of = |peer: IpAddr| Neighbors {
        tenant: has_bgp.then(|| peer.to_string()),
        gateways: Vec::from_iter(
            circuit
                .gateways()
                .map(|it| it.gateway_for(peer).to_string()),
        ),
    };
    let ipv4 = in_family_of(peer_ip.into());
    let ipv6 = ipv6.map(|addresses| {
        let Ipv6Addresses {
            subnet: _,
            peer_ip,
            cloud_ip: _,
        } = addresses;
        in_family_of(peer_ip.into())
    });
    if let Some(accepted) = accepted {
        route_filters::exact(out, &import, accepted);
    }

    put!(
        out,
        "router bgp {asn} vrf tl-v{handoff_vlan}\n bgp router-id {cloud_ip}"
    );
    if drained {
        // The tenant gets RFC 8326's community, and the gateway gets a local preference of 0.
        put!(out, " bgp graceful-shutdown");
    }
    neighbors(out, circuit, &ipv4, asn);
    if let Some(pair) = &ipv6 {
        neighbors(out, circuit, pair, asn);
    }

    put!(out, " address-family ipv4 unicast\n  redistribute static");
    if let Some(subnet) = allotted_subnet {
        put!(out, "  network {subnet}");
    }
    // By default FRR carries IPv4 routes over the IPv6 sessions too, and activates IPv6 for no
    // neighbor.
    for neighbor in ipv6.iter().flat_map(Neighbors::all) {
        put!(out, "  no neighbor {neighbor} activate");
    }
    policies(out, circuit, &ipv4, &import);
    if let Some(pair) = &ipv6 {
        put!(out, " address-family ipv6 unicast\n  redistribute static");
        pair.all()
            .for_each(|neighbor| put!(out, "  neighbor {neighbor} activate"));
        policies(out, circuit, pair, "tl-from-tenant6");
    }
    put!(out, "exit");
}

impl Neighbors {
    fn all(&self) -> impl Iterator<Item = &String> {
        self.tenant.iter().chain(&self.gateways)
    }
}

fn neighbors(out: &mut String, circuit: &Circuit, neighbors: &Neighbors, asn: Asn) {
    if let Some(peer) = &neighbors.tenant {
        tenant_neighbor(out, circuit, peer);
    }
    for gateway in &neighbors.gateways {
        put!(
            out,
            " neighbor {gateway} remote-as {asn}\n neighbor {gateway} timers connect 10"
        );
        if circuit.tracks_gateway {
            put!(out, " neighbor {gateway} bfd");
        }
    }
}

fn tenant_neighbor(out: &mut String, circuit: &Circuit, peer: &str) {
    let Peering {
        addresses: _,
        peer_asn,
        key,
    } = circuit.peering;
    put!(
        out,
        " neighbor {peer} remote-as {peer_asn}\n neighbor {peer} enforce-first-as"
    );
    if let Some(asn) = circuit.local_asn {
        put!(out, " neighbor {peer} local-as {asn} no-prepend replace-as");
    }
    if circuit.shutdown {
        put!(out, " neighbor {peer} shutdown");
    }
    if let Some(key) = key {
        put!(out, " neighbor {peer} password {}", key.expose());
    }
    if let Some(timers) = circuit.bfd {
        put!(out, " neighbor {peer} bfd");
        if let Some(profile) = bfd::profile_name(timers) {
            put!(out, " neighbor {peer} bfd profile {profile}");
        }
    }
    if circuit.ttl_security {
        put!(out, " neighbor {peer} ttl-security hops 1");
    }
    put!(out, " neighbor {peer} timers connect 10");
}

/// Writes the neighbors' policies, and closes the address family.
fn policies(out: &mut String, circuit: &Circuit, neighbors: &Neighbors, import: &str) {
    let to_tenant = circuit.tenant_export();
    let to_gateway = circuit.gateway_export();
    let limit = circuit.prefix_limit;
    if let Some(peer) = &neighbors.tenant {
        // Without `restart`, a tenant that has gone back under the limit would need staff to clear
        // the session.
        put!(out, "  neighbor {peer} maximum-prefix {limit} restart 1");
        put!(
            out,
            "  neighbor {peer} route-map {import} in\n  neighbor {peer} route-map {to_tenant} out"
        );
    }
    for gateway in &neighbors.gateways {
        put!(
            out,
            "  neighbor {gateway} next-hop-self\n  neighbor {gateway} route-map tl-from-gateway in"
        );
        put!(out, "  neighbor {gateway} route-map {to_gateway} out");
    }
    put!(out, " exit-address-family");
}
