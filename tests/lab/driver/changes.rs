//! Tests changes to a connection whose BGP session is up.

use trunkline_domain::config::Reach;

use super::*;

#[tokio::test]
async fn routes_and_capacity_change_under_a_live_session() {
    let mut testbed = Testbed::start().await;
    let customer = testbed.one_tenant("key").await;
    let session = customer.established().await;

    testbed.config.attachments.clear();
    testbed.deploy().await;
    learns(&customer, &[]).await;
    for prefixes in [
        &[CLOUD_PREFIX][..],
        &["0.0.0.0/0", "10.1.0.0/16", CLOUD_PREFIX],
    ] {
        testbed.attach(1000, prefixes);
        let commands = testbed.deploy().await;
        assert!(
            !commands.contains("no ") && !commands.contains("router bgp"),
            "{commands}"
        );
        learns(&customer, prefixes).await;
    }

    // A static route has no effect while the cloud announces the same prefix. It takes effect when
    // that prefix is withdrawn, and yields when the prefix returns.
    testbed.connection(1000).reach = Reach::Private {
        static_routes: [parse("10.1.0.0/16")].into(),
    };
    assert_eq!(testbed.deploy().await, "");
    testbed.attach(1000, &[CLOUD_PREFIX]);
    testbed.deploy().await;
    learns(&customer, &[CLOUD_PREFIX]).await;
    testbed
        .gateway_learns(1000, &["10.1.0.0/16", "192.168.1.0/24"])
        .await;
    testbed.attach(1000, &["10.1.0.0/16", CLOUD_PREFIX]);
    testbed.deploy().await;
    learns(&customer, &["10.1.0.0/16", CLOUD_PREFIX]).await;
    testbed.gateway_learns(1000, &["192.168.1.0/24"]).await;

    // Another connection on the same trunk is added and removed.
    testbed.add_connection(
        1001,
        100,
        &CustomerPlan {
            vlan: 43,
            ..customer.plan.clone()
        },
    );
    testbed.deploy().await;
    testbed.config.connections.remove(&parse("1001"));
    testbed.deploy().await;

    for capacity_mbps in [200_000, 50, 1] {
        testbed
            .config
            .trunks
            .get_mut(&parse("100"))
            .unwrap()
            .capacity_mbps = capacity_mbps;
        assert_eq!(testbed.deploy().await.lines().count(), 3);
    }
    a_flood_is_policed(&testbed, &customer).await;
    assert_never_reset(&customer, &session).await;
    testbed.remove_everything_without_trace().await;
}

/// Floods a 1 Mbit/s trunk in each direction, for several times BFD's detection time.
async fn a_flood_is_policed(testbed: &Testbed, customer: &Customer) {
    let from_cloud = ("-I vrf1000", "192.168.1.1");
    let from_customer = ("-I 192.168.1.1", CLOUD_HOST);
    for (sender, (source, to), direction) in [
        (&testbed.lab.gateway, from_cloud, "ingress"),
        (&customer.node, from_customer, "egress"),
    ] {
        let show = format!("tc -s filter show dev tl-s100 {direction} | grep Sent");
        let before = testbed.lab.access.run(&show).await;
        sender
            .succeeds(&format!("ping -q -s 8000 -i 0.005 -w 3 {source} {to}"))
            .await;
        let after = testbed.lab.access.run(&show).await;
        // Returns how much a counter grew. `filter` selects a line such as `Sent 1 bytes 2 pkt
        // (dropped 3, …`, and `word` selects the number in it.
        let growth = |filter: usize, word: usize| {
            let count = |text: &str| -> u64 {
                parse(
                    text.lines()
                        .nth(filter)
                        .unwrap()
                        .split_whitespace()
                        .nth(word)
                        .unwrap()
                        .trim_end_matches(','),
                )
            };
            count(&after) - count(&before)
        };
        let bfd = 1;
        let rest = 4;
        let packets = 3;
        let dropped = 6;
        assert!(
            growth(rest, dropped) > 50 && growth(rest, packets) > growth(rest, dropped),
            "{before}{after}"
        );
        assert!(
            growth(bfd, packets) > 5 && growth(bfd, dropped) == 0,
            "{before}{after}"
        );
    }
}

#[tokio::test]
async fn keys_tags_peerings_and_trunks_change() {
    let mut testbed = Testbed::start().await;
    let allowed: String = ('!'..='~')
        .filter(|c| c.to_string().parse::<BgpKey>().is_ok())
        .collect();
    let (first, second) = allowed.split_at(80);
    let mut customer = testbed.one_tenant(first).await;

    testbed.connection(1000).peering.key = Some(parse(second));
    let commands = testbed.deploy().await;
    assert!(
        commands.contains("password") && !commands.contains(second),
        "{commands}"
    );
    eventually("the old key is refused", async || {
        customer.session().await.bgp_state != "Established"
    })
    .await;

    let edits: [fn(&mut CustomerPlan); 4] = [
        |plan| plan.vlan = 43,
        |plan| {
            plan.asn = 4_294_967_294;
            plan.key = None;
        },
        |plan| {
            plan.peer_ip = "10.9.0.1/30".into();
            plan.cloud_ip = "10.9.0.2".into();
        },
        |plan| {
            plan.peer_ip = "169.254.7.4/31".into();
            plan.cloud_ip = "169.254.7.5".into();
        },
    ];
    customer.plan.key = Some(second.to_owned());
    for edit in edits {
        customer.change(edit).await;
        testbed.add_connection(1000, 100, &customer.plan);
        testbed.deploy().await;
        works(&customer).await;
    }

    testbed.add_trunk(101, json!({"lag": ["port2", "port3"]}));
    testbed.connection(1000).trunk = parse("101");
    testbed.config.trunks.remove(&parse("100"));
    testbed.deploy().await;
    customer
        .change(|plan| plan.joint = Joint::Lag(vec!["port2".into(), "port3".into()]))
        .await;
    works(&customer).await;
    testbed.config.trunks.get_mut(&parse("101")).unwrap().ports =
        Ports::Lag(vec![parse("port3"), parse("port1")]);
    testbed.deploy().await;
    works(&customer).await;

    testbed.config.topology.asn = parse("64999");
    testbed.deploy().await;
    every_character_of_a_key_is_stored(&mut testbed, &allowed).await;
    testbed.remove_everything_without_trace().await;
}

async fn works(customer: &Customer) {
    customer.established().await;
    customer.reaches(CLOUD_HOST).await;
}

/// A deploy reads its keys back, so it fails if FRR has altered one. Each punctuation mark is a
/// whole key here, because a parser is most likely to give it a meaning when it stands alone.
async fn every_character_of_a_key_is_stored(testbed: &mut Testbed, allowed: &str) {
    let marks = allowed
        .chars()
        .filter(char::is_ascii_punctuation)
        .map(String::from);
    let keys = marks.chain(["END", "$(id)`id`%s%n", "password", "8"].map(String::from));
    for (n, key) in (1..).zip(keys) {
        let plan = CustomerPlan {
            key: Some(key),
            ..CustomerPlan::new(Joint::Port("port1".into()), 100 + n)
        };
        testbed.add_connection(1000 + n, 101, &plan);
    }
    testbed.deploy().await;
}
