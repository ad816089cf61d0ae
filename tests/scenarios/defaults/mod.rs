//! Checks that with the default settings nothing leaks, no customer is cut off and no bill is
//! wrong.

mod access;
mod apply;
mod import;
mod inventory;
mod links;
mod money;
mod transport;

use serde_json::{Value, json};
use trunkline_client::{Client, Error};
use trunkline_tests::{ResourceRef, TestCloud, path};

/// Asserts that a request was refused at once for a reason, and returns the message.
#[track_caller]
fn refusal_message(reply: Result<Value, Error>, reason: &str) -> String {
    match reply {
        Err(Error::Refused(status))
            if status
                .reason()
                .is_some_and(|actual| actual.to_string() == reason) =>
        {
            status.message
        }
        other => panic!("expected {reason}, but got {other:#?}"),
    }
}

/// Posts a request, and returns the id of what it created.
async fn create(api: &Client, path: &str, body: Value) -> String {
    api.post::<Value>(path, &body).await.unwrap()["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

/// Returns the matching audit entries as "subject action", newest first.
async fn audit_trail(api: &Client, query: &str) -> Vec<String> {
    let page: Value = api.get(&format!("/admin/v1/audit?{query}")).await.unwrap();
    let entries = page["entries"].as_array().into_iter().flatten();
    entries
        .map(|entry| format!("{} {}", entry["subject"], entry["action"]).replace('"', ""))
        .collect()
}

fn public_body(trunk: &ResourceRef, prefix: &str) -> Value {
    json!({
        "trunkConnectionId": trunk.id, "ipv4Peering": {"peerBgpAsn": 65001},
        "ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3"], "ipv4PeerAnnouncedPrefixes": [prefix],
    })
}

async fn public_connection(cloud: &TestCloud, trunk: &ResourceRef) -> ResourceRef {
    cloud
        .create(path::PUBLIC, public_body(trunk, "192.0.2.0/24"))
        .await
        .succeeds()
        .await
}

/// Returns a trunk's switch and port, such as `ams-access-1/port1`.
async fn port_of(cloud: &TestCloud, trunk: &ResourceRef) -> String {
    let joint = cloud
        .support
        .get::<Value>(&trunk.to_string())
        .await
        .unwrap()["singlePortDirectJoint"]
        .take();
    format!("{}/{}", joint["accessDeviceName"], joint["portName"]).replace('"', "")
}
