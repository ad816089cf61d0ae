//! Writes what a Linux access switch or edge router should hold.
//!
//! It writes only what the device shows back: a default that FRR does not print would never leave the diff.

use std::collections::BTreeSet;

use trunkline_domain::{
    config::{ClusterConfig, MAX_PREFIXES, Ports, TrunkConfig},
    inventory::{Device, DeviceRole},
    ipv6::Ipv6Prefix,
    net::{Asn, InterfaceName, Prefix, VlanId},
    peering::Addresses,
    put,
};

use crate::layout::{self, ANNOUNCED_TAG, Circuit};

/// A VRF with no addresses and no routes. Links that only carry frames are in it, so that a customer's untagged
/// packet finds nothing of the router's own.
const VOID: &str = "tl-void";
/// The void's route table. A connection's is this plus its hand-off VLAN.
const FIRST_TABLE: u32 = 10_000;
/// The largest connection MTU, and the tenant's tag.
const TRUNK_MTU: u32 = 8914;

pub fn device(config: &ClusterConfig, device: &Device) -> String {
    let mut out = String::with_capacity(
        1500 * config.connections.len() * usize::from(device.role == DeviceRole::Edge),
    );
    match device.role {
        DeviceRole::Access => access(&mut out, config, device),
        DeviceRole::Edge => edge(&mut out, config, device),
    }
    out
}

fn access(out: &mut String, config: &ClusterConfig, device: &Device) {
    let trunks: Vec<_> = config
        .trunks
        .values()
        .filter(|trunk| trunk.access_device == device.name)
        .collect();
    if !trunks.is_empty() {
        vrf(out, VOID, FIRST_TABLE, false);
    }
    let with_ipv6 = config
        .connections
        .values()
        .filter(|connection| connection.ipv6_peering().is_some());
    let with_ipv6: BTreeSet<_> = with_ipv6
        .filter_map(|it| Some(config.trunks.get(&it.trunk)?.service_vlan))
        .collect();
    let mut partner_ports = BTreeSet::new();
    for trunk in trunks {
        let service = trunk.service_vlan;
        let bridge = format!("tl-b{service}");
        put!(
            out,
            "link {bridge}\n type bridge mcast_snooping 0\n master {VOID}\n up\nexit"
        );
        put!(out, "link tl-s{service}");
        service_vlan(out, trunk, &device.uplink, &bridge);
        // The port and the LAG stay up, so the tenant keeps its light, and a partner its other trunks.
        put!(out, " {}", if trunk.suspended { "down" } else { "up" });
        put!(
            out,
            " police {}mbit{}\nexit",
            trunk.capacity_mbps,
            if with_ipv6.contains(&service) {
                " ipv6"
            } else {
                ""
            }
        );
        match &trunk.ports {
            Ports::Single(port) => member(out, port, &bridge),
            Ports::Lag(ports) => {
                let bond = format!("tl-l{service}");
                put!(
                    out,
                    "link {bond}\n type bond mode 802.3ad miimon 100 lacp_rate fast xmit_hash_policy layer3+4"
                );
                put!(out, " mtu {TRUNK_MTU}\n master {bridge}\n up\nexit");
                ports.iter().for_each(|port| member(out, port, &bond));
            }
            Ports::Partner(port) => {
                put!(out, "link tl-p{service}");
                service_vlan(out, trunk, port, &bridge);
                put!(out, " up\nexit");
                partner_ports.insert(port);
            }
        }
    }
    partner_ports
        .into_iter()
        .for_each(|port| member(out, port, VOID));
}

fn edge(out: &mut String, config: &ClusterConfig, device: &Device) {
    let trunks = config
        .trunks
        .values()
        .filter_map(|trunk| Some((trunk, layout::downlink(config, trunk, device)?)));
    let trunks: Vec<_> = trunks.collect();
    if !trunks.is_empty() {
        vrf(out, VOID, FIRST_TABLE, false);
    }
    for (trunk, downlink) in trunks {
        put!(out, "link tl-s{}", trunk.service_vlan);
        service_vlan(out, trunk, downlink, VOID);
        put!(out, " up\nexit");
    }

    let mut has_connections = false;
    let mut has_ipv6 = false;
    for circuit in layout::circuits_by_id(config, device) {
        connection_links(out, &circuit, &device.uplink);
        routes(out, &circuit);
        bgp(out, &circuit, config.topology.asn);
        has_connections = true;
        has_ipv6 = has_ipv6 || circuit.ipv6.is_some();
    }
    if has_connections {
        shared_filters(out);
    }
    if has_ipv6 {
        ipv6_filter(out);
    }
}

fn vrf(out: &mut String, name: &str, table: u32, ipv6: bool) {
    // Without the unreachable default, a lookup that misses goes on to the main table.
    let ipv6 = if ipv6 {
        " unreachable ::/0\n ipv6\n"
    } else {
        ""
    };
    put!(
        out,
        "link {name}\n type vrf table {table}\n unreachable default\n{ipv6} up\nexit"
    );
}

fn service_vlan(out: &mut String, trunk: &TrunkConfig, parent: &InterfaceName, master: &str) {
    put!(
        out,
        " type vlan protocol 802.1ad id {}\n parent {parent}",
        trunk.service_vlan
    );
    put!(out, " mtu {TRUNK_MTU}\n master {master}");
}

fn member(out: &mut String, port: &InterfaceName, master: &str) {
    put!(out, "link {port}\n master {master}\nexit");
}

fn connection_links(out: &mut String, circuit: &Circuit, uplink: &InterfaceName) {
    let connection = circuit.connection;
    let handoff = connection.handoff_vlan;
    let mtu = connection.reach.mtu();
    let Addresses {
        subnet, cloud_ip, ..
    } = connection.peering.addresses;
    let [tenant_ipv6, gateway_ipv6] = circuit.ipv6_addresses().map(|own| {
        own.map(|own| format!(" address {own}\n ipv6\n"))
            .unwrap_or_default()
    });
    vrf(
        out,
        &format!("tl-v{handoff}"),
        route_table(handoff),
        circuit.ipv6.is_some(),
    );
    put!(
        out,
        "link tl-c{handoff}\n type vlan protocol 802.1Q id {}",
        connection.vlan
    );
    put!(
        out,
        " parent tl-s{}\n mtu {mtu}\n master tl-v{handoff}",
        circuit.service_vlan
    );
    put!(
        out,
        " address {cloud_ip}/{}\n{tenant_ipv6} up\nexit",
        subnet.length()
    );
    put!(
        out,
        "link tl-h{handoff}\n type vlan protocol 802.1Q id {handoff}"
    );
    put!(out, " parent {uplink}\n mtu {mtu}\n master tl-v{handoff}");
    put!(
        out,
        " address {}/{}\n{gateway_ipv6} up\nexit",
        Prefix::HANDOFF_EDGE,
        Prefix::HANDOFF.length()
    );
}

fn routes(
    out: &mut String,
    Circuit {
        connection,
        announced,
        to_peer,
        announced_ipv6,
        ..
    }: &Circuit,
) {
    let handoff = connection.handoff_vlan;
    let peer = connection.peering.addresses.peer_ip;
    if announced.is_empty() && to_peer.is_empty() && announced_ipv6.is_empty() {
        return;
    }
    put!(out, "vrf tl-v{handoff}");
    for prefix in announced {
        put!(
            out,
            " ip route {prefix} {} tl-h{handoff} tag {ANNOUNCED_TAG}",
            Prefix::HANDOFF_GATEWAY
        );
    }
    for prefix in to_peer {
        put!(out, " ip route {prefix} {peer} tl-c{handoff}");
    }
    for prefix in announced_ipv6 {
        put!(
            out,
            " ipv6 route {prefix} {} tl-h{handoff} tag {ANNOUNCED_TAG}",
            Ipv6Prefix::HANDOFF_GATEWAY
        );
    }
    put!(out, "exit-vrf");
}

fn bgp(out: &mut String, circuit: &Circuit, asn: Asn) {
    let connection = circuit.connection;
    let import = circuit.import_filter();
    let Addresses {
        peer_ip, cloud_ip, ..
    } = connection.peering.addresses;
    // Each is on many lines, and an address is slow to print.
    let ipv4 = [peer_ip, Prefix::HANDOFF_GATEWAY].map(|address| address.to_string());
    let ipv6 = circuit
        .ipv6
        .map(|ipv6| [ipv6.peer_ip, Ipv6Prefix::HANDOFF_GATEWAY].map(|address| address.to_string()));
    circuit
        .accepted
        .iter()
        .for_each(|accepted| exact_filter(out, &import, accepted));

    put!(
        out,
        "router bgp {asn} vrf tl-v{}\n bgp router-id {cloud_ip}",
        connection.handoff_vlan
    );
    if circuit.drained {
        // The tenant gets RFC 8326's community, and the gateway a local preference of 0.
        put!(out, " bgp graceful-shutdown");
    }
    [&ipv4]
        .into_iter()
        .chain(&ipv6)
        .for_each(|pair| neighbors(out, circuit, pair, asn));

    put!(out, " address-family ipv4 unicast\n  redistribute static");
    circuit
        .allotted
        .iter()
        .for_each(|subnet| put!(out, "  network {subnet}"));
    // FRR would carry IPv4 routes over the IPv6 sessions too, and switches IPv6 on for no neighbor.
    ipv6.iter()
        .flatten()
        .for_each(|neighbor| put!(out, "  no neighbor {neighbor} activate"));
    policies(out, &ipv4, &import);
    if let Some(pair) = &ipv6 {
        put!(out, " address-family ipv6 unicast\n  redistribute static");
        pair.iter()
            .for_each(|neighbor| put!(out, "  neighbor {neighbor} activate"));
        policies(out, pair, "tl-from-tenant6");
    }
    put!(out, "exit");
}

fn neighbors(out: &mut String, circuit: &Circuit, [peer, gateway]: &[String; 2], asn: Asn) {
    let peering = &circuit.connection.peering;
    put!(out, " neighbor {peer} remote-as {}", peering.peer_asn);
    if circuit.shut {
        put!(out, " neighbor {peer} shutdown");
    }
    if let Some(key) = &peering.key {
        put!(out, " neighbor {peer} password {}", key.expose());
    }
    // FRR's default for BFD is 300 ms × 3.
    put!(
        out,
        " neighbor {peer} bfd\n neighbor {peer} timers connect 10"
    );
    put!(
        out,
        " neighbor {gateway} remote-as {asn}\n neighbor {gateway} timers connect 10"
    );
}

/// Ends an address family.
fn policies(out: &mut String, [peer, gateway]: &[String; 2], import: &str) {
    // Without `restart`, a tenant that has mended its mistake would need staff to clear the session.
    put!(
        out,
        "  neighbor {peer} maximum-prefix {MAX_PREFIXES} restart 1"
    );
    put!(
        out,
        "  neighbor {peer} route-map {import} in\n  neighbor {peer} route-map tl-to-tenant out"
    );
    put!(
        out,
        "  neighbor {gateway} next-hop-self\n  neighbor {gateway} route-map tl-from-gateway in"
    );
    put!(
        out,
        "  neighbor {gateway} route-map tl-to-gateway out\n exit-address-family"
    );
}

/// FRR asks the peer for its routes again when a list changes, but only if a route map stands between them.
fn exact_filter(out: &mut String, name: &str, accepted: &BTreeSet<Prefix>) {
    // This entry keeps the list in being when nothing is accepted. No two entries match one prefix, so their order,
    // and with it their sequence numbers, can be left to FRR.
    put!(out, "ip prefix-list {name} deny 0.0.0.0/0");
    accepted
        .iter()
        .for_each(|prefix| put!(out, "ip prefix-list {name} permit {prefix}"));
    put!(
        out,
        "route-map {name} permit 10\n match ip address prefix-list {name}\nexit"
    );
}

fn shared_filters(out: &mut String) {
    for space in Prefix::UNROUTABLE {
        put!(out, "ip prefix-list tl-unroutable permit {space} le 32");
    }
    put!(
        out,
        "route-map tl-from-tenant deny 10\n match ip address prefix-list tl-unroutable\nexit"
    );
    put!(out, "route-map tl-from-tenant permit 20\nexit");
    put!(
        out,
        "route-map tl-to-tenant permit 10\n match tag {ANNOUNCED_TAG}\nexit"
    );
    put!(out, "route-map tl-from-gateway deny 10\nexit");
    put!(
        out,
        "route-map tl-to-gateway deny 10\n match tag {ANNOUNCED_TAG}\nexit"
    );
    put!(out, "route-map tl-to-gateway permit 20\nexit");
}

/// The other filters go by tag, and so serve both families.
fn ipv6_filter(out: &mut String) {
    for space in Ipv6Prefix::UNROUTABLE {
        put!(out, "ipv6 prefix-list tl-unroutable6 permit {space} le 128");
    }
    put!(
        out,
        "route-map tl-from-tenant6 deny 10\n match ipv6 address prefix-list tl-unroutable6\nexit"
    );
    put!(out, "route-map tl-from-tenant6 permit 20\nexit");
}

/// The kernel's table of a connection's VRF.
pub fn route_table(handoff_vlan: VlanId) -> u32 {
    FIRST_TABLE + u32::from(handoff_vlan.get())
}
