//! The tenant's config for Arista EOS, on a routed port with subinterfaces.

use super::{CustomerLink, FamilyPeering, lag_number};
use crate::put;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface('!', "Paste it after `configure`.");
    let peerings = link.peerings();
    put!(out, "ip routing");
    if link.ipv6.is_some() {
        put!(out, "ipv6 unicast-routing");
    }
    write_interfaces(&mut out, link, &peerings);
    if link.options.disabled {
        link.write_static_routes(&mut out);
        return out + "end\n";
    }
    put!(out, "ip community-list CLOUD-SHUTDOWN permit GSHUT");
    for peering in &peerings {
        write_prefix_list(&mut out, peering);
    }
    for peering in &peerings {
        peering.write_route_maps(&mut out, "   ");
    }
    put!(out, "router bgp {}", link.peer_asn);
    for peering in &peerings {
        write_neighbor(&mut out, link, peering);
    }
    put!(out, "end");
    out
}

fn write_interfaces(out: &mut String, link: &CustomerLink, peerings: &[FamilyPeering]) {
    let (parent, members) = link.interfaces("Ethernet", "Port-Channel1");
    for port in members {
        put!(
            out,
            "interface {port}\n   channel-group {} mode active",
            lag_number(&parent)
        );
        put!(out, "   lacp timer fast\n   no shutdown\nexit");
    }
    put!(out, "interface {parent}\n   no switchport");
    if let Some(mtu) = link.port_mtu() {
        put!(out, "   mtu {mtu}");
    }
    put!(out, "   no shutdown\nexit");
    put!(out, "interface {}", link.routed_interface(&parent));
    if let Some(vlan) = link.vlan.vlan() {
        put!(out, "   encapsulation dot1q vlan {vlan}");
    }
    put!(out, "   mtu {}", link.mtu);
    for peering in peerings {
        put!(
            out,
            "   {} address {}",
            peering.ip_keyword,
            peering.tenant_address
        );
    }
    if let Some(timers) = link.options.bfd.timers() {
        let interval = timers.interval_ms;
        // Each end chooses its own multiplier, and EOS takes none below 3.
        let multiplier = timers.multiplier.max(3);
        put!(
            out,
            "   bfd interval {interval} min-rx {interval} multiplier {multiplier}"
        );
    }
    put!(out, "exit");
}

/// EOS takes an IPv6 prefix list only as a section, and not as single lines.
fn write_prefix_list(out: &mut String, peering: &FamilyPeering) {
    if peering.cloud_ip.is_ipv4() || peering.prefixes.is_empty() {
        return peering.write_prefix_list(out);
    }
    put!(out, "ipv6 prefix-list {}-OUT", peering.name);
    for (number, prefix) in (1..).zip(&peering.prefixes) {
        put!(out, "   seq {} permit {prefix}", 10 * number);
    }
    put!(out, "exit");
}

fn write_neighbor(out: &mut String, link: &CustomerLink, peering: &FamilyPeering) {
    // These patterns have no `..`, so that a new option fails to compile until it is rendered.
    let CustomerLink {
        trunk: _,
        vlan: _,
        mtu: _,
        ipv4: _,
        ipv6: _,
        peer_asn: _,
        cloud_asn,
        options,
        cloud_prefixes: _,
        key,
        settings: _,
    } = link;
    let FamilyPeering {
        family,
        ip_keyword: _,
        tenant_address: _,
        cloud_ip,
        name,
        prefixes,
    } = peering;
    put!(out, "   neighbor {cloud_ip} remote-as {cloud_asn}");
    if !options.bfd.disabled {
        put!(out, "   neighbor {cloud_ip} bfd");
    }
    if options.ttl_security {
        put!(out, "   neighbor {cloud_ip} ttl maximum-hops 1");
    }
    if let Some(key) = key.text() {
        put!(out, "   neighbor {cloud_ip} password 0 {key}");
    }
    put!(
        out,
        "   neighbor {cloud_ip} route-map {name}-IN in\n   neighbor {cloud_ip} route-map {name}-OUT out"
    );
    if cloud_ip.is_ipv6() {
        put!(
            out,
            "   address-family ipv4\n      no neighbor {cloud_ip} activate\n   exit"
        );
    }
    put!(
        out,
        "   address-family {family}\n      neighbor {cloud_ip} activate"
    );
    for prefix in prefixes {
        put!(out, "      network {prefix}");
    }
    put!(out, "   exit");
}
