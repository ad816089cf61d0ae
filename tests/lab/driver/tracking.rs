//! Tests that routes end with their next hop, on FRR 8.4 and after an upgrade to FRR 10.

use trunkline_domain::{
    diagnosis::{Layer, Verdict},
    handoff::HANDOFFS,
};

use super::{readings::Reader, *};

#[tokio::test]
async fn routes_follow_their_next_hop_on_both_versions_of_frr() {
    let mut testbed = Testbed::start().await;
    let tenant = testbed.one_tenant("key").await;
    // These routes cover the beacon, and must not stand in for it.
    tenant.announce(&["0.0.0.0/0", "128.0.0.0/1"]).await;
    a_dead_gateway_is_not_announced(&testbed, &tenant).await;
    a_gateway_without_the_beacon_is_diagnosed(&testbed, &tenant).await;

    let connection = testbed.connection(1000);
    connection.reach = from_json(json!({"private": {"staticRoutes": ["172.16.0.0/16"]}}));
    connection.bgp_options =
        from_json(json!({"trackStaticRoutes": true, "bfd": {"multiplier": 4}}));
    let refusal = testbed.try_deploy(false).await.unwrap_err();
    assert!(refusal.message.contains("FRR 9.1"), "{refusal}");

    testbed.lab.upgrade_frr().await;
    let running = testbed.lab.edge.run("vtysh -c 'show running-config'").await;
    assert!(
        running.contains("frr version 10.") && running.contains("no bgp enforce-first-as"),
        "{running}"
    );
    let second = CustomerPlan::new(Joint::Port("port1".into()), 43);
    testbed.add_connection(1001, 100, &second);
    testbed.deploy().await;
    assert_eq!(testbed.deploy().await, "");
    testbed.lab.customer(second).await.established().await;
    a_dead_gateway_is_not_announced(&testbed, &tenant).await;
    a_dead_peer_loses_its_static_route(&testbed, &tenant).await;
    for bfd in [json!({}), json!({"intervalMs": 400})] {
        testbed.connection(1000).bgp_options.bfd = from_json(bfd);
        let commands = testbed.deploy().await;
        assert!(
            commands.contains("ip route") && !commands.contains("no ip route"),
            "{commands}"
        );
    }

    testbed.config = empty_config(&testbed.lab);
    testbed.deploy().await;
    let running = testbed.lab.edge.run("vtysh -c 'show running-config'").await;
    assert!(!running.contains("tl-"), "{running}");
    testbed
        .lab
        .edge
        .run("kill -9 $(cat /run/frr/mgmtd.pid)")
        .await;
    let failure = testbed.try_deploy(false).await.unwrap_err();
    assert!(
        failure.message.contains("mgmtd is not running"),
        "{failure}"
    );
}

async fn a_dead_gateway_is_not_announced(testbed: &Testbed, tenant: &Customer) {
    learns(tenant, &[CLOUD_PREFIX]).await;
    let session = tenant.established().await;
    let Lab { edge, gateway, .. } = &testbed.lab;
    eventually("the gateway has BFD", async || {
        let neighbors = edge.show("bgp vrf tl-v1000 neighbors").await;
        neighbors["169.254.255.2"]["peerBfdInfo"]["status"] == "Up"
    })
    .await;
    // The edge's link stays up, and BGP's hold time is longer than the test waits. So only BFD can
    // tell.
    gateway.run("ip link set dev handoff1000 down").await;
    learns(tenant, &[]).await;
    gateway.run("ip link set dev handoff1000 up").await;
    tenant.reaches(CLOUD_HOST).await;
    assert_never_reset(tenant, &session).await;
}

async fn a_gateway_without_the_beacon_is_diagnosed(testbed: &Testbed, tenant: &Customer) {
    let family = format!("router bgp {CLOUD_ASN} vrf vrf1000\naddress-family ipv4 unicast");
    let beacon = format!("network {}/32", HANDOFFS[0].beacon);
    let gateway = &testbed.lab.gateway;
    gateway.configure(&format!("{family}\nno {beacon}")).await;
    learns(tenant, &[]).await;
    Reader::new(testbed, 1000)
        .diagnoses(testbed, Verdict::Broken(Layer::Gateway), "no sign of life")
        .await;
    gateway.configure(&format!("{family}\n{beacon}")).await;
}

async fn a_dead_peer_loses_its_static_route(testbed: &Testbed, tenant: &Customer) {
    let all = [
        "0.0.0.0/0",
        "128.0.0.0/1",
        "172.16.0.0/16",
        "192.168.1.0/24",
    ];
    testbed.gateway_learns(1000, &all).await;
    tenant.node.run("ip link set dev wan down").await;
    testbed.gateway_learns(1000, &[]).await;
    tenant.node.run("ip link set dev wan up").await;
    testbed.gateway_learns(1000, &all).await;
}
