//! Tests an order that goes through the HTTP API and ends on vendor devices.

use std::time::Duration;

use trunkline_tests::{TestCloud, connection_body, path};

use super::{scripted_device::ScriptedDevice, *};

#[tokio::test]
async fn an_order_reaches_a_switch_and_an_edge() {
    let (switch, edge) = tokio::join!(ScriptedDevice::start(ARISTA), ScriptedDevice::start(CISCO));
    let builder = TestCloud::builder().with(|builder| {
        builder.inventory = inventory(ARISTA, CISCO);
        builder.access = switch.access_with(&edge);
        builder.drift_interval = Duration::from_secs(600);
    });
    let builder = builder.cluster(|cluster| {
        cluster["devices"][0]["connect"] = edge.device.connect.to_string().into();
        cluster["devices"][1]["connect"] = switch.device.connect.to_string().into();
    });
    let cloud = builder.start().await;

    let mut body = connection_body(&cloud.active_trunk("ams-1").await, 42);
    body["ipv4Peering"]["peerBgpMd5Key"] = KEY.into();
    cloud.create(path::PRIVATE, body).await.succeeds().await;
    assert!(switch.config().contains("   switchport access vlan 100\n"));
    assert!(
        edge.config()
            .contains(" encapsulation dot1ad 100 dot1q 42\n")
    );
    assert_eq!(edge.keys(), KEY);
    cloud.pause_agent().await;
}
