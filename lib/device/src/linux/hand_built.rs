//! Finds the links on a Linux router that someone else has built on its ports and uplinks.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use memchr::memmem;
use trunkline_domain::{
    config::Topology,
    inventory::{Device, DeviceRole},
};

use super::{OWNED_PREFIX, render::FIRST_TABLE, trunk_links::VOID};
use crate::{
    hand_built::{Finding, vlan_list},
    layout::is_own_description,
};

/// The links whose names are not Trunkline's.
#[derive(Default)]
struct OtherLinks<'a> {
    settings: BTreeMap<&'a str, Vec<&'a str>>,
    children: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

pub fn findings(topology: &Topology, device: &Device, text: &str) -> Vec<Finding> {
    let links = OtherLinks::parse(text);
    let mut findings = port_findings(device, text, &links);
    let is_hand_built = |name: &str| {
        let mut ports = findings.iter().flat_map(|finding| &finding.port);
        ports.any(|port| port.as_str() == name)
    };
    // On a partner's port, a VLAN of someone else's takes a service VLAN too.
    let mut ports: Vec<_> = device.ports.iter().map(|port| &port.name).collect();
    ports.retain(|port| !is_hand_built(port.as_str()));
    let mut service_links: Vec<_> = topology.downlinks(device).chain(ports).collect();
    if device.role == DeviceRole::Access {
        service_links.extend(device.all_uplinks());
    }
    for link in service_links {
        let used = links.vlans_on(link.as_str());
        findings.extend(used.map(|(list, text)| Finding {
            service_vlans: vlan_list(list),
            text,
            ..Finding::default()
        }));
    }
    if device.role == DeviceRole::Edge {
        let uplinks = device.all_uplinks().iter();
        let used = uplinks.flat_map(|uplink| links.vlans_on(uplink.as_str()));
        findings.extend(used.map(|(list, text)| Finding {
            handoff_vlans: vlan_list(list),
            text,
            ..Finding::default()
        }));
        findings.extend(
            links
                .settings
                .keys()
                .filter_map(|name| links.shared_table(name)),
        );
    }
    findings
}

/// Returns the device without the ports that any of the texts shows to be hand-built.
pub fn without_hand_built_ports<'a>(device: &'a Device, texts: &[&str]) -> Cow<'a, Device> {
    let mut narrowed = Cow::Borrowed(device);
    for text in texts.iter().filter(|_| !device.ports.is_empty()) {
        for finding in port_findings(device, text, &OtherLinks::parse(text)) {
            let ports = &mut narrowed.to_mut().ports;
            ports.retain(|port| Some(&port.name) != finding.port.as_ref());
        }
    }
    narrowed
}

/// Returns the text of a router that has just booted. Its ports have only the descriptions that
/// others gave them in `running`.
pub fn after_boot(running: &str) -> String {
    let links = OtherLinks::parse(running);
    let stanza = |name: &&str| {
        let description = links.value(name, "description")?;
        (!is_own_description(description))
            .then(|| format!("link {name}\n description {description}\nexit\n"))
    };
    links.settings.keys().filter_map(stanza).collect()
}

fn port_findings(device: &Device, text: &str, links: &OtherLinks) -> Vec<Finding> {
    let mut findings = Vec::new();
    for port in &device.ports {
        let name = port.name.as_str();
        let master = links.value(name, "master");
        let children: Vec<_> = links.children(name).collect();
        let reason = match (master, links.value(name, "address"), children.first()) {
            (Some(master), _, _) if !master.starts_with(OWNED_PREFIX) => {
                format!("belongs to {master}")
            }
            (_, Some(address), _) => format!("has the address {address}"),
            (_, _, Some(child)) => format!("carries the link {child}"),
            _ => continue,
        };
        // A port that has a trunk stays Trunkline's, and whatever was added to it is a hand edit.
        let has_trunk = links
            .value(name, "description")
            .is_some_and(is_own_description)
            || master.is_some_and(|master| master.starts_with(OWNED_PREFIX) && master != VOID)
            || text.matches(&format!(" parent {name}\n")).count() > children.len();
        if !has_trunk {
            findings.push(Finding {
                port: Some(port.name.clone()),
                text: format!("Port {name} {reason}."),
                ..Finding::default()
            });
        }
    }
    findings
}

impl<'a> OtherLinks<'a> {
    fn parse(text: &'a str) -> Self {
        // An edge's text is long, so only its `link` headers are visited.
        let later_starts = memmem::find_iter(text.as_bytes(), "\nlink ").map(|at| at + 1);
        let mut links = Self::default();
        for start in [0].into_iter().chain(later_starts) {
            let mut lines = text[start..].lines();
            let name = lines.next().and_then(|header| header.strip_prefix("link "));
            let Some(name) = name.filter(|name| !name.starts_with(OWNED_PREFIX)) else {
                continue;
            };
            let settings = lines.take_while(|line| line.starts_with(' '));
            let known = links.settings.entry(name).or_default();
            known.extend(settings.map(str::trim));
            if let Some(parent) = links.value(name, "parent") {
                links.children.entry(parent).or_default().insert(name);
            }
        }
        links
    }

    /// Returns what follows `key` in the link's first such setting.
    fn value(&self, link: &str, key: &str) -> Option<&'a str> {
        let mut settings = self.settings.get(link)?.iter();
        settings.find_map(|setting| setting.strip_prefix(key)?.strip_prefix(' '))
    }

    fn children(&self, parent: &str) -> impl Iterator<Item = &'a str> {
        self.children.get(parent).into_iter().flatten().copied()
    }

    /// Returns each list of VLANs that others use on a link, with a sentence that says who does.
    fn vlans_on(&self, link: &str) -> impl Iterator<Item = (&'a str, String)> {
        let tagged = self.children(link).filter_map(move |child| {
            let (_, vlan) = self.value(child, "type vlan")?.split_once(" id ")?;
            Some((
                vlan,
                format!("The link {child} uses VLAN {vlan} on {link}."),
            ))
        });
        let bridged = self.value(link, "bridge-vlans");
        let bridged = bridged.map(|list| (list, format!("A bridge has {link} in VLANs {list}.")));
        tagged.chain(bridged)
    }

    /// A VRF that has the table of a hand-off VLAN would share its routes with that VLAN's tenant.
    fn shared_table(&self, name: &str) -> Option<Finding> {
        let table: u32 = self.value(name, "type vrf table")?.parse().ok()?;
        let vlan = u16::try_from(table.checked_sub(FIRST_TABLE)?).ok()?;
        Some(Finding {
            handoff_vlans: [vlan].into(),
            text: format!("The VRF {name} has table {table}, which hand-off VLAN {vlan} needs."),
            ..Finding::default()
        })
    }
}
