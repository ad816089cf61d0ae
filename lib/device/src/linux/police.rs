//! Holds a link to a trunk's capacity, in both directions.

/// Traffic that keeps a peering alive. Each kind has a small allowance of its own, so a full trunk does not starve
/// it, and it is no way round the capacity.
const CONTROL: [&str; 4] = [
    "vlan_ethtype arp",
    "vlan_ethtype ip ip_proto udp dst_port 3784",
    "vlan_ethtype ip ip_proto tcp dst_port 179",
    "vlan_ethtype ip ip_proto tcp src_port 179",
];
/// The same for IPv6, on a trunk that has it. Each goes beside its IPv4 twin, ahead of the filter for all the rest.
const IPV6_CONTROL: [&str; 4] = [
    ICMPV6,
    "vlan_ethtype ipv6 ip_proto udp dst_port 3784",
    "vlan_ethtype ipv6 ip_proto tcp dst_port 179",
    "vlan_ethtype ipv6 ip_proto tcp src_port 179",
];
/// Stands for neighbor discovery. It takes in pings too, so what exceeds the allowance counts as ordinary traffic.
const ICMPV6: &str = "vlan_ethtype ipv6 ip_proto icmpv6";
const CONTROL_MBPS: u64 = 2;
const DIRECTIONS: [&str; 2] = ["ingress", "egress"];
/// Stands for the rate of filters that are not the ones written here.
const ALTERED: &str = "altered";
/// Follows the rate of a link that has the allowances for IPv6.
const WITH_IPV6: &str = " ipv6";

/// The `tc` commands between two rates such as `50mbit` or `50mbit ipv6`.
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
        (1..)
            .zip(kinds)
            .flat_map(move |(order, keys)| filters(link, order, handle, Some(keys), CONTROL_MBPS))
    };
    let mut commands = Vec::new();
    // From one rate to another only the last filter is replaced, which the kernel does between two packets.
    let afresh = mbps(old).and(mbps(new)).is_none();
    if afresh {
        commands.extend(old.map(|_| format!("qdisc del dev {link} parent ffff:fff1")));
        commands.extend(new.map(|_| format!("qdisc add dev {link} clsact")));
        commands.extend(allow(1, CONTROL).filter(|_| mbps(new).is_some()));
    }
    match (has_ipv6(old) && !afresh, has_ipv6(new)) {
        (false, true) => commands.extend(allow(2, IPV6_CONTROL)),
        (true, false) => commands.extend((1..=IPV6_CONTROL.len()).flat_map(|order| {
            DIRECTIONS.map(|way| {
                format!("filter del dev {link} {way} pref {order} handle 2 protocol 802.1Q flower")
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

/// Without keys, they take all traffic.
fn filters(link: &str, order: usize, handle: u8, keys: Option<&str>, mbps: u64) -> [String; 2] {
    let matching = keys.map_or("all flower".to_owned(), |keys| {
        format!("802.1Q flower {keys}")
    });
    let burst = (mbps * 6250).max(262_144);
    let excess = if keys == Some(ICMPV6) {
        "continue"
    } else {
        "drop"
    };
    // The burst is 50 ms of traffic. `mtu` must cover what the NIC has merged, or such packets count as excess.
    let action =
        format!("police rate {mbps}mbit burst {burst} mtu 256k conform-exceed {excess}/ok");
    DIRECTIONS.map(|way| {
        format!("filter replace dev {link} {way} pref {order} handle {handle} protocol {matching} action {action}")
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
