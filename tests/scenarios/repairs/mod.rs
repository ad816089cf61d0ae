//! What support and NetInfra do to links that are live.

mod maintenance;
mod ports;
mod rewiring;
mod search;

use trunkline_tests::TestCloud;
use trunkline_wire::inventory::PortList;

/// Those that are taken or marked, such as `port1 FREE BROKEN`.
async fn ports(cloud: &TestCloud, switch: &str) -> Vec<String> {
    let PortList { ports } = cloud
        .support
        .get(&format!("/inventory/v1/devices/{switch}/ports"))
        .await
        .unwrap();
    let told = ports.iter().map(|it| {
        it.marks
            .iter()
            .fold(format!("{} {}", it.name, it.state), |all, it| {
                all + " " + &it.mark
            })
    });
    told.filter(|port| !port.ends_with("FREE") && !port.ends_with("PARTNER"))
        .collect()
}
