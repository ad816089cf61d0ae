//! Extracts the state of each trunk and connection from a device's config text. The simulator's
//! readings come from these summaries, so they reflect hand edits too.
//!
//! Every renderer names a link's sections after its VLAN, so one parser serves all models.

use std::{collections::HashMap, net::Ipv4Addr, sync::LazyLock};

use trunkline_domain::{handoff::HANDOFFS, inventory::DeviceRole};

/// What a device's config text says about one trunk or one connection.
#[derive(Default)]
pub struct LinkSummary<'a> {
    /// Whether the trunk is suspended, or the connection is shut down.
    pub stopped: bool,
    pub drained: bool,
    pub has_ipv6: bool,
    pub cloud_ip: Option<Ipv4Addr>,
    pub peer_asn: Option<u32>,
    pub cloud_asn: Option<u32>,
    /// The IPv4 and IPv6 prefixes that are announced to the tenant.
    pub announced: Vec<&'a str>,
    /// The only prefixes that the tenant of a public connection may announce.
    pub accepted: Option<Vec<&'a str>>,
}

#[derive(Clone, Copy)]
enum Section {
    Trunk,
    Vrf,
    Filter,
}

static IPV6_GATEWAY: LazyLock<String> = LazyLock::new(|| HANDOFFS[0].ipv6_gateway.to_string());

/// Returns the links in `text`, keyed by service VLAN on a switch and by hand-off VLAN on an edge.
pub fn summarize_links(text: &str, role: DeviceRole) -> HashMap<u16, LinkSummary<'_>> {
    let is_edge = role == DeviceRole::Edge;
    let mut links = HashMap::<u16, LinkSummary>::new();
    // The section that the current line is in, with the indentation of its header.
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
        let summary = links.entry(vlan).or_default();
        let row = row.trim_end_matches([';', ',']);
        match section {
            Section::Trunk => {
                summary.stopped |= matches!(row, "down" | "state suspend" | "deny" | "disable")
            }
            Section::Filter if row.contains(" deny ") => {}
            Section::Filter => summary
                .accepted
                .get_or_insert_default()
                .extend(first_prefix(row)),
            // A BGP key may be any word, even `shutdown`, so its line is skipped.
            Section::Vrf if row.contains("password ") || row.starts_with("authentication-key ") => {
            }
            Section::Vrf => {
                // Junos puts a route's tag on a line of its own, so the last prefix is remembered.
                prefix = first_prefix(row).or(prefix);
                summary.read(row, prefix);
            }
        }
    }
    links
}

impl<'a> LinkSummary<'a> {
    /// Takes in one line of a VRF's section. `prefix` is the last prefix seen so far.
    fn read(&mut self, row: &str, prefix: Option<&'a str>) {
        let mut words = row.rsplit(' ');
        let value = words.next().unwrap_or_default();
        let name = words.next().unwrap_or_default();
        match (name, value) {
            (_, "shutdown") => self.stopped = true,
            (_, "graceful-shutdown" | "graceful-maintenance") => self.drained = true,
            ("export", policy) if policy.starts_with("tl-drain-") => self.drained = true,
            // With two gateways, a prefix has two routes in a row.
            ("tag", "1") if self.announced.last().copied() != prefix => {
                self.announced.extend(prefix)
            }
            ("router-id", address) => self.cloud_ip = address.parse().ok(),
            // Every renderer writes the tenant's neighbor before the gateway's.
            ("remote-as" | "peer-as", asn) if self.peer_asn.is_none() => {
                self.peer_asn = asn.parse().ok()
            }
            ("remote-as" | "autonomous-system", asn) => {
                self.cloud_asn = self.cloud_asn.or(asn.parse().ok())
            }
            _ => {}
        }
        let mut from_keyword = row.split(' ').skip_while(|word| *word != "local-as");
        if let Some(asn) = from_keyword.nth(1) {
            self.cloud_asn = asn.parse().ok();
        }
        self.has_ipv6 |= row
            .strip_prefix("neighbor ")
            .is_some_and(|rest| rest.starts_with(&*IPV6_GATEWAY));
    }
}

/// Returns the kind and the VLAN of the section that `header` opens, if it belongs to a link.
fn section(header: &str, is_edge: bool) -> Option<(Section, u16)> {
    let name = header
        .split_once("tl-")
        .map(|(_, name)| name.split(' ').next().unwrap_or(name));
    let (section, vlan) = match (is_edge, name.and_then(|name| name.split_at_checked(1))) {
        (true, Some(("v", vlan))) => (Section::Vrf, vlan),
        (true, Some(("a", vlan))) => (Section::Filter, vlan),
        (false, Some(("s", vlan))) => (Section::Trunk, vlan),
        (false, None) => {
            let unit = header.strip_prefix("unit ");
            let vlan = unit.or(header.strip_prefix("vlan "))?;
            (Section::Trunk, vlan.trim_end_matches(" {"))
        }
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
