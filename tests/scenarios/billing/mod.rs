//! Tests activation, metering, the outbox of usage records, and statements.

mod activation;
pub mod availability;
mod contracts;
mod egress;
mod finance;
mod metering;
mod model;
mod statements;

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::billing::UsageRecord;
use trunkline_tests::{CloudBuilder, ResourceRef, TestCloud};
use trunkline_wire::billing::{Statement, UsageRecordList};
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

/// Gives the tenant a trunk with one connection for exactly March 2020, and returns both.
pub async fn used_in_march(cloud: &TestCloud) -> [ResourceRef; 2] {
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    activate(cloud, &trunk).await;
    happened_at(cloud, "03-01 00:00").await;
    for resource in [&connection, &trunk] {
        cloud.delete(resource).await.succeeds().await;
    }
    happened_at(cloud, "04-01 00:00").await;
    meter_and_list(cloud, &cloud.folder, "2020-03").await;
    [trunk, connection]
}

pub async fn put_prices(
    cloud: &TestCloud,
    month: &str,
    list: &str,
) -> trunkline_client::Result<Value> {
    let request = cloud
        .admin
        .request(Method::PUT, format!("/billing/v1/prices/{month}"));
    request.bytes(list).send().await
}

/// `month` may end with a query.
pub async fn put_contract(
    cloud: &TestCloud,
    month: &str,
    contract: &str,
) -> trunkline_client::Result<Value> {
    let path = format!(
        "/billing/v1/organizations/{}/prices/{month}",
        cloud.organization
    );
    cloud
        .admin
        .request(Method::PUT, path)
        .bytes(contract)
        .send()
        .await
}

pub async fn organization_statement(cloud: &TestCloud, month: &str) -> Statement {
    let path = format!(
        "/billing/v1/organizations/{}/statements/{month}",
        cloud.organization
    );
    cloud.support.get(&path).await.unwrap()
}

pub fn this_month() -> String {
    trunkline_domain::billing::Month::of(trunkline_domain::now()).to_string()
}
