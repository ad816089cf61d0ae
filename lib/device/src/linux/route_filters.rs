//! Writes the prefix lists and the route maps of a Linux edge.

use std::collections::BTreeSet;

use trunkline_domain::{
    handoff::HandoffAddresses,
    ipv6::Ipv6Prefix,
    net::{Asn, Prefix},
    put,
};

use crate::layout::{ANNOUNCED_TAG, STANDBY_PREFERENCE, STANDBY_PREPENDS, with_local_asn};

/// Writes a filter that accepts exactly these prefixes. The list is wrapped in a route map, because
/// only then does FRR ask the peer for its routes again when the list changes.
pub fn exact(out: &mut String, name: &str, accepted: &BTreeSet<Prefix>) {
    // This entry makes the list exist even when nothing is accepted. No two entries match the same
    // prefix, so FRR may choose their order and sequence numbers.
    put!(out, "ip prefix-list {name} deny 0.0.0.0/0");
    accepted
        .iter()
        .for_each(|prefix| put!(out, "ip prefix-list {name} permit {prefix}"));
    put!(
        out,
        "route-map {name} permit 10\n match ip address prefix-list {name}\nexit"
    );
}

pub fn shared(out: &mut String) {
    for space in Prefix::NOT_FROM_TENANTS {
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
    gateway_export(out, "tl-to-gateway", "");
}

/// Writes the filters that make both ends prefer any other path.
pub fn for_standby(out: &mut String, cloud_asn: Asn, local_asns: &BTreeSet<Option<Asn>>) {
    for local_asn in local_asns {
        let name = with_local_asn("tl-standby-tenant", *local_asn);
        let prepends = format!(" {}", local_asn.unwrap_or(cloud_asn)).repeat(STANDBY_PREPENDS);
        put!(
            out,
            "route-map {name} permit 10\n match tag {ANNOUNCED_TAG}\n set as-path prepend{prepends}\nexit"
        );
    }
    let preference = format!(" set local-preference {STANDBY_PREFERENCE}\n");
    gateway_export(out, "tl-standby-gateway", &preference);
}

fn gateway_export(out: &mut String, name: &str, more_actions: &str) {
    put!(
        out,
        "route-map {name} deny 10\n match tag {ANNOUNCED_TAG}\nexit"
    );
    // A tenant's communities and route targets must not steer the cloud. FRR has already turned a
    // tenant's graceful shutdown into a local preference, which does pass.
    put!(out, "route-map {name} permit 20");
    for attribute in ["community", "extcommunity", "large-community"] {
        put!(out, " set {attribute} none");
    }
    put!(out, "{more_actions}exit");
}

/// Accepts the beacon from the gateway, ahead of the entry that refuses everything else.
pub fn beacon(out: &mut String, gateways: &[&HandoffAddresses], has_ipv6: bool) {
    for gateway in gateways {
        put!(out, "ip prefix-list tl-beacon permit {}/32", gateway.beacon);
    }
    put!(
        out,
        "route-map tl-from-gateway permit 4\n match ip address prefix-list tl-beacon\nexit"
    );
    if has_ipv6 {
        for gateway in gateways {
            put!(
                out,
                "ipv6 prefix-list tl-beacon6 permit {}/128",
                gateway.ipv6_beacon
            );
        }
        put!(
            out,
            "route-map tl-from-gateway permit 6\n match ipv6 address prefix-list tl-beacon6\nexit"
        );
    }
}

/// Writes the IPv6 filter on tenants' routes. The other shared filters match no addresses, so they
/// serve both families.
pub fn ipv6_import(out: &mut String, unroutable: &[Ipv6Prefix]) {
    for space in unroutable {
        put!(out, "ipv6 prefix-list tl-unroutable6 permit {space} le 128");
    }
    put!(
        out,
        "route-map tl-from-tenant6 deny 10\n match ipv6 address prefix-list tl-unroutable6\nexit"
    );
    put!(out, "route-map tl-from-tenant6 permit 20\nexit");
}
