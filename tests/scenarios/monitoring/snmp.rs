//! Reads vendors' devices over SNMP, with a real snmpd in their place. No vendor's own system takes
//! part.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline_device::{Access, AuthProtocol, Failure, PrivProtocol, Sensors, Snmp};
use trunkline_domain::telemetry::{BgpState, Counters, DownCause, Reading, Session, Watchlist};

use super::{snmp_objects::*, snmpd::*};
use crate::vendors::{ARISTA, CISCO, HUAWEI, JUNIPER, Vendor, from_json, watched_link};

pub const CONNECT: &str = "ssh://agent@127.0.0.1";
/// The timeout for a read that should succeed.
pub const LONG_TIMEOUT: Duration = Duration::from_secs(60);
/// The timeout for a read that is expected to get no answer.
const SHORT_TIMEOUT: Duration = Duration::from_secs(4);

#[tokio::test]
async fn a_switch_shows_each_trunk_its_own_ports_and_a_partners_only_its_link() {
    let huawei = huawei_module(1, "10GE1/0/1", [-301, -100], None)
        + &huawei_module(
            2,
            "10GE1/0/2",
            [-100, 0],
            Some(["-1.00,-6.99", "0.00,0.50"]),
        )
        + &huawei_module(3, "10GE1/0/3", [-4000, -100], Some(["-Inf", "-100.00"]))
        + &huawei_module(4, "10GE1/0/4", [-200, -200], None);
    let arista = [[5000, 7943], [2000, 10_000], [0, 7943], [5000, 5000]]
        .into_iter()
        .zip(1..);
    let arista = arista
        .map(|(power, n)| arista_lane(n, &format!("Ethernet{n}"), power))
        .collect();
    for (vendor, lag, light) in [
        (HUAWEI, "Eth-Trunk101", huawei),
        (ARISTA, "Port-Channel101", arista),
    ] {
        let port = |n: u64| format!("{}{n}", vendor.port);
        let ports: String = (1..=4).map(|n| interface(n, &port(n), true)).collect();
        let objects = ports + &interface(50, lag, true) + &lacp(2, true) + &lacp(3, false) + &light;
        let snmpd = Snmpd::start(&objects, &[]).await;
        let trunks = [
            json!({"single": port(1)}),
            json!({"lag": [port(2), port(3)]}),
            json!({"partner": port(4)}),
        ];
        let list = watchlist(vendor, trunks.map(|ports| json!({"trunk": ports})));
        for snmp in both_versions(&snmpd) {
            let [single, lag, partner] = read(snmp, &list, LONG_TIMEOUT)
                .await
                .unwrap()
                .map(Option::unwrap);
            assert_eq!([single.to_cloud, single.from_cloud], counters(1));
            assert_eq!(
                (single.state.link_up, single.state.lag_members_up),
                (Some(true), None)
            );
            assert_eq!(levels(&single), [[Some(-3.01), Some(-1.0)]]);
            assert_eq!([lag.to_cloud, lag.from_cloud], counters(50));
            assert_eq!(lag.state.lag_members_up, Some(1));
            assert_eq!(
                levels(&lag),
                [[Some(-6.99), Some(0.0)], [Some(-40.0), Some(-1.0)]]
            );
            assert_eq!(
                partner,
                Reading {
                    state: from_json(json!({"linkUp": true})),
                    ..Reading::default()
                }
            );
        }
    }
}

#[tokio::test]
async fn a_split_cage_gives_each_port_only_its_own_lanes() {
    let lanes = [10_000, 5000, 2000, 1000].into_iter().zip(1..);
    let lanes: String = lanes
        .map(|(rx, n)| arista_lane(n, &format!("Ethernet49/{n}"), [rx, 10_000]))
        .collect();
    let objects =
        lanes + &interface(1, "Ethernet49/1", true) + &interface(3, "Ethernet49/3", false);
    let snmpd = Snmpd::start(&objects, &[]).await;
    let list = watchlist(
        ARISTA,
        ["Ethernet49/1", "Ethernet49/3"].map(|port| json!({"trunk": {"single": port}})),
    );
    let [first, second] = read(v2c(&snmpd), &list, LONG_TIMEOUT)
        .await
        .unwrap()
        .map(Option::unwrap);
    assert_eq!(
        [levels(&first), levels(&second)],
        [[[Some(-3.01), Some(0.0)]], [[Some(-10.0), Some(0.0)]]]
    );
    assert_eq!(second.state.link_up, Some(false));
}

#[tokio::test]
async fn two_tenants_with_one_peer_address_each_see_their_own_session() {
    let cisco = [
        String::new(),
        cisco_vrf(1, 6) + &cisco_bfd(1, 4),
        cisco_vrf(2, 3) + &cisco_bfd(2, 2),
    ];
    let bfd = juniper_bfd(8, "et-0/0/1.1001", 2) + &juniper_bfd(9, "et-0/0/1.1000", 4);
    let juniper = [
        bfd + &juniper_vrf(1, 6) + &juniper_vrf(2, 3),
        juniper_vrf(1, 6),
        juniper_vrf(2, 3),
    ];
    for (vendor, [default, first, second], reason_prefix) in [
        (CISCO, cisco, ""),
        (JUNIPER, juniper, "Notification sent: "),
    ] {
        let snmpd = Snmpd::start(
            &(subinterfaces(vendor) + &default),
            &[("tl-v1000", &first), ("tl-v1001", &second)],
        )
        .await;
        let session = |state, number: u32, up: bool| Session {
            state,
            last_reason: Some(format!(
                "{reason_prefix}Maximum number of prefixes reached (6/1)"
            )),
            down_cause: (!up).then_some(DownCause::PrefixLimit),
            age_seconds: up.then_some(100 * number),
            prefixes_received: Some(10 * number + 1),
            prefixes_advertised: Some(10 * number + 2),
            bfd_up: Some(up),
        };
        for snmp in both_versions(&snmpd) {
            let [up, down] = read(snmp, &two_tenants(vendor), LONG_TIMEOUT)
                .await
                .unwrap()
                .map(Option::unwrap);
            assert_eq!(
                [
                    [up.to_cloud, up.from_cloud],
                    [down.to_cloud, down.from_cloud]
                ],
                [counters(1), counters(2)]
            );
            assert_eq!(
                up.state.session,
                Some(session(BgpState::Established, 1, true))
            );
            assert_eq!(
                down.state.session,
                Some(session(BgpState::Active, 2, false))
            );
            assert_eq!(
                (up.state.gateway.link_up, down.state.gateway.link_up),
                (Some(true), None)
            );
            assert_eq!(down.state.gateway.bgp_state, Some(BgpState::Established));
        }
    }
}

#[tokio::test]
async fn ipv6_has_a_session_and_a_neighbor_of_its_own_which_the_looking_glass_shows_without_ssh() {
    let cisco_bfd = cisco_bfd(1, 4) + &cisco_ipv6_bfd(1, 2);
    let juniper_bfd = juniper_bfd(8, "et-0/0/1.1000", 4) + &juniper_ipv6_bfd(9, "et-0/0/1.1000", 2);
    let vrf = |vendor: Vendor, number, state, error| {
        if vendor.uplink == CISCO.uplink {
            cisco_vrf(number, 6) + &cisco_ipv6(state, error)
        } else {
            juniper_vrf(number, 6) + &juniper_ipv6(number, state, error)
        }
    };
    for (vendor, default, in_context) in [(CISCO, "", &*cisco_bfd), (JUNIPER, &*juniper_bfd, "")] {
        let first = vrf(vendor, 1, 3, "02 02") + in_context + &neighbors(1, 3);
        let second = vrf(vendor, 2, 1, "06 02");
        let contexts = [("tl-v1000", &*first), ("tl-v1001", &*second)];
        let snmpd = Snmpd::start(&(subinterfaces(vendor) + default), &contexts).await;
        let ipv6 = json!({"subnet": "fd00:9::/126", "cloudIp": "fd00:9::1", "peerIp": "fd00:9::2"});
        let list = watchlist(
            vendor,
            [1000, 1001].map(|handoff| place(vendor, handoff, &ipv6)),
        );

        let [refused, shut] = read(v2c(&snmpd), &list, LONG_TIMEOUT)
            .await
            .unwrap()
            .map(|reading| reading.unwrap().state);
        let summary = |session: &Option<Session>| {
            session
                .as_ref()
                .map(|session| (session.state, session.down_cause, session.bfd_up))
        };
        assert_eq!(
            summary(&refused.session),
            Some((BgpState::Established, None, Some(true)))
        );
        assert_eq!(
            summary(&refused.ipv6_session),
            Some((BgpState::Active, Some(DownCause::WrongAsn), Some(false)))
        );
        assert_eq!(
            summary(&shut.ipv6_session),
            Some((BgpState::Idle, Some(DownCause::Shutdown), None))
        );
        assert_eq!(refused.ipv6_session.unwrap().prefixes_received, Some(66));
        // The second tenant's context has no table of neighbors.
        assert_eq!(shut.into_neighbors(), []);

        let sensors = Sensors::new(Access::default(), None)
            .unwrap()
            .with_snmp(Some(v2c(&snmpd)));
        let glass = sensors
            .looking_glass(&list.device, &list.links[0])
            .await
            .unwrap();
        let neighbors =
            json!([{"address": PEER, "mac": "02:00:00:00:00:0a"}, {"address": "fd00:9::2"}]);
        assert_eq!(json!(glass.neighbors), neighbors);
        assert!(glass.routes_unavailable.unwrap().contains("has no login"));

        // While an operation adds IPv6, the edge has the session before the watchlist names it.
        // Such a session is not reported.
        let [early, _] = read(v2c(&snmpd), &two_tenants(vendor), LONG_TIMEOUT)
            .await
            .unwrap()
            .map(Option::unwrap);
        assert_eq!(
            (early.state.session, early.state.ipv6_session),
            (refused.session, None)
        );
    }
}

#[tokio::test]
async fn an_edge_that_ignores_contexts_shows_nobody_a_session() {
    for (vendor, shown) in [
        (CISCO, cisco_vrf(1, 6)),
        (JUNIPER, juniper_vrf(0, 6)),
        (JUNIPER, juniper_vrf(1, 6)),
        (JUNIPER, juniper_vrf(1, 6) + &juniper_vrf(2, 3)),
    ] {
        let shown = subinterfaces(vendor) + &shown;
        let snmpd = Snmpd::start(&shown, &[("tl-v1000", &shown), ("tl-v1001", &shown)]).await;
        for snmp in both_versions(&snmpd) {
            let readings = read(snmp, &two_tenants(vendor), LONG_TIMEOUT)
                .await
                .unwrap()
                .map(Option::unwrap);
            assert_eq!(
                readings.map(|reading| (reading.state.link_up, reading.state.session)),
                [(Some(true), None), (Some(true), None)]
            );
        }
    }
}

#[tokio::test]
async fn a_silent_context_costs_only_its_own_session() {
    let snmpd = Snmpd::start(&subinterfaces(CISCO), &[("tl-v1001", &cisco_vrf(2, 6))]).await;
    let list = two_tenants(CISCO);
    let [v2c, v3] = both_versions(&snmpd);
    let readings = tokio::join!(
        read(v2c, &list, 2 * SHORT_TIMEOUT),
        read(v3, &list, 2 * SHORT_TIMEOUT)
    );
    for [silent, other] in
        [readings.0, readings.1].map(|readings| readings.unwrap().map(Option::unwrap))
    {
        assert_eq!(
            (silent.to_cloud, silent.state.session),
            (counters(1)[0], None)
        );
        assert!(other.is_established());
    }
}

#[tokio::test]
async fn what_a_device_lacks_is_unknown() {
    // The unit of Huawei's light levels can only be told from a negative level, and this module has
    // none.
    let ports = interface(1, "10GE1/0/1", true) + &huawei_module(1, "10GE1/0/1", [300, -1], None);
    let objects = without(
        &(ports + &interface(9, "Eth-Trunk100", true)),
        &["1.3.6.1.2.1.2.2.1", "1.3.6.1.2.1.31.1.1.1.8"],
    );
    let snmpd = Snmpd::start(&objects, &[]).await;
    let list = watchlist(
        HUAWEI,
        ["10GE1/0/1", "10GE1/0/2"].map(|port| json!({"trunk": {"lag": [port]}})),
    );
    let [Some(lag), None] = read(v2c(&snmpd), &list, LONG_TIMEOUT).await.unwrap() else {
        panic!("only the first LAG exists")
    };
    assert_eq!(
        lag.to_cloud,
        Counters {
            bytes: counters(9)[0].bytes,
            ..Counters::default()
        }
    );
    assert_eq!(lag.state, from_json(json!({})));

    for (vendor, vrf) in [(CISCO, cisco_vrf(1, 6)), (JUNIPER, juniper_vrf(1, 6))] {
        let states: String = vrf.split_inclusive('\n').take(2).collect();
        let snmpd = Snmpd::start(
            &subinterfaces(vendor),
            &[("tl-v1000", &states), ("tl-v1001", "")],
        )
        .await;
        let [bare, none] = read(v2c(&snmpd), &two_tenants(vendor), LONG_TIMEOUT)
            .await
            .unwrap()
            .map(Option::unwrap);
        assert_eq!(
            [bare.state.session, none.state.session],
            [Some(from_json(json!({"state": "Established"}))), None]
        );
    }
}

#[tokio::test]
async fn wrong_credentials_or_a_dead_device_fail_with_a_fix_and_no_secret() {
    let (snmpd, empty) = tokio::join!(
        Snmpd::start("1.3.6.1.2.1.31.1.1.1.1.1 string lo", &[]),
        Snmpd::start("", &[])
    );
    // A frozen snmpd answers nothing, but keeps its port from other tests.
    let mut dead = Snmpd::start("", &[]).await;
    dead.process.signal(Signal::STOP);
    let failures = [
        (
            Snmp::v2c(snmpd.port, "s3cret-wrong").unwrap(),
            "--snmp-community",
        ),
        (
            v3(&snmpd, "stranger", AUTH_PASSWORD, PRIVACY_PASSWORD),
            "--snmp-user",
        ),
        (
            v3(&snmpd, USER, "s3cret-wrong", PRIVACY_PASSWORD),
            "its passwords",
        ),
        (
            v3(&snmpd, USER, AUTH_PASSWORD, "s3cret-wrong"),
            "its passwords",
        ),
        (v2c(&dead), "Check that the device is up"),
        (
            v3(&dead, USER, AUTH_PASSWORD, PRIVACY_PASSWORD),
            "Check that the device is up",
        ),
        (v2c(&empty), "Add IF-MIB"),
    ];
    let check = async |(snmp, fix): (Snmp, &str)| {
        let message = read::<2>(snmp, &two_tenants(CISCO), SHORT_TIMEOUT)
            .await
            .unwrap_err()
            .message;
        assert!(
            message.contains(fix) && !message.contains("s3cret"),
            "{fix}: {message}"
        );
    };
    futures::future::join_all(failures.map(check)).await;
    let unset = Sensors::new(Access::default(), None)
        .unwrap()
        .read(&two_tenants(CISCO))
        .await
        .unwrap_err();
    assert!(
        unset
            .message
            .contains("Set --snmp-user or --snmp-community"),
        "{unset}"
    );
}

/// Returns a watchlist with a link at each place. The links get service VLANs from 100 up.
pub fn watchlist<const N: usize>(vendor: Vendor, places: [Value; N]) -> Watchlist {
    let mut device = vendor.device();
    device.connect = CONNECT.parse().unwrap();
    Watchlist {
        device,
        links: (100..)
            .zip(places)
            .map(|(vlan, place)| watched_link(vlan, place))
            .collect(),
    }
}

pub fn two_tenants(edge: Vendor) -> Watchlist {
    watchlist(
        edge,
        [1000, 1001].map(|handoff| place(edge, handoff, &Value::Null)),
    )
}

pub fn place(edge: Vendor, handoff: u16, ipv6: &Value) -> Value {
    let downlink = format!("{}1", edge.port);
    json!({"connection": {"downlink": downlink, "vlan": 42, "handoffVlan": handoff, "peerIp": PEER, "ipv6": ipv6}})
}

/// Returns the subinterfaces of `two_tenants`, and one on the uplink, whose counters run in the
/// opposite direction.
pub fn subinterfaces(edge: Vendor) -> String {
    interface(1, &format!("{}1.1000", edge.port), true)
        + &interface(2, &format!("{}1.1001", edge.port), true)
        + &interface(3, &format!("{}.1000", edge.uplink), true)
}

pub async fn read<const N: usize>(
    snmp: Snmp,
    list: &Watchlist,
    timeout: Duration,
) -> Result<[Option<Reading>; N], Failure> {
    let sensors = Sensors::new(
        Access {
            timeout,
            ..Access::default()
        },
        None,
    )
    .unwrap()
    .with_snmp(Some(snmp));
    let mut readings = sensors.read(list).await?;
    Ok(std::array::from_fn(|n| readings.remove(&list.links[n].id)))
}

fn both_versions(snmpd: &Snmpd) -> [Snmp; 2] {
    [v2c(snmpd), v3(snmpd, USER, AUTH_PASSWORD, PRIVACY_PASSWORD)]
}

pub fn v2c(snmpd: &Snmpd) -> Snmp {
    Snmp::v2c(snmpd.port, COMMUNITY).unwrap()
}

fn v3(snmpd: &Snmpd, user: &str, auth: &str, privacy: &str) -> Snmp {
    Snmp::v3(
        snmpd.port,
        user,
        (AuthProtocol::Sha256, auth),
        (PrivProtocol::Aes128, privacy),
    )
    .unwrap()
}

/// Returns the counters that `interface` gives this index: first what the interface receives, which
/// goes to the cloud, and then what it sends.
pub fn counters(index: u64) -> [Counters; 2] {
    let small = 100 * index;
    let big = COUNTER_BASE + 100 * index;
    [(6, 7 + 8 + 9, 13, 14), (10, 11 + 12 + 13, 19, 20)].map(|(bytes, packets, drops, errors)| {
        Counters {
            bytes: Some(big + bytes),
            packets: Some(3 * big + packets),
            drops: Some(small + drops),
            errors: Some(small + errors),
        }
    })
}

pub fn levels(reading: &Reading) -> Vec<[Option<f64>; 2]> {
    reading
        .state
        .light
        .iter()
        .map(|light| [light.to_cloud_dbm, light.from_cloud_dbm])
        .collect()
}
