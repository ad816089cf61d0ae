//! Follows one link through its life. Its tenant uses nothing but the generated config.

use trunkline_device::FailureKind;
use trunkline_domain::{
    config::{DrainConfig, TrunkConfig},
    diagnosis::{Layer, Verdict},
    telemetry::DownCause,
};
use trunkline_tests::lab::CloudHost;

use super::{readings::Reader, *};

const CLOUD_IP: &str = "10.9.0.1";
/// The address has a single zero group, which FRR must spell as it is spelled here.
const CLOUD_IPV6: &str = "2001:db8:0:9:9:9:9:1";
const PEER_IPV6: &str = "2001:db8:0:9:9:9:9:2";
const CLOUD_IPV6_HOST: &str = "2001:db8:c::10";
const CLOUD_IPV6_PREFIX: &str = "2001:db8:c::/48";

#[tokio::test]
async fn a_pasted_config_gains_ipv6_and_a_port_and_its_faults_are_named() {
    let mut testbed = Testbed::start().await;
    let key = Some("$(id)`id`'!#|;END".to_owned());
    testbed.add_trunk(100, json!({"lag": ["port2", "port3"]}));
    testbed.add_connection(
        1000,
        100,
        &CustomerPlan {
            key,
            ..CustomerPlan::new(Joint::Port("port2".into()), 42)
        },
    );
    testbed.attach(1000, &[CLOUD_PREFIX]);
    testbed.deploy().await;
    let host = testbed.lab.cloud_host(1000, CLOUD_HOST).await;
    let router = testbed.lab.blank_router(&["port2", "port3", "port4"]).await;
    let reader = Reader::new(&testbed, 1000);
    reader
        .diagnoses(&testbed, Verdict::Broken(Layer::Link), "No port of the LAG")
        .await;

    router.paste(&customer_config(&testbed.config, 1000)).await;
    router.reaches(CLOUD_HOST).await;
    let session = router.established(CLOUD_IP).await;
    assert!(
        router.pings(&format!("-M do -s 8882 {CLOUD_HOST}")).await,
        "8910 bytes do not pass"
    );

    ipv6_comes_up(&mut testbed, &router, &host).await;
    ipv6_opens_nothing_else(&testbed, &router).await;
    the_looking_glass_shows_the_routes(&testbed, &router, &reader).await;
    members_come_and_go(&mut testbed, &router, &reader).await;
    a_drain_marks_ipv6_routes_too(&mut testbed, &router).await;
    router.session(CLOUD_IP).await.assert_continues(&session);

    a_suspended_trunk_carries_nothing(&mut testbed, &router, &reader).await;
    wrong_settings_are_named(&mut testbed, &router, &reader).await;

    let session = router.established(CLOUD_IP).await;
    testbed.connection(1000).ipv6 = None;
    testbed.deploy().await;
    let left = testbed
        .lab
        .edge
        .run("ip -6 -oneline address show; ip -6 route show table all")
        .await;
    assert!(!left.contains("tl-"), "{left}");
    router.session(CLOUD_IP).await.assert_continues(&session);

    router.set_cables(&["port3", "port4"], false).await;
    reader
        .diagnoses(&testbed, Verdict::Broken(Layer::Link), "No port of the LAG")
        .await;
    testbed.remove_everything_without_trace().await;
}

async fn ipv6_comes_up(testbed: &mut Testbed, router: &BlankRouter, host: &CloudHost) {
    testbed.connection(1000).ipv6 = from_json(
        json!({"subnet": "2001:db8:0:9:9:9:9:0/126", "cloudIp": CLOUD_IPV6, "peerIp": PEER_IPV6}),
    );
    testbed
        .config
        .attachments
        .get_mut(&parse("1000"))
        .unwrap()
        .ipv6_prefixes = [parse(CLOUD_IPV6_PREFIX)].into();

    // An edge that is not set up for IPv6 rejects this one change, so that other tenants' changes
    // are not held up.
    testbed
        .lab
        .edge
        .run("ip -6 rule add pref 0 table local")
        .await;
    let failure = testbed.try_deploy(false).await.unwrap_err();
    assert!(
        failure.kind == FailureKind::Rejected && failure.message.contains("ip -6 rule del pref 0"),
        "{failure}"
    );
    testbed.lab.edge.run("ip -6 rule del pref 0").await;

    testbed.deploy().await;
    host.add_ipv6(CLOUD_IPV6_HOST).await;
    router.paste(&customer_config(&testbed.config, 1000)).await;
    router.reaches(CLOUD_IPV6_HOST).await;
    router.established(CLOUD_IPV6).await;
    assert!(
        router
            .pings(&format!("-M do -s 8862 {CLOUD_IPV6_HOST}"))
            .await,
        "8910 bytes do not pass"
    );
    assert_eq!(testbed.deploy().await, "");

    let filters = testbed
        .lab
        .access
        .run("tc -s filter show dev tl-s100 egress")
        .await;
    for allowance in ["ip_proto icmpv6", "ip_proto udp"] {
        let mut filters = filters
            .split("\nfilter ")
            .filter(|filter| filter.contains("vlan_ethtype ipv6"));
        let filter = filters.find(|filter| filter.contains(allowance)).unwrap();
        assert!(
            filter.contains("Sent ") && !filter.contains("Sent 0 bytes"),
            "nothing has used {filter}"
        );
    }
}

async fn ipv6_opens_nothing_else(testbed: &Testbed, router: &BlankRouter) {
    let edge = &testbed.lab.edge;
    let management = "2001:db8:ffff::12";
    let ssh_answers = |address| format!("timeout 2 bash -c 'exec 3<>/dev/tcp/{address}/22'");
    edge.run(&format!("ip address add {management}/64 dev mgmt0 nodad"))
        .await;
    assert!(
        edge.succeeds(&ssh_answers(management)).await,
        "sshd does not listen on IPv6"
    );
    assert!(
        router.pings(CLOUD_IPV6).await && !router.node.succeeds(&ssh_answers(CLOUD_IPV6)).await
    );

    // The tenant reaches neither an address of the edge itself, nor one that the edge's main table
    // has a route to.
    let counts = "grep -E 'Icmp6InEchos|Ip6OutForwDatagrams' /proc/net/snmp6";
    let before = edge.run(counts).await;
    router
        .node
        .run(&format!("ip route add 2001:db8:ffff::/64 via {CLOUD_IPV6}"))
        .await;
    assert!(!router.pings(management).await && !router.pings("2001:db8:ffff::99").await);
    assert_eq!(before, edge.run(counts).await);
    edge.run(&format!("ip address del {management}/64 dev mgmt0"))
        .await;
}

async fn the_looking_glass_shows_the_routes(
    testbed: &Testbed,
    router: &BlankRouter,
    reader: &Reader,
) {
    let unfiltered = "route-map CLOUD-10-9-0-1-V6-OUT permit 5
        set community 65001:7 no-export
        set as-path prepend 65001
        router bgp 65001
        no bgp network import-check
        address-family ipv6 unicast
        network fd00:a9fe:ff00::2/128
        network ::/0";
    router.node.configure(unfiltered).await;
    router
        .node
        .run("vtysh -c 'clear bgp ipv6 * soft out'")
        .await;

    let route = |prefix, next_hop, as_path: &[u32], communities: &[&str]| json!({"prefix": prefix, "nextHop": next_hop, "asPath": as_path, "communities": communities});
    let tagged = |prefix| {
        route(
            prefix,
            PEER_IPV6,
            &[65001, 65001],
            &["65001:7", "no-export"],
        )
    };
    let mac = router.node.run("cat /sys/class/net/bond0/address").await;
    let expected = json!({
        "received": [route(BlankRouter::LAN, "10.9.0.2", &[65001], &[]), tagged("::/0"), tagged(BlankRouter::IPV6_LAN)],
        "advertised": [route(CLOUD_PREFIX, CLOUD_IP, &[CLOUD_ASN], &[]),
                       route(CLOUD_IPV6_PREFIX, CLOUD_IPV6, &[CLOUD_ASN], &[])],
        "neighbors": [{"address": "10.9.0.2", "mac": mac.trim()}, {"address": PEER_IPV6, "mac": mac.trim()}],
    });
    eventually(&format!("the looking glass shows {expected}"), async || {
        let shown = json!(reader.look(testbed).await);
        println!("{shown}");
        shown == expected
    })
    .await;
    reader
        .diagnoses(testbed, Verdict::Healthy, "established")
        .await;
}

async fn members_come_and_go(testbed: &mut Testbed, router: &BlankRouter, reader: &Reader) {
    let pinging = router.keep_pinging(CLOUD_HOST).await;
    router
        .node
        .run("ip link set dev port4 down; ip link set dev port4 master bond0")
        .await;
    // The bond takes its MAC address from its first member, so that is the member that is removed.
    for ports in [&["port2", "port3", "port4"][..], &["port3", "port4"]] {
        trunk(testbed).ports = Ports::Lag(ports.iter().map(|port| parse(port)).collect());
        testbed.deploy().await;
        let carrying =
            async || reader.states(testbed).await[0].lag_members_up == Some(ports.len() as u32);
        eventually(&format!("{ports:?} carry traffic"), carrying).await;
    }
    println!("lost to the LAG's changes: {}", pinging.stop().await);
}

/// The drain is left in place, because it changes nothing else for a tenant with one link.
async fn a_drain_marks_ipv6_routes_too(testbed: &mut Testbed, router: &BlankRouter) {
    let session = router.established(CLOUD_IPV6).await;
    testbed.config.drains.insert(
        parse("work"),
        DrainConfig {
            devices: [parse("lab-edge")].into(),
        },
    );
    testbed.deploy().await;
    for (node, route) in [
        (&router.node, format!("ipv6 {CLOUD_IPV6_PREFIX}")),
        (
            &testbed.lab.gateway,
            format!("vrf vrf1000 ipv6 {}", BlankRouter::IPV6_LAN),
        ),
    ] {
        let has_lowest_preference =
            async || node.show(&format!("bgp {route}")).await["paths"][0]["locPrf"] == 0;
        eventually(
            &format!("{route} has the lowest preference"),
            has_lowest_preference,
        )
        .await;
    }
    router.session(CLOUD_IPV6).await.assert_continues(&session);
}

async fn a_suspended_trunk_carries_nothing(
    testbed: &mut Testbed,
    router: &BlankRouter,
    reader: &Reader,
) {
    trunk(testbed).suspended = true;
    let commands = testbed.deploy().await;
    assert!(!commands.contains(" del "), "{commands}");
    assert!(!router.node.pings(CLOUD_IP).await && !router.node.pings(CLOUD_IPV6).await);
    testbed.gateway_learns(1000, &[]).await;
    let [trunk_state, state] = reader.states(testbed).await;
    assert_eq!(
        (trunk_state.link_up, trunk_state.lag_members_up),
        (Some(false), Some(2))
    );
    assert_eq!(
        [state.session, state.ipv6_session].map(|session| session?.down_cause),
        [Some(DownCause::Shutdown); 2]
    );

    trunk(testbed).suspended = false;
    testbed.deploy().await;
    router.reaches(CLOUD_HOST).await;
    router.reaches(CLOUD_IPV6_HOST).await;
}

async fn wrong_settings_are_named(testbed: &mut Testbed, router: &BlankRouter, reader: &Reader) {
    let good = testbed.connection(1000).clone();
    testbed.connection(1000).peering.peer_asn = parse("65002");
    testbed.deploy().await;
    reader
        .diagnoses(testbed, Verdict::Broken(Layer::Bgp), "wrong ASN")
        .await;

    testbed.connection(1000).vlan = from_json(json!(43));
    testbed.deploy().await;
    reader
        .diagnoses(testbed, Verdict::Broken(Layer::Arp), "10.9.0.2")
        .await;

    *testbed.connection(1000) = good;
    testbed.deploy().await;
    router.reaches(CLOUD_IPV6_HOST).await;
}

fn trunk(testbed: &mut Testbed) -> &mut TrunkConfig {
    testbed.config.trunks.get_mut(&parse("100")).unwrap()
}
