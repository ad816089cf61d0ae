//! Finds the customers' links that a new config would take off a device. A VLAN may pass to a new link in the same
//! deploy, so a link is also known by its ports and by its prefixes.

use std::collections::BTreeSet;

use trunkline_domain::inventory::{Device, DeviceRole};

use crate::sim::carried;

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

fn withdrawn_announcements(running: &str, target: &str) -> Vec<String> {
    let after = carried(target, true);
    let mut withdrawn = Vec::new();
    for (vlan, before) in carried(running, true) {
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
    let after = carried(target, false);
    let gone = carried(running, false)
        .into_keys()
        .filter(|vlan| !after.contains_key(vlan));
    gone.map(|vlan| format!("the trunk with service VLAN {vlan}"))
        .collect()
}

fn vacated_ports(device: &Device, running: &str, target: &str) -> Vec<String> {
    let [before, after] =
        [running, target].map(|text| text.split_whitespace().collect::<BTreeSet<_>>());
    let names = device.ports.iter().map(|port| port.name.as_str());
    names
        .filter(|name| before.contains(name) && !after.contains(name))
        .map(|name| format!("port {name}"))
        .collect()
}
