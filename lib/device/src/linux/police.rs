//! Writes and reads the `tc` policers that limit a link to its trunk's capacity, in both
//! directions.

/// The traffic that keeps a peering alive: ARP, BFD and BGP. Each kind has a small allowance of its
/// own, so a full trunk does not starve it, and a tenant cannot use it to get around the capacity.
const CONTROL: [&str; 4] = [
    "vlan_ethtype arp",
    "vlan_ethtype ip ip_proto udp dst_port 3784",
    "vlan_ethtype ip ip_proto tcp dst_port 179",
    "vlan_ethtype ip ip_proto tcp src_port 179",
];
/// The same kinds of traffic for IPv6, on a trunk that carries IPv6. Each filter has the priority
/// of its IPv4 counterpart, ahead of the filter for all other traffic.
const IPV6_CONTROL: [&str; 4] = [
    ICMPV6,
    "vlan_ethtype ipv6 ip_proto udp dst_port 3784",
    "vlan_ethtype ipv6 ip_proto tcp dst_port 179",
    "vlan_ethtype ipv6 ip_proto tcp src_port 179",
];
/// Matches neighbor discovery. It matches pings too, so what exceeds the allowance counts as
/// ordinary traffic and is not dropped.
const ICMPV6: &str = "vlan_ethtype ipv6 ip_proto icmpv6";
const CONTROL_MBPS: u64 = 2;
const DIRECTIONS: [&str; 2] = ["ingress", "egress"];
/// The rate that is reported for a link whose filters differ from those that this module writes.
const ALTERED: &str = "altered";
/// The suffix on the rate of a link that has the IPv6 allowances.
const WITH_IPV6: &str = " ipv6";

/// Returns the `tc` commands that change a link's rate from `old` to `new`. A rate looks like
/// `50mbit` or `50mbit ipv6`, and `None` means that the link has no policer.
pub fn diff(link: &str, old: Option<&str>, new: Option<&str>) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let mbps = |rate: Option<&str>| {
        rate?
            .trim_end_matches(WITH_IPV6)
            .strip_suffix("mbit")?
            .parse::<u32>()
            .ok()
    };
    let has_ipv6 = |rate: Option<&str>| rate.is_some_and(|rate| rate.ends_with(WITH_IPV6));
    let allow = |handle, kinds: [&'static str; 4]| {
        (1..).zip(kinds).flat_map(move |(priority, keys)| {
            filters(link, priority, handle, Some(keys), CONTROL_MBPS)
        })
    };
    let mut commands = Vec::new();
    // A change between two valid rates replaces only the last filter, which the kernel does
    // atomically. Any other change rebuilds the qdisc.
    let rebuild = mbps(old).and(mbps(new)).is_none();
    if rebuild {
        commands.extend(old.map(|_| format!("qdisc del dev {link} parent ffff:fff1")));
        commands.extend(new.map(|_| format!("qdisc add dev {link} clsact")));
        commands.extend(allow(1, CONTROL).filter(|_| mbps(new).is_some()));
    }
    match (has_ipv6(old) && !rebuild, has_ipv6(new)) {
        (false, true) => commands.extend(allow(2, IPV6_CONTROL)),
        (true, false) => commands.extend((1..=IPV6_CONTROL.len()).flat_map(|priority| {
            DIRECTIONS.map(|direction| {
                format!("filter del dev {link} {direction} pref {priority} handle 2 protocol 802.1Q flower")
            })
        })),
        _ => {}
    }
    if let Some(mbps) = mbps(new).filter(|new| mbps(old) != Some(*new)) {
        commands.extend(filters(link, CONTROL.len() + 1, 1, None, mbps.into()));
    }
    commands
}

/// Reads the rate from what `tc filter show` prints for both directions.
pub fn rate(shown: &str) -> String {
    let rates: Vec<_> = shown.lines().filter_map(policer_mbps).collect();
    let filters = shown
        .lines()
        .filter(|line| line.starts_with("filter ") && line.contains(" handle "))
        .count();
    // The filter for all other traffic comes last, so the last rate is the trunk's capacity.
    let capacity = rates.last().copied().unwrap_or_default();
    let has_ipv6 = shown.contains("vlan_ethtype ipv6");
    let allowances = CONTROL.len() + if has_ipv6 { IPV6_CONTROL.len() } else { 0 };
    let direction = std::iter::repeat_n(CONTROL_MBPS, allowances).chain([capacity]);
    let intact = filters == rates.len() && rates.into_iter().eq(direction.clone().chain(direction));
    if intact {
        format!("{capacity}mbit{}", if has_ipv6 { WITH_IPV6 } else { "" })
    } else {
        ALTERED.to_owned()
    }
}

/// Returns the commands that set one filter in each direction. Without flower `keys`, the filter
/// matches all traffic.
fn filters(link: &str, priority: usize, handle: u8, keys: Option<&str>, mbps: u64) -> [String; 2] {
    let matching = keys.map_or("all flower".to_owned(), |keys| {
        format!("802.1Q flower {keys}")
    });
    let burst = (mbps * 6250).max(262_144);
    let excess = if keys == Some(ICMPV6) {
        "continue"
    } else {
        "drop"
    };
    // The burst is 50 ms of traffic. `mtu` must cover the packets that the NIC has merged, or those
    // count as excess.
    let action =
        format!("police rate {mbps}mbit burst {burst} mtu 256k conform-exceed {excess}/ok");
    DIRECTIONS.map(|direction| {
        format!("filter replace dev {link} {direction} pref {priority} handle {handle} protocol {matching} action {action}")
    })
}

fn policer_mbps(line: &str) -> Option<u64> {
    let rate = line
        .split_once(" police ")?
        .1
        .split_once(" rate ")?
        .1
        .split(' ')
        .next()?;
    match rate.strip_suffix("Gbit") {
        Some(gbps) => gbps.parse::<u64>().ok()?.checked_mul(1000),
        None => rate.strip_suffix("Mbit")?.parse().ok(),
    }
}
