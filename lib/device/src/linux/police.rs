//! Writes and reads the `tc` policers that limit a link to its trunk's capacity, in both
//! directions.

use std::fmt;

/// The traffic that keeps a peering alive: ARP, BFD and BGP. Each kind has a small allowance of its
/// own, so a full trunk does not starve it, and a tenant cannot use it to get around the capacity.
/// A kind is a protocol, and the keys that follow it.
const CONTROL: [(&str, &str); 4] = [
    ("arp", ""),
    ("ip", " ip_proto udp dst_port 3784"),
    ("ip", " ip_proto tcp dst_port 179"),
    ("ip", " ip_proto tcp src_port 179"),
];
/// The same kinds of traffic for IPv6, on a trunk that carries IPv6.
const IPV6_CONTROL: [(&str, &str); 4] = [
    ("ipv6", ICMPV6),
    ("ipv6", " ip_proto udp dst_port 3784"),
    ("ipv6", " ip_proto tcp dst_port 179"),
    ("ipv6", " ip_proto tcp src_port 179"),
];
/// Matches neighbor discovery. It matches pings too, so what exceeds the allowance counts as
/// ordinary traffic and is not dropped.
const ICMPV6: &str = " ip_proto icmpv6";
const CONTROL_MBPS: u64 = 2;
const DIRECTIONS: [&str; 2] = ["ingress", "egress"];
/// The setting that is reported for a link whose filters differ from those that this module writes.
const ALTERED: &str = "altered";

/// A link's `police` setting, such as `50mbit ipv6`.
#[derive(Clone, Copy, PartialEq)]
pub struct Policer {
    pub mbps: u32,
    pub has_ipv6: bool,
    /// Whether frames without a tenant's tag have allowances too.
    pub has_untagged: bool,
}

/// One filter, which a link has in both directions.
#[derive(PartialEq)]
struct Filter {
    /// The words that identify it: its priority, its handle and its protocol.
    place: String,
    /// What it matches, and its policer.
    rule: String,
    mbps: u64,
}

/// Returns the `tc` commands that change a link's `police` setting. `None` means that the link has
/// no policer.
pub fn diff(link: &str, old: Option<&str>, new: Option<&str>) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let new_policer = new.and_then(Policer::parse);
    // The kernel replaces a filter atomically, but a priority cannot change its protocol. So the qdisc
    // is rebuilt when the untagged allowances come or go, and when it was altered.
    let is_alike =
        |old: &Policer| new_policer.is_some_and(|new| new.has_untagged == old.has_untagged);
    let old_policer = old.and_then(Policer::parse).filter(is_alike);
    let mut commands = Vec::new();
    if old_policer.is_none() {
        commands.extend(old.map(|_| format!("qdisc del dev {link} parent ffff:fff1")));
        commands.extend(new.map(|_| format!("qdisc add dev {link} clsact")));
    }
    let [old, new] =
        [old_policer, new_policer].map(|it| it.map(Policer::filters).unwrap_or_default());
    for Filter { place, rule, .. } in new.iter().filter(|filter| !old.contains(filter)) {
        commands
            .extend(DIRECTIONS.map(|way| format!("filter replace dev {link} {way} {place}{rule}")));
    }
    for Filter { place, .. } in old
        .iter()
        .filter(|old| new.iter().all(|new| new.place != old.place))
    {
        commands.extend(DIRECTIONS.map(|way| format!("filter del dev {link} {way} {place}")));
    }
    commands
}

/// Reads the `police` setting from what `tc filter show` prints for both directions.
pub fn setting(shown: &str) -> String {
    let rates: Vec<_> = shown.lines().filter_map(policer_mbps).collect();
    let filter_count = shown
        .lines()
        .filter(|line| line.starts_with("filter ") && line.contains(" handle "))
        .count();
    let policer = Policer {
        // The filter for all other traffic comes last, so the last rate is the trunk's capacity.
        mbps: rates.last().map_or(0, |mbps| *mbps as u32),
        has_ipv6: shown.contains("vlan_ethtype ipv6"),
        has_untagged: shown.contains("filter protocol arp "),
    };
    let direction: Vec<_> = policer.filters().iter().map(|filter| filter.mbps).collect();
    if filter_count == rates.len() && rates == direction.repeat(DIRECTIONS.len()) {
        policer.to_string()
    } else {
        ALTERED.to_owned()
    }
}

/// Returns the action of a policer. `verdicts` says what becomes of the excess, and then of the rest.
pub fn action(mbps: u64, verdicts: &str) -> String {
    // The burst is 50 ms of traffic, within what `tc` takes. `mtu` must cover the packets that the NIC
    // has merged, or those count as excess.
    let burst = (mbps * 6250).clamp(262_144, 2_000_000_000);
    format!("action police rate {mbps}mbit burst {burst} mtu 256k conform-exceed {verdicts}")
}

/// Returns the rate in a line of `tc filter show`, if the line shows a policer.
pub fn policer_mbps(line: &str) -> Option<u64> {
    let (_, policer) = line.split_once(" police ")?;
    let rate = policer.split_once(" rate ")?.1.split(' ').next()?;
    let units = [("Mbit", 1), ("Gbit", 1000), ("Tbit", 1_000_000)];
    units.into_iter().find_map(|(unit, mbps)| {
        rate.strip_suffix(unit)?
            .parse::<u64>()
            .ok()?
            .checked_mul(mbps)
    })
}

impl Policer {
    fn parse(setting: &str) -> Option<Self> {
        let (mbps, flags) = setting.split_once("mbit")?;
        Some(Self {
            mbps: mbps.parse().ok()?,
            has_ipv6: flags.contains(" ipv6"),
            has_untagged: flags.contains(" untagged"),
        })
    }

    /// Returns the filters, with the one for all other traffic last.
    fn filters(self) -> Vec<Filter> {
        let allowance = |place: String, matching: String| {
            let excess = if matching.ends_with(ICMPV6) {
                "continue"
            } else {
                "drop"
            };
            Filter {
                place,
                rule: format!(
                    "{matching} {}",
                    action(CONTROL_MBPS, &format!("{excess}/ok"))
                ),
                mbps: CONTROL_MBPS,
            }
        };
        let family_count = 1 + usize::from(self.has_ipv6);
        let mut filters = Vec::new();
        // In tagged frames, a filter for IPv6 shares the priority of its IPv4 counterpart.
        for (handle, kinds) in (1..).zip(&[CONTROL, IPV6_CONTROL][..family_count]) {
            for (priority, (protocol, keys)) in (1..).zip(kinds) {
                let place = format!("pref {priority} handle {handle} protocol 802.1Q flower");
                filters.push(allowance(place, format!(" vlan_ethtype {protocol}{keys}")));
            }
        }
        let mut priority = CONTROL.len() + 1;
        if self.has_untagged {
            for (index, (protocol, keys)) in CONTROL.iter().chain(&IPV6_CONTROL).enumerate() {
                if index < family_count * CONTROL.len() {
                    let place = format!("pref {priority} handle 1 protocol {protocol} flower");
                    filters.push(allowance(place, (*keys).to_owned()));
                }
                priority += 1;
            }
        }
        filters.push(Filter {
            place: format!("pref {priority} handle 1 protocol all flower"),
            rule: format!(" {}", action(self.mbps.into(), "drop/ok")),
            mbps: self.mbps.into(),
        });
        filters
    }
}

impl fmt::Display for Policer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ipv6 = if self.has_ipv6 { " ipv6" } else { "" };
        let untagged = if self.has_untagged { " untagged" } else { "" };
        write!(f, "{}mbit{ipv6}{untagged}", self.mbps)
    }
}
