//! Cisco IOS XE, on a router with subinterfaces.

use ipnet::IpNet;

use super::{CustomerLink, Side, lag_number};
use crate::put;

pub fn render(link: &CustomerLink) -> String {
    let mut out = link.preface('!', "Paste it after `configure terminal`.");
    let sides = link.sides();
    if link.ipv6.is_some() {
        put!(out, "ipv6 unicast-routing");
    }
    interfaces(&mut out, link, &sides);
    put!(
        out,
        "ip community-list standard CLOUD-SHUTDOWN permit 65535:0"
    );
    sides.iter().for_each(|side| side.prefix_list(&mut out));
    sides.iter().for_each(|side| side.route_maps(&mut out, " "));
    put!(out, "router bgp {}", link.peer_asn);
    sides.iter().for_each(|side| neighbor(&mut out, link, side));
    put!(out, "end");
    out
}

fn interfaces(out: &mut String, link: &CustomerLink, sides: &[Side]) {
    let (parent, members) = link.interfaces("TenGigabitEthernet0/0/", "Port-channel1");
    let vlan = link.vlan;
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
    put!(
        out,
        "interface {parent}.{vlan}\n encapsulation dot1Q {vlan}"
    );
    for Side { ip, own, cloud, .. } in sides {
        match cloud.is_ipv4() {
            true => put!(
                out,
                " ip address {} {}",
                link.ipv4.peer_ip,
                link.ipv4.subnet.net().netmask()
            ),
            false => put!(out, " ipv6 address {own}"),
        }
        put!(out, " {ip} mtu {}", link.mtu);
    }
    // Echo packets would come back over the trunk as ordinary traffic, which a full trunk drops.
    put!(
        out,
        " bfd interval 300 min_rx 300 multiplier 3\n no bfd echo\nexit"
    );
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
        " neighbor {cloud} remote-as {}\n neighbor {cloud} fall-over bfd",
        link.cloud_asn
    );
    // Without the 0, a key that is a digit would be read as the kind of encryption.
    link.key()
        .iter()
        .for_each(|key| put!(out, " neighbor {cloud} password 0 {key}"));
    if cloud.is_ipv6() {
        put!(
            out,
            " address-family ipv4 unicast\n  no neighbor {cloud} activate\n exit-address-family"
        );
    }
    put!(out, " address-family {family} unicast");
    for prefix in prefixes {
        match prefix {
            IpNet::V4(net) => put!(out, "  network {} mask {}", net.network(), net.netmask()),
            IpNet::V6(net) => put!(out, "  network {net}"),
        }
    }
    put!(out, "  neighbor {cloud} activate");
    put!(
        out,
        "  neighbor {cloud} route-map {name}-IN in\n  neighbor {cloud} route-map {name}-OUT out"
    );
    put!(out, " exit-address-family");
}
