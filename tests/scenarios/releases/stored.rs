//! Opens what users stored with each release.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc, time::Duration};

use serde_json::Value;
use trunkline_tests::{Database, TestCloud, migration::Checkout};
use trunkline_workflows::catalog;

use super::{copy, json, read, releases};
use crate::faults::trap::{Trap, backward, forward};

#[tokio::test]
async fn each_releases_database_opens_whole_and_its_operations_finish() {
    for release in releases() {
        let trap = Arc::new(Trap::default());
        for plan in catalog::registry().plans() {
            plan.forward.iter().for_each(|step| trap.block(forward(&step.name)));
            plan.backward.iter().for_each(|step| trap.block(backward(step)));
        }
        let cloud = open(&release, trap.clone()).await;
        let replies: BTreeMap<String, Value> = json(&release, "replies.json");
        for (path, then) in &replies {
            let now: Value = cloud.admin.get(path).await.unwrap();
            assert!(has_all_of(&now, then), "{path} was {then:#}, and is {now:#}");
        }

        trap.clear();
        for (id, expected) in json::<BTreeMap<String, String>>(&release, "outcomes.json") {
            let operation = cloud.admin.wait(&id, Duration::from_secs(60)).await.unwrap();
            assert!(operation.done, "{:#?}", cloud.admin.steps(&id).await);
            let outcome = operation.error.map_or("SUCCEEDED".to_owned(), |error| error.reason().unwrap().to_string());
            assert_eq!(outcome, expected, "{}", operation.description);
        }
        assert_eq!(cloud.database.count("operations WHERE next_step IS NOT NULL").await, 0);
        assert!(cloud.device("ams-edge-1").config.contains("password released-key"));
        cloud.active_instance(&[&cloud.active_private_connection().await]).await;
    }
}

#[tokio::test]
async fn each_releases_files_are_accepted() {
    for release in releases() {
        let cloud = TestCloud::untouched().await;
        let checkout = Checkout::new(&cloud, "");
        copy(&release.join("files"), &checkout.path(""));
        checkout.succeeds("trunkline-agent render example-config.yaml").await;
        checkout.succeeds("trunkline inventory apply -f example-inventory.yaml").await;
        cloud.resume_agent().await;
        checkout.succeeds("trunkline apply -f example-config.yaml").await;
        checkout.succeeds("trunkline billing set-prices 2026-03 -f example-prices.yaml").await;
        assert!(cloud.device("ams-edge-1").config.contains("password example-key"));
    }
}

async fn open(release: &Path, trap: Arc<Trap>) -> TestCloud {
    let database = Database { secret_key: read(release, "secret-key"), ..Database::empty().await };
    database.restore(&read(release, "database.sql")).await;
    let (code, said) = database.run(&["migrate"]).await;
    assert_eq!(code, 0, "{said}");
    let dir = tempfile::tempdir().unwrap();
    // The hours since the release would all be metered.
    database.execute("UPDATE spans SET metered_until = date_trunc('hour', now()) WHERE ended_at IS NULL").await;
    copy(&release.join("devices"), &dir.path().join("sim"));
    fs::copy(release.join("accounts.json"), dir.path().join("accounts.json")).unwrap();

    let mut builder = TestCloud::builder();
    // Time must not change the fixture, however old it gets.
    let century = Duration::from_secs(100 * 365 * 24 * 3600);
    (builder.settings.keep_operations, builder.settings.keep_idempotency_keys) = (century, century);
    builder.inventory = Value::Null;
    builder.settings.probe = Some(trap);
    builder.start_on(database, dir).await
}

/// A later release may add fields.
fn has_all_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => then.iter().all(|(key, then)| has_all_of(&now[key], then)),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| has_all_of(now, then))
        }
        _ => now == then,
    }
}
