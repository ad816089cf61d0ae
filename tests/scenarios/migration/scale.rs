//! Measures how long a large network takes to import.

use std::{
    fmt::Write,
    time::{Duration, Instant},
};

use trunkline::dev::EXAMPLE_INVENTORY;
use trunkline_tests::{TestCloud, migration::Checkout};
use trunkline_workflows::Settings;

use super::{AMS, commits};

/// Each switch, with the number of trunks on it.
const SWITCHES: [(&str, usize); 3] = [
    ("ams-access-1", 20),
    ("ams-access-2", 20),
    ("fra-access-1", 10),
];

/// Returns a config file with 50 customers on three clusters. Each has a trunk, 100 connections
/// with keys, and a routing instance.
fn network() -> String {
    let mut text = "installation: large\nfolders:\n".to_owned();
    for (switch, port) in SWITCHES
        .iter()
        .flat_map(|(switch, trunks)| (1..=*trunks).map(move |port| (switch, port)))
    {
        let trunk = format!(
            "{{device: {switch}, ports: [port{port}], service_vlan: {}, capacity: 10G}}",
            100 + port
        );
        writeln!(
            text,
            "  {switch}-{port}/default:\n    trunks:\n      main: {trunk}\n    connections:"
        )
        .unwrap();
        for vlan in 100..200 {
            let peering = format!(
                "subnet: 10.9.0.0/30, cloud_ip: 10.9.0.1, peer_ip: 10.9.0.2, peer_asn: 65001, key: k{port}-{vlan}"
            );
            writeln!(
                text,
                "      c{vlan}: {{trunk: main, vlan: {vlan}, handoff_vlan: {}, {peering}}}",
                800 + 100 * port + vlan
            )
            .unwrap();
        }
        writeln!(text, "    routing_instances:\n      main: {{connections: [c100], networks: {{prod: {{zone-a: [10.128.0.0/24]}}}}}}").unwrap();
    }
    text + "...\n"
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark, which `make import-bench` runs"]
async fn five_thousand_connections_import_in_under_two_minutes() {
    let cloud = TestCloud::builder()
        .with(|builder| {
            builder.inventory = serde_json::Value::Null;
            builder.settings = Settings::default();
        })
        .start()
        .await;
    cloud.pause_agent().await;
    let checkout = Checkout::new(&cloud, EXAMPLE_INVENTORY);
    checkout.write("config.yaml", network());
    checkout
        .succeeds("trunkline-agent deploy config.yaml")
        .await;

    let started = Instant::now();
    let mut agent = checkout
        .spawn("trunkline-agent run --source reconcile --config config.yaml --listen 127.0.0.1:0");
    while !agent.output().contains("the API has the file") {
        assert!(
            agent.exit_status().is_none() && started.elapsed() < Duration::from_secs(600),
            "{}",
            agent.output()
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    for cluster in [AMS, "ams-1-b", "fra-1-a"] {
        cloud.wait_until_file_matches(cluster).await;
    }
    let imported = started.elapsed();
    assert_eq!(
        (
            cloud
                .database
                .count("resources WHERE kind = 'private_connection'")
                .await,
            commits(&checkout)
        ),
        (5_000, [1; 6])
    );

    let started = Instant::now();
    checkout.succeeds("trunkline export -f exported.yaml").await;
    assert!(
        checkout
            .succeeds("trunkline apply -f exported.yaml --prune")
            .await
            .starts_with("Nothing to change.")
    );
    println!(
        "Imported, compared and reported deployed (target 120 s): {imported:.0?}. Export and apply: {:.0?}.",
        started.elapsed()
    );
    assert!(imported < Duration::from_secs(120), "the target was missed");
}
