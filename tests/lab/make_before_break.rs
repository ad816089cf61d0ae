//! Tests that a trunk moves to a port that was cabled beforehand, and keeps its session.

use std::time::Duration;

use serde_json::json;

use crate::{site::Site, two_pops::CLOUD_HOST};

const CLOUD_IP: &str = "10.9.0.1";

#[tokio::test(flavor = "multi_thread")]
async fn a_cut_over_keeps_the_session() {
    move_between(&["port2"]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, which `make lab-bench` runs"]
async fn the_outage_after_a_cut_over() {
    const TARGET: Duration = Duration::from_secs(1);
    let outages = move_between(&["port2", "port1", "port2"]).await;
    println!("Three cut-overs (target {TARGET:?}): {outages:.2?}");
    assert!(outages.iter().all(|outage| *outage < TARGET));
}

/// Moves a trunk from `port1` to each of these ports in turn. Returns the longest time without an
/// answer to a ping, for each move.
async fn move_between(ports: &[&str]) -> Vec<Duration> {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let trunk = cloud.active_trunk("lab").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    cloud.active_instance(&[&connection]).await;
    site.serve(&connection, CLOUD_HOST).await;
    let router = site.lab.blank_router(&["port1", "port2"]).await;
    let bridge_both = "ip link add name br0 type bridge
        for port in port1 port2; do ip link set dev $port master br0 up; done";
    router.paste(bridge_both).await;
    site.paste(&router, &connection, "br0").await;
    let session = router.established(CLOUD_IP).await;
    router.reaches(CLOUD_HOST).await;

    let mut outages = Vec::new();
    for port in ports {
        let pinging = router.keep_pinging(CLOUD_HOST).await;
        let wishes = json!({"portNames": [port], "makeBeforeBreak": true});
        for (verb, body) in [("relocate", wishes), ("cutOver", json!({}))] {
            let order = cloud.post_staff_verb(&trunk, verb, body).await;
            order.succeeds().await;
        }
        pinging.resumes().await;
        outages.push(pinging.longest_silence().await);
        pinging.stop().await;
        let members = site.lab.access.run("ls /sys/class/net/tl-b100/brif").await;
        assert_eq!(
            Vec::from_iter(members.split_whitespace()),
            [port, "tl-s100"]
        );
    }
    router.session(CLOUD_IP).await.assert_continues(&session);
    outages
}
