//! Arista EOS, on a routed port with subinterfaces.

use super::{CustomerLink, Side, lag_number};
use crate::put;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface('!', "Paste it after `configure`.");
    let sides = link.sides();
    put!(out, "ip routing");
    if link.ipv6.is_some() {
        put!(out, "ipv6 unicast-routing");
    }
    interfaces(&mut out, link, &sides);
    put!(out, "ip community-list CLOUD-SHUTDOWN permit GSHUT");
    sides.iter().for_each(|side| prefix_list(&mut out, side));
    sides
        .iter()
        .for_each(|side| side.route_maps(&mut out, "   "));
    put!(out, "router bgp {}", link.peer_asn);
    sides.iter().for_each(|side| neighbor(&mut out, link, side));
    put!(out, "end");
    out
}

fn interfaces(out: &mut String, link: &CustomerLink, sides: &[Side]) {
    let (parent, members) = link.interfaces("Ethernet", "Port-Channel1");
    let vlan = link.vlan;
    for port in members {
        put!(
            out,
            "interface {port}\n   channel-group {} mode active",
            lag_number(&parent)
        );
        put!(out, "   lacp timer fast\n   no shutdown\nexit");
    }
    put!(out, "interface {parent}\n   no switchport");
    link.port_mtu()
        .iter()
        .for_each(|mtu| put!(out, "   mtu {mtu}"));
    put!(out, "   no shutdown\nexit");
    put!(
        out,
        "interface {parent}.{vlan}\n   encapsulation dot1q vlan {vlan}\n   mtu {}",
        link.mtu
    );
    sides
        .iter()
        .for_each(|Side { ip, own, .. }| put!(out, "   {ip} address {own}"));
    put!(out, "   bfd interval 300 min-rx 300 multiplier 3\nexit");
}

/// EOS takes an IPv6 list only as a section.
fn prefix_list(out: &mut String, side: &Side) {
    if side.cloud.is_ipv4() || side.prefixes.is_empty() {
        return side.prefix_list(out);
    }
    put!(out, "ipv6 prefix-list {}-OUT", side.name);
    (1..)
        .zip(&side.prefixes)
        .for_each(|(number, prefix)| put!(out, "   seq {} permit {prefix}", 10 * number));
    put!(out, "exit");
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
    put!(
        out,
        "   neighbor {cloud} remote-as {}\n   neighbor {cloud} bfd",
        link.cloud_asn
    );
    link.key()
        .iter()
        .for_each(|key| put!(out, "   neighbor {cloud} password 0 {key}"));
    put!(
        out,
        "   neighbor {cloud} route-map {name}-IN in\n   neighbor {cloud} route-map {name}-OUT out"
    );
    if cloud.is_ipv6() {
        put!(
            out,
            "   address-family ipv4\n      no neighbor {cloud} activate\n   exit"
        );
    }
    put!(
        out,
        "   address-family {family}\n      neighbor {cloud} activate"
    );
    prefixes
        .iter()
        .for_each(|prefix| put!(out, "      network {prefix}"));
    put!(out, "   exit");
}
