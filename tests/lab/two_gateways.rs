//! Tests that an edge with two uplinks carries traffic through the death of either gateway.

use std::time::Duration;

use serde_json::json;
use trunkline_tests::lab::{BlankRouter, Node, eventually};

use crate::{
    site::Site,
    two_pops::{CLOUD_HOST, CLOUD_PREFIX},
};

const CLOUD_IP: &str = "10.9.0.1";

#[tokio::test(flavor = "multi_thread")]
async fn traffic_survives_the_death_of_either_gateway() {
    lose_each_gateway().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, which `make lab-bench` runs"]
async fn the_outage_after_the_death_of_one_of_two_gateways() {
    const TARGET: Duration = Duration::from_secs(3);
    let outages = lose_each_gateway().await;
    println!("The first gateway dead, and then the second (target {TARGET:?}): {outages:.2?}");
    assert!(outages.iter().all(|outage| *outage < TARGET));
}

/// Returns the longest time without an answer to a ping, for each gateway.
async fn lose_each_gateway() -> Vec<Duration> {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let second = site.lab.add_second_gateway().await;
    site.change_edge(|edge| {
        edge.as_object_mut().unwrap().remove("uplink");
        edge["uplinks"] = json!(["up0", "up1"]);
    })
    .await;
    let trunk = cloud.active_trunk("lab").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    cloud.active_instance(&[&connection]).await;
    let handoffs = site.handoffs(&connection).await;
    let gateways = [(&site.lab.gateway, &handoffs[0]), (&second, &handoffs[1])];
    let host = site.lab.host_behind_both(gateways, CLOUD_HOST).await;
    let router = site.lab.blank_router(&["port1"]).await;
    site.paste(&router, &connection, "port1").await;
    let session = router.established(CLOUD_IP).await;

    let mut outages = Vec::new();
    let survivors = [("tl-g1000", "eth1"), ("tl-h1000", "eth0")];
    for ((gateway, _), (uplink, host_link)) in gateways.into_iter().zip(survivors) {
        routes_take(&site, &["tl-g1000", "tl-h1000"], &host, &["eth0", "eth1"]).await;
        site.lab.edge.has_fast_bfd(3).await;
        host.has_fast_bfd(2).await;
        let pinging = router.keep_pinging(CLOUD_HOST).await;
        gateway.drop_frames("eth0 cloud0").await;
        routes_take(&site, &[uplink], &host, &[host_link]).await;
        pinging.resumes().await;
        outages.push(pinging.longest_silence().await);
        pinging.stop().await;
        gateway.pass_frames("eth0 cloud0").await;
    }
    router.session(CLOUD_IP).await.assert_continues(&session);

    for (gateway, handoff) in gateways {
        gateway.remove_handoff(handoff).await;
    }
    eventually("the edge announces nothing", async || {
        router.paths_to(CLOUD_PREFIX).await.is_empty()
    })
    .await;
    outages
}

/// Waits until the edge sends to the cloud, and the host to the tenant, over exactly these links.
async fn routes_take(site: &Site, uplinks: &[&str], host: &Node, host_links: &[&str]) {
    let to_cloud = format!("{CLOUD_PREFIX} vrf tl-v1000");
    eventually(
        &format!("{uplinks:?} and {host_links:?} are used"),
        async || {
            site.lab.edge.links_towards(&to_cloud).await == uplinks
                && host.links_towards(BlankRouter::LAN).await == host_links
        },
    )
    .await;
}
