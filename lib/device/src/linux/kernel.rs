//! Turns iproute2's output into link stanzas, in the form that the renderer writes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use trunkline_domain::inventory::Device;

use super::{OWNED_PREFIX, limit, links::UNREACHABLE_METRIC, police, sources};
use crate::layout::is_own_description;

/// The output of the commands that show the kernel's state.
pub struct KernelOutput<'a> {
    /// `ip -json -details address show`
    pub links: &'a str,
    /// `ip -json -4 route show table all proto boot`
    pub routes: &'a str,
    /// `ip -json -6 route show table all proto boot`
    pub ipv6_routes: &'a str,
    /// `bridge -json vlan show`
    pub bridge_vlans: &'a str,
    /// The names of the links that have IPv6.
    pub ipv6: BTreeSet<&'a str>,
    /// The output of `tc filter show`, for each link that can have filters.
    pub filters: BTreeMap<&'a str, &'a str>,
}

#[derive(Deserialize)]
struct Link {
    ifname: String,
    link: Option<String>,
    master: Option<String>,
    ifalias: Option<String>,
    mtu: u32,
    flags: Vec<String>,
    #[serde(default)]
    linkinfo: Value,
    #[serde(default)]
    addr_info: Vec<Address>,
}

#[derive(Deserialize)]
struct Address {
    family: String,
    local: String,
    prefixlen: u8,
    scope: String,
    #[serde(default)]
    dynamic: bool,
}

#[derive(Deserialize)]
struct BridgePort {
    ifname: String,
    #[serde(default)]
    vlans: Vec<BridgeVlans>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BridgeVlans {
    vlan: u16,
    vlan_end: Option<u16>,
}

#[derive(Deserialize)]
struct Route {
    #[serde(rename = "type")]
    kind: Option<String>,
    dst: String,
    table: Option<String>,
    #[serde(default)]
    metric: u32,
}

/// Returns a stanza for each link that Trunkline owns, for each customer port, and for each other
/// link that may be a hand-built customer's.
pub fn stanzas(shown: &KernelOutput, device: &Device) -> serde_json::Result<String> {
    let links: Vec<Link> = serde_json::from_str(shown.links)?;
    let mut routes: Vec<Route> = serde_json::from_str(shown.routes)?;
    // A kernel without IPv6 shows nothing at all.
    let ipv6_routes: Vec<Route> = if shown.ipv6_routes.trim().is_empty() {
        Vec::new()
    } else {
        serde_json::from_str(shown.ipv6_routes)?
    };
    // The IPv6 default route is renamed, because `ip` would take a bare `default` in a command for
    // the IPv4 one.
    routes.extend(ipv6_routes.into_iter().map(|route| Route {
        dst: route.dst.replace("default", "::/0"),
        ..route
    }));

    // A kernel without bridges shows nothing at all.
    let bridge_ports: Vec<BridgePort> = if shown.bridge_vlans.trim().is_empty() {
        Vec::new()
    } else {
        serde_json::from_str(shown.bridge_vlans)?
    };

    let mut text = String::new();
    for link in &links {
        let is_port = device
            .ports
            .iter()
            .any(|port| port.name.as_str() == link.ifname);
        let mut settings = if link.ifname.starts_with(OWNED_PREFIX) {
            settings(link, &routes, shown)
        } else if is_port {
            port_settings(link, shown)
        } else {
            other_settings(link, &bridge_ports)
        };
        if is_port || link.ifname.starts_with(OWNED_PREFIX) {
            settings.extend(link.master.iter().map(|master| format!("master {master}")));
            settings.extend(link.ifalias.as_deref().map(description));
        }
        if !settings.is_empty() {
            text += &format!("link {}\n {}\nexit\n", link.ifname, settings.join("\n "));
        }
    }
    Ok(text)
}

impl Link {
    fn kind(&self) -> &str {
        self.linkinfo["info_kind"].as_str().unwrap_or("unknown")
    }

    /// Returns one of the values that are particular to the link's kind.
    fn data(&self, name: &str) -> String {
        match &self.linkinfo["info_data"][name] {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        }
    }

    /// The IPv6 addresses that the kernel creates are left out. Those are the link-local ones, and
    /// those from a neighbor's router advertisements.
    fn address_settings(&self) -> impl Iterator<Item = String> {
        self.addr_info
            .iter()
            .filter(|address| {
                address.family == "inet" || (address.scope != "link" && !address.dynamic)
            })
            .map(|address| format!("address {}/{}", address.local, address.prefixlen))
    }
}

/// Someone else's description may be any text, so it is not repeated.
fn description(alias: &str) -> String {
    let is_own = is_own_description(alias) && !alias.contains(char::is_whitespace);
    format!("description {}", if is_own { alias } else { "other" })
}

fn port_settings(port: &Link, shown: &KernelOutput) -> Vec<String> {
    let ipv6 = shown.ipv6.contains(&*port.ifname);
    let ipv6 = ipv6.then(|| "ipv6".to_owned());
    port.address_settings().chain(ipv6).collect()
}

/// Returns those settings of someone else's link that say which ports, VLANs and tables it uses.
fn other_settings(link: &Link, bridge_ports: &[BridgePort]) -> Vec<String> {
    let mut settings = match (link.kind(), &link.link) {
        ("vlan", Some(parent)) => {
            let [protocol, id] = ["protocol", "id"].map(|name| link.data(name));
            let kind = format!("type vlan protocol {protocol} id {id}");
            vec![kind, format!("parent {parent}")]
        }
        (kind @ ("macvlan" | "macvtap" | "ipvlan" | "macsec"), Some(parent)) => {
            vec![format!("type {kind}"), format!("parent {parent}")]
        }
        ("vrf", _) => vec![format!("type vrf table {}", link.data("table"))],
        _ => Vec::new(),
    };
    let range = |vlans: &BridgeVlans| match vlans.vlan_end {
        Some(last) => format!("{}-{last}", vlans.vlan),
        None => vlans.vlan.to_string(),
    };
    let own_entry = bridge_ports.iter().find(|port| port.ifname == link.ifname);
    let vlans = own_entry.iter().flat_map(|port| &port.vlans);
    let list = Vec::from_iter(vlans.map(range)).join(",");
    // Every port of a bridge is in VLAN 1, which no pool has.
    if !["", "1"].contains(&&*list) {
        settings.push(format!("bridge-vlans {list}"));
    }
    settings
}

fn settings(link: &Link, routes: &[Route], shown: &KernelOutput) -> Vec<String> {
    let data = |name| link.data(name);
    let mtu = format!("mtu {}", link.mtu);
    let parent = format!("parent {}", link.link.as_deref().unwrap_or("unknown"));
    let mut settings = match link.kind() {
        "macvlan" => vec![format!("type macvlan mode {}", data("mode")), parent, mtu],
        "bond" if data("mode") == "active-backup" => {
            vec![
                format!("type bond mode active-backup miimon {}", data("miimon")),
                mtu,
            ]
        }
        "vlan" => {
            vec![
                format!("type vlan protocol {} id {}", data("protocol"), data("id")),
                parent,
                mtu,
            ]
        }
        "bond" => {
            let [mode, miimon, rate, hash] =
                ["mode", "miimon", "ad_lacp_rate", "xmit_hash_policy"].map(data);
            vec![
                format!(
                    "type bond mode {mode} miimon {miimon} lacp_rate {rate} xmit_hash_policy {hash}"
                ),
                mtu,
            ]
        }
        "bridge" => vec![format!(
            "type bridge mcast_snooping {}",
            data("mcast_snooping")
        )],
        "vrf" => {
            let table = data("table");
            let routes = routes
                .iter()
                .filter(|route| route.table.as_ref() == Some(&table));
            [format!("type vrf table {table}")]
                .into_iter()
                .chain(routes.map(route))
                .collect()
        }
        other => vec![format!("type {other}")],
    };
    settings.extend(link.address_settings());
    match shown.filters.get(&*link.ifname) {
        Some(filters) if link.ifname.starts_with("tl-s") => {
            settings.push(format!("police {}", police::setting(filters)));
        }
        Some(filters) => {
            let limit = limit::settings(filters).into_iter();
            settings.extend(limit.map(|setting| format!("limit {setting}")));
            let sources = sources::settings(filters).into_iter();
            settings.extend(sources.map(|source| format!("source {source}")));
        }
        None => {}
    }
    if shown.ipv6.contains(&*link.ifname) {
        settings.push("ipv6".to_owned());
    }
    if link.flags.iter().any(|flag| flag == "UP") {
        settings.push("up".to_owned());
    }
    settings
}

fn route(route: &Route) -> String {
    let kind = route.kind.as_deref().unwrap_or("unicast");
    match (kind, &*route.dst, route.metric) {
        ("unreachable", all @ ("default" | "::/0"), UNREACHABLE_METRIC) => {
            format!("unreachable {all}")
        }
        (kind, destination, metric) => format!("route {kind} {destination} metric {metric}"),
    }
}
