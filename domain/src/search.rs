//! Parses what staff type into the search box, and matches it against resources.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{
    any_prefix::AnyPrefix,
    net::{Asn, Prefix, TenantTag, VlanId},
    pool::port_name,
    resource::{Connection, Joint, Resource, Spec, Trunk},
};

#[derive(Debug, PartialEq)]
pub enum Query {
    Addresses(IpNet),
    Vlan(u32),
    Asn(u32),
    /// A bare number, which may be a VLAN, an ASN, or part of a name.
    Number(u32),
    /// Any other text, in lower case.
    Text(String),
}

impl Query {
    pub fn new(typed: &str) -> Self {
        let text = typed
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .to_lowercase();
        let after = |word| text.strip_prefix(word).map(str::trim_start);
        let number_after = |word| after(word)?.parse().ok();
        let asdot = || {
            let digits = after("asn").or(after("as")).unwrap_or(&text);
            let asn: Asn = digits.parse().ok().filter(|_| digits.contains('.'))?;
            Some(asn.get())
        };
        let net = text
            .parse()
            .ok()
            .or(text.parse::<IpAddr>().ok().map(IpNet::from));
        if let Some(net) = net {
            Self::Addresses(net)
        } else if let Some(vlan) = number_after("vlan") {
            Self::Vlan(vlan)
        } else if let Some(asn) = number_after("asn").or(number_after("as")).or_else(asdot) {
            Self::Asn(asn)
        } else if let Some(number) = number_after("") {
            Self::Number(number)
        } else {
            Self::Text(normalize(&text))
        }
    }

    /// Text that the stored form of every matching resource contains, so that the database can
    /// narrow the search. It is empty if there is no such text.
    pub fn required_substring(&self) -> String {
        match self {
            Self::Addresses(_) => String::new(),
            Self::Vlan(number) | Self::Asn(number) | Self::Number(number) => number.to_string(),
            Self::Text(text) => text.rsplit('/').next().unwrap_or_default().to_owned(),
        }
    }

    /// Describes the part of the resource that matches, or returns `None` if nothing does.
    pub fn find_in(&self, resource: &Resource) -> Option<String> {
        let name = resource
            .spec
            .ticket()
            .map_or(&resource.name, |ticket| &ticket.trunk_name)
            .as_str()
            .to_lowercase();
        let match_name = |text: &str| name.contains(text).then(|| "name".to_owned());
        match self {
            Self::Addresses(net) => {
                let overlaps = |(_, prefix): &(_, AnyPrefix)| {
                    prefix.net().contains(net) || net.contains(&prefix.net())
                };
                prefixes(&resource.spec)
                    .into_iter()
                    .find(overlaps)
                    .map(|(label, prefix)| format!("{label} {prefix}"))
            }
            Self::Vlan(number) => match_vlan(&resource.spec, *number),
            Self::Asn(number) => match_asn(&resource.spec, *number),
            Self::Number(number) => match_vlan(&resource.spec, *number)
                .or_else(|| match_asn(&resource.spec, *number))
                .or_else(|| match_records(resource.spec.trunk()?, &number.to_string()))
                .or_else(|| match_name(&number.to_string())),
            Self::Text(text) if resource.id.as_str() == text => Some("id".to_owned()),
            Self::Text(text) => resource
                .spec
                .trunk()
                .and_then(|trunk| match_trunk(trunk, text).or_else(|| match_records(trunk, text)))
                .or_else(|| match_name(text)),
        }
    }
}

/// Brings a text into the form of `Query::Text`. Its words are joined by slashes, because a port may
/// be typed as two words, "switch port", for `switch/port`.
pub fn normalize(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    words.join("/").to_lowercase()
}

fn match_trunk(trunk: &Trunk, text: &str) -> Option<String> {
    if trunk.pop.as_str().eq_ignore_ascii_case(text) {
        return Some(format!("point of presence {}", trunk.pop));
    }
    if let Joint::Partner { partner, .. } = &trunk.joint
        && partner.as_str().eq_ignore_ascii_case(text)
    {
        return Some(format!("partner {partner}"));
    }
    if matches!(&trunk.joint, Joint::Partner { service_key, .. } if service_key == text) {
        return Some("service key".to_owned());
    }
    let placement = trunk.placement.as_ref()?;
    placement.ports.iter().find_map(|port| {
        let full_name = port_name(&placement.device, port);
        let names = [
            full_name.as_str(),
            port.as_str(),
            placement.device.as_str(),
            placement.cluster.as_str(),
        ];
        names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(text))
            .then(|| format!("port {full_name}"))
    })
}

fn match_records(trunk: &Trunk, text: &str) -> Option<String> {
    let records = &trunk.records;
    let contacts = records.contacts.iter().map(|contact| ("contact", contact));
    let mut fields = [
        ("circuit id", &records.circuit_id),
        ("cross-connect id", &records.cross_connect_id),
    ]
    .into_iter()
    .chain(contacts);
    match fields.find(|(_, value)| normalize(value.as_str()).contains(text)) {
        Some((label, value)) => Some(format!("{label} {value}")),
        None => normalize(&trunk.staff_notes)
            .contains(text)
            .then(|| "staff notes".to_owned()),
    }
}

fn match_vlan(spec: &Spec, number: u32) -> Option<String> {
    let is_wanted = |vlan: &VlanId| u32::from(vlan.get()) == number;
    match spec {
        Spec::Trunk(Trunk {
            service_vlan: Some(vlan),
            placement: Some(placement),
            ..
        }) if is_wanted(vlan) => Some(format!("service VLAN {vlan} on {}", placement.cluster)),
        Spec::Connection(Connection {
            vlan: Some(TenantTag::Vlan(vlan)),
            ..
        }) if is_wanted(vlan) => Some(format!("VLAN {vlan}")),
        Spec::Connection(Connection {
            handoff: Some(handoff),
            ..
        }) if is_wanted(&handoff.vlan) => Some(format!(
            "hand-off VLAN {} on {}",
            handoff.vlan, handoff.cluster
        )),
        _ => None,
    }
}

fn match_asn(spec: &Spec, number: u32) -> Option<String> {
    (spec.connection()?.bgp_peer_asn()?.get() == number).then(|| format!("peer ASN {number}"))
}

/// Every prefix that a search can find in the spec, each with a label that says what it is.
fn prefixes(spec: &Spec) -> Vec<(&'static str, AnyPrefix)> {
    let label_all = |label, prefixes: &[Prefix]| {
        prefixes
            .iter()
            .map(|prefix| (label, AnyPrefix::V4(*prefix)))
            .collect::<Vec<_>>()
    };
    match spec {
        Spec::Connection(connection) => {
            let mut labelled: Vec<_> = connection
                .peering_subnets()
                .map(|subnet| ("peering subnet", subnet))
                .collect();
            labelled.extend(label_all("static route", connection.static_routes()));
            if let Some(public) = connection.public() {
                labelled.extend(label_all("peer's prefix", &public.peer_prefixes));
                labelled.extend(
                    public
                        .nat_addresses
                        .iter()
                        .map(|address| ("NAT address", Prefix::host(*address).into())),
                );
            }
            labelled
        }
        Spec::RoutingInstance(instance) => instance
            .prefixes()
            .into_iter()
            .map(|prefix| ("announced prefix", prefix))
            .collect(),
        Spec::Subnet(subnet) => label_all("block", &subnet.blocks),
        _ => Vec::new(),
    }
}
