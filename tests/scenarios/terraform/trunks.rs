//! A trunk keeps its id through every change that the API can make to its ports.

use serde_json::{Value, json};
use trunkline_tests::path;

use super::workspace::{TRUNK, Workspace};

const SINGLE_PORT: &str = "single_port_direct_joint = { transceiver_type = \"10GBASE-LR\" }";
const LAG: &str = "lag_direct_joint = { transceiver_type = \"10GBASE-LR\", lag_allocation_settings = { lag_size = 2 } }";

#[tokio::test]
async fn a_trunk_grows_and_shrinks_in_place_and_only_another_pop_replaces_it() {
    let workspace = Workspace::start(TRUNK).await;
    workspace.succeeds("apply -auto-approve").await;
    let trunk = workspace.resource(path::TRUNKS, "trunk_connection.main");
    let assert_ports = async |count: usize| {
        let ports = &workspace.get(&trunk).await["lagDirectJoint"]["lagAllocationSettings"]["lagInfo"]
            ["portNames"];
        assert_eq!(ports.as_array().unwrap().len(), count);
        let joint = &workspace.state("trunk_connection.main")["lag_direct_joint"];
        assert_eq!(
            joint["lag_allocation_settings"]["lag_info"]["port_names"],
            *ports
        );
    };

    // Each capacity fits only the ports that it comes with.
    workspace.edit(&[(SINGLE_PORT, LAG), ("\"1G\"", "\"20G\"")]);
    let output = workspace.apply().await;
    assert!(
        output.contains("The trunk moves to other ports"),
        "{output}"
    );
    assert_ports(2).await;
    workspace.edit(&[("lag_size = 2", "lag_size = 3"), ("20G", "30G")]);
    let output = workspace.apply().await;
    assert!(!output.contains("Warning"), "{output}");
    assert_ports(3).await;
    workspace.edit(&[("lag_size = 3", "lag_size = 0")]);
    let output = workspace.fails("plan").await;
    assert!(output.contains("A LAG has 1 to 10 ports."), "{output}");
    workspace.edit(&[("lag_size = 0", "lag_size = 2"), ("30G", "1G")]);
    workspace.apply().await;
    assert_ports(2).await;
    workspace.edit(&[(LAG, SINGLE_PORT), ("10GBASE-LR", "1000BASE-LX")]);
    workspace.apply().await;
    assert_eq!(workspace.get(&trunk).await["lagDirectJoint"], Value::Null);
    let joint = &workspace.state("trunk_connection.main")["single_port_direct_joint"];
    assert_eq!(joint["port_name"], "slow1");

    workspace.edit(&[("fra-1", "ams-1"), ("1000BASE-LX", "10GBASE-LR")]);
    assert_eq!(
        workspace.plan().await,
        json!({"trunk_connection.main": "replace"})
    );
    workspace.apply().await;
    assert!(!workspace.exists(&trunk).await);
    workspace.finish().await;
}
