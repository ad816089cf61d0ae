//! Checks that any one server and any one agent are enough.

use std::time::Duration;

use rustix::process::Signal;
use trunkline_tests::{Layout, Order, eventually, path};

#[tokio::test]
async fn agents_and_clients_move_to_whichever_server_is_left() {
    let mut zones = Layout::of(3).with_short_timeouts().start().await;
    for survivor in [2, 0, 1] {
        if zones.servers[survivor].exit_status().is_some() {
            zones.restart_server(survivor).await;
        }
        for zone in (0..3).filter(|zone| *zone != survivor) {
            zones.servers[zone].stop(Signal::KILL).await;
        }
        zones.active_trunk("ams-1").await;
    }
    zones.assert_invariants().await;
}

#[tokio::test]
async fn an_order_sent_to_a_frozen_server_and_then_to_another_is_made_once() {
    let mut zones = Layout::of(2).with_short_timeouts().start().await;
    // The remaining agent prefers the server that is about to be frozen.
    zones.agents[1].stop(Signal::TERM).await;
    zones.servers[0].signal(Signal::STOP);
    let support = zones
        .preferring_server(0)
        .support
        .with_timeouts(Duration::from_secs(2), Duration::from_secs(60));
    let operation = support
        .post(path::TRUNKS, &zones.trunk_body("ams-1"))
        .await
        .unwrap();
    Order::new(&support, path::TRUNKS, &operation)
        .succeeds()
        .await;

    zones.servers[0].signal(Signal::CONT);
    zones.through_server(0).active_trunk("fra-1").await;
    // Before it stops, the server handles the requests that reached it while it was frozen.
    assert!(zones.servers[0].stop(Signal::TERM).await.success());
    assert_eq!(zones.database.count("operations").await, 2);
    zones.assert_invariants().await;
}

#[tokio::test]
async fn a_killed_agents_clusters_pass_to_another_under_a_higher_epoch() {
    let mut zones = Layout::of(2).with_short_timeouts().start().await;
    zones.active_trunk("ams-1").await;
    let holder = zones.lease_holder("ams-1-a").await;
    let marker = |zones: &trunkline_tests::Zones| zones.device("ams-edge-1").marker;
    let before = marker(&zones).unwrap();

    zones.agents[holder].stop(Signal::KILL).await;
    eventually("the other agent holds it", async || {
        zones.lease_holder("ams-1-a").await != holder
    })
    .await;
    zones.active_trunk("ams-1").await;
    assert!(marker(&zones).unwrap().epoch > before.epoch);
    zones.assert_invariants().await;
}
