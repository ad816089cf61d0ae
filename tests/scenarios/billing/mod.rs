//! Tests activation, metering, the outbox of usage records, and statements.

mod activation;
mod metering;
mod statements;

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::billing::UsageRecord;
use trunkline_tests::{CloudBuilder, ResourceRef, TestCloud};
use trunkline_wire::billing::UsageRecordList;
use trunkline_workflows::jobs::billing;

/// Returns a builder for an installation that meters nothing until the test calls `meter_and_list`.
pub fn manual_metering() -> CloudBuilder {
    TestCloud::builder()
        .with(|builder| builder.settings.jobs.billing_interval = Duration::from_secs(3600))
}

/// Backdates every billing event since the last call to a time in 2020, such as `03-01 10:30`.
pub async fn happened_at(cloud: &TestCloud, time: &str) {
    let columns = [
        ("spans", "metered_until"),
        ("spans", "ended_at"),
        ("activations", "activated_at"),
    ];
    let update = |(table, column)| {
        format!("UPDATE {table} SET {column} = '2020-{time}Z' WHERE {column} > '2021-01-01';")
    };
    cloud.database.execute(&columns.map(update).concat()).await;
}

pub async fn activate(cloud: &TestCloud, trunk: &ResourceRef) {
    let path = format!("/monapp/v1/trunkConnections/{}:activate", trunk.id);
    cloud
        .admin
        .post::<Value>(&path, &json!({"reason": "AGE"}))
        .await
        .unwrap();
}

/// Meters all usage so far, and returns a folder's records for a month.
pub async fn meter_and_list(cloud: &TestCloud, folder: &str, month: &str) -> Vec<UsageRecord> {
    billing::meter(&cloud.engine().store).await.unwrap();
    cloud
        .support
        .list::<UsageRecordList>(&format!("/billing/v1/folders/{folder}/usage/{month}"))
        .await
        .unwrap()
}
