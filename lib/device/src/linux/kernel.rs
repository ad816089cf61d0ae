//! Turns iproute2's output into link stanzas, in the form that the renderer writes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use trunkline_domain::inventory::Device;

use super::{OWNED_PREFIX, links::UNREACHABLE_METRIC, police};

/// The output of the commands that show the kernel's state.
pub struct KernelOutput<'a> {
    /// `ip -json -details address show`
    pub links: &'a str,
    /// `ip -json -4 route show table all`
    pub routes: &'a str,
    /// `ip -json -6 route show table all proto boot`
    pub ipv6_routes: &'a str,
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
}

#[derive(Deserialize)]
struct Route {
    #[serde(rename = "type")]
    kind: Option<String>,
    dst: String,
    table: Option<String>,
    /// A route that was added with plain `ip route add` has no protocol.
    protocol: Option<String>,
    #[serde(default)]
    metric: u32,
}

/// Returns a stanza for each link that Trunkline owns, and for each customer port that has a
/// master.
pub fn stanzas(shown: &KernelOutput, device: &Device) -> serde_json::Result<String> {
    let links: Vec<Link> = serde_json::from_str(shown.links)?;
    let mut routes: Vec<Route> = serde_json::from_str(shown.routes)?;
    routes.retain(|route| route.protocol.is_none());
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

    let mut text = String::new();
    for link in &links {
        let is_port = device
            .ports
            .iter()
            .any(|port| port.name.as_str() == link.ifname);
        let mut settings = if link.ifname.starts_with(OWNED_PREFIX) {
            settings(link, &routes, shown)
        } else if is_port {
            Vec::new()
        } else {
            continue;
        };
        settings.extend(link.master.iter().map(|master| format!("master {master}")));
        if !settings.is_empty() {
            text += &format!("link {}\n {}\nexit\n", link.ifname, settings.join("\n "));
        }
    }
    Ok(text)
}

fn settings(link: &Link, routes: &[Route], shown: &KernelOutput) -> Vec<String> {
    let data = |name: &str| match &link.linkinfo["info_data"][name] {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let mtu = format!("mtu {}", link.mtu);
    let mut settings = match link.linkinfo["info_kind"].as_str().unwrap_or("unknown") {
        "vlan" => {
            let parent = format!("parent {}", link.link.as_deref().unwrap_or("unknown"));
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
    // Link-local IPv6 addresses are left out, because the kernel creates them.
    let addresses = link
        .addr_info
        .iter()
        .filter(|address| address.family == "inet" || address.scope != "link");
    settings.extend(
        addresses.map(|address| format!("address {}/{}", address.local, address.prefixlen)),
    );
    if let Some(filters) = shown.filters.get(&*link.ifname) {
        settings.push(format!("police {}", police::rate(filters)));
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
