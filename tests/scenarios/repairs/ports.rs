//! Tests the marks that staff put on ports.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::ports;
use crate::{
    api::{faults_of, with},
    faults::ACCESS,
};

async fn change_mark(
    cloud: &TestCloud,
    verb: &str,
    names: &str,
    mark: &str,
) -> trunkline_client::Result<Value> {
    cloud
        .support
        .post(
            &format!("/inventory/v1/devices/{ACCESS}:{verb}"),
            &json!({"names": [names], "mark": mark}),
        )
        .await
}

#[tokio::test]
async fn a_marked_port_is_not_handed_out_and_only_a_reserved_one_can_be_pinned() {
    let cloud = TestCloud::builder().ports(4).start().await;
    change_mark(&cloud, "markPorts", "port[1-2]", "RESERVED")
        .await
        .unwrap();
    change_mark(&cloud, "markPorts", "port3", "BROKEN")
        .await
        .unwrap();
    let faulty = change_mark(&cloud, "markPorts", "port[4-5]", "LOST").await;
    assert_eq!(
        faults_of(faulty),
        ["mark INVALID_VALUE", "names UNKNOWN_REFERENCE"]
    );
    cloud.active_trunk("ams-1").await;
    cloud
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::NoFreePort)
        .await;

    let pinned = |port| {
        with(
            cloud.trunk_body("ams-1"),
            json!({"pinned": {"clusterId": "ams-1-a", "accessDeviceName": ACCESS, "portNames": [port]}}),
        )
    };
    let broken = refused(
        cloud.support.post(path::TRUNKS, &pinned("port3")).await,
        Reason::PinTaken,
    );
    assert!(broken.message.contains("BROKEN"), "{}", broken.message);
    cloud
        .create(path::TRUNKS, pinned("port2"))
        .await
        .succeeds()
        .await;
    assert_eq!(
        ports(&cloud, ACCESS).await,
        [
            "port1 FREE RESERVED",
            "port2 BUSY RESERVED",
            "port3 FREE BROKEN",
            "port4 BUSY"
        ]
    );

    change_mark(&cloud, "unmarkPorts", "port[1-3]", "BROKEN")
        .await
        .unwrap();
    assert_eq!(
        cloud.get(&cloud.active_trunk("ams-1").await).await["singlePortDirectJoint"]["portName"],
        "port3"
    );
    let trail: Value = cloud
        .admin
        .get(&format!("/admin/v1/audit?target={ACCESS}"))
        .await
        .unwrap();
    assert_eq!(
        ["port.Mark", "port.Unmark"].map(|action| trail.to_string().matches(action).count()),
        [2, 1]
    );
}

#[tokio::test]
async fn a_freed_port_can_wait_until_its_fibre_is_gone() {
    let cloud = TestCloud::builder()
        .ports(1)
        .cluster(|cluster| cluster["confirm_unplug"] = true.into())
        .start()
        .await;
    // A port whose order was cancelled gets no CABLED mark, because nobody was told to patch it.
    cloud.pause_agent().await;
    let withdrawn = cloud.order_trunk("ams-1").await;
    withdrawn.reaches("await_deploy").await;
    withdrawn.cancel().await;
    cloud.resume_agent().await;
    withdrawn.fails_with(Reason::Cancelled).await;

    cloud
        .delete(&cloud.active_trunk("ams-1").await)
        .await
        .succeeds()
        .await;
    assert_eq!(ports(&cloud, ACCESS).await, ["port1 FREE CABLED"]);
    cloud
        .as_stranger()
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::NoFreePort)
        .await;
    change_mark(&cloud, "unmarkPorts", "port1", "CABLED")
        .await
        .unwrap();
    cloud.as_stranger().active_trunk("ams-1").await;
}
