//! Renders a config for the tenant's own router, ready to paste. Each platform has a file.
//!
//! The config adds one link and its peerings, and changes no other route. Its filters are named after the
//! cloud's address, so that several connections can be pasted into one router.

mod eos;
mod frr;
mod ios_xe;
mod ios_xr;
mod junos;

use std::{collections::BTreeSet, net::IpAddr};

use crate::{
    config::TrunkKind,
    ipv6::{Ipv6Addresses, Ipv6Prefix},
    net::{Asn, InterfaceName, Prefix, TenantTag},
    peering::{Addresses, BgpKey, BgpOptions},
    put,
    text::named_enum,
};

pub const KEY_PLACEHOLDER: &str = "REPLACE-WITH-YOUR-BGP-KEY";
/// The MTU of the tenant's port. It leaves room for a private connection's packets and their tag.
const PORT_MTU: u32 = 9000;
const ETHERNET_MTU: u32 = 1500;

named_enum!(Platform, "a router platform" {
    Frr = "FRR",
    Junos = "JUNOS",
    IosXe = "IOS_XE",
    IosXr = "IOS_XR",
    Eos = "EOS",
});

/// One connection, as its tenant's router sees it.
#[derive(Clone, Debug)]
pub struct CustomerLink<'a> {
    pub trunk: TrunkKind,
    pub vlan: TenantTag,
    pub mtu: u32,
    pub ipv4: Addresses,
    pub ipv6: Option<Ipv6Addresses>,
    pub peer_asn: Asn,
    /// The ASN that the cloud shows on this peering.
    pub cloud_asn: Asn,
    pub options: BgpOptions,
    /// The prefixes that a connection without BGP routes to the cloud.
    pub cloud_prefixes: BTreeSet<Prefix>,
    pub key: KeyChoice<'a>,
    pub settings: TenantSettings,
}

/// What the config shows as the BGP key.
#[derive(Clone, Copy, Debug)]
pub enum KeyChoice<'a> {
    /// The connection has no key.
    None,
    /// The connection has a key, but the caller may not see it.
    Placeholder,
    Real(&'a BgpKey),
}

/// What only the tenant knows about its router. An interface name that is left out defaults to one
/// that is usual on the platform.
#[derive(Clone, Debug, Default)]
pub struct TenantSettings {
    /// The name of the port, or of the LAG.
    pub interface: Option<InterfaceName>,
    /// The names of a LAG's ports.
    pub members: Vec<InterfaceName>,
    /// The IPv4 prefixes to announce. The router announces no others.
    pub prefixes: BTreeSet<Prefix>,
    pub ipv6_prefixes: BTreeSet<Ipv6Prefix>,
}

/// Renders the config. The text contains the real BGP key if `link.key` does.
pub fn render(platform: Platform, link: &CustomerLink) -> String {
    match platform {
        Platform::Frr => frr::render(link),
        Platform::Junos => junos::render(link),
        Platform::IosXe => ios_xe::render(link),
        Platform::IosXr => ios_xr::render(link),
        Platform::Eos => eos::render(link),
    }
}

/// The BGP peering of one address family, in the terms that the renderers need.
struct FamilyPeering {
    /// The address family's keyword: `ipv4` or `ipv6`.
    family: &'static str,
    /// The word that starts the family's commands: `ip` or `ipv6`.
    ip_keyword: &'static str,
    /// The tenant's address with the subnet's length, such as `10.9.0.2/30`.
    tenant_address: String,
    cloud_ip: IpAddr,
    /// The names of the peering's filters start with this.
    name: String,
    /// The prefixes that the tenant announces.
    prefixes: Vec<ipnet::IpNet>,
}

impl<'a> KeyChoice<'a> {
    /// The text to write as the key, or `None` if the connection has no key.
    fn text(self) -> Option<&'a str> {
        match self {
            Self::None => None,
            Self::Placeholder => Some(KEY_PLACEHOLDER),
            Self::Real(key) => Some(key.expose()),
        }
    }
}

impl CustomerLink<'_> {
    /// The IPv4 peering, followed by the IPv6 peering if there is one.
    fn peerings(&self) -> Vec<FamilyPeering> {
        // These patterns have no `..`, so that a new field fails to compile until it is handled.
        let Addresses {
            subnet,
            peer_ip,
            cloud_ip,
        } = self.ipv4;
        let name = format!("CLOUD-{cloud_ip}").replace('.', "-");
        let mut peerings = vec![FamilyPeering {
            family: "ipv4",
            ip_keyword: "ip",
            tenant_address: format!("{peer_ip}/{}", subnet.length()),
            cloud_ip: cloud_ip.into(),
            name: name.clone(),
            prefixes: self
                .settings
                .prefixes
                .iter()
                .map(|prefix| prefix.net().into())
                .collect(),
        }];
        if let Some(Ipv6Addresses {
            subnet,
            peer_ip,
            cloud_ip,
        }) = self.ipv6
        {
            let prefixes = &self.settings.ipv6_prefixes;
            peerings.push(FamilyPeering {
                family: "ipv6",
                ip_keyword: "ipv6",
                tenant_address: format!("{peer_ip}/{}", subnet.length()),
                cloud_ip: cloud_ip.into(),
                name: format!("{name}-V6"),
                prefixes: prefixes.iter().map(|prefix| prefix.net().into()).collect(),
            });
        }
        peerings
    }

    /// The MTU to set on the port, if any. A connection without jumbo frames leaves the port's MTU
    /// alone, since one with them may share the port.
    fn port_mtu(&self) -> Option<u32> {
        (self.mtu > ETHERNET_MTU).then_some(PORT_MTU)
    }

    /// Returns the name of the port or the LAG, and the names of a LAG's members. Where the tenant
    /// gave no name, a port is called `port_prefix` plus a number, and the LAG `default_lag`.
    fn interfaces(&self, port_prefix: &str, default_lag: &str) -> (String, Vec<String>) {
        let (default_name, member_count) = match self.trunk {
            TrunkKind::Lag { members } => (default_lag.to_owned(), members as usize),
            TrunkKind::SinglePort | TrunkKind::Partner => (format!("{port_prefix}1"), 0),
        };
        let given_members: Vec<_> = self
            .settings
            .members
            .iter()
            .map(InterfaceName::to_string)
            .collect();
        let default_members = (1..)
            .map(|number| format!("{port_prefix}{number}"))
            .filter(|name| !given_members.contains(name));
        let members = given_members
            .iter()
            .cloned()
            .chain(default_members)
            .take(member_count)
            .collect();
        let given_name = self.settings.interface.as_ref();
        let parent = given_name.map_or(default_name, InterfaceName::to_string);
        (parent, members)
    }

    /// The interface that has the addresses, on a platform that names a subinterface after its VLAN.
    fn routed_interface(&self, parent: &str) -> String {
        match self.vlan {
            TenantTag::Untagged => parent.to_owned(),
            TenantTag::Vlan(vlan) => format!("{parent}.{vlan}"),
        }
    }

    /// What the reader must know before pasting, as comments that start with `comment_mark`.
    fn preface(&self, comment_mark: char, instructions: &str) -> String {
        let mut out = String::new();
        let link = match self.vlan {
            TenantTag::Untagged => "An untagged link".to_owned(),
            TenantTag::Vlan(vlan) => format!("VLAN {vlan}"),
        };
        let routing = if self.options.disabled {
            "with static routes".to_owned()
        } else {
            format!("from AS {} to AS {}", self.peer_asn, self.cloud_asn)
        };
        put!(
            out,
            "{comment_mark} {link} to the cloud, {routing}.\n{comment_mark} {instructions}"
        );
        let (_, members) = self.interfaces("", "");
        if self.settings.interface.is_none() || self.settings.members.len() < members.len() {
            put!(
                out,
                "{comment_mark} First replace the names of the interfaces with your own."
            );
        }
        if matches!(self.key, KeyChoice::Placeholder) && !self.options.disabled {
            put!(
                out,
                "{comment_mark} First put your BGP key in place of {KEY_PLACEHOLDER}."
            );
        }
        if self.trunk == TrunkKind::Partner {
            put!(
                out,
                "{comment_mark} The port faces your partner, who must carry this tag and packets of {} bytes.",
                self.mtu
            );
        }
        if self.options.disabled {
            return out + &self.advice_without_bgp(comment_mark);
        }
        for peering in self
            .peerings()
            .iter()
            .filter(|peering| peering.prefixes.is_empty())
        {
            put!(
                out,
                "{comment_mark} Nothing is announced to {}. Ask for this config again with your prefixes.",
                peering.cloud_ip
            );
        }
        // This pattern has no `..`, so that a new option fails to compile until it is handled. The
        // platforms' files write the ignored ones.
        let BgpOptions {
            disabled: _,
            standby,
            track_static_routes,
            prefix_limit: _,
            bfd: _,
            ttl_security: _,
            local_asn: _,
        } = self.options;
        // The cloud steers both directions itself. A preference in this config would outlast the
        // option.
        if standby {
            put!(
                out,
                "{comment_mark} This is a standby path, on which the cloud lengthens its routes. Do not prefer them."
            );
        }
        if track_static_routes {
            put!(
                out,
                "{comment_mark} Keep BFD on. The cloud uses your static routes only while BFD is up."
            );
        }
        put!(
            out,
            "{comment_mark} A prefix is announced while it is in the routing table. The cloud takes {} at most.",
            self.options.max_prefixes()
        );
        out
    }

    fn advice_without_bgp(&self, comment_mark: char) -> String {
        let mut out = format!(
            "{comment_mark} The routes lead to the prefixes that the connection reaches now. Add later ones by hand.\n"
        );
        if self.options.standby {
            put!(
                out,
                "{comment_mark} This is a standby path. Give these routes a worse distance than your main path's."
            );
        }
        if self.options.track_static_routes {
            let cloud_ip = self.ipv4.cloud_ip;
            put!(
                out,
                "{comment_mark} Add a BFD session with {cloud_ip}. The cloud routes to you only while it is up."
            );
        }
        out
    }

    /// Writes a static route to each of the cloud's prefixes, in the grammar that FRR and EOS share.
    fn write_static_routes(&self, out: &mut String) {
        for prefix in &self.cloud_prefixes {
            put!(out, "ip route {prefix} {}", self.ipv4.cloud_ip);
        }
    }
}

impl FamilyPeering {
    fn write_prefix_list(&self, out: &mut String) {
        let Self {
            ip_keyword, name, ..
        } = self;
        for prefix in &self.prefixes {
            put!(out, "{ip_keyword} prefix-list {name}-OUT permit {prefix}");
        }
    }

    /// Writes the route maps in the grammar that FRR, IOS XE and EOS share. The inbound map follows
    /// RFC 8326, and needs the community list `CLOUD-SHUTDOWN`. The outbound map needs the prefix
    /// list.
    fn write_route_maps(&self, out: &mut String, indent: &str) {
        let Self {
            ip_keyword, name, ..
        } = self;
        put!(
            out,
            "route-map {name}-IN permit 10\n{indent}match community CLOUD-SHUTDOWN"
        );
        put!(
            out,
            "{indent}set local-preference 0\nexit\nroute-map {name}-IN permit 20\nexit"
        );
        // A list that does not exist would match everything on some platforms.
        if !self.prefixes.is_empty() {
            put!(
                out,
                "route-map {name}-OUT permit 10\n{indent}match {ip_keyword} address prefix-list {name}-OUT\nexit"
            );
        }
        put!(out, "route-map {name}-OUT deny 20\nexit");
    }
}

/// The number at the end of a LAG's name, by which its members join it. The default is 1.
fn lag_number(name: &str) -> &str {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = &name[stem.len()..];
    if number.is_empty() { "1" } else { number }
}
