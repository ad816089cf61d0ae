//! The tenant's config for Linux with FRR. It is a shell script, because iproute2 creates the
//! links.

use super::{CustomerLink, FamilyPeering};
use crate::{peering::BfdTimers, put};

/// The longest name that Linux allows for a link.
const MAX_LINK_NAME_BYTES: usize = 15;

pub fn render(link: &CustomerLink) -> String {
    let daemons = if link.options.disabled {
        "staticd"
    } else {
        "bgpd and bfdd"
    };
    let mut out = link.preface(
        '#',
        &format!("Paste it into a root shell. FRR needs {daemons}. None of it is saved."),
    );
    let interface = write_links(&mut out, link);
    // The shell expands nothing in a quoted here-document, and no line of the config is the bare
    // word `END` that would close it.
    put!(
        out,
        "vtysh <<'END'\nconfigure terminal\ninterface {interface}"
    );
    let peerings = link.peerings();
    for peering in &peerings {
        put!(
            out,
            " {} address {}",
            peering.ip_keyword,
            peering.tenant_address
        );
    }
    if link.options.disabled {
        put!(out, "exit");
        link.write_static_routes(&mut out);
        return out + "end\nEND\n";
    }
    put!(
        out,
        "exit\nbgp community-list standard CLOUD-SHUTDOWN seq 5 permit graceful-shutdown"
    );
    for peering in &peerings {
        peering.write_prefix_list(&mut out);
    }
    for peering in &peerings {
        peering.write_route_maps(&mut out, " ");
    }
    write_bfd(&mut out, link, &peerings, &interface);
    put!(out, "router bgp {}", link.peer_asn);
    for peering in &peerings {
        write_neighbor(&mut out, link, peering);
    }
    put!(out, "end\nEND");
    out
}

/// Writes the commands that create the links, and returns the name of the one that gets the addresses.
fn write_links(out: &mut String, link: &CustomerLink) -> String {
    let (parent, members) = link.interfaces("eth", "bond0");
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
    let Some(vlan) = link.vlan.vlan() else {
        put!(out, "ip link set dev {parent} mtu {} up", link.mtu);
        return parent;
    };
    let mtu = link
        .port_mtu()
        .map(|mtu| format!(" mtu {mtu}"))
        .unwrap_or_default();
    let mut name = format!("{parent}.{vlan}");
    if name.len() > MAX_LINK_NAME_BYTES {
        name = format!("cloud{:08x}", link.ipv4.cloud_ip.to_bits());
    }
    put!(out, "ip link set dev {parent}{mtu} up");
    put!(
        out,
        "[ -e /sys/class/net/{name} ] || ip link add link {parent} name {name} type vlan id {vlan}"
    );
    put!(out, "ip link set dev {name} mtu {} up", link.mtu);
    name
}

/// Writes what BFD needs outside BGP. It needs nothing with FRR's default timers and without GTSM.
fn write_bfd(out: &mut String, link: &CustomerLink, peerings: &[FamilyPeering], interface: &str) {
    let Some(timers) = link.options.bfd.timers() else {
        return;
    };
    if let Some(profile) = bfd_profile(timers) {
        let BfdTimers {
            interval_ms,
            multiplier,
        } = timers;
        put!(
            out,
            "bfd\n profile {profile}\n  detect-multiplier {multiplier}"
        );
        put!(
            out,
            "  transmit-interval {interval_ms}\n  receive-interval {interval_ms}\n exit\nexit"
        );
    }
    if link.options.ttl_security {
        put!(
            out,
            "! With GTSM, FRR's BGP would ask for multihop BFD. So BFD runs by itself here, and only"
        );
        put!(out, "! the cloud notices a failure quickly.");
        for peering in peerings {
            put!(out, "bfd\n peer {} interface {interface}", peering.cloud_ip);
            if let Some(profile) = bfd_profile(timers) {
                put!(out, "  profile {profile}");
            }
            put!(out, " exit\nexit");
        }
    }
}

fn bfd_profile(timers: BfdTimers) -> Option<String> {
    let name = format!("CLOUD-{}x{}", timers.interval_ms, timers.multiplier);
    (timers != BfdTimers::DEFAULT).then_some(name)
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
    put!(out, " neighbor {cloud_ip} remote-as {cloud_asn}");
    if let Some(key) = key.text() {
        put!(out, " neighbor {cloud_ip} password {key}");
    }
    if options.ttl_security {
        put!(out, " neighbor {cloud_ip} ttl-security hops 1");
    } else if let Some(timers) = options.bfd.timers() {
        put!(out, " neighbor {cloud_ip} bfd");
        if let Some(profile) = bfd_profile(timers) {
            put!(out, " neighbor {cloud_ip} bfd profile {profile}");
        }
    }
    put!(out, " neighbor {cloud_ip} timers connect 10");
    if cloud_ip.is_ipv6() {
        put!(
            out,
            " address-family ipv4 unicast\n  no neighbor {cloud_ip} activate\n exit-address-family"
        );
    }
    put!(out, " address-family {family} unicast");
    for prefix in prefixes {
        put!(out, "  network {prefix}");
    }
    put!(
        out,
        "  neighbor {cloud_ip} route-map {name}-IN in\n  neighbor {cloud_ip} route-map {name}-OUT out"
    );
    put!(out, "  neighbor {cloud_ip} activate\n exit-address-family");
}
