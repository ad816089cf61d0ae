//! Tests which settings of vendor devices the inventory refuses.

use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, refused};

use super::*;

const CLUSTER: &str = "/points_of_presence/0/clusters/0";

#[tokio::test]
async fn a_device_that_cannot_be_is_refused_with_its_field_and_a_fix() {
    let cloud = TestCloud::start().await;
    for (path, value, field, fix) in [
        (
            "/devices/0/model",
            "Nokia 7750",
            "devices[0].model",
            "Juniper MX204",
        ),
        (
            "/devices/0/model",
            "Huawei CE6870",
            "devices[0].model",
            "like: linux, Cisco ASR 9001, Juniper MX204",
        ),
        (
            "/devices/0/uplink",
            "up0",
            "devices[0].uplink",
            "et-0/0/1 or ae1",
        ),
        (
            "/devices/1/edge/interface",
            "et-0/0/1.5",
            "devices[1].edge.interface",
            "et-0/0/1 or ae1",
        ),
        (
            "/devices/1/ports/0/name",
            "10ge1/0/[1-4]",
            "devices[1].ports",
            "such as 10GE1/0/1.",
        ),
        (
            "/devices/1/ports/0/name",
            "Eth-Trunk[2-3]",
            "devices[1].ports",
            "such as 10GE1/0/1.",
        ),
        (
            "/devices/1/uplink",
            "Eth-Trunk100",
            "devices[1].uplink",
            "outside 100-999",
        ),
        (
            "/service_vlans",
            "100-1024",
            "devices[1].model",
            "at or below 1023",
        ),
    ] {
        let mut inventory = inventory(HUAWEI, JUNIPER);
        *inventory.pointer_mut(&format!("{CLUSTER}{path}")).unwrap() = value.into();
        let refusal = format!("{:?}", cloud.put_inventory(&inventory).await.unwrap_err());
        assert!(
            refusal.contains(field) && refusal.contains(fix),
            "{value}: {refusal}"
        );
    }
    let mut inventory = inventory(HUAWEI, JUNIPER);
    inventory.pointer_mut(CLUSTER).unwrap()["devices"][0]["scope"] = json!(JUNIPER.device().scope);
    assert!(
        format!("{:?}", cloud.put_inventory(&inventory).await.unwrap_err())
            .contains("devices[0].scope")
    );
}

#[tokio::test]
async fn a_vendors_edge_keeps_the_links_that_carry_tenants() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = inventory(ARISTA, CISCO))
        .start()
        .await;
    cloud.active_private_connection().await;
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains("interface Bundle-Ether1.1000\n")
    );
    for path in ["/devices/0/uplink", "/devices/1/edge/interface"] {
        let mut inventory = inventory(ARISTA, CISCO);
        *inventory.pointer_mut(&format!("{CLUSTER}{path}")).unwrap() = "Bundle-Ether2".into();
        refused(cloud.put_inventory(&inventory).await, Reason::ResourceInUse);
    }
}
