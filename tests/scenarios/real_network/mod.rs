//! Tests what it takes to describe, sell and grow an ordinary operator's network.

mod capacity;
mod example;
mod inventory;
mod moves;
mod records;
mod selling;

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, test_inventory};

const EDGE: &str = "ams-edge-1";
const SWITCH: &str = "ams-access-1";

/// Returns the devices of Amsterdam's first cluster. The edge is first, and its switch second.
fn devices(inventory: &mut Value) -> &mut Value {
    &mut inventory["points_of_presence"][0]["clusters"][0]["devices"]
}

/// Returns the tests' inventory with four ports of 100G, and with a patch panel for every port.
fn with_fast_ports() -> Value {
    let mut inventory = test_inventory();
    let ports = devices(&mut inventory)[1]["ports"].as_array_mut().unwrap();
    ports.push(json!({"name": "fast[1-4]", "transceiver": "100GBASE-LR4"}));
    inventory["points_of_presence"][0]["patch_panels"] = json!([
        {"name": "PP-1", "rack": "R1", "connector": "LC", "device": SWITCH, "ports": "port[1-24]"},
        {"name": "PP-2", "rack": "R1", "connector": "LC", "device": SWITCH, "ports": "fast[1-4]"},
    ]);
    inventory
}

async fn start_with(inventory: Value) -> TestCloud {
    let builder = TestCloud::builder().with(|builder| builder.inventory = inventory);
    builder.start().await
}

async fn mark_broken(cloud: &TestCloud, ports: &str) {
    let address = format!("/inventory/v1/devices/{SWITCH}:markPorts");
    let mark = json!({"names": [ports], "mark": "BROKEN"});
    cloud.support.post::<Value>(&address, &mark).await.unwrap();
}

/// Reads a path as the tenant.
async fn read(cloud: &TestCloud, path: &str) -> Value {
    cloud.tenant.get(path).await.unwrap()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
