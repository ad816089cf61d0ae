//! A tenant with a link to each of two PoPs.

use trunkline_domain::config::{DrainConfig, Reach};
use trunkline_tests::lab::CloudHost;

use super::{readings::Reader, *};

const STATIC_ROUTE: &str = "172.16.0.0/16";

struct Path {
    port: &'static str,
    handoff_vlan: u16,
    cloud_ip: &'static str,
    peer_ip: &'static str,
    /// Its switch on one path, and its edge on the other.
    drained: &'static str,
}

const PATHS: [Path; 2] = [
    Path { port: "port1", handoff_vlan: 1000, cloud_ip: "10.9.0.1", peer_ip: "10.9.0.2/30", drained: "lab-access" },
    Path { port: "far1", handoff_vlan: 2000, cloud_ip: "10.9.1.1", peer_ip: "10.9.1.2/30", drained: "far-edge" },
];

#[tokio::test]
async fn traffic_moves_to_the_other_pop_for_a_drain_and_for_a_shutdown() {
    let mut bench = Bench::on(Lab::with_two_pops().await).await;
    let router = bench.lab.blank_router(&PATHS.map(|path| path.port)).await;
    let host = bench.lab.cloud_host(1000, CLOUD_HOST).await;
    host.add_path(2000).await;
    for path in &PATHS {
        let (cloud_ip, peer_ip) = (path.cloud_ip.to_owned(), path.peer_ip.to_owned());
        let plan = CustomerPlan { cloud_ip, peer_ip, ..CustomerPlan::new(Joint::Port(path.port.into()), 42) };
        bench.add_trunk(100, json!({"single": path.port}));
        bench.add_connection(path.handoff_vlan, 100, &plan);
        bench.connection(path.handoff_vlan).reach = Reach::Private { static_routes: [parse(STATIC_ROUTE)].into() };
        bench.attach(path.handoff_vlan, &[CLOUD_PREFIX]);
        bench.deploy().await;
        router.paste(&customer_config(&bench.config, path.handoff_vlan)).await;
        bench.turn_to_the_other_pop();
    }
    for path in &PATHS {
        router.established(path.cloud_ip).await;
        bench.gateway_learns(path.handoff_vlan, &[STATIC_ROUTE, BlankRouter::LAN]).await;
    }

    // Whichever path is the better one at rest, one of the two rounds takes it away.
    for (path, other) in PATHS.iter().zip(PATHS.iter().rev()) {
        both_paths_are_open(&router).await;
        let (session, pinging) = (router.established(path.cloud_ip).await, router.keep_pinging(CLOUD_HOST).await);
        bench.config.drains.insert(parse("work"), DrainConfig { devices: [parse(path.drained)].into() });
        bench.deploy().await;
        all_traffic_takes(other, &router, &host).await;
        let glass = Reader::new(&bench, path.handoff_vlan).look(&bench).await;
        assert_eq!(glass.advertised[0].communities, ["graceful-shutdown"]);
        bench.gateway_learns(path.handoff_vlan, &[STATIC_ROUTE, BlankRouter::LAN]).await;
        bench.config.drains.clear();
        bench.deploy().await;
        both_paths_are_open(&router).await;
        assert_eq!(pinging.stop().await, 0, "pings were lost to the drain");
        router.session(path.cloud_ip).await.assert_continues(&session);

        bench.connection(path.handoff_vlan).shutdown = true;
        bench.deploy().await;
        bench.gateway_learns(path.handoff_vlan, &[]).await;
        all_traffic_takes(other, &router, &host).await;
        assert!(router.pings(CLOUD_HOST).await);
        assert_ne!(router.session(path.cloud_ip).await.bgp_state, "Established");
        bench.connection(path.handoff_vlan).shutdown = false;
        bench.deploy().await;
        bench.gateway_learns(path.handoff_vlan, &[STATIC_ROUTE, BlankRouter::LAN]).await;
        bench.turn_to_the_other_pop();
    }
}

async fn both_paths_are_open(router: &BlankRouter) {
    eventually("the tenant uses both links", async || router.paths_to(CLOUD_PREFIX).await.len() == 2).await;
}

async fn all_traffic_takes(path: &Path, router: &BlankRouter, host: &CloudHost) {
    eventually(&format!("the tenant uses only {}", path.port), async || {
        router.paths_to(CLOUD_PREFIX).await == [path.port]
    })
    .await;
    for prefix in [BlankRouter::LAN, STATIC_ROUTE] {
        let what = format!("the gateway reaches {prefix} only over {}", path.handoff_vlan);
        eventually(&what, async || host.paths_to(prefix).await == [path.handoff_vlan]).await;
    }
}
