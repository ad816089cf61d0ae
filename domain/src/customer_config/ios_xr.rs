//! The tenant's config for Cisco IOS XR.

use super::{CustomerLink, FamilyPeering, lag_number};
use crate::{peering::IOS_XR_NEIGHBOR_MULTIPLIER, put};

/// A port's MTU on IOS XR counts the Ethernet header.
const HEADER_BYTES: u32 = 14;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface('!', "Paste it after `configure`, then commit.");
    let peerings = link.peerings();
    if link.options.disabled {
        write_interfaces(&mut out, link, &peerings);
        put!(out, "router static\n address-family ipv4 unicast");
        for prefix in &link.cloud_prefixes {
            put!(out, "  {prefix} {}", link.ipv4.cloud_ip);
        }
        return out + "root\n";
    }
    put!(
        out,
        "! BGP needs a router id. If the router has another ASN, use that in `router bgp`, and give each"
    );
    put!(
        out,
        "! neighbor `local-as {} no-prepend replace-as`.",
        link.peer_asn
    );
    write_interfaces(&mut out, link, &peerings);
    for peering in &peerings {
        write_policies(&mut out, peering);
    }
    for peering in &peerings {
        write_neighbor(&mut out, link, peering);
    }
    out
}

fn write_interfaces(out: &mut String, link: &CustomerLink, peerings: &[FamilyPeering]) {
    let (parent, members) = link.interfaces("TenGigE0/0/0/", "Bundle-Ether1");
    let routed = link.routed_interface(&parent);
    if !members.is_empty() {
        put!(
            out,
            "! BFD on a bundle needs `multipath include location` with a line card, under `bfd`."
        );
    }
    put!(out, "interface {parent}");
    if let Some(mtu) = link.port_mtu() {
        put!(out, " mtu {}", mtu + HEADER_BYTES);
    }
    put!(out, " no shutdown\nroot");
    for port in members {
        put!(
            out,
            "interface {port}\n bundle id {} mode active",
            lag_number(&parent)
        );
        put!(out, " lacp period short\n no shutdown\nroot");
    }
    put!(out, "interface {routed}");
    if let Some(vlan) = link.vlan.vlan() {
        put!(out, " encapsulation dot1q {vlan}");
    }
    for peering in peerings {
        let family = peering.family;
        put!(out, " {family} address {}", peering.tenant_address);
        put!(out, " {family} mtu {}", link.mtu);
    }
    // Echo packets would come back over the trunk as ordinary traffic, which a full trunk may drop.
    put!(out, "root\nbfd\n interface {routed}\n  echo disable\nroot");
}

/// Writes both policies, without which IOS XR passes no route of an external peer. The inbound one
/// follows RFC 8326.
fn write_policies(out: &mut String, peering: &FamilyPeering) {
    let name = &peering.name;
    put!(out, "route-policy {name}-IN");
    put!(out, "  if community matches-any (65535:0) then");
    put!(
        out,
        "    set local-preference 0\n  endif\n  pass\nend-policy"
    );
    if peering.prefixes.is_empty() {
        put!(out, "route-policy {name}-OUT\n  drop\nend-policy");
        return;
    }
    let entries: Vec<_> = peering.prefixes.iter().map(ToString::to_string).collect();
    put!(
        out,
        "prefix-set {name}-OUT\n  {}\nend-set",
        entries.join(",\n  ")
    );
    put!(
        out,
        "route-policy {name}-OUT\n  if destination in {name}-OUT then"
    );
    put!(out, "    pass\n  endif\nend-policy");
}

fn write_neighbor(out: &mut String, link: &CustomerLink, peering: &FamilyPeering) {
    // These patterns have no `..`, so that a new option fails to compile until it is rendered.
    let CustomerLink {
        trunk: _,
        vlan: _,
        mtu: _,
        ipv4: _,
        ipv6: _,
        peer_asn,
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
    put!(
        out,
        "router bgp {peer_asn}\n address-family {family} unicast"
    );
    for prefix in prefixes {
        put!(out, "  network {prefix}");
    }
    put!(out, " exit\n neighbor {cloud_ip}\n  remote-as {cloud_asn}");
    if let Some(timers) = options.bfd.timers() {
        let multiplier = timers.multiplier.min(IOS_XR_NEIGHBOR_MULTIPLIER);
        put!(out, "  bfd fast-detect\n  bfd multiplier {multiplier}");
        put!(out, "  bfd minimum-interval {}", timers.interval_ms);
    }
    if options.ttl_security {
        put!(out, "  ttl-security");
    }
    if let Some(key) = key.text() {
        put!(out, "  password clear {key}");
    }
    put!(out, "  address-family {family} unicast");
    put!(
        out,
        "   route-policy {name}-IN in\n   route-policy {name}-OUT out\nroot"
    );
}
