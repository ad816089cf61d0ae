//! Tests that each combination of readings gives the right verdict and advice.

use serde_json::{Value, json};

use super::{Layer::*, Verdict::*, *};
use crate::{config::TrunkKind, telemetry::LinkState};

const LAG: TrunkKind = TrunkKind::Lag { members: 2 };

fn from_json<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The reading of a trunk whose ports receive these light levels, in dBm.
fn ports(up: bool, members_up: Option<u32>, levels: &[f64]) -> Value {
    let light =
        |(n, dbm)| json!({"port": format!("port{n}"), "toCloudDbm": dbm, "fromCloudDbm": -2.0});
    json!({"linkUp": up, "lagMembersUp": members_up, "light": Value::from_iter((1..).zip(levels).map(light))})
}

fn up(received: u32, advertised: u32) -> Value {
    json!({"state": "Established", "prefixesReceived": received, "prefixesAdvertised": advertised, "bfdUp": true})
}

fn down(cause: &str) -> Value {
    json!({"state": "Active", "downCause": cause})
}

#[track_caller]
fn check(diagnosis: Diagnosis, verdict: Verdict, expected_text: &str) {
    let text = format!("{} {}", diagnosis.summary, diagnosis.advice);
    assert!(
        diagnosis.verdict == verdict && text.contains(expected_text),
        "expected {verdict:?} and {expected_text:?}: {diagnosis:?}"
    );
    assert!(
        diagnosis.summary.ends_with('.') && !diagnosis.summary.contains(". "),
        "{diagnosis:?}"
    );
    assert!(
        verdict == Healthy || !diagnosis.advice.is_empty(),
        "{diagnosis:?}"
    );
}

#[test]
fn a_trunk_names_its_first_broken_layer() {
    use TrunkKind::{Partner, SinglePort};
    let laser_off = json!({"linkUp": false, "light": [{"port": "port1", "toCloudDbm": -40.0, "fromCloudDbm": -40.0}]});
    for (kind, reading, verdict, expected_text) in [
        (SinglePort, Value::Null, Unknown, "no recent reading"),
        (SinglePort, json!({}), Unknown, "no recent reading"),
        (SinglePort, ports(true, None, &[-3.0]), Healthy, "is up"),
        (SinglePort, ports(true, None, &[-40.0]), Healthy, "is up"),
        (
            SinglePort,
            ports(false, None, &[-40.0]),
            Broken(Light),
            "No light from your side arrives on port1",
        ),
        (
            SinglePort,
            ports(false, None, &[-25.0]),
            Broken(Light),
            "too weak",
        ),
        (SinglePort, laser_off, Broken(Light), "cloud's side"),
        (
            SinglePort,
            ports(false, None, &[-3.0]),
            Broken(Link),
            "speed",
        ),
        (SinglePort, ports(false, None, &[]), Broken(Link), "cabled"),
        (LAG, ports(true, Some(2), &[-3.0, -3.0]), Healthy, "is up"),
        (
            LAG,
            ports(false, Some(0), &[-40.0, -40.0]),
            Broken(Light),
            "port1, port2",
        ),
        (
            LAG,
            ports(false, Some(0), &[-3.0, -40.0]),
            Broken(Link),
            "LACP",
        ),
        (
            LAG,
            ports(true, Some(1), &[-3.0, -40.0]),
            Broken(Light),
            "arrives on port2.",
        ),
        (
            LAG,
            ports(true, Some(1), &[-3.0, -3.0]),
            Broken(Link),
            "1 of its 2",
        ),
        (
            Partner,
            ports(false, None, &[]),
            Broken(Link),
            "Tell the partner",
        ),
    ] {
        let reading: Option<LinkState> = from_json(reading);
        let facts = TrunkFacts {
            reading: reading.as_ref(),
            kind,
            suspended: false,
        };
        check(diagnose_trunk(&facts), verdict, expected_text);
        check(
            diagnose_trunk(&TrunkFacts {
                suspended: true,
                ..facts
            }),
            Broken(Link),
            "suspended",
        );
    }
}

#[test]
fn a_connection_names_its_first_broken_layer() {
    type Edit = fn(&mut ConnectionFacts);
    let lit = ports(true, None, &[-3.0]);
    let dark = ports(false, None, &[-40.0]);
    let halved = ports(true, Some(1), &[]);
    let silent = json!({"address": "10.9.0.2"});
    let heard = json!({"address": "10.9.0.2", "mac": "02:00:00:00:00:01"});
    let v4 = |session: Value, neighbor: &Value| json!({"linkUp": true, "session": session, "neighbor": neighbor});
    let both = |ipv4: Value, ipv6: Value, mac: Option<&str>| json!({"session": ipv4, "ipv6Session": ipv6, "ipv6Neighbor": {"address": "fd00:9::2", "mac": mac}});
    let good = v4(up(1, 1), &heard);
    let mac = Some("02:00:00:00:00:01");
    let plain: Edit = |_| {};
    let dual: Edit = |facts| {
        facts.ipv6 = from_json(
            json!({"subnet": "fd00:9::/126", "peerIp": "fd00:9::2", "cloudIp": "fd00:9::1"}),
        );
    };
    let lag: Edit = |facts| facts.trunk.kind = LAG;
    let public: Edit = |facts| facts.routing = Routing::Public;
    let with = |mut reading: Value, field: &str, value: Value| {
        reading[field] = value;
        reading
    };
    let no_gateway = with(good.clone(), "gatewayBgpState", json!("Active"));
    let cases: Vec<(&Value, Value, Edit, Verdict, &str)> = vec![
        (
            &lit,
            no_gateway.clone(),
            plain,
            Broken(Gateway),
            "BGP session between the cloud's router and its gateway",
        ),
        (
            &lit,
            no_gateway.clone(),
            public,
            Broken(Gateway),
            "cloud's side",
        ),
        (
            &lit,
            no_gateway,
            |facts| facts.routing = Routing::Detached,
            Broken(Routes),
            "no routing instance",
        ),
        (
            &lit,
            with(good.clone(), "handoffLinkUp", json!(false)),
            plain,
            Broken(Gateway),
            "The link from",
        ),
        (
            &lit,
            with(good.clone(), "gatewayBgpState", Value::Null),
            plain,
            Unknown,
            "the cloud's gateway",
        ),
        (
            &lit,
            with(
                both(up(1, 1), up(1, 1), mac),
                "ipv6GatewayBgpState",
                json!("Idle"),
            ),
            dual,
            Broken(Gateway),
            "BGP",
        ),
        (&lit, good.clone(), plain, Healthy, "established"),
        (&Value::Null, good.clone(), plain, Healthy, "established"),
        (
            &lit,
            json!({"session": {"state": "Established", "bfdUp": false}}),
            plain,
            Healthy,
            "BFD is not up",
        ),
        (
            &lit,
            Value::Null,
            plain,
            Unknown,
            "no recent reading of the IPv4",
        ),
        (&dark, Value::Null, plain, Broken(Light), "No light"),
        (
            &dark,
            v4(down("WRONG_ASN"), &silent),
            |facts| facts.failover_test = true,
            Broken(Light),
            "No light",
        ),
        (
            &lit,
            v4(down("SHUTDOWN"), &silent),
            |facts| facts.trunk.suspended = true,
            Broken(Link),
            "suspended",
        ),
        (
            &lit,
            json!({"linkUp": false}),
            plain,
            Broken(Link),
            "cloud's side",
        ),
        (
            &lit,
            v4(down("WRONG_ASN"), &silent),
            plain,
            Broken(Arp),
            "10.9.0.2/30 on an interface with the 802.1Q tag 42",
        ),
        (
            &lit,
            v4(down("OTHER"), &silent),
            |facts| facts.trunk.kind = TrunkKind::Partner,
            Broken(Arp),
            "the partner",
        ),
        (&lit, v4(up(1, 1), &silent), plain, Healthy, "established"),
        (
            &lit,
            v4(down("WRONG_ASN"), &heard),
            plain,
            Broken(Bgp),
            "be AS 65001, and must expect AS 64999 at 10.9.0.1",
        ),
        (
            &lit,
            v4(down("PREFIX_LIMIT"), &silent),
            plain,
            Broken(Bgp),
            "more than 500",
        ),
        (
            &lit,
            v4(down("SHUTDOWN"), &silent),
            plain,
            Broken(Bgp),
            "The cloud has shut down",
        ),
        (
            &lit,
            Value::Null,
            |facts| facts.failover_test = true,
            Broken(Bgp),
            "failover test keeps",
        ),
        (
            &lit,
            v4(down("OTHER"), &Value::Null),
            plain,
            Broken(Bgp),
            "no MD5 key",
        ),
        (
            &lit,
            v4(down("OTHER"), &heard),
            |facts| facts.has_key = true,
            Broken(Bgp),
            "the connection's MD5 key",
        ),
        (
            &lit,
            v4(up(1, 0), &heard),
            |facts| facts.routing = Routing::Detached,
            Broken(Routes),
            "no routing instance",
        ),
        (
            &lit,
            good.clone(),
            |facts| {
                facts.routing = Routing::Attached {
                    unannounced: &crate::net::Prefix::PRIVATE[1..3],
                }
            },
            Broken(Routes),
            "not announced: 172.16.0.0/12, 192.168.0.0/16.",
        ),
        (
            &lit,
            v4(up(1, 0), &heard),
            plain,
            Broken(Routes),
            "Add your subnets",
        ),
        (
            &lit,
            v4(up(1, 0), &heard),
            public,
            Broken(Routes),
            "allow the services",
        ),
        (
            &lit,
            v4(up(0, 1), &heard),
            plain,
            Broken(Routes),
            "export policy",
        ),
        (
            &lit,
            v4(up(0, 1), &heard),
            public,
            Broken(Routes),
            "exactly the prefixes",
        ),
        (
            &lit,
            v4(up(0, 1), &heard),
            |facts| facts.has_static_routes = true,
            Healthy,
            "established",
        ),
        (
            &halved,
            v4(down("WRONG_ASN"), &heard),
            lag,
            Broken(Bgp),
            "wrong ASN",
        ),
        (&halved, good.clone(), lag, Broken(Link), "1 of its 2"),
        (&lit, good, dual, Unknown, "no recent reading of the IPv6"),
        (
            &lit,
            both(up(1, 1), up(1, 1), mac),
            dual,
            Healthy,
            "established",
        ),
        (
            &lit,
            both(up(0, 0), up(1, 1), mac),
            dual,
            Healthy,
            "established",
        ),
        (
            &lit,
            both(up(1, 1), down("OTHER"), None),
            dual,
            Broken(Arp),
            "neighbor discovery for fd00:9::2",
        ),
        (
            &lit,
            both(down("WRONG_ASN"), down("OTHER"), None),
            dual,
            Broken(Bgp),
            "IPv4 BGP session failed",
        ),
        (
            &lit,
            both(up(1, 1), down("OTHER"), mac),
            dual,
            Broken(Bgp),
            "from fd00:9::2 as AS 65001 with fd00:9::1",
        ),
        (
            &lit,
            both(up(1, 1), up(0, 1), mac),
            dual,
            Broken(Routes),
            "no IPv6 prefix",
        ),
    ];
    for (trunk, mut reading, edit, verdict, expected_text) in cases {
        // The gateway's sessions are up unless a case says otherwise.
        if let Some(fields) = reading.as_object_mut() {
            for session in ["gatewayBgpState", "ipv6GatewayBgpState"] {
                fields.entry(session).or_insert(json!("Established"));
            }
        }
        let trunk: Option<LinkState> = from_json(trunk.clone());
        let reading: Option<LinkState> = from_json(reading);
        let mut facts = ConnectionFacts {
            trunk: TrunkFacts {
                reading: trunk.as_ref(),
                kind: TrunkKind::SinglePort,
                suspended: false,
            },
            reading: reading.as_ref(),
            failover_test: false,
            vlan: from_json(json!(42)),
            ipv4: from_json(
                json!({"subnet": "10.9.0.0/30", "peerIp": "10.9.0.2", "cloudIp": "10.9.0.1"}),
            ),
            ipv6: None,
            peer_asn: from_json(json!(65001)),
            cloud_asn: from_json(json!(64999)),
            options: Default::default(),
            has_key: false,
            has_static_routes: false,
            routing: Routing::Attached { unannounced: &[] },
        };
        edit(&mut facts);
        check(diagnose_connection(&facts), verdict, expected_text);
    }
}
