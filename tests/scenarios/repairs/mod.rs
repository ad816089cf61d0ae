//! Tests what support and NetInfra do to links that are live.

mod maintenance;
mod maintenance_proof;
mod ports;
mod rewiring;
mod search;

use trunkline_tests::TestCloud;
use trunkline_wire::inventory::PortList;

/// Lists a switch's ports that are taken or marked, each like `port1 FREE BROKEN`.
pub async fn ports(cloud: &TestCloud, switch: &str) -> Vec<String> {
    let PortList { ports } = cloud
        .support
        .get(&format!("/inventory/v1/devices/{switch}/ports"))
        .await
        .unwrap();
    let lines = ports.iter().map(|port| {
        port.marks
            .iter()
            .fold(format!("{} {}", port.name, port.state), |line, marked| {
                line + " " + &marked.mark
            })
    });
    lines
        .filter(|port| !port.ends_with("FREE") && !port.ends_with("PARTNER"))
        .collect()
}
