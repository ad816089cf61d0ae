//! Tests changes to links that carry traffic, on Linux and on all vendors: IPv6, shutdowns,
//! suspensions, drains and moves.

use serde_json::json;
use trunkline_device::{patch, render};
use trunkline_domain::config::{DrainConfig, TrunkConfig};

use super::{
    offline::{apply_config, assert_same_lines, with_isolated_ports},
    scripted_device::ScriptedDevice,
    *,
};

for_each_vendor!(annet_makes_each_change_and_touches_nothing_else);

/// A change's name, the function that makes it, and the texts that no device's commands for it may
/// contain.
type Step = (
    &'static str,
    fn(Vendor, &mut ClusterConfig),
    &'static [&'static str],
);

/// These texts appear in commands that create a session or a link anew.
const RECREATION: &[&str] = &[
    "remote-as",
    "peer-as",
    "link add",
    "link del",
    "encapsulation",
    "vlan-tags",
];
const IPV4_SESSION: &[&str] = &[
    "10.9.0.",
    "169.254.255.",
    "group tenant ",
    "group gateway ",
    "link set",
    "qdisc",
];
const LAG_NAMES: &[&str] = &[
    "Port-Channel101",
    "Eth-Trunk101",
    "dev tl-l101",
    "port2",
    "Ethernet2",
    "10GE1/0/2",
    "xe-0/0/2",
    "interfaces ae101",
];

const STEPS: &[Step] = &[
    ("IPv6 comes", |_, config| add_ipv6(config), IPV4_SESSION),
    (
        "its prefixes change",
        |_, config| {
            config.attachments.values_mut().for_each(|attachment| {
                attachment.ipv6_prefixes = [parse("2001:db8:d::/48")].into()
            });
        },
        &["neighbor", "group"],
    ),
    (
        "both connections are shut down",
        |_, config| shut(config, true),
        RECREATION,
    ),
    (
        "they come back",
        |_, config| shut(config, false),
        RECREATION,
    ),
    (
        "a port's trunk and a partner's are suspended",
        |_, config| suspend(config, true),
        &["103", "999", "link del"],
    ),
    (
        "they are resumed",
        |_, config| suspend(config, false),
        &["103", "999", "link add"],
    ),
    (
        "the LAG loses a member",
        |vendor, config| vendor.put_trunk(config, 101, "lag", &[2]),
        LAG_NAMES,
    ),
    (
        "a trunk moves to that port",
        |vendor, config| vendor.put_trunk(config, 100, "single", &[3]),
        &[
            "remote-as",
            "peer-as",
            "link add",
            "link del",
            "encapsulation dot1",
            "vlan-tags",
        ],
    ),
    (
        "the LAG gains the one that it left",
        |vendor, config| vendor.put_trunk(config, 101, "lag", &[2, 1]),
        LAG_NAMES,
    ),
    (
        "the trunk moves to another switch",
        |_, config| trunk(config, "t100").access_device = parse("second"),
        &["3999"],
    ),
    (
        "the first switch is drained",
        |_, config| drain(config, "ams-access-1"),
        &["1000", "remote-as", "peer-as"],
    ),
    (
        "both become standby paths",
        |_, config| stand_by(config),
        RECREATION,
    ),
    (
        "the prefix limit, the timers and the local ASN are set",
        |_, config| set_options(config, 20, 64999, 100),
        RECREATION,
    ),
    (
        "they change",
        |_, config| set_options(config, 900, 64998, 2000),
        RECREATION,
    ),
    (
        "the edge is drained too",
        |_, config| drain(config, "ams-edge-1"),
        &["3999", "remote-as", "peer-as"],
    ),
    (
        "both drains end",
        |_, config| config.drains.clear(),
        RECREATION,
    ),
    (
        "GTSM takes the place of BFD",
        |_, config| {
            let options = json!({"ttlSecurity": true, "bfd": {"disabled": true}});
            connection(config, "private").bgp_options = from_json(options);
        },
        RECREATION,
    ),
    (
        "both get the default options",
        |_, config| {
            for connection in config.connections.values_mut() {
                connection.bgp_options = Default::default();
            }
        },
        RECREATION,
    ),
    (
        "the MTU changes",
        |_, config| connection(config, "private").mtu = from_json(json!(1500)),
        RECREATION,
    ),
    (
        "both are limited",
        |_, config| limit(config, Some(20)),
        RECREATION,
    ),
    (
        "the limit changes",
        |_, config| limit(config, Some(30)),
        RECREATION,
    ),
    (
        "the limit goes",
        |_, config| limit(config, None),
        RECREATION,
    ),
    (
        "the public connection loses its BGP",
        |_, config| connection(config, "public").bgp_options.disabled = true,
        &["1000", "link del"],
    ),
    (
        "it gets it back",
        |_, config| connection(config, "public").bgp_options.disabled = false,
        &["1000", "link add"],
    ),
    (
        "the gateway and the peer are tracked",
        |_, config| track(config, true),
        RECREATION,
    ),
    (
        "they are tracked no more",
        |_, config| track(config, false),
        RECREATION,
    ),
    (
        "IPv6 goes",
        |_, config| connection(config, "private").ipv6 = None,
        IPV4_SESSION,
    ),
    (
        "the LAG moves to another cluster",
        |_, config| {
            config.trunks.remove(&parse("t101"));
            config.connections.remove(&parse("public"));
        },
        &["1000"],
    ),
];

async fn annet_makes_each_change_and_touches_nothing_else(vendor: Vendor) {
    let mut scripted = ScriptedDevice::start(vendor).await;
    let mut config = two_switches(vendor);
    scripted.device.scope = config
        .topology
        .device(&scripted.device.name)
        .unwrap()
        .scope
        .clone();
    let start = with_isolated_ports(&scripted).await;
    apply_config(&scripted, &config, &start).await;
    let patches = run_steps(vendor, &mut config, async |config| {
        apply_config(&scripted, config, &start).await
    })
    .await;

    // A config that uses every feature at once is reached in one pass, and its removal leaves
    // nothing behind.
    let config = everything(vendor);
    assert_snapshot(
        &format!("{}-live.config", vendor.name),
        &render(&config, &scripted.device),
    );
    apply_config(&scripted, &config, &start).await;
    assert_eq!(
        scripted
            .devices()
            .commands(&scripted.device, &config, &scripted.config())
            .await
            .unwrap(),
        "",
        "a second pass"
    );
    apply_config(&scripted, &vendor.empty(), &start).await;
    assert_same_lines(&scripted.config(), &start);
    assert_snapshot(&format!("{}-live.patches", vendor.name), &patches);
}

/// This test checks only the commands. The lab runs such commands on real routers.
#[tokio::test]
async fn linux_makes_each_change_and_touches_nothing_else() {
    for vendor in [LINUX_SWITCH, LINUX_EDGE] {
        let device = vendor.device();
        let mut config = two_switches(vendor);
        let mut running = render(&config, &device);
        let apply_config = async |config: &ClusterConfig| {
            patch(
                config,
                &device,
                &std::mem::replace(&mut running, render(config, &device)),
            )
        };
        assert_snapshot(
            &format!("{}-live.patches", vendor.name),
            &run_steps(vendor, &mut config, apply_config).await,
        );
        assert_snapshot(
            &format!("{}-live.config", vendor.name),
            &render(&everything(vendor), &device),
        );
    }
}

#[test]
fn ipv6_reaches_only_a_private_connection_that_has_the_peering() {
    for vendor in [LINUX_SWITCH, LINUX_EDGE, CISCO, JUNIPER] {
        let mut config = vendor.full();
        add_ipv6(&mut config);
        connection(&mut config, "public").ipv6 = connection(&mut config, "private").ipv6.take();
        assert_eq!(
            render(&config, &vendor.device()),
            render(&vendor.full(), &vendor.device())
        );
    }
}

#[test]
fn what_is_not_used_is_not_stored() {
    let plain = json!(CISCO.full()).to_string();
    let all = json!(everything(CISCO));
    for field in [
        "\"ipv6\"",
        "ipv6Prefixes",
        "shutdown",
        "suspended",
        "drains",
    ] {
        assert!(
            !plain.contains(field) && all.to_string().contains(field),
            "{field}"
        );
    }
    assert_eq!(from_json::<ClusterConfig>(all), everything(CISCO));
}

fn limit(config: &mut ClusterConfig, mbps: Option<u32>) {
    for connection in config.connections.values_mut() {
        connection.bandwidth_limit_mbps = from_json(json!(mbps));
    }
}

fn stand_by(config: &mut ClusterConfig) {
    for connection in config.connections.values_mut() {
        connection.bgp_options.standby = true;
    }
}

fn set_options(config: &mut ClusterConfig, prefix_limit: u32, local_asn: u32, interval_ms: u32) {
    connection(config, "private").bgp_options = from_json(json!({
        "standby": true, "prefixLimit": prefix_limit, "localAsn": local_asn,
        "bfd": {"intervalMs": interval_ms, "multiplier": 5},
    }));
}

pub fn track(config: &mut ClusterConfig, is_tracked: bool) {
    config.topology.track_gateway = is_tracked;
    connection(config, "private")
        .bgp_options
        .track_static_routes = is_tracked;
}

/// Makes each of the `STEPS` in turn, and returns the commands of those that concern the vendor's
/// device.
async fn run_steps(
    vendor: Vendor,
    config: &mut ClusterConfig,
    mut apply_config: impl AsyncFnMut(&ClusterConfig) -> String,
) -> String {
    let device = vendor.device();
    let mut patches = String::new();
    for (name, change, forbidden) in STEPS {
        let before = render(config, &device);
        change(vendor, config);
        if render(config, &device) != before {
            let commands = apply_config(config).await;
            assert!(
                !forbidden.iter().any(|text| commands.contains(text)),
                "{name}, without {forbidden:?}:\n{commands}"
            );
            patches += &format!("=== {name}\n{commands}\n");
        }
    }
    patches
}

/// Returns the full config, with an idle second switch on the same edge.
pub fn two_switches(vendor: Vendor) -> ClusterConfig {
    let (switch, edge) = vendor.cluster();
    let mut inventory = inventory(switch, edge);
    let devices = inventory["points_of_presence"][0]["clusters"][0]["devices"]
        .as_array_mut()
        .unwrap();
    devices.push(devices[1].clone());
    devices[2]["name"] = "second".into();
    devices[2]["edge"]["interface"] = format!("{}3", edge.port).into();
    let inventory: Inventory = from_json(inventory);
    ClusterConfig {
        topology: inventory.topology(inventory.clusters().next().unwrap()),
        ..vendor.full()
    }
}

/// Returns a config that uses every feature. The private connection has IPv6, the public one is
/// shut down, both are drained, and a partner's trunk is suspended.
pub fn everything(vendor: Vendor) -> ClusterConfig {
    let mut config = vendor.full();
    add_ipv6(&mut config);
    connection(&mut config, "public").shutdown = true;
    drain(&mut config, "ams-edge-1");
    trunk(&mut config, "t102").suspended = true;
    track(&mut config, true);
    config
}

fn add_ipv6(config: &mut ClusterConfig) {
    connection(config, "private").ipv6 =
        from_json(json!({"subnet": "fd00:9::/126", "cloudIp": "fd00:9::1", "peerIp": "fd00:9::2"}));
    config
        .attachments
        .values_mut()
        .for_each(|attachment| attachment.ipv6_prefixes = [parse("2001:db8:c::/48")].into());
}

fn shut(config: &mut ClusterConfig, shutdown: bool) {
    config
        .connections
        .values_mut()
        .for_each(|connection| connection.shutdown = shutdown);
}

fn suspend(config: &mut ClusterConfig, suspended: bool) {
    ["t100", "t102"]
        .into_iter()
        .for_each(|id| trunk(config, id).suspended = suspended);
}

fn drain(config: &mut ClusterConfig, device: &str) {
    config.drains.insert(
        parse(device),
        DrainConfig {
            devices: [parse(device)].into(),
        },
    );
}

fn trunk<'a>(config: &'a mut ClusterConfig, id: &str) -> &'a mut TrunkConfig {
    config.trunks.get_mut(&parse(id)).unwrap()
}
