//! Checks that a freed port, a suspended trunk and a drained device are really kept out of use.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, test_inventory, wider_inventory};

use super::{port_of, refusal_message};
use crate::api::with;

const PORTS: &str = "/inventory/v1/devices/ams-access-1/ports";

#[tokio::test]
async fn a_freed_port_goes_only_to_its_own_organization_until_the_fibre_is_gone() {
    let cloud = TestCloud::builder().ports(1).start().await;
    let stranger = cloud.as_stranger();
    cloud
        .delete(&cloud.active_trunk("ams-1").await)
        .await
        .succeeds()
        .await;
    let full = stranger
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::NoFreePort)
        .await;
    assert!(
        full.message.contains("Ports marked CABLED: 1."),
        "{}",
        full.message
    );
    let pinned = json!({"pinned": {"clusterId": "ams-1-a", "accessDeviceName": "ams-access-1", "portNames": ["port1"]}});
    refusal_message(
        cloud
            .support
            .post(path::TRUNKS, &with(stranger.trunk_body("ams-1"), pinned))
            .await,
        "PIN_TAKEN",
    );

    // A cancelled order leaves the port's CABLED mark as it was.
    cloud.pause_agent().await;
    let withdrawn = cloud.order_trunk("ams-1").await;
    withdrawn.reaches("await_deploy").await;
    withdrawn.cancel().await;
    cloud.resume_agent().await;
    withdrawn.fails_with(Reason::Cancelled).await;
    let marks =
        async || cloud.support.get::<Value>(PORTS).await.unwrap()["ports"][0]["marks"].take();
    assert_eq!(marks().await[0]["organizationId"], cloud.organization);

    let again = cloud.active_trunk("ams-1").await;
    assert_eq!(marks().await, Value::Null);
    cloud.delete(&again).await.succeeds().await;
    stranger
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::NoFreePort)
        .await;
    let unplugged = json!({"names": ["port1"], "mark": "CABLED"});
    cloud
        .support
        .post::<Value>("/inventory/v1/devices/ams-access-1:unmarkPorts", &unplugged)
        .await
        .unwrap();
    stranger.active_trunk("ams-1").await;
}

#[tokio::test]
async fn a_partners_former_port_waits_too_unless_the_cluster_opts_out() {
    let cloud = TestCloud::builder().ports(1).start().await;
    cloud.active_trunk("ams-1").await;
    cloud
        .netinfra
        .delete::<Value>("/inventory/v1/partners/carrier")
        .await
        .unwrap();
    cloud
        .order_trunk("ams-1")
        .await
        .fails_with(Reason::NoFreePort)
        .await;

    let mut inventory = test_inventory();
    inventory["points_of_presence"][1]["clusters"][0]["confirm_unplug"] = false.into();
    cloud.put_inventory(&inventory).await.unwrap();
    cloud
        .delete(&cloud.active_trunk("fra-1").await)
        .await
        .succeeds()
        .await;
    assert_eq!(
        port_of(&cloud, &cloud.as_stranger().active_trunk("fra-1").await).await,
        "fra-access-1/port1"
    );
}

#[tokio::test]
async fn only_staff_take_a_connection_off_a_suspended_trunk() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let elsewhere = json!({"trunkConnectionId": cloud.active_trunk("fra-1").await.id});

    cloud.cluster_command("clusters/ams-1-a:pause").await;
    let suspension = cloud
        .post_staff_verb(&trunk, "suspend", json!({"reason": "Unpaid."}))
        .await;
    refusal_message(
        cloud
            .tenant
            .patch(&connection.to_string(), &elsewhere)
            .await,
        "TRUNK_SUSPENDED",
    );
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    suspension.succeeds().await;
    refusal_message(
        cloud
            .tenant
            .patch(&connection.to_string(), &elsewhere)
            .await,
        "TRUNK_SUSPENDED",
    );

    cloud
        .update(&connection, json!({"vlanId": 200}))
        .await
        .succeeds()
        .await;
    cloud
        .support
        .finish(
            cloud
                .support
                .patch(&connection.to_string(), &elsewhere)
                .await
                .unwrap(),
        )
        .await
        .unwrap();
}

#[tokio::test]
async fn a_new_trunk_lands_on_drained_devices_only_when_no_other_has_room() {
    let mut inventory = wider_inventory();
    inventory["points_of_presence"][0]["clusters"][1]["devices"][1]["ports"][0]["name"] =
        "port1".into();
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = inventory)
        .start()
        .await;
    for (devices, first_choice) in [
        (&["ams-access-1"][..], "ams-access-3"),
        (&["ams-edge-1"], "ams-access-2"),
        (&[], "ams-access-2"),
    ] {
        let maintenance = cloud.planned_maintenance("ams-1-a", devices).await;
        cloud
            .post_staff_verb(&maintenance, "drain", json!({}))
            .await
            .succeeds()
            .await;
        let trunk = cloud.active_trunk("ams-1").await;
        assert_eq!(
            port_of(&cloud, &trunk).await,
            format!("{first_choice}/port1")
        );
        if devices.is_empty() {
            assert_eq!(
                port_of(&cloud, &cloud.active_trunk("ams-1").await).await,
                "ams-access-1/port1"
            );
        }
        cloud.delete(&trunk).await.succeeds().await;
        cloud
            .post_staff_verb(&maintenance, "restore", json!({}))
            .await
            .succeeds()
            .await;
    }
}

#[tokio::test]
async fn a_joint_that_passes_to_another_partner_waits_until_the_fibre_is_gone() {
    let cloud = TestCloud::start().await;
    let mut inventory = test_inventory();
    inventory["partners"][0]["id"] = "successor".into();
    cloud.put_inventory(&inventory).await.unwrap();
    let body = json!({"pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS", "partnerJointInfo": {"partnerId": "successor"}});
    assert!(
        cloud
            .create(path::TRUNKS, body.clone())
            .await
            .ends()
            .await
            .error
            .is_some()
    );

    let mark = json!({"names": ["joint1"], "mark": "CABLED"});
    cloud
        .support
        .post::<Value>("/inventory/v1/devices/ams-access-1:unmarkPorts", &mark)
        .await
        .unwrap();
    cloud.create(path::TRUNKS, body).await.succeeds().await;
}

#[tokio::test]
async fn a_connection_that_moves_with_its_trunk_is_audited_in_its_own_folder() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let folder = super::create(
        &cloud.admin,
        "/admin/v1/folders",
        json!({"organizationId": cloud.organization, "name": "apart"}),
    )
    .await;
    cloud
        .post_staff_verb(&connection, "move", json!({"destinationFolderId": folder}))
        .await
        .succeeds()
        .await;
    cloud
        .put_inventory(&trunkline_tests::wider_inventory())
        .await
        .unwrap();
    cloud
        .post_staff_verb(
            &trunk,
            "relocate",
            json!({"accessDeviceName": "ams-access-2"}),
        )
        .await
        .succeeds()
        .await;

    let trail: Value = cloud
        .admin
        .get(&format!("/admin/v1/audit?target={}", connection.id))
        .await
        .unwrap();
    let newest = &trail["entries"][0];
    assert_eq!(
        [&newest["action"], &newest["folderId"]],
        ["private_connection.Relocate", &folder]
    );
}
