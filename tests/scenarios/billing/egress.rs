//! Tests that egress is metered once, whichever monapp reports it.

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud, eventually};

use super::{activate, organization_statement, put_prices, this_month};

const GIB: u64 = 1 << 30;
const PRICES: &str = "{currency: EUR, per_gib: {egress.private: 0.02}, points_of_presence: {fra-1: {per_gib: {egress.private: 0.05}}}}";

/// Returns each egress line's GiB and amount.
async fn billed(cloud: &TestCloud) -> Vec<String> {
    let lines = organization_statement(cloud, &this_month()).await.lines;
    let egress = lines.iter().filter(|line| line.kind == "EGRESS");
    egress
        .map(|line| format!("{} {}", line.quantity, line.amount))
        .collect()
}

/// Reports one reading twice, as a monapp does that has lost the first reply.
async fn report(cloud: &TestCloud, connection: &ResourceRef, device: &str, monapp: &str, gib: u64) {
    let path = format!("/monapp/v1/devices/{device}");
    let lease = async |milliseconds| {
        let body = json!({"monappId": monapp, "durationMs": milliseconds});
        cloud
            .admin
            .post::<Value>(&format!("{path}:lease"), &body)
            .await
            .unwrap()["held"]
            == true
    };
    eventually("it has the lease", async || lease(60_000).await).await;
    let counter =
        json!({"interface": "down0", "bytes": (gib * GIB).to_string(), "lineMbps": 100_000});
    let links = json!([{"id": connection.id, "state": {}, "egress": counter}]);
    let body = json!({"monappId": monapp, "readAt": trunkline_domain::now() + Duration::from_secs(1), "links": links});
    for _ in 0..2 {
        cloud
            .admin
            .post::<Value>(&format!("{path}:report"), &body)
            .await
            .unwrap();
    }
    lease(1).await;
}

#[tokio::test]
async fn bytes_are_billed_once_across_monapps_a_reset_and_a_move() {
    let cloud = TestCloud::start().await;
    let [amsterdam, frankfurt] = [
        cloud.active_trunk("ams-1").await,
        cloud.active_trunk("fra-1").await,
    ];
    let connection = cloud.active_connection(&amsterdam, 100).await;
    for gib in [0, 5] {
        report(&cloud, &connection, "ams-edge-1", "one", gib).await;
    }
    for trunk in [&amsterdam, &frankfurt] {
        activate(&cloud, trunk).await;
    }
    for (monapp, gib) in [
        ("one", 5),
        ("one", 105),
        ("two", 100),
        ("two", 125),
        ("two", 1),
        ("two", 31),
    ] {
        report(&cloud, &connection, "ams-edge-1", monapp, gib).await;
    }
    assert_eq!(billed(&cloud).await, [""; 0]);
    put_prices(&cloud, "2020-01", PRICES).await.unwrap();
    assert_eq!(billed(&cloud).await, ["150 3.00"]);

    cloud
        .update(&connection, json!({"trunkConnectionId": frankfurt.id}))
        .await
        .succeeds()
        .await;
    for gib in [40, 50] {
        report(&cloud, &connection, "fra-edge-1", "one", gib).await;
    }
    cloud.delete(&connection).await.succeeds().await;
    assert_eq!(billed(&cloud).await, ["150 3.00", "10 0.50"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn monapp_reports_its_counters() {
    let cloud = TestCloud::start().await;
    put_prices(&cloud, "2020-01", PRICES).await.unwrap();
    let _monapp = cloud.monapp("one").await;
    cloud.active_private_connection().await;
    eventually("egress is billed", async || {
        !billed(&cloud).await.is_empty()
    })
    .await;
}
