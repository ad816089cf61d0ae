//! Tests planned maintenances: who is affected, who is told, and draining.

use serde_json::json;
use trunkline_client::Client;
use trunkline_domain::{Reason, resource::OtherPath};
use trunkline_tests::{TestCloud, path, refused, test_inventory, wider_inventory};
use trunkline_wire::maintenance::{Affected, Impact, MaintenanceNotice, MaintenanceNotices};

use crate::{
    api::faults_of,
    faults::{ACCESS, AMS, EDGE, FRA},
};

const DRAINED: &str = "graceful-shutdown";

/// Returns the id of each affected connection, with the state of its other path.
fn other_paths(affected_resources: &[Affected]) -> Vec<(&str, OtherPath)> {
    affected_resources
        .iter()
        .filter_map(|affected| Some((&*affected.id, affected.other_path?)))
        .collect()
}

async fn notices(api: &Client) -> Vec<MaintenanceNotice> {
    api.get::<MaintenanceNotices>("/cic/v1/maintenanceNotices")
        .await
        .unwrap()
        .notices
}

#[tokio::test]
async fn staff_see_who_has_no_second_path_and_each_tenant_sees_its_own_notice() {
    let cloud = TestCloud::start().await;
    let ams = cloud.active_private_connection().await;
    let lone = cloud.as_stranger().active_private_connection().await;
    let fra = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 200)
        .await;
    cloud.active_instance(&[&ams, &fra]).await;
    cloud.put_inventory(&wider_inventory()).await.unwrap();
    let _monapp = cloud.monapp("a").await;
    cloud
        .health(&fra, |health| health.bgp_established_at.is_some())
        .await;

    let impact = async |query: &str| {
        cloud
            .support
            .get::<Impact>(&format!("/inventory/v1/clusters/{AMS}/impact{query}"))
            .await
            .unwrap()
            .resources
    };
    assert_eq!(
        other_paths(&impact("").await),
        [(&*lone.id, OtherPath::None), (&ams.id, OtherPath::Up)]
    );
    assert_eq!(
        (
            impact("?deviceNames=ams-edge-1").await.len(),
            impact("?deviceNames=ams-access-3").await.len()
        ),
        (4, 0)
    );

    let in_frankfurt = cloud.planned_maintenance(FRA, &[]).await;
    cloud
        .post_staff_verb(&in_frankfurt, "drain", json!({"acceptOutage": true}))
        .await
        .succeeds()
        .await;
    assert_eq!(
        other_paths(&impact("").await)[1],
        (&*ams.id, OtherPath::Down)
    );
    assert_eq!(notices(&cloud.stranger).await, []);

    let in_amsterdam = cloud.planned_maintenance(AMS, &[ACCESS]).await;
    let [notice] = &notices(&cloud.stranger).await[..] else {
        panic!("not one notice")
    };
    assert_eq!(
        (&*notice.text, &*notice.point_of_presence_id),
        ("A line card is replaced.", "ams-1")
    );
    assert_eq!(
        (other_paths(&notice.resources), notice.resources.len()),
        (vec![(&*lone.id, OtherPath::None)], 2)
    );

    // A maintenance that is over gives no notice any more, unless it has left its devices drained.
    for maintenance in [&in_amsterdam, &in_frankfurt] {
        let past =
            json!({"startsAt": "2020-01-01T01:00:00Z", "endsAt": "2020-01-01T02:00:00+00:00"});
        cloud.update(maintenance, past).await.succeeds().await;
    }
    assert_eq!(
        notices(&cloud.tenant)
            .await
            .iter()
            .map(|notice| (&notice.id, notice.drained))
            .collect::<Vec<_>>(),
        [(&in_frankfurt.id, true)]
    );
}

#[tokio::test]
async fn a_drain_covers_later_connections_and_lasts_until_the_last_maintenance_lets_go() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.put_inventory(&wider_inventory()).await.unwrap();
    let mut maintenances = Vec::new();
    for devices in [&[EDGE][..], &[], &["ams-access-3"]] {
        let maintenance = cloud.planned_maintenance(AMS, devices).await;
        maintenances.push(
            cloud
                .post_staff_verb(&maintenance, "drain", json!({}))
                .await
                .succeeds()
                .await,
        );
    }
    cloud
        .active_instance(&[&cloud.active_connection(&trunk, 100).await])
        .await;
    assert!(cloud.device(EDGE).config.contains(DRAINED));
    cloud
        .post_staff_verb(&maintenances[0], "restore", json!({}))
        .await
        .succeeds()
        .await;
    assert!(cloud.device(EDGE).config.contains(DRAINED));
    cloud.delete(&maintenances[1]).await.succeeds().await;
    assert!(
        !cloud.device(EDGE).config.contains(DRAINED),
        "the third is on another switch"
    );
}

#[tokio::test]
async fn a_faulty_plan_names_its_fields() {
    let cloud = TestCloud::start().await;
    let plan = |devices: &[&str], ends: &str| json!({"clusterId": AMS, "deviceNames": devices, "startsAt": "2099-01-01T01:00:00Z", "endsAt": ends});
    for (body, fault) in [
        (
            plan(&["fra-edge-1"], "2099-01-01T02:00:00Z"),
            "deviceNames UNKNOWN_REFERENCE",
        ),
        (plan(&[], "2099-01-01T00:00:00Z"), "endsAt OUT_OF_RANGE"),
        (plan(&[], "2099-01-01 02:00"), "endsAt INVALID_VALUE"),
    ] {
        assert_eq!(
            faults_of(cloud.netinfra.post(path::MAINTENANCES, &body).await),
            [fault]
        );
    }
}

#[tokio::test]
async fn only_a_maintenance_that_is_not_over_keeps_its_cluster_in_the_inventory() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.inventory = wider_inventory())
        .start()
        .await;
    let maintenance = cloud.planned_maintenance("ams-1-b", &[]).await;
    refused(
        cloud.put_inventory(&test_inventory()).await,
        Reason::ResourceInUse,
    );
    let past = json!({"startsAt": "2020-01-01T01:00:00Z", "endsAt": "2020-01-01T02:00:00Z"});
    cloud.update(&maintenance, past).await.succeeds().await;
    cloud.put_inventory(&test_inventory()).await.unwrap();
    assert_eq!(
        faults_of(
            cloud
                .support
                .post(&format!("{maintenance}:drain"), &json!({}))
                .await
        ),
        ["clusterId UNKNOWN_REFERENCE"]
    );
    cloud.delete(&maintenance).await.succeeds().await;
}
