//! Changes to a live connection.

use trunkline_domain::config::Reach;

use super::*;

#[tokio::test]
async fn routes_and_capacity_change_under_a_live_session() {
    let mut bench = Bench::start().await;
    let customer = bench.one_tenant("key").await;
    let session = customer.established().await;

    bench.config.attachments.clear();
    bench.deploy().await;
    learns(&customer, &[]).await;
    for prefixes in [
        &[CLOUD_PREFIX][..],
        &["0.0.0.0/0", "10.1.0.0/16", CLOUD_PREFIX],
    ] {
        bench.attach(1000, prefixes);
        let commands = bench.deploy().await;
        assert!(
            !commands.contains("no ") && !commands.contains("router bgp"),
            "{commands}"
        );
        learns(&customer, prefixes).await;
    }

    // A static route waits behind an equal announced prefix, and gives way to it again.
    bench.connection(1000).reach = Reach::Private {
        static_routes: [parse("10.1.0.0/16")].into(),
    };
    assert_eq!(bench.deploy().await, "");
    bench.attach(1000, &[CLOUD_PREFIX]);
    bench.deploy().await;
    learns(&customer, &[CLOUD_PREFIX]).await;
    bench
        .gateway_learns(1000, &["10.1.0.0/16", "192.168.1.0/24"])
        .await;
    bench.attach(1000, &["10.1.0.0/16", CLOUD_PREFIX]);
    bench.deploy().await;
    learns(&customer, &["10.1.0.0/16", CLOUD_PREFIX]).await;
    bench.gateway_learns(1000, &["192.168.1.0/24"]).await;

    // A neighbour comes and goes.
    bench.add_connection(
        1001,
        100,
        &CustomerPlan {
            vlan: 43,
            ..customer.plan.clone()
        },
    );
    bench.deploy().await;
    bench.config.connections.remove(&parse("1001"));
    bench.deploy().await;

    for capacity_mbps in [200_000, 50, 1] {
        bench
            .config
            .trunks
            .get_mut(&parse("100"))
            .unwrap()
            .capacity_mbps = capacity_mbps;
        assert_eq!(bench.deploy().await.lines().count(), 3);
    }
    a_flood_is_policed(&bench, &customer).await;
    assert_never_reset(&customer, &session).await;
    bench.remove_everything_without_trace().await;
}

/// Floods a 1 Mbit/s trunk, in each direction, for several times as long as BFD would wait.
async fn a_flood_is_policed(bench: &Bench, customer: &Customer) {
    let from_cloud = ("-I vrf1000", "192.168.1.1");
    let from_customer = ("-I 192.168.1.1", CLOUD_HOST);
    for (sender, (source, to), direction) in [
        (&bench.lab.gateway, from_cloud, "ingress"),
        (&customer.node, from_customer, "egress"),
    ] {
        let show = format!("tc -s filter show dev tl-s100 {direction} | grep Sent");
        let before = bench.lab.access.run(&show).await;
        sender
            .succeeds(&format!("ping -q -s 8000 -i 0.005 -w 3 {source} {to}"))
            .await;
        let after = bench.lab.access.run(&show).await;
        // In the line `Sent 1 bytes 2 pkt (dropped 3, …` of the filter with this index.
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
    let mut bench = Bench::start().await;
    let allowed: String = ('!'..='~')
        .filter(|c| c.to_string().parse::<BgpKey>().is_ok())
        .collect();
    let (first, second) = allowed.split_at(80);
    let mut customer = bench.one_tenant(first).await;

    bench.connection(1000).peering.key = Some(parse(second));
    let commands = bench.deploy().await;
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
        |plan| (plan.asn, plan.key) = (4_294_967_294, None),
        |plan| (plan.peer_ip, plan.cloud_ip) = ("10.9.0.1/30".into(), "10.9.0.2".into()),
        |plan| (plan.peer_ip, plan.cloud_ip) = ("169.254.7.4/31".into(), "169.254.7.5".into()),
    ];
    customer.plan.key = Some(second.to_owned());
    for edit in edits {
        customer.change(edit).await;
        bench.add_connection(1000, 100, &customer.plan);
        bench.deploy().await;
        works(&customer).await;
    }

    bench.add_trunk(101, json!({"lag": ["port2", "port3"]}));
    bench.connection(1000).trunk = parse("101");
    bench.config.trunks.remove(&parse("100"));
    bench.deploy().await;
    customer
        .change(|plan| plan.joint = Joint::Lag(vec!["port2".into(), "port3".into()]))
        .await;
    works(&customer).await;
    bench.config.trunks.get_mut(&parse("101")).unwrap().ports =
        Ports::Lag(vec![parse("port3"), parse("port1")]);
    bench.deploy().await;
    works(&customer).await;

    bench.config.topology.asn = parse("64999");
    bench.deploy().await;
    every_character_of_a_key_is_stored(&mut bench, &allowed).await;
    bench.remove_everything_without_trace().await;
}

async fn works(customer: &Customer) {
    customer.established().await;
    customer.reaches(CLOUD_HOST).await;
}

/// A deploy reads its keys back. Here each mark stands alone, where a parser is most likely to give it a meaning.
async fn every_character_of_a_key_is_stored(bench: &mut Bench, allowed: &str) {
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
        bench.add_connection(1000 + n, 101, &plan);
    }
    bench.deploy().await;
}
