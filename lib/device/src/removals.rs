//! Finds the customers' links that a new config would take off a device.
//!
//! Comparing VLANs is not enough, because one deploy may pass a VLAN from a removed link to a new
//! one. So links are also recognized by their ports and their prefixes.

use std::collections::BTreeSet;

use trunkline_domain::inventory::{Device, DeviceRole};

use crate::link_summary::summarize_links;

/// Describes each link that the device would lose, in words for an operator.
pub fn removed_links(device: &Device, running: &str, target: &str) -> Vec<String> {
    let links = match device.role {
        DeviceRole::Edge => withdrawn_announcements(running, target),
        DeviceRole::Access => [
            removed_trunks(running, target),
            vacated_ports(device, running, target),
        ]
        .concat(),
    };
    links
        .into_iter()
        .map(|link| format!("{link} on {}", device.name))
        .collect()
}

/// Describes the connections that would keep none of the prefixes that they announce.
fn withdrawn_announcements(running: &str, target: &str) -> Vec<String> {
    let after = summarize_links(target, DeviceRole::Edge);
    let mut withdrawn = Vec::new();
    for (vlan, before) in summarize_links(running, DeviceRole::Edge) {
        let stays = |prefix| {
            after
                .get(&vlan)
                .is_some_and(|after| after.announced.contains(prefix))
        };
        if !before.announced.is_empty() && !before.announced.iter().any(stays) {
            withdrawn.push(format!("the prefixes of hand-off VLAN {vlan}"));
        }
    }
    withdrawn
}

fn removed_trunks(running: &str, target: &str) -> Vec<String> {
    let after = summarize_links(target, DeviceRole::Access);
    let gone = summarize_links(running, DeviceRole::Access)
        .into_keys()
        .filter(|vlan| !after.contains_key(vlan));
    gone.map(|vlan| format!("the trunk with service VLAN {vlan}"))
        .collect()
}

fn vacated_ports(device: &Device, running: &str, target: &str) -> Vec<String> {
    let before: BTreeSet<_> = running.split_whitespace().collect();
    let after: BTreeSet<_> = target.split_whitespace().collect();
    let names = device.ports.iter().map(|port| port.name.as_str());
    names
        .filter(|name| before.contains(name) && !after.contains(name))
        .map(|name| format!("port {name}"))
        .collect()
}
