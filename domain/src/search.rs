//! What staff type into the search box, and which resources it means.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{
    any_prefix::AnyPrefix,
    net::Prefix,
    pool::port_name,
    resource::{Connection, Joint, Resource, Spec, Trunk},
};

#[derive(Debug, PartialEq)]
pub enum Query {
    Addresses(IpNet),
    Vlan(u32),
    Asn(u32),
    /// A VLAN, an ASN, or part of a name.
    Number(u32),
    /// In lower case.
    Text(String),
}

impl Query {
    pub fn new(typed: &str) -> Self {
        let text = typed
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase();
        let after = |word| text.strip_prefix(word)?.trim_start().parse().ok();
        let net = text
            .parse()
            .ok()
            .or(text.parse::<IpAddr>().ok().map(IpNet::from));
        let known = net
            .map(Self::Addresses)
            .or(after("vlan").map(Self::Vlan))
            .or(after("asn").or(after("as")).map(Self::Asn));
        // A switch and a port may be two words.
        known
            .or(after("").map(Self::Number))
            .unwrap_or_else(|| Self::Text(text.replace(' ', "/")))
    }

    /// Text that the stored form of every match contains. It is empty if there is none.
    pub fn trace(&self) -> String {
        match self {
            Self::Addresses(_) => String::new(),
            Self::Vlan(number) | Self::Asn(number) | Self::Number(number) => number.to_string(),
            Self::Text(text) => text.rsplit('/').next().unwrap_or_default().to_owned(),
        }
    }

    /// Says what of the resource matches.
    pub fn find_in(&self, resource: &Resource) -> Option<String> {
        let name = resource
            .spec
            .ticket()
            .map_or(&resource.name, |ticket| &ticket.trunk_name)
            .as_str()
            .to_lowercase();
        let named = |text: &str| name.contains(text).then(|| "name".to_owned());
        match self {
            Self::Addresses(net) => {
                let overlaps =
                    |(_, own): &(_, AnyPrefix)| own.net().contains(net) || net.contains(&own.net());
                prefixes(&resource.spec)
                    .into_iter()
                    .find(overlaps)
                    .map(|(what, prefix)| format!("{what} {prefix}"))
            }
            Self::Vlan(number) => vlan(&resource.spec, *number),
            Self::Asn(number) => asn(&resource.spec, *number),
            Self::Number(number) => vlan(&resource.spec, *number)
                .or_else(|| asn(&resource.spec, *number))
                .or_else(|| named(&number.to_string())),
            Self::Text(text) if resource.id.as_str() == text => Some("id".to_owned()),
            Self::Text(text) => resource
                .spec
                .trunk()
                .and_then(|trunk| line(trunk, text))
                .or_else(|| named(text)),
        }
    }
}

fn line(trunk: &Trunk, text: &str) -> Option<String> {
    if matches!(&trunk.joint, Joint::Partner { service_key, .. } if service_key == text) {
        return Some("service key".to_owned());
    }
    let placement = trunk.placement.as_ref()?;
    placement.ports.iter().find_map(|port| {
        let whole = port_name(&placement.device, port);
        let names = [
            whole.as_str(),
            port.as_str(),
            placement.device.as_str(),
            placement.cluster.as_str(),
        ];
        names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(text))
            .then(|| format!("port {whole}"))
    })
}

fn vlan(spec: &Spec, number: u32) -> Option<String> {
    let is_it = |vlan: &crate::net::VlanId| u32::from(vlan.get()) == number;
    match spec {
        Spec::Trunk(Trunk {
            service_vlan: Some(vlan),
            placement: Some(placement),
            ..
        }) if is_it(vlan) => Some(format!("service VLAN {vlan} on {}", placement.cluster)),
        Spec::Connection(Connection {
            vlan: Some(vlan), ..
        }) if is_it(vlan) => Some(format!("VLAN {vlan}")),
        Spec::Connection(Connection {
            handoff: Some(handoff),
            ..
        }) if is_it(&handoff.vlan) => Some(format!(
            "hand-off VLAN {} on {}",
            handoff.vlan, handoff.cluster
        )),
        _ => None,
    }
}

fn asn(spec: &Spec, number: u32) -> Option<String> {
    (spec.connection()?.peer_asn.get() == number).then(|| format!("peer ASN {number}"))
}

fn prefixes(spec: &Spec) -> Vec<(&'static str, AnyPrefix)> {
    let all = |what, prefixes: &[Prefix]| {
        prefixes
            .iter()
            .map(|prefix| (what, AnyPrefix::V4(*prefix)))
            .collect::<Vec<_>>()
    };
    match spec {
        Spec::Connection(connection) => {
            let mut found: Vec<_> = connection
                .peering_subnets()
                .map(|subnet| ("peering subnet", subnet))
                .collect();
            found.extend(all("static route", connection.static_routes()));
            if let Some(public) = connection.public() {
                found.extend(all("peer's prefix", &public.peer_prefixes));
                found.extend(
                    public
                        .nat_addresses
                        .iter()
                        .map(|address| ("NAT address", Prefix::host(*address).into())),
                );
            }
            found
        }
        Spec::RoutingInstance(instance) => instance
            .prefixes()
            .into_iter()
            .map(|prefix| ("announced prefix", prefix))
            .collect(),
        Spec::Subnet(subnet) => all("block", &subnet.blocks),
        _ => Vec::new(),
    }
}
