//! Tests that tenants and the cloud's gateway are told what has happened.

mod feed;
mod gateway;
mod mail;
mod webhooks;

use std::process::Command;

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, in_repository, run_to_end, until};

use crate::api::with;

pub const SUBSCRIPTIONS: &str = "/events/v1/subscriptions";

/// Subscribes to the tenant's folder. Returns the subscription's path, and its secret.
pub async fn subscribe(cloud: &TestCloud, body: Value) -> (String, String) {
    let body = with(json!({"folderId": cloud.folder}), body);
    let made: Value = cloud.tenant.post(SUBSCRIPTIONS, &body).await.unwrap();
    let path = format!("{SUBSCRIPTIONS}/{}", made["id"].as_str().unwrap());
    (path, made["secret"].as_str().unwrap_or_default().to_owned())
}

/// Waits until the subscription's newest delivery satisfies `wanted`, and returns it.
async fn delivery(cloud: &TestCloud, subscription: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    let newest = async || {
        let log: Value = cloud
            .tenant
            .get(&format!("{subscription}/deliveries"))
            .await
            .unwrap();
        Some(log["deliveries"][0].clone()).filter(&wanted)
    };
    until("the delivery is as wanted", newest).await
}

/// Runs tests/judges/events.py, and returns what it has read or else its complaint.
async fn judge(arguments: &[&str]) -> Result<Value, String> {
    let mut command = Command::new(in_repository(".venv/bin/python"));
    command
        .arg(in_repository("tests/judges/events.py"))
        .args(arguments);
    match run_to_end(command).await {
        (0, output) => Ok(serde_json::from_str(&output).unwrap()),
        (_, output) => Err(output),
    }
}
