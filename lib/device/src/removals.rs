//! Finds the customers' links that a new config would take off a device.
//!
//! Comparing VLANs is not enough, because one deploy may pass a VLAN from a removed link to a new
//! one. So links are also recognized by their ports and their prefixes.

use trunkline_domain::{
    config::ClusterConfig,
    inventory::{Device, DeviceRole},
};

use crate::{layout, link_summary::summarize_links};

/// Describes each link that the device would lose, in words for an operator.
/// `running` holds only the lines that Trunkline owns, and `target` is the text of `config`.
pub fn removed_links(
    device: &Device,
    config: &ClusterConfig,
    running: &str,
    target: &str,
) -> Vec<String> {
    let links = match device.role {
        DeviceRole::Edge => [
            withdrawn_announcements(running, target),
            vacated_ports(device, config, running),
        ]
        .concat(),
        DeviceRole::Access => [
            removed_trunks(running, target),
            vacated_ports(device, config, running),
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

fn vacated_ports(device: &Device, config: &ClusterConfig, running: &str) -> Vec<String> {
    let unused = layout::unused_ports(config, device).into_iter();
    unused
        .filter(|port| has_trunk(running, port.as_str()))
        .map(|port| format!("port {port}"))
        .collect()
}

/// Whether the text ties the port to a trunk, or to a trunk's LAG, on any platform.
fn has_trunk(text: &str, port: &str) -> bool {
    const TIES: [&str; 4] = ["tl-", "channel-group ", "eth-trunk ", "802.3ad "];
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines();
    let Some(header) = lines.find(|line| line.split_whitespace().any(|word| word == port)) else {
        return false;
    };
    let mut settings = lines.take_while(|line| indent(line) > indent(header));
    let is_tie =
        |line: &str| TIES.iter().any(|tie| line.contains(tie)) && !line.ends_with("tl-void");
    // On Linux, a partner's port is named only as the parent of its trunks.
    text.contains(&format!(" parent {port}\n")) || settings.any(is_tie)
}
