//! Tests moving a network from a config file to the API, and back.

mod apply;
mod pins;
mod preflight;
mod reading;
mod scale;
mod sources;

use trunkline::dev::EXAMPLE_INVENTORY;
use trunkline_device::SimState;
use trunkline_tests::{
    TestCloud,
    migration::{Checkout, Wiring, five_stages},
    test_inventory,
};

const EXAMPLE: &str = include_str!("../../../docs/example-config.yaml");
const AMS: &str = "ams-1-a";
const EDGE: &str = "ams-edge-1";
const DEVICES: [&str; 6] = [
    EDGE,
    "ams-access-1",
    "ams-edge-2",
    "ams-access-2",
    "fra-edge-1",
    "fra-access-1",
];

/// Returns a checkout with the example config file and its inventory. Its programs use `cloud`, if
/// one is given.
pub fn example(cloud: Option<&TestCloud>) -> Checkout {
    let checkout = cloud.map_or_else(
        || Checkout::without_server(EXAMPLE_INVENTORY),
        |cloud| Checkout::new(cloud, EXAMPLE_INVENTORY),
    );
    checkout.write(
        "config.yaml",
        EXAMPLE.replace("example-inventory.yaml", "inventory.yaml"),
    );
    checkout
}

/// Starts a new installation, and applies the example's two files to it.
pub async fn applied_example() -> (TestCloud, Checkout) {
    let cloud = TestCloud::start_empty().await;
    let checkout = example(Some(&cloud));
    checkout
        .succeeds("trunkline inventory apply -f inventory.yaml")
        .await;
    cloud.resume_agent().await;
    checkout.succeeds("trunkline apply -f config.yaml").await;
    (cloud, checkout)
}

fn device(checkout: &Checkout, name: &str) -> SimState {
    checkout.simulator().state(&name.parse().unwrap()).unwrap()
}

/// Returns how often each of `DEVICES` has committed.
fn commits(checkout: &Checkout) -> [u64; 6] {
    DEVICES.map(|name| device(checkout, name).commits)
}

#[tokio::test]
async fn a_network_goes_through_all_five_stages_and_back() {
    let cloud = TestCloud::start_empty().await;
    let checkout = Checkout::new(&cloud, &test_inventory().to_string());
    let device_summary = async || {
        let states = ["ams-access-1", EDGE].map(|name| cloud.device(name));
        // The lines are sorted, because their order on a simulated device follows the resources'
        // random ids.
        let mut lines: Vec<_> = states
            .iter()
            .flat_map(|state| state.config.lines())
            .collect();
        lines.sort();
        format!(
            "{:?} commits\n{}",
            states.each_ref().map(|state| state.commits),
            lines.join("\n")
        )
    };
    let undisturbed = async || {
        assert!(
            cloud
                .device(EDGE)
                .config
                .contains("neighbor 10.9.0.2 remote-as 65001")
        )
    };
    five_stages(
        &cloud,
        &checkout,
        Wiring {
            cluster: AMS,
            switch: "ams-access-1",
        },
        device_summary,
        undisturbed,
    )
    .await;
}
