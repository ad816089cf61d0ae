//! Writes the config text of a Linux access switch or edge router.
//!
//! The text holds only lines that the device shows when it is read. A default that FRR does not
//! print would appear in every diff.

use trunkline_domain::{
    config::ClusterConfig,
    inventory::{Device, DeviceRole},
    net::{TenantTag, VlanId},
    put,
};

use super::{
    limit,
    routing::{self, handoff_link},
    sources,
    trunk_links::{self, VOID},
};
use crate::layout::{self, Circuit, Subinterface};

/// The route table of `VOID`. A connection's table is this number plus its hand-off VLAN.
pub const FIRST_TABLE: u32 = 10_000;

pub fn device(config: &ClusterConfig, device: &Device) -> String {
    let capacity = match device.role {
        DeviceRole::Access => 0,
        DeviceRole::Edge => 1500 * config.connections.len(),
    };
    let mut out = String::with_capacity(capacity);
    let is_on_path = |trunk| layout::downlink(config, trunk, device).is_some();
    let has_trunks = config
        .trunks
        .values()
        .any(|it| it.access_device == device.name || is_on_path(it));
    if has_trunks || !device.ports.is_empty() {
        vrf(&mut out, VOID, FIRST_TABLE, false);
    }
    match device.role {
        DeviceRole::Access => trunk_links::on_switch(&mut out, config, device),
        DeviceRole::Edge => edge(&mut out, config, device),
    }
    out
}

fn edge(out: &mut String, config: &ClusterConfig, device: &Device) {
    trunk_links::on_edge(out, config, device);
    let circuits: Vec<_> = layout::circuits_by_id(config, device).collect();
    for circuit in &circuits {
        connection_links(out, circuit);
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

fn connection_links(out: &mut String, circuit: &Circuit) {
    let handoff = circuit.handoff_vlan;
    let mtu = circuit.mtu;
    let subinterfaces = circuit.subinterfaces();
    vrf(
        out,
        &format!("tl-v{handoff}"),
        route_table(handoff),
        circuit.ipv6.is_some(),
    );
    put!(out, "link tl-c{handoff}");
    match circuit.vlan {
        TenantTag::Vlan(vlan) => put!(out, " type vlan protocol 802.1Q id {vlan}"),
        // A macvlan gets the frames that no VLAN of its parent takes.
        TenantTag::Untagged => put!(out, " type macvlan mode private"),
    }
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
    for setting in limit::of_circuit(circuit) {
        put!(out, " limit {setting}");
    }
    end_routed_link(out, &subinterfaces[0]);
    for (index, subinterface) in subinterfaces[1..].iter().enumerate() {
        let uplink = subinterface.link;
        put!(out, "link {}", handoff_link(index, handoff));
        put!(out, " type vlan protocol 802.1Q id {handoff}");
        put!(out, " parent {uplink}\n mtu {mtu}\n master tl-v{handoff}");
        put!(out, " description {description}");
        end_routed_link(out, subinterface);
    }
}

fn end_routed_link(out: &mut String, link: &Subinterface) {
    put!(out, " address {}/{}", link.address, link.subnet.length());
    if let Some(address) = &link.ipv6_address {
        put!(out, " address {address}\n ipv6");
    }
    put!(out, " up\nexit");
}

/// Returns the number of the kernel's route table for a connection's VRF.
pub fn route_table(handoff_vlan: VlanId) -> u32 {
    FIRST_TABLE + u32::from(handoff_vlan.get())
}
