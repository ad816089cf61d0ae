//! Tests what users of the API can do, and what they are refused.

mod accounts;
mod connections;
mod contract;
mod generated_clients;
mod inventory;
mod lifecycle;
mod listing;
mod neighbours;
mod paging;
mod pointless_orders;
mod quotas;
mod races;
mod roles;
mod routing;
pub mod sample_resources;
mod secrets;
mod spellings;
mod stale_writes;
mod tenant_limits;
pub mod tickets;
mod trunks;
mod turns;
mod upkeep;
mod validation;

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud};
use trunkline_wire::operation::Status;

/// Returns each fault as "field REASON", sorted.
fn faults(status: &Status) -> Vec<String> {
    let mut faults: Vec<_> = status
        .faults()
        .iter()
        .map(|fault| format!("{} {}", fault.field, fault.reason))
        .collect();
    faults.sort();
    faults
}

/// Asserts that a request was refused at once, and returns its faults as `faults` does.
#[track_caller]
pub fn faults_of(reply: trunkline_client::Result<Value>) -> Vec<String> {
    match reply {
        Err(trunkline_client::Error::Refused(status)) => faults(&status),
        other => panic!("it was not refused: {other:?}"),
    }
}

/// Returns `base` after replacing its top-level fields with those of `changes`.
pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    base
}

fn public_body(trunk: &ResourceRef, prefix: &str) -> Value {
    json!({
        "trunkConnectionId": trunk.id, "ipv4Peering": {"peerBgpAsn": 65001},
        "ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3"], "ipv4PeerAnnouncedPrefixes": [prefix],
    })
}

fn subnet_body(network: &ResourceRef, block: &str) -> Value {
    json!({"networkId": network.id, "zoneId": "zone-a", "v4CidrBlocks": [block]})
}

/// Creates a folder in the tenant's organization, and returns its id.
pub async fn new_folder(cloud: &TestCloud, name: &str) -> String {
    let folder: Value = cloud
        .admin
        .post(
            "/admin/v1/folders",
            &json!({"organizationId": cloud.organization, "name": name}),
        )
        .await
        .unwrap();
    folder["id"].as_str().unwrap().to_owned()
}

/// Sends one request without the client's retries and parsing, and returns the reply's status and
/// text. An empty token sends no `Authorization` header.
async fn raw(
    cloud: &TestCloud,
    token: &str,
    method: &str,
    path: &str,
    body: impl Into<reqwest::Body>,
) -> (u16, String) {
    let request = trunkline_tests::http()
        .request(
            method.parse().unwrap(),
            format!("{}{path}", cloud.server.url),
        )
        .body(body);
    let request = if token.is_empty() {
        request
    } else {
        request.bearer_auth(token)
    };
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}
