//! Junos, as `set` commands.

use super::{CustomerLink, Side};
use crate::put;

/// A port's MTU on Junos counts the Ethernet header and the tag.
const FRAMING: u32 = 18;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface(
        '#',
        "Paste it after `configure` and `load set terminal`, then commit.",
    );
    let (parent, members) = link.interfaces("xe-0/0/", "ae0");
    let vlan = link.vlan;
    if !members.is_empty() {
        put!(
            out,
            "# `chassis aggregated-devices ethernet device-count` must allow for {parent}."
        );
        members.iter().for_each(|port| {
            put!(
                out,
                "set interfaces {port} gigether-options 802.3ad {parent}"
            )
        });
        put!(
            out,
            "set interfaces {parent} aggregated-ether-options lacp active"
        );
        put!(
            out,
            "set interfaces {parent} aggregated-ether-options lacp periodic fast"
        );
    }
    put!(out, "set interfaces {parent} vlan-tagging");
    link.port_mtu()
        .iter()
        .for_each(|mtu| put!(out, "set interfaces {parent} mtu {}", mtu + FRAMING));
    put!(out, "set interfaces {parent} unit {vlan} vlan-id {vlan}");
    put!(
        out,
        "set policy-options community CLOUD-SHUTDOWN members 65535:0"
    );
    for side in link.sides() {
        let family = if side.cloud.is_ipv4() {
            "inet"
        } else {
            "inet6"
        };
        put!(
            out,
            "set interfaces {parent} unit {vlan} family {family} mtu {}",
            link.mtu
        );
        put!(
            out,
            "set interfaces {parent} unit {vlan} family {family} address {}",
            side.own
        );
        policies(&mut out, &side);
        group(&mut out, link, &side, family);
    }
    out
}

fn policies(out: &mut String, Side { name, prefixes, .. }: &Side) {
    let policy = format!("set policy-options policy-statement {name}");
    put!(
        out,
        "{policy}-IN term shutdown from community CLOUD-SHUTDOWN"
    );
    put!(
        out,
        "{policy}-IN term shutdown then local-preference 0\n{policy}-IN then accept"
    );
    prefixes.iter().for_each(|prefix| {
        put!(
            out,
            "{policy}-OUT term own from route-filter {prefix} exact"
        )
    });
    // A term with no condition would match everything.
    if !prefixes.is_empty() {
        put!(out, "{policy}-OUT term own then accept");
    }
    put!(out, "{policy}-OUT then reject");
}

fn group(out: &mut String, link: &CustomerLink, Side { cloud, name, .. }: &Side, family: &str) {
    let group = format!("set protocols bgp group {name}");
    if cloud.is_ipv4() {
        put!(
            out,
            "set routing-options autonomous-system {}",
            link.peer_asn
        );
    }
    put!(
        out,
        "{group} type external\n{group} family {family} unicast"
    );
    put!(out, "{group} import {name}-IN\n{group} export {name}-OUT");
    // A key holds neither a double quote nor a backslash.
    link.key()
        .iter()
        .for_each(|key| put!(out, "{group} authentication-key \"{key}\""));
    put!(
        out,
        "{group} bfd-liveness-detection minimum-interval 300\n{group} bfd-liveness-detection multiplier 3"
    );
    put!(out, "{group} neighbor {cloud} peer-as {}", link.cloud_asn);
}
