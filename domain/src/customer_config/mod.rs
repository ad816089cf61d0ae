//! A config for the tenant's own router, ready to paste. Each platform has a file.
//!
//! It adds one link and its peerings, and changes no route. Its filters are named after the cloud's address, so that
//! several connections can be pasted into one router.

mod eos;
mod frr;
mod ios_xe;
mod junos;

use std::{collections::BTreeSet, net::IpAddr};

use crate::{
    config::{MAX_PREFIXES, TrunkKind},
    ipv6::{Ipv6Addresses, Ipv6Prefix},
    net::{Asn, InterfaceName, Prefix, VlanId},
    peering::{Addresses, BgpKey},
    put,
    text::named_enum,
};

pub const KEY_PLACEHOLDER: &str = "REPLACE-WITH-YOUR-BGP-KEY";
/// Room for a private connection's packets and their tag.
const PORT_MTU: u32 = 9000;
const ETHERNET_MTU: u32 = 1500;

named_enum!(Platform, "a router platform" {
    Frr = "FRR",
    Junos = "JUNOS",
    IosXe = "IOS_XE",
    Eos = "EOS",
});

/// One connection, as its tenant's router sees it.
#[derive(Clone, Debug)]
pub struct CustomerLink<'a> {
    pub trunk: TrunkKind,
    pub vlan: VlanId,
    /// `PRIVATE_MTU` or `PUBLIC_MTU`.
    pub mtu: u32,
    pub ipv4: Addresses,
    pub ipv6: Option<Ipv6Addresses>,
    pub peer_asn: Asn,
    pub cloud_asn: Asn,
    pub key: KeyChoice<'a>,
    pub wishes: Wishes,
}

#[derive(Clone, Copy, Debug)]
pub enum KeyChoice<'a> {
    /// The connection has no key.
    None,
    /// It has one, which the caller may not see.
    Placeholder,
    Real(&'a BgpKey),
}

/// What only the tenant knows. A name that is left out is one that is usual on the platform.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    /// The port, or the LAG.
    pub interface: Option<InterfaceName>,
    /// A LAG's ports.
    pub members: Vec<InterfaceName>,
    /// To announce. Nothing else is.
    pub prefixes: BTreeSet<Prefix>,
    pub ipv6_prefixes: BTreeSet<Ipv6Prefix>,
}

/// The text holds the key if `link.key` does.
pub fn render(platform: Platform, link: &CustomerLink) -> String {
    match platform {
        Platform::Frr => frr::render(link),
        Platform::Junos => junos::render(link),
        Platform::IosXe => ios_xe::render(link),
        Platform::Eos => eos::render(link),
    }
}

/// The peering of one address family.
struct Side {
    /// `ipv4` or `ipv6`.
    family: &'static str,
    /// `ip` or `ipv6`.
    ip: &'static str,
    /// With the subnet's length.
    own: String,
    cloud: IpAddr,
    /// Starts the names of its filters.
    name: String,
    prefixes: Vec<ipnet::IpNet>,
}

impl CustomerLink<'_> {
    fn sides(&self) -> Vec<Side> {
        let name = format!("CLOUD-{}", self.ipv4.cloud_ip).replace('.', "-");
        let ipv6 = self.ipv6.map(
            |Ipv6Addresses {
                 subnet,
                 peer_ip,
                 cloud_ip,
             }| Side {
                family: "ipv6",
                ip: "ipv6",
                own: format!("{peer_ip}/{}", subnet.length()),
                cloud: cloud_ip.into(),
                name: format!("{name}-V6"),
                prefixes: self
                    .wishes
                    .ipv6_prefixes
                    .iter()
                    .map(|prefix| prefix.net().into())
                    .collect(),
            },
        );
        let ipv4 = Side {
            family: "ipv4",
            ip: "ip",
            own: format!("{}/{}", self.ipv4.peer_ip, self.ipv4.subnet.length()),
            cloud: self.ipv4.cloud_ip.into(),
            name,
            prefixes: self
                .wishes
                .prefixes
                .iter()
                .map(|prefix| prefix.net().into())
                .collect(),
        };
        [ipv4].into_iter().chain(ipv6).collect()
    }

    fn key(&self) -> Option<&str> {
        match self.key {
            KeyChoice::None => None,
            KeyChoice::Placeholder => Some(KEY_PLACEHOLDER),
            KeyChoice::Real(key) => Some(key.expose()),
        }
    }

    /// A public connection leaves the port's MTU alone, since a private one may share the port.
    fn port_mtu(&self) -> Option<u32> {
        (self.mtu > ETHERNET_MTU).then_some(PORT_MTU)
    }

    /// The port or the LAG, and a LAG's members. A port's usual name is `port` and a number.
    fn interfaces(&self, port: &str, lag: &str) -> (String, Vec<String>) {
        let (usual, size) = match self.trunk {
            TrunkKind::Lag { members } => (lag.to_owned(), members as usize),
            TrunkKind::SinglePort | TrunkKind::Partner => (format!("{port}1"), 0),
        };
        let named: Vec<_> = self
            .wishes
            .members
            .iter()
            .map(InterfaceName::to_string)
            .collect();
        let others = (1..)
            .map(|number| format!("{port}{number}"))
            .filter(|name| !named.contains(name));
        let members = named.iter().cloned().chain(others).take(size).collect();
        (
            self.wishes
                .interface
                .as_ref()
                .map_or(usual, InterfaceName::to_string),
            members,
        )
    }

    /// What the reader must know before pasting, as comments that start with `mark`.
    fn preface(&self, mark: char, how: &str) -> String {
        let mut out = String::new();
        put!(
            out,
            "{mark} VLAN {} to the cloud, from AS {} to AS {}.\n{mark} {how}",
            self.vlan,
            self.peer_asn,
            self.cloud_asn
        );
        if self.wishes.interface.is_none()
            || self.wishes.members.len() < self.interfaces("", "").1.len()
        {
            put!(
                out,
                "{mark} First replace the names of the interfaces with your own."
            );
        }
        if let KeyChoice::Placeholder = self.key {
            put!(
                out,
                "{mark} First put your BGP key in place of {KEY_PLACEHOLDER}."
            );
        }
        if self.trunk == TrunkKind::Partner {
            put!(
                out,
                "{mark} The port faces your partner, who must carry this tag and packets of {} bytes.",
                self.mtu
            );
        }
        for side in self.sides().iter().filter(|side| side.prefixes.is_empty()) {
            put!(
                out,
                "{mark} Nothing is announced to {}. Ask for this config again with your prefixes.",
                side.cloud
            );
        }
        put!(
            out,
            "{mark} A prefix is announced while it is in the routing table. The cloud takes {MAX_PREFIXES} at most."
        );
        out
    }
}

impl Side {
    fn prefix_list(&self, out: &mut String) {
        let Self { ip, name, .. } = self;
        self.prefixes
            .iter()
            .for_each(|prefix| put!(out, "{ip} prefix-list {name}-OUT permit {prefix}"));
    }

    /// The route maps of the three platforms that share their grammar. The first follows RFC 8326, and needs the
    /// community list `CLOUD-SHUTDOWN`. The second needs the prefix list.
    fn route_maps(&self, out: &mut String, indent: &str) {
        let Self { ip, name, .. } = self;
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
                "route-map {name}-OUT permit 10\n{indent}match {ip} address prefix-list {name}-OUT\nexit"
            );
        }
        put!(out, "route-map {name}-OUT deny 20\nexit");
    }
}

/// The number that ends a LAG's name, by which its members join it.
fn lag_number(name: &str) -> &str {
    Some(&name[name.trim_end_matches(|c: char| c.is_ascii_digit()).len()..])
        .filter(|it| !it.is_empty())
        .unwrap_or("1")
}
