//! Writes and reads the `tc` filters that hold a connection to its bandwidth limit.
//!
//! A link has one `limit` setting for the rate, and one for each kind of packet that is exempt. Those
//! are the packets that never leave the link, so a full connection keeps its ARP, BGP and BFD.

use std::collections::BTreeSet;

use super::police;
use crate::layout::Circuit;

const ARP: &str = "arp";
/// Neighbor discovery goes to these addresses.
const LINK_SCOPES: [&str; 2] = ["fe80::/10", "ff02::/16"];
/// The filters come just before those of `sources`, which never let a later filter run.
const FIRST_PRIORITY: u32 = 39_990;
const RATE_PRIORITY: u32 = FIRST_PRIORITY + 5;
const DIRECTIONS: [&str; 2] = ["ingress", "egress"];

pub fn of_circuit(circuit: &Circuit) -> Vec<String> {
    let Some(mbps) = circuit.limit_mbps else {
        return Vec::new();
    };
    let subnet = circuit.peering.addresses.subnet;
    let mut settings = vec![format!("{mbps}mbit"), ARP.to_owned(), subnet.to_string()];
    if let Some(ipv6) = circuit.ipv6 {
        settings.push(ipv6.subnet.to_string());
        settings.extend(LINK_SCOPES.map(str::to_owned));
    }
    settings
}

/// Returns the `tc` commands that change a link's `limit` settings.
pub fn diff(link: &str, old: &BTreeSet<&str>, new: &BTreeSet<&str>) -> Vec<String> {
    let mut commands = Vec::new();
    if old.is_empty() && !new.is_empty() {
        commands.push(format!("qdisc replace dev {link} clsact"));
    }
    for setting in new.difference(old) {
        let action = match rate(setting) {
            // A packet within the rate goes on to the filters that check its source.
            Some(mbps) => police::action(mbps, "drop/continue"),
            None if *setting == ARP => "action pass".to_owned(),
            None if LINK_SCOPES.contains(setting) => format!("dst_ip {setting} action pass"),
            None => format!("src_ip {setting} dst_ip {setting} action pass"),
        };
        commands.extend(filters(link, setting).map(|it| format!("filter replace {it} {action}")));
    }
    let is_replaced = |setting| new.iter().any(|new| place(new) == place(setting));
    for setting in old.iter().filter(|setting| !is_replaced(setting)) {
        commands.extend(filters(link, setting).map(|it| format!("filter del {it}")));
    }
    commands
}

/// Reads a link's `limit` settings from what `tc filter show` prints for both directions. A setting
/// that someone has altered, or removed in one direction, is left out, and so gets written again.
pub fn settings(shown: &str) -> Vec<String> {
    let setting = |filter: &str| {
        let words: Vec<_> = filter.split_whitespace().collect();
        let after = |key| Some(words.windows(2).find(|pair| pair[0] == key)?[1]);
        let priority: u32 = after("pref")?.parse().ok()?;
        let setting = match filter.lines().find_map(police::policer_mbps) {
            Some(mbps) => format!("{mbps}mbit"),
            None if filter.contains("gact action pass") => {
                after("dst_ip").unwrap_or(ARP).to_owned()
            }
            None => return None,
        };
        ((*words.first()?, priority) == place(&setting)).then_some(setting)
    };
    let mut found: Vec<_> = shown
        .split("filter protocol ")
        .filter_map(setting)
        .collect();
    found.sort();
    let in_both = found
        .chunk_by(String::eq)
        .filter(|same| same.len() == DIRECTIONS.len());
    in_both.map(|same| same[0].clone()).collect()
}

fn rate(setting: &str) -> Option<u64> {
    setting.strip_suffix("mbit")?.parse().ok()
}

/// Returns the words that name a setting's filter in each direction.
fn filters(link: &str, setting: &str) -> [String; 2] {
    let (protocol, priority) = place(setting);
    DIRECTIONS.map(|direction| {
        format!("dev {link} {direction} pref {priority} handle 1 protocol {protocol} flower")
    })
}

/// Returns the protocol and the priority of a setting's filter.
fn place(setting: &str) -> (&'static str, u32) {
    match setting {
        _ if rate(setting).is_some() => ("all", RATE_PRIORITY),
        ARP => ("arp", FIRST_PRIORITY),
        _ if setting == LINK_SCOPES[0] => ("ipv6", FIRST_PRIORITY + 1),
        _ if setting == LINK_SCOPES[1] => ("ipv6", FIRST_PRIORITY + 2),
        _ if setting.contains(':') => ("ipv6", FIRST_PRIORITY + 3),
        _ => ("ip", FIRST_PRIORITY + 4),
    }
}
