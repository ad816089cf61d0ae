//! Tests monapp on real routers.

use serde_json::json;
use trunkline_domain::telemetry::BgpState;
use trunkline_tests::{
    ResourceRef, TestMonapp, eventually,
    lab::{Joint, Node},
    path,
};

use crate::site::{Link, Site};

const PACKETS: f64 = 300.0;
const PAYLOAD: f64 = 8000.0;

#[tokio::test(flavor = "multi_thread")]
async fn counters_match_what_each_tenant_sent_and_a_real_session_activates_its_trunk() {
    let site = Site::start("60s").await;
    let first = &*site.cloud;
    let second = &site.cloud.as_stranger();
    let lab = &site.lab;
    let monapp = site.monapp(2).await;

    // Both tenants have the same peer address, and nobody is plugged into the third connection.
    let Link {
        connection,
        trunk,
        customer,
        ..
    } = site
        .single_port_link(first, "first-key", "10.128.0.10")
        .await;
    let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}});
    let lag =
        json!({"pointOfPresenceId": "lab", "capacity": "CAPACITY_1_GBPS", "lagDirectJoint": joint});
    let lag = second.create(path::TRUNKS, lag).await.succeeds().await;
    let ports = Joint::Lag(vec!["port2".to_owned(), "port3".to_owned()]);
    let Link {
        connection: other,
        trunk: lag,
        customer: bundled,
        ..
    } = site
        .link(second, lag, ports, "second-key", "10.128.0.20")
        .await;
    let idle_trunk = first.active_trunk("lab").await;
    let idle = first.active_connection(&idle_trunk, 42).await;
    customer.reaches("10.128.0.10").await;
    bundled.reaches("10.128.0.20").await;

    let health = first
        .health(&connection, |health| {
            health.bfd_up == Some(true) && health.prefixes_received == Some(1)
        })
        .await;
    assert_eq!(
        (
            health.bgp_state,
            health.prefixes_advertised,
            &*health.link_state
        ),
        (Some(BgpState::Established), Some(1), "UP")
    );
    let down = first
        .health(&idle, |health| health.bgp_state.is_some())
        .await;
    assert!(
        down.bgp_state != Some(BgpState::Established) && !down.bgp_last_reason.is_empty(),
        "{down:#?}"
    );
    for (tenant, trunk, connection) in [(first, &trunk, &connection), (second, &lag, &other)] {
        let activation = tenant.activated(trunk).await;
        assert_eq!(
            (&*activation.reason, &activation.connection_id),
            ("BGP_ESTABLISHED", &connection.id)
        );
    }
    assert_eq!(first.activation(&idle_trunk).await.activated_at, None);

    // The first tenant sends packets to the cloud, and the cloud sends twice as many to the second
    // tenant. No packet is answered.
    let links = [
        ("trunk", &trunk),
        ("connection", &connection),
        ("trunk", &lag),
        ("connection", &other),
    ];
    let before = counters(&monapp, &links).await;
    customer
        .node
        .run("sysctl -qw net.ipv4.icmp_echo_ignore_all=1")
        .await;
    bundled
        .node
        .run("sysctl -qw net.ipv4.icmp_echo_ignore_all=1")
        .await;
    lab.gateway
        .run("ip route add blackhole 10.128.0.99/32 vrf vrf1000")
        .await;
    send(&customer.node, PACKETS, "-I 192.168.1.1 10.128.0.99").await;
    send(&lab.gateway, 2.0 * PACKETS, "-I vrf1001 192.168.1.1").await;
    let sent_at = Some(trunkline_domain::now() + std::time::Duration::from_secs(2));
    for (tenant, (_, link)) in [first, first, second, second].into_iter().zip(links) {
        tenant.health(link, |health| health.read_at > sent_at).await;
    }
    let after = counters(&monapp, &links).await;
    for (index, packets) in [
        PACKETS,
        0.0,
        PACKETS,
        0.0,
        0.0,
        2.0 * PACKETS,
        0.0,
        2.0 * PACKETS,
    ]
    .into_iter()
    .enumerate()
    {
        // The margins allow for headers, and for BFD and BGP packets.
        let [bytes, count] = [0, 1].map(|column| after[index][column] - before[index][column]);
        let extra_bytes = bytes - packets * PAYLOAD;
        let extra_packets = count - packets;
        assert!(
            (0.0..100_000.0).contains(&extra_bytes) && (0.0..250.0).contains(&extra_packets),
            "{index}: {before:?} {after:?}"
        );
    }

    second
        .health(&lag, |health| health.lag_members_up == Some(2))
        .await;
    lab.panel
        .run("ip link set dev port1 down; ip link set dev port2 down")
        .await;
    second
        .health(&lag, |health| {
            health.lag_members_up == Some(1) && health.link_state == "UP"
        })
        .await;
    first
        .health(&trunk, |health| health.link_state == "DOWN")
        .await;
    let cut = first
        .health(&connection, |health| {
            health.link_state == "DOWN" && health.bfd_up == Some(false)
        })
        .await;
    assert!(
        cut.bgp_state != Some(BgpState::Established) && !cut.bgp_last_reason.is_empty(),
        "{cut:#?}"
    );
    eventually("the other tenant's session is still seen", async || {
        monapp.value(&other, "trunkline_connection_bgp_up").await == 1.0
    })
    .await;
}

/// Returns the bytes and packets of each link: first those to the cloud, and then those from it.
async fn counters(monapp: &TestMonapp, links: &[(&str, &ResourceRef)]) -> Vec<[f64; 2]> {
    let mut all = Vec::new();
    for (kind, link) in links {
        for direction in ["to-cloud", "from-cloud"] {
            let read = async |unit| {
                monapp
                    .value(
                        link,
                        &format!("trunkline_{kind}_{unit}_total{{direction=\"{direction}\""),
                    )
                    .await
            };
            all.push([read("bytes").await, read("packets").await]);
        }
    }
    all
}

async fn send(node: &Node, packets: f64, target: &str) {
    let output = node
        .run(&format!(
            "ping -q -c {packets} -s {PAYLOAD} -i 0.01 -W 1 {target} || :"
        ))
        .await;
    assert!(
        output.contains(&format!("{packets} packets transmitted, 0 received")),
        "{output}"
    );
}
