//! Writes the config text of a Linux access switch or edge router.
//!
//! The text holds only lines that the device shows when it is read. A default that FRR does not
//! print would appear in every diff.

use std::collections::BTreeSet;

use trunkline_domain::{
    config::{ClusterConfig, Ports, TrunkConfig},
    inventory::{Device, DeviceRole},
    net::{InterfaceName, Prefix, VlanId},
    peering::Addresses,
    put,
};

use super::{routing, sources};
use crate::layout::{self, Circuit, DESCRIPTION};

/// A VRF with no addresses and no routes. Unused ports and links that only carry frames belong to
/// it, so that a customer's untagged packet reaches neither the router nor another port.
pub const VOID: &str = "tl-void";
/// The route table of `VOID`. A connection's table is this number plus its hand-off VLAN.
pub const FIRST_TABLE: u32 = 10_000;
/// The largest MTU of a connection, plus four bytes for the tenant's tag.
const TRUNK_MTU: u32 = 8914;

pub fn device(config: &ClusterConfig, device: &Device) -> String {
    let capacity = match device.role {
        DeviceRole::Access => 0,
        DeviceRole::Edge => 1500 * config.connections.len(),
    };
    let mut out = String::with_capacity(capacity);
    match device.role {
        DeviceRole::Access => access(&mut out, config, device),
        DeviceRole::Edge => edge(&mut out, config, device),
    }
    out
}

fn access(out: &mut String, config: &ClusterConfig, device: &Device) {
    let trunks = layout::trunks(config, device);
    if !device.ports.is_empty() || !trunks.is_empty() {
        vrf(out, VOID, FIRST_TABLE, false);
    }
    let mut partner_ports = BTreeSet::new();
    for trunk in &trunks {
        let description = &trunk.description;
        let service = trunk.service_vlan;
        let bridge = format!("tl-b{service}");
        put!(
            out,
            "link {bridge}\n type bridge mcast_snooping 0\n master {VOID}\n up\nexit"
        );
        put!(out, "link tl-s{service}");
        service_vlan(out, trunk, &device.uplink, &bridge, description);
        // Suspending takes down only the service VLAN. The port and the LAG stay up, so the tenant
        // still sees light, and a partner keeps its other trunks.
        put!(out, " {}", if trunk.suspended { "down" } else { "up" });
        let ipv6 = if trunk.carries_ipv6 { " ipv6" } else { "" };
        put!(out, " police {}mbit{ipv6}\nexit", trunk.capacity_mbps);
        match &trunk.ports {
            Ports::Single(port) => member(out, port, &bridge, description),
            Ports::Lag(ports) => {
                let bond = format!("tl-l{service}");
                put!(
                    out,
                    "link {bond}\n type bond mode 802.3ad miimon 100 lacp_rate fast xmit_hash_policy layer3+4"
                );
                put!(out, " mtu {TRUNK_MTU}\n master {bridge}");
                put!(out, " description {description}\n up\nexit");
                for port in ports {
                    member(out, port, &bond, description);
                }
            }
            Ports::Partner(port) => {
                put!(out, "link tl-p{service}");
                service_vlan(out, trunk, port, &bridge, description);
                put!(out, " up\nexit");
                partner_ports.insert(port);
            }
        }
    }
    for port in partner_ports {
        member(out, port, VOID, DESCRIPTION);
    }
    for port in layout::unused_ports(config, device) {
        put!(out, "link {port}\n master {VOID}\nexit");
    }
}

fn edge(out: &mut String, config: &ClusterConfig, device: &Device) {
    let trunks = config
        .trunks
        .iter()
        .filter_map(|(id, trunk)| Some((id, trunk, layout::downlink(config, trunk, device)?)));
    let trunks: Vec<_> = trunks.collect();
    if !trunks.is_empty() {
        vrf(out, VOID, FIRST_TABLE, false);
    }
    for (id, trunk, downlink) in trunks {
        put!(out, "link tl-s{}", trunk.service_vlan);
        service_vlan(out, trunk, downlink, VOID, &layout::description(&id.0));
        put!(out, " up\nexit");
    }

    let circuits: Vec<_> = layout::circuits_by_id(config, device).collect();
    for circuit in &circuits {
        connection_links(out, circuit, &device.uplink);
        routing::of_connection(out, circuit, config.topology.asn);
    }
    routing::shared(out, &circuits, &config.topology);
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

fn service_vlan(
    out: &mut String,
    trunk: &TrunkConfig,
    parent: &InterfaceName,
    master: &str,
    description: &str,
) {
    put!(
        out,
        " type vlan protocol 802.1ad id {}\n parent {parent}",
        trunk.service_vlan
    );
    put!(
        out,
        " mtu {TRUNK_MTU}\n master {master}\n description {description}"
    );
}

fn member(out: &mut String, port: &InterfaceName, master: &str, description: &str) {
    put!(
        out,
        "link {port}\n master {master}\n description {description}\nexit"
    );
}

fn connection_links(out: &mut String, circuit: &Circuit, uplink: &InterfaceName) {
    let handoff = circuit.handoff_vlan;
    let mtu = circuit.mtu;
    let Addresses {
        subnet,
        cloud_ip,
        peer_ip: _,
    } = circuit.peering.addresses;
    let [tenant_ipv6, gateway_ipv6] = circuit.ipv6_addresses().map(|address| {
        address
            .map(|address| format!(" address {address}\n ipv6\n"))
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
        circuit.vlan
    );
    put!(
        out,
        " parent tl-s{}\n mtu {mtu}\n master tl-v{handoff}",
        circuit.service_vlan
    );
    let description = circuit.description();
    put!(out, " description {description}");
    if let Some(allowed) = &circuit.sources {
        for prefix in allowed {
            put!(out, " source {prefix}");
        }
        put!(out, " source {}\n source {}", sources::ARP, sources::OTHERS);
    }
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
    put!(out, " description {description}");
    put!(
        out,
        " address {}/{}\n{gateway_ipv6} up\nexit",
        Prefix::HANDOFF_EDGE,
        Prefix::HANDOFF.length()
    );
}

/// Returns the number of the kernel's route table for a connection's VRF.
pub fn route_table(handoff_vlan: VlanId) -> u32 {
    FIRST_TABLE + u32::from(handoff_vlan.get())
}
