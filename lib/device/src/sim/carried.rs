//! What a simulated device's text asks of it. The readings follow from the text, and so follow a hand edit too.
//!
//! Every renderer names a link's sections after its VLAN, so one pass over the lines serves all of them.

use std::{collections::HashMap, net::Ipv4Addr, sync::LazyLock};

use trunkline_domain::ipv6::Ipv6Prefix;

/// By service VLAN on a switch, and by hand-off VLAN on an edge.
pub type Carried<'a> = HashMap<u16, Held<'a>>;

#[derive(Default)]
pub struct Held<'a> {
    /// A suspended trunk, or a connection that is shut down.
    pub stopped: bool,
    pub drained: bool,
    pub has_ipv6: bool,
    pub cloud_ip: Option<Ipv4Addr>,
    pub peer_asn: Option<u32>,
    pub cloud_asn: Option<u32>,
    /// Of both families.
    pub announced: Vec<&'a str>,
    /// On a public connection, all that the tenant may announce.
    pub accepted: Option<Vec<&'a str>>,
}

#[derive(Clone, Copy)]
enum Section {
    Trunk,
    Vrf,
    Filter,
}

static IPV6_GATEWAY: LazyLock<String> = LazyLock::new(|| Ipv6Prefix::HANDOFF_GATEWAY.to_string());

pub fn carried(text: &str, is_edge: bool) -> Carried<'_> {
    let mut carried = Carried::new();
    let mut open = None;
    let mut prefix = None;
    for line in text.lines() {
        let row = line.trim_start();
        let indent = line.len() - row.len();
        open = open
            .filter(|(depth, _)| indent > *depth)
            .or_else(|| Some((indent, section(row, is_edge)?)));
        let Some((_, (section, vlan))) = open else {
            continue;
        };
        let held = carried.entry(vlan).or_default();
        let row = row.trim_end_matches([';', ',']);
        match section {
            Section::Trunk => held.stopped |= matches!(row, "down" | "state suspend" | "deny"),
            Section::Filter if row.contains(" deny ") => {}
            Section::Filter => held
                .accepted
                .get_or_insert_default()
                .extend(first_prefix(row)),
            // A key may be any word.
            Section::Vrf if row.contains("password ") || row.starts_with("authentication-key ") => {
            }
            Section::Vrf => {
                // Junos has a route's tag on a line of its own.
                prefix = first_prefix(row).or(prefix);
                held.read(row, prefix);
            }
        }
    }
    carried
}

impl<'a> Held<'a> {
    fn read(&mut self, row: &str, prefix: Option<&'a str>) {
        let mut words = row.rsplit(' ');
        let value = words.next().unwrap_or_default();
        let name = words.next().unwrap_or_default();
        match (name, value) {
            (_, "shutdown") => self.stopped = true,
            (_, "graceful-shutdown" | "graceful-maintenance" | "tl-drain-tenant") => {
                self.drained = true
            }
            ("tag", "1") => self.announced.extend(prefix),
            ("router-id", address) => self.cloud_ip = address.parse().ok(),
            // The tenant comes before the gateway.
            ("remote-as" | "peer-as", asn) if self.peer_asn.is_none() => {
                self.peer_asn = asn.parse().ok()
            }
            ("remote-as" | "autonomous-system", asn) => {
                self.cloud_asn = self.cloud_asn.or(asn.parse().ok())
            }
            _ => {}
        }
        self.has_ipv6 |= row
            .strip_prefix("neighbor ")
            .is_some_and(|rest| rest.starts_with(&*IPV6_GATEWAY));
    }
}

fn section(header: &str, is_edge: bool) -> Option<(Section, u16)> {
    let name = header
        .split_once("tl-")
        .map(|(_, name)| name.split(' ').next().unwrap_or(name));
    let (section, vlan) = match (is_edge, name.and_then(|name| name.split_at_checked(1))) {
        (true, Some(("v", vlan))) => (Section::Vrf, vlan),
        (true, Some(("a", vlan))) => (Section::Filter, vlan),
        (false, Some(("s", vlan))) => (Section::Trunk, vlan),
        (false, None) => (Section::Trunk, header.strip_prefix("vlan ")?),
        _ => return None,
    };
    Some((section, vlan.parse().ok()?))
}

fn first_prefix(row: &str) -> Option<&str> {
    let is_prefix = |word: &&str| {
        word.split_once('/')
            .is_some_and(|(start, _)| start.parse::<std::net::IpAddr>().is_ok())
    };
    row.contains('/').then(|| row.split(' ').find(is_prefix))?
}
