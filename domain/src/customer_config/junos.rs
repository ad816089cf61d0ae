//! The tenant's config for Junos, as `set` commands.

use super::{CustomerLink, FamilyPeering};
use crate::put;

/// A port's MTU on Junos counts the Ethernet header and the tag.
const FRAMING_BYTES: u32 = 18;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface(
        '#',
        "Paste it after `configure` and `load set terminal`, then commit.",
    );
    let (parent, members) = link.interfaces("xe-0/0/", "ae0");
    let unit = link.vlan.vlan().map_or(0, |vlan| vlan.get());
    if !members.is_empty() {
        put!(
            out,
            "# `chassis aggregated-devices ethernet device-count` must allow for {parent}."
        );
        for port in &members {
            put!(
                out,
                "set interfaces {port} gigether-options 802.3ad {parent}"
            );
        }
        put!(
            out,
            "set interfaces {parent} aggregated-ether-options lacp active"
        );
        put!(
            out,
            "set interfaces {parent} aggregated-ether-options lacp periodic fast"
        );
    }
    if link.vlan.vlan().is_some() {
        put!(out, "set interfaces {parent} vlan-tagging");
    }
    if let Some(mtu) = link.port_mtu() {
        put!(out, "set interfaces {parent} mtu {}", mtu + FRAMING_BYTES);
    }
    if let Some(vlan) = link.vlan.vlan() {
        put!(out, "set interfaces {parent} unit {unit} vlan-id {vlan}");
    }
    if !link.options.disabled {
        put!(
            out,
            "set policy-options community CLOUD-SHUTDOWN members 65535:0"
        );
    }
    for peering in link.peerings() {
        let family = if peering.cloud_ip.is_ipv4() {
            "inet"
        } else {
            "inet6"
        };
        put!(
            out,
            "set interfaces {parent} unit {unit} family {family} mtu {}",
            link.mtu
        );
        put!(
            out,
            "set interfaces {parent} unit {unit} family {family} address {}",
            peering.tenant_address
        );
        if link.options.disabled {
            for prefix in &link.cloud_prefixes {
                put!(
                    out,
                    "set routing-options static route {prefix} next-hop {}",
                    peering.cloud_ip
                );
            }
        } else {
            write_policies(&mut out, &peering);
            write_group(&mut out, link, &peering, family);
        }
    }
    out
}

fn write_policies(out: &mut String, peering: &FamilyPeering) {
    let name = &peering.name;
    let prefixes = &peering.prefixes;
    let policy = format!("set policy-options policy-statement {name}");
    put!(
        out,
        "{policy}-IN term shutdown from community CLOUD-SHUTDOWN"
    );
    put!(
        out,
        "{policy}-IN term shutdown then local-preference 0\n{policy}-IN then accept"
    );
    for prefix in prefixes {
        put!(
            out,
            "{policy}-OUT term own from route-filter {prefix} exact"
        );
    }
    // A term with no condition would match everything.
    if !prefixes.is_empty() {
        put!(out, "{policy}-OUT term own then accept");
    }
    put!(out, "{policy}-OUT then reject");
}

fn write_group(out: &mut String, link: &CustomerLink, peering: &FamilyPeering, family: &str) {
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
        family: _,
        ip_keyword: _,
        tenant_address: _,
        cloud_ip,
        name,
        prefixes: _,
    } = peering;
    let group = format!("set protocols bgp group {name}");
    // The ASN is set for this peering alone. Setting the router's own would reset all its sessions.
    put!(
        out,
        "{group} local-as {peer_asn} private no-prepend-global-as"
    );
    put!(
        out,
        "{group} type external\n{group} family {family} unicast"
    );
    put!(out, "{group} import {name}-IN\n{group} export {name}-OUT");
    // A key contains neither a double quote nor a backslash, so it needs no escaping.
    if let Some(key) = key.text() {
        put!(out, "{group} authentication-key \"{key}\"");
    }
    if let Some(timers) = options.bfd.timers() {
        let bfd = format!("{group} bfd-liveness-detection");
        put!(out, "{bfd} minimum-interval {}", timers.interval_ms);
        put!(out, "{bfd} multiplier {}", timers.multiplier);
    }
    if options.ttl_security {
        put!(
            out,
            "# To check the cloud's TTL too, match it in the filter that protects your router."
        );
        put!(out, "{group} ttl 255");
    }
    put!(out, "{group} neighbor {cloud_ip} peer-as {cloud_asn}");
}
