//! Linux with FRR: a shell script, since links are iproute2's to make.

use super::{CustomerLink, Side};
use crate::put;

/// Linux allows no longer name.
const LONGEST_NAME: usize = 15;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface(
        '#',
        "Paste it into a root shell. FRR needs bgpd and bfdd. None of it is saved.",
    );
    let interface = links(&mut out, link);
    // The shell expands nothing in a quoted here-document, and no line is the bare word that ends it.
    put!(
        out,
        "vtysh <<'END'\nconfigure terminal\ninterface {interface}"
    );
    let sides = link.sides();
    sides
        .iter()
        .for_each(|Side { ip, own, .. }| put!(out, " {ip} address {own}"));
    put!(
        out,
        "exit\nbgp community-list standard CLOUD-SHUTDOWN seq 5 permit graceful-shutdown"
    );
    sides.iter().for_each(|side| side.prefix_list(&mut out));
    sides.iter().for_each(|side| side.route_maps(&mut out, " "));
    put!(out, "router bgp {}", link.peer_asn);
    sides.iter().for_each(|side| neighbor(&mut out, link, side));
    put!(out, "end\nEND");
    out
}

/// Returns the name of the tagged link.
fn links(out: &mut String, link: &CustomerLink) -> String {
    let (parent, members) = link.interfaces("eth", "bond0");
    let vlan = link.vlan;
    if !members.is_empty() {
        // Another connection may be using the LAG already.
        put!(out, "if [ ! -e /sys/class/net/{parent} ]; then");
        put!(
            out,
            "  ip link add name {parent} type bond mode 802.3ad miimon 100 lacp_rate fast"
        );
        for port in members {
            put!(
                out,
                "  ip link set dev {port} down\n  ip link set dev {port} master {parent}"
            );
        }
        put!(out, "fi");
    }
    let mtu = link
        .port_mtu()
        .map(|mtu| format!(" mtu {mtu}"))
        .unwrap_or_default();
    let name = Some(format!("{parent}.{vlan}")).filter(|name| name.len() <= LONGEST_NAME);
    let name = name.unwrap_or_else(|| format!("cloud{:08x}", link.ipv4.cloud_ip.to_bits()));
    put!(out, "ip link set dev {parent}{mtu} up");
    put!(
        out,
        "[ -e /sys/class/net/{name} ] || ip link add link {parent} name {name} type vlan id {vlan}"
    );
    put!(out, "ip link set dev {name} mtu {} up", link.mtu);
    name
}

fn neighbor(
    out: &mut String,
    link: &CustomerLink,
    Side {
        family,
        cloud,
        name,
        prefixes,
        ..
    }: &Side,
) {
    put!(out, " neighbor {cloud} remote-as {}", link.cloud_asn);
    link.key()
        .iter()
        .for_each(|key| put!(out, " neighbor {cloud} password {key}"));
    // FRR's default for BFD is 300 ms × 3.
    put!(
        out,
        " neighbor {cloud} bfd\n neighbor {cloud} timers connect 10"
    );
    if cloud.is_ipv6() {
        put!(
            out,
            " address-family ipv4 unicast\n  no neighbor {cloud} activate\n exit-address-family"
        );
    }
    put!(out, " address-family {family} unicast");
    prefixes
        .iter()
        .for_each(|prefix| put!(out, "  network {prefix}"));
    put!(
        out,
        "  neighbor {cloud} route-map {name}-IN in\n  neighbor {cloud} route-map {name}-OUT out"
    );
    put!(out, "  neighbor {cloud} activate\n exit-address-family");
}
