//! Writes the links that carry whole trunks, on a Linux switch and on a Linux edge.

use std::collections::BTreeSet;

use trunkline_domain::{
    config::{ClusterConfig, Ports, TrunkConfig},
    inventory::Device,
    net::InterfaceName,
    put,
};

use super::police;
use crate::layout::{self, DESCRIPTION, Trunk};

/// A VRF with no addresses and no routes. Unused ports and links that only carry frames belong to
/// it, so that a customer's untagged packet reaches neither the router nor another port.
pub const VOID: &str = "tl-void";
/// The largest MTU of a connection, plus four bytes for the tenant's tag.
const TRUNK_MTU: u32 = 8914;
const LACP: &str = "802.3ad miimon 100 lacp_rate fast xmit_hash_policy layer3+4";

/// On a switch, a bridge joins each trunk's ports to its service VLAN on the uplink.
pub fn on_switch(out: &mut String, config: &ClusterConfig, switch: &Device) {
    let trunks = layout::trunks(config, switch);
    let mut waiting_ports = BTreeSet::new();
    for trunk in &trunks {
        let description = &trunk.description;
        let service = trunk.service_vlan;
        let bridge = format!("tl-b{service}");
        write_bridge(out, &bridge);
        put!(out, "link tl-s{service}");
        service_vlan(
            out,
            trunk,
            switch.first_uplink().as_str(),
            &bridge,
            description,
        );
        // Suspending takes down only the service VLAN. The port and the LAG stay up, so the tenant
        // still sees light, and a partner keeps its other trunks.
        end_policed_link(out, trunk);
        join(out, switch, trunk, &trunk.ports, &bridge);
        // Two LAGs of one trunk would need the same name, so a second one is built at the cut-over.
        let is_lag = |ports: &Ports| matches!(ports, Ports::Lag(_));
        let next_ports = trunk.next_ports.as_ref();
        if let Some(next) = next_ports.filter(|next| !(is_lag(next) && is_lag(&trunk.ports))) {
            // These ports wait in a bridge of their own, because leaving a VRF would take them down.
            let waiting = format!("tl-n{service}");
            write_bridge(out, &waiting);
            join(out, switch, trunk, next, &waiting);
            waiting_ports.extend(next.own());
        }
    }
    partner_ports(out, switch, &trunks);
    for port in layout::unused_ports(config, switch) {
        if !waiting_ports.contains(port) {
            put!(out, "link {port}\n master {VOID}\nexit");
        }
    }
}

/// On an edge, each trunk is one link, on which its connections stand.
pub fn on_edge(out: &mut String, config: &ClusterConfig, edge: &Device) {
    for (id, trunk) in config
        .trunks
        .iter()
        .filter(|(_, it)| it.access_device != edge.name)
    {
        if let Some(downlink) = layout::downlink(config, trunk, edge) {
            put!(out, "link tl-s{}", trunk.service_vlan);
            service_vlan(
                out,
                trunk,
                downlink.as_str(),
                VOID,
                &layout::description(&id.0),
            );
            put!(out, " up\nexit");
        }
    }
    if edge.ports.is_empty() {
        return;
    }
    let trunks = layout::trunks(config, edge);
    for trunk in &trunks {
        let description = &trunk.description;
        let link = format!("tl-s{}", trunk.service_vlan);
        put!(out, "link {link}");
        match &trunk.ports {
            // A bond of one port gives the trunk counters and a policer of its own.
            Ports::Single(_) => bond(out, "active-backup miimon 100", VOID, description),
            Ports::Lag(_) => bond(out, LACP, VOID, description),
            Ports::Partner(port) => {
                service_vlan(out, trunk, &joint_link(edge, port), VOID, description)
            }
        }
        end_policed_link(out, trunk);
        for port in trunk.ports.own() {
            member(out, port, &link, description);
        }
    }
    partner_ports(out, edge, &trunks);
    for port in layout::unused_ports(config, edge) {
        put!(out, "link {port}\n master {VOID}\nexit");
    }
}

/// Writes the links that put a trunk's ports into a bridge.
fn join(out: &mut String, switch: &Device, trunk: &Trunk, ports: &Ports, bridge: &str) {
    let description = &trunk.description;
    let service = trunk.service_vlan;
    match ports {
        Ports::Single(port) => member(out, port, bridge, description),
        Ports::Lag(ports) => lag(out, &format!("tl-l{service}"), ports, bridge, description),
        Ports::Partner(port) => {
            put!(out, "link tl-p{service}");
            service_vlan(out, trunk, &joint_link(switch, port), bridge, description);
            put!(out, " up\nexit");
        }
    }
}

/// Writes the partners' joints that have a trunk.
fn partner_ports(out: &mut String, device: &Device, trunks: &[Trunk]) {
    let shared = trunks.iter().filter_map(|trunk| match &trunk.ports {
        Ports::Partner(port) => Some(port),
        Ports::Single(_) | Ports::Lag(_) => None,
    });
    for port in BTreeSet::from_iter(shared) {
        match device.joint_lag(port) {
            Some(joint) => lag(
                out,
                &joint_link(device, port),
                &joint.ports,
                VOID,
                DESCRIPTION,
            ),
            None => member(out, port, VOID, DESCRIPTION),
        }
    }
}

/// The link on which a partner sends its service VLANs.
fn joint_link(device: &Device, first_port: &InterfaceName) -> String {
    let lag = device.joint_lag(first_port);
    lag.map_or(first_port.to_string(), |lag| format!("tl-j{}", lag.number))
}

fn write_bridge(out: &mut String, name: &str) {
    put!(
        out,
        "link {name}\n type bridge mcast_snooping 0\n master {VOID}\n up\nexit"
    );
}

fn lag(out: &mut String, name: &str, ports: &[InterfaceName], master: &str, description: &str) {
    put!(out, "link {name}");
    bond(out, LACP, master, description);
    put!(out, " up\nexit");
    for port in ports {
        member(out, port, name, description);
    }
}

fn bond(out: &mut String, mode: &str, master: &str, description: &str) {
    put!(out, " type bond mode {mode}\n mtu {TRUNK_MTU}");
    put!(out, " master {master}\n description {description}");
}

fn service_vlan(
    out: &mut String,
    trunk: &TrunkConfig,
    parent: &str,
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

fn end_policed_link(out: &mut String, trunk: &Trunk) {
    let policer = police::Policer {
        mbps: trunk.capacity_mbps,
        has_ipv6: trunk.carries_ipv6,
        has_untagged: trunk.carries_untagged,
    };
    put!(out, " {}", if trunk.suspended { "down" } else { "up" });
    put!(out, " police {policer}\nexit");
}

fn member(out: &mut String, port: &InterfaceName, master: &str, description: &str) {
    put!(
        out,
        "link {port}\n master {master}\n description {description}\nexit"
    );
}
