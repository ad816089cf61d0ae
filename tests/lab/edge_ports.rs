//! Tests a customer on the edge's own port, a bandwidth limit, and a link with no tag and no BGP.

use std::time::Instant;

use serde_json::json;
use trunkline_tests::{
    connection_body,
    lab::{BlankRouter, Node},
    path,
};

use crate::{site::Site, two_pops::CLOUD_HOST};

const CLOUD_IP: &str = "10.9.0.1";
const PINGS: u64 = 400;
const PING_BYTES: u64 = 8000;

#[tokio::test(flavor = "multi_thread")]
async fn a_customer_on_the_edges_own_port_pings_and_is_held_to_its_limit() {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    site.lab.add_edge_port("own1").await;
    site.change_edge(|edge| edge["ports"] = json!([{"name": "own1", "transceiver": "25GBASE-SR"}]))
        .await;
    let mut body = cloud.trunk_body("lab");
    body["singlePortDirectJoint"]["transceiverType"] = "25GBASE-SR".into();
    let trunk = cloud.create(path::TRUNKS, body).await.succeeds().await;
    let connection = cloud.active_connection(&trunk, 42).await;
    let instance = cloud.active_instance(&[&connection]).await;
    let host = site.serve(&connection, CLOUD_HOST).await;
    let router = site.lab.blank_router(&["own1"]).await;
    site.paste(&router, &connection, "own1").await;
    let session = router.established(CLOUD_IP).await;
    router.reaches(CLOUD_HOST).await;

    let outbound = format!("-I 192.168.1.1 {CLOUD_HOST}");
    let directions = [
        (&router.node, &host.node, &*outbound),
        (&host.node, &router.node, "192.168.1.1"),
    ];
    let set_limit = async |mbps: u32| {
        let order = cloud.update(&connection, json!({"bandwidthLimitMbps": mbps}));
        order.await.succeeds().await;
    };
    set_limit(1).await;
    for (sender, receiver, target) in directions {
        const BURST_BYTES: f64 = 262_144.0;
        let start = Instant::now();
        let arrived = flood(sender, receiver, target).await;
        let allowed_bytes = BURST_BYTES + 125_000.0 * start.elapsed().as_secs_f64();
        let is_within_limit = (arrived * PING_BYTES) as f64 <= allowed_bytes;
        assert!(
            is_within_limit && (30..PINGS).contains(&arrived),
            "{arrived} reached {target}"
        );
    }
    set_limit(0).await;
    for (sender, receiver, target) in directions {
        assert_eq!(flood(sender, receiver, target).await, PINGS);
    }
    router.session(CLOUD_IP).await.assert_continues(&session);

    for resource in [&instance, &connection, &trunk] {
        cloud.delete(resource).await.succeeds().await;
    }
    let links = site.lab.edge.run("ls /sys/class/net | grep ^tl-").await;
    assert_eq!(links.trim(), "tl-void");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_link_with_no_tag_and_no_bgp_shares_its_port_with_an_ordinary_one() {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let trunk = cloud.active_trunk("lab").await;
    let plain = json!({
        "trunkConnectionId": trunk.id, "untagged": true, "bgpOptions": {"disabled": true},
        "ipv4Peering": {"peeringSubnet": "198.51.100.64/30", "cloudIp": "198.51.100.65", "peerIp": "198.51.100.66"},
        "ipv4StaticRoutes": [{"prefix": BlankRouter::LAN}],
    });
    let plain = cloud.create(path::PRIVATE, plain).await.succeeds().await;
    let order = cloud.create(path::PRIVATE, connection_body(&trunk, 42));
    let tagged = order.await.succeeds().await;
    cloud.active_instance(&[&plain]).await;
    site.serve(&plain, CLOUD_HOST).await;
    let router = site.lab.blank_router(&["port1"]).await;
    for connection in [&plain, &tagged] {
        site.paste(&router, connection, "port1").await;
    }
    router.reaches(CLOUD_HOST).await;
    router.established(CLOUD_IP).await;
    let neighbors = site.lab.edge.show("bgp vrf tl-v1000 neighbors").await;
    assert!(neighbors["198.51.100.66"].is_null(), "{neighbors}");

    let _monapp = site.monapp(5).await;
    cloud.diagnosis(&plain, "HEALTHY").await;
}

/// Sends far more than 1 Mbit/s, and returns how many of the pings arrived.
async fn flood(sender: &Node, receiver: &Node, target: &str) -> u64 {
    let count = async || {
        let script = "nstat -asz IcmpInEchos | awk '/^Icmp/ { print $2 }'";
        receiver.run(script).await.trim().parse::<u64>().unwrap()
    };
    let before = count().await;
    let ping = format!("ping -nq -W 1 -i 0.005 -c {PINGS} -s {PING_BYTES} {target} || true");
    sender.run(&ping).await;
    count().await - before
}
