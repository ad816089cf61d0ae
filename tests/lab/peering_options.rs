//! Tests a connection's routing options between a real edge and a router that has only the generated
//! config.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{
    lab::{BlankRouter, eventually},
    path, refused,
};

use crate::{
    site::Site,
    two_pops::{CLOUD_HOST, CLOUD_PREFIX},
};

/// The first address that the cloud allots.
const CLOUD_IP: &str = "169.254.64.1";

#[tokio::test(flavor = "multi_thread")]
async fn each_option_takes_effect_and_leaves_nothing_behind() {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let edge = &site.lab.edge;
    let trunk = cloud.active_trunk("lab").await;
    let options = json!({"localAsn": 64999, "standby": true, "prefixLimit": 2, "bfd": {"intervalMs": 400, "multiplier": 5}});
    let body = json!({"trunkConnectionId": trunk.id, "ipv4Peering": {"peerBgpAsn": 65001}, "bgpOptions": options});
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let instance = cloud.active_instance(&[&connection]).await;
    site.serve(&connection, CLOUD_HOST).await;
    let router = site.lab.blank_router(&["port1"]).await;
    site.paste(&router, &connection, "port1").await;
    let session = router.established(CLOUD_IP).await;
    router.reaches(CLOUD_HOST).await;
    let route = router
        .node
        .show(&format!("bgp ipv4 unicast {CLOUD_PREFIX}"))
        .await;
    assert_eq!(
        route["paths"][0]["aspath"]["string"],
        "64999 64999 64999 64999"
    );

    let set = async |options: Value| {
        let order = cloud
            .update(&connection, json!({"bgpOptions": options}))
            .await;
        order.succeeds().await;
    };
    tenant_sees_timers(&router, [400, 5]).await;
    set(json!({"bfd": {"multiplier": 0}})).await;
    tenant_sees_timers(&router, [400, 3]).await;
    set(json!({"bfd": {"intervalMs": 0}})).await;
    tenant_sees_timers(&router, [300, 3]).await;
    router.session(CLOUD_IP).await.assert_continues(&session);

    let neighbor = async || edge.show("bgp vrf tl-v1000 neighbors").await["169.254.64.2"].take();
    let more: String = (1..=4)
        .map(|n| format!("network 172.16.{n}.0/24\n"))
        .collect();
    let announce = format!(
        "ip prefix-list CLOUD-169-254-64-1-OUT permit 172.16.0.0/16 le 24
         router bgp 65001\nno bgp network import-check\naddress-family ipv4 unicast\n{more}"
    );
    router.node.configure(&announce).await;
    eventually("the limit closes the session", async || {
        neighbor().await["prefixesConfigExceedMax"] == true
    })
    .await;
    set(json!({"prefixLimit": 0, "localAsn": 0})).await;
    site.paste(&router, &connection, "port1").await;
    eventually("all five prefixes pass", async || {
        site.lab.gateway_learned(1000).await.len() == 5
    })
    .await;

    for (options, cause) in [
        (json!({"trackStaticRoutes": true}), "FRR before 9.1"),
        (json!({"ttlSecurity": true}), "multihop BFD"),
    ] {
        let body = json!({"bgpOptions": options});
        let reply = cloud.tenant.patch(&connection.to_string(), &body).await;
        assert!(refused(reply, Reason::NotSupported).message.contains(cause));
    }
    set(json!({"ttlSecurity": true, "bfd": {"disabled": true}})).await;
    let dropped = "nstat -asz TcpExtTCPMinTTLDrop | awk '/^Tcp/ { print $2 }'";
    eventually("the edge drops BGP that has a low TTL", async || {
        edge.run(dropped).await.trim() != "0"
    })
    .await;
    let without_bfd = format!("router bgp 65001\nno neighbor {CLOUD_IP} bfd");
    router.node.configure(&without_bfd).await;
    site.paste(&router, &connection, "port1").await;
    eventually("the session is up with GTSM", async || {
        let neighbor = neighbor().await;
        neighbor["bgpState"] == "Established" && neighbor["peerBfdInfo"].is_null()
    })
    .await;
    router.reaches(CLOUD_HOST).await;

    set(json!({"ttlSecurity": false, "bfd": {"disabled": false, "multiplier": 9}})).await;
    for resource in [&instance, &connection] {
        cloud.delete(resource).await.succeeds().await;
    }
    let running = edge.run("vtysh -c 'show running-config'").await;
    assert!(!running.contains("profile"), "{running}");
}

/// Waits until the edge's BFD packets carry this interval and this multiplier.
async fn tenant_sees_timers(router: &BlankRouter, timers: [u32; 2]) {
    eventually(&format!("the edge's BFD has {timers:?}"), async || {
        let peer = &router.node.show("bfd peers").await[0];
        json!([
            peer["remote-receive-interval"],
            peer["remote-detect-multiplier"]
        ]) == json!(timers)
    })
    .await;
}
