use serde_json::{Value, json};

use super::*;
use crate::{
    paths::{Parts, Path},
    resource::OtherPath,
};

/// What FRR's BFD makes at its default timers.
const IDLE: f64 = 2_200.0;
const BUSY: f64 = 16_000.0;

fn at(second: i64) -> Time {
    Time::from_timestamp_secs(second).unwrap()
}

fn connection(options: Value) -> Connection {
    let connection = json!({
        "trunk": "t", "vlan": 2, "handoff": null, "addresses": null, "peer_asn": 65001, "key": null,
        "access": {"type": "private", "static_routes": []}, "bgp_options": options,
    });
    serde_json::from_value(connection).unwrap()
}

fn established(received: &[&str]) -> LinkState {
    let state = json!({
        "linkUp": true, "gatewayBgpState": "Established", "received": received,
        "session": {"state": "Established", "prefixesReceived": received.len(), "prefixesAdvertised": 1, "bfdUp": true},
    });
    serde_json::from_value(state).unwrap()
}

/// The readings are 10 s apart, and the first rate ends at 10 s.
fn observed(rates: &[f64]) -> Observation {
    let sample = |(second, rate): (i64, &f64)| {
        let traffic = Traffic {
            to_cloud_bits_per_second: IDLE,
            from_cloud_bits_per_second: *rate,
        };
        (at(second), traffic)
    };
    Observation {
        state: established(&["172.16.0.0/24"]),
        read_at: at(10 * rates.len() as i64),
        traffic: (10..).step_by(10).zip(rates).map(sample).collect(),
    }
}

#[test]
fn traffic_has_left_after_two_current_rates_of_only_bgp_and_bfd() {
    let state = |options: Value, observation: Option<Observation>| {
        traffic_state(
            &connection(options),
            observation.as_ref(),
            OtherPath::Up,
            true,
        )
        .0
    };
    for (rates, expected) in [
        (&[BUSY, IDLE, IDLE][..], TrafficState::Quiet),
        (&[BUSY, IDLE], TrafficState::Carrying),
        (&[IDLE, BUSY], TrafficState::Carrying),
        (&[IDLE], TrafficState::Unknown),
    ] {
        assert_eq!(
            state(json!({}), Some(observed(rates))),
            expected,
            "{rates:?}"
        );
    }
    let after_reset = Observation {
        read_at: at(30),
        ..observed(&[IDLE, IDLE])
    };
    assert_eq!(state(json!({}), Some(after_reset)), TrafficState::Unknown);
    assert_eq!(state(json!({}), None), TrafficState::Unknown);
    let fast_bfd = json!({"bfd": {"intervalMs": 100}});
    assert_eq!(
        state(fast_bfd, Some(observed(&[BUSY, BUSY]))),
        TrafficState::Quiet
    );
}

#[test]
fn a_comparison_lists_what_got_worse_or_is_unread() {
    let lines = |before: Option<&LinkState>, now: Option<&LinkState>| -> Vec<_> {
        let found = differences(before, now).into_iter();
        found
            .map(|it| format!("{}: {} {}", it.what, it.before, it.now))
            .collect()
    };
    let trunk = |dbm: Option<f64>, members: u32| -> LinkState {
        let light = json!([{"port": "port1", "toCloudDbm": dbm}]);
        serde_json::from_value(json!({"light": light, "lagMembersUp": members})).unwrap()
    };
    let good = trunk(Some(-3.0), 2);
    assert!(lines(Some(&good), Some(&trunk(Some(-4.9), 2))).is_empty());
    assert_eq!(
        lines(Some(&good), Some(&trunk(Some(-9.0), 1))),
        [
            "LAG members up: 2 1",
            "light received on port1: -3.0 dBm -9.0 dBm"
        ]
    );
    assert_eq!(
        lines(Some(&good), Some(&trunk(None, 2))),
        ["light received on port1: -3.0 dBm unknown"]
    );
    let up = established(&["172.16.0.0/24"]);
    assert_eq!(
        lines(Some(&up), Some(&established(&[]))),
        ["IPv4 prefixes received: 1 0"]
    );
    assert_eq!(
        lines(Some(&up), Some(&LinkState::default())),
        [
            "link: up unknown",
            "IPv4 BGP: Established unknown",
            "gateway: up unknown"
        ]
    );
    assert!(lines(Some(&LinkState::default()), Some(&up)).is_empty());
    assert_eq!(lines(None, Some(&up)), ["reading: unknown read"]);
    assert_eq!(lines(Some(&up), None), ["reading: read unknown"]);
}

#[test]
fn a_failover_test_finds_when_the_traffic_moved_and_which_routes_were_missing() {
    let plain = connection(json!({}));
    let id = "other".parse().unwrap();
    let findings = |before: &[&str], own: &[f64], other: Option<&[f64]>| {
        let observation = other.map(observed);
        let path = Path {
            connection: &plain,
            parts: Parts::new(),
            reading: observation.as_ref().map(|it| &it.state),
            trunk_reading: None,
            is_undisturbed: true,
        };
        let others = [Candidate {
            id: &id,
            path,
            observation: observation.as_ref(),
        }];
        let mut findings = FailoverFindings::new(at(12), Some(established(before)));
        findings.observe(&plain, Some(&observed(own)), &others, at(15));
        findings
    };
    let same = ["172.16.0.0/24"];
    let leaving = [BUSY, BUSY, IDLE, IDLE];
    for (own, other, outcome, moved_at) in [
        (
            &leaving[..],
            Some(&[IDLE, BUSY, BUSY][..]),
            FailoverOutcome::Moved,
            Some(at(20)),
        ),
        (
            &leaving,
            Some(&[IDLE, IDLE, IDLE, BUSY]),
            FailoverOutcome::Moved,
            Some(at(40)),
        ),
        (
            &[IDLE; 3],
            Some(&[BUSY; 3]),
            FailoverOutcome::WasUnused,
            None,
        ),
        // The tenant began to send after the test did.
        (
            &[IDLE; 3],
            Some(&[IDLE, IDLE, BUSY]),
            FailoverOutcome::Moved,
            Some(at(30)),
        ),
        // The other path's busy rate began before the test.
        (
            &leaving,
            Some(&[BUSY, BUSY, IDLE]),
            FailoverOutcome::NoTraffic,
            None,
        ),
        (&leaving, None, FailoverOutcome::Unknown, None),
        (
            &[BUSY, BUSY, BUSY],
            Some(&leaving),
            FailoverOutcome::Stayed,
            None,
        ),
        (
            &[BUSY, IDLE],
            Some(&leaving),
            FailoverOutcome::Unknown,
            None,
        ),
    ] {
        let found = findings(&same, own, other);
        assert_eq!(
            (found.outcome, found.moved_at),
            (outcome, moved_at),
            "{own:?} {other:?}"
        );
        assert_eq!(found.had_all_routes, other.map(|_| true));
    }
    let shared = findings(&same, &leaving, Some(&[BUSY; 4]));
    assert!(
        shared
            .summary(at(15))
            .contains("within 6 s. It was busy before too")
    );
    let lacking = findings(
        &["172.16.0.0/24", "172.17.0.0/24"],
        &leaving,
        Some(&leaving),
    );
    assert_eq!(
        json!([lacking.had_all_routes, lacking.missing_prefixes]),
        json!([false, ["172.17.0.0/24"]])
    );
}
