//! Activation, metering, the outbox and statements.

mod activation;
mod metering;
mod statements;

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_domain::billing::UsageRecord;
use trunkline_tests::{Builder, Res, TestCloud};
use trunkline_wire::billing::UsageRecordList;
use trunkline_workflows::jobs::billing;

/// Nothing is metered until the test says so.
pub fn by_hand() -> Builder {
    TestCloud::builder()
        .with(|builder| builder.settings.jobs.billing_interval = Duration::from_secs(3600))
}

/// Makes all that has happened since the last call have happened at this time of 2020, such as `03-01 10:30`.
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

pub async fn activate(cloud: &TestCloud, trunk: &Res) {
    let path = format!("/monapp/v1/trunkConnections/{}:activate", trunk.id);
    cloud
        .admin
        .post::<Value>(&path, &json!({"reason": "AGE"}))
        .await
        .unwrap();
}

pub async fn metered(cloud: &TestCloud, folder: &str, month: &str) -> Vec<UsageRecord> {
    billing::meter(&cloud.engine().store).await.unwrap();
    cloud
        .support
        .list::<UsageRecordList>(&format!("/billing/v1/folders/{folder}/usage/{month}"))
        .await
        .unwrap()
}
