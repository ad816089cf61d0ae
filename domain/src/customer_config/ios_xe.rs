//! The tenant's config for Cisco IOS XE, on a router with subinterfaces.

use ipnet::IpNet;

use super::{CustomerLink, FamilyPeering, lag_number};
use crate::put;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface('!', "Paste it after `configure terminal`.");
    let peerings = link.peerings();
    if link.ipv6.is_some() {
        put!(out, "ipv6 unicast-routing");
    }
    write_interfaces(&mut out, link, &peerings);
    if link.options.disabled {
        let cloud_ip = link.ipv4.cloud_ip;
        for net in link.cloud_prefixes.iter().map(|prefix| prefix.net()) {
            put!(
                out,
                "ip route {} {} {cloud_ip}",
                net.network(),
                net.netmask()
            );
        }
        return out + "end\n";
    }
    put!(
        out,
        "ip community-list standard CLOUD-SHUTDOWN permit 65535:0"
    );
    for peering in &peerings {
        peering.write_prefix_list(&mut out);
    }
    for peering in &peerings {
        peering.write_route_maps(&mut out, " ");
    }
    put!(out, "router bgp {}", link.peer_asn);
    for peering in &peerings {
        write_neighbor(&mut out, link, peering);
    }
    put!(out, "end");
    out
}

fn write_interfaces(out: &mut String, link: &CustomerLink, peerings: &[FamilyPeering]) {
    let (parent, members) = link.interfaces("TenGigabitEthernet0/0/", "Port-channel1");
    let mtu = link
        .port_mtu()
        .map(|mtu| format!(" mtu {mtu}\n"))
        .unwrap_or_default();
    put!(out, "interface {parent}\n{mtu} no shutdown\nexit");
    for port in members {
        put!(
            out,
            "interface {port}\n{mtu} channel-group {} mode active",
            lag_number(&parent)
        );
        put!(out, " lacp rate fast\n no shutdown\nexit");
    }
    put!(out, "interface {}", link.routed_interface(&parent));
    if let Some(vlan) = link.vlan.vlan() {
        put!(out, " encapsulation dot1Q {vlan}");
    }
    for peering in peerings {
        if peering.cloud_ip.is_ipv4() {
            let netmask = link.ipv4.subnet.net().netmask();
            put!(out, " ip address {} {netmask}", link.ipv4.peer_ip);
        } else {
            put!(out, " ipv6 address {}", peering.tenant_address);
        }
        put!(out, " {} mtu {}", peering.ip_keyword, link.mtu);
    }
    if let Some(timers) = link.options.bfd.timers() {
        // Each end chooses its own timers, so these stay within what IOS XE takes.
        let interval = timers.interval_ms.min(9999);
        let multiplier = timers.multiplier.max(3);
        put!(
            out,
            " bfd interval {interval} min_rx {interval} multiplier {multiplier}"
        );
        // Echo packets would come back over the trunk as ordinary traffic, which a full trunk drops.
        put!(out, " no bfd echo");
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
    put!(out, " neighbor {cloud_ip} remote-as {cloud_asn}");
    if options.ttl_security {
        put!(out, " neighbor {cloud_ip} ttl-security hops 1");
    }
    if !options.bfd.disabled {
        // GTSM must not make the router choose multihop BFD.
        let hops = if options.ttl_security {
            " single-hop"
        } else {
            ""
        };
        put!(out, " neighbor {cloud_ip} fall-over bfd{hops}");
    }
    // Without the 0, the router would read a key that is a digit as the encryption type.
    if let Some(key) = key.text() {
        put!(out, " neighbor {cloud_ip} password 0 {key}");
    }
    if cloud_ip.is_ipv6() {
        put!(
            out,
            " address-family ipv4 unicast\n  no neighbor {cloud_ip} activate\n exit-address-family"
        );
    }
    put!(out, " address-family {family} unicast");
    for prefix in prefixes {
        match prefix {
            IpNet::V4(net) => put!(out, "  network {} mask {}", net.network(), net.netmask()),
            IpNet::V6(net) => put!(out, "  network {net}"),
        }
    }
    put!(out, "  neighbor {cloud_ip} activate");
    put!(
        out,
        "  neighbor {cloud_ip} route-map {name}-IN in\n  neighbor {cloud_ip} route-map {name}-OUT out"
    );
    put!(out, " exit-address-family");
}
