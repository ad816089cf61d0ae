//! Tests what the agent does when someone edits Trunkline's part of a device's config by hand.

use std::time::Duration;

use serde_json::json;
use trunkline_tests::{CloudBuilder, TestCloud, connection_body, eventually, path, until};
use trunkline_wire::inventory::{DeviceDrift, Drift};

use super::{AMS, EDGE, hand_edit};

const KEY: &str = "distinctive-key";
const FOREIGN: &str = "ip prefix-list theirs permit 10.0.0.0/8\n";

#[tokio::test]
async fn a_hand_edit_is_reported_with_its_diff_and_overwritten_with_no_new_version() {
    let (cloud, deployed_config) = start_with_a_connection(TestCloud::builder()).await;
    let version = cloud.cluster(AMS).await.last_new_version;
    hand_edit(
        &cloud,
        EDGE,
        &(deployed_config
            .replace(KEY, "other")
            .replace(" mtu 8910", " mtu 1400")
            + FOREIGN),
    )
    .await;

    let report = wait_for_drift(&cloud, |report| report.ended_at.is_some()).await;
    assert!(
        report.commands.contains("mtu 8910") && report.commands.contains("password *** hidden ***"),
        "{report:?}"
    );
    assert!(
        !report.commands.contains(KEY) && !report.commands.contains("theirs"),
        "{report:?}"
    );
    assert_eq!(cloud.device(EDGE).config, deployed_config + FOREIGN);
    let status = cloud.cluster(AMS).await;
    assert_eq!(
        (status.last_new_version, status.details.drifted_devices),
        (version, Vec::new())
    );
}

#[tokio::test]
async fn a_hand_edit_that_a_new_version_overwrites_is_reported_apart_from_it() {
    let builder =
        TestCloud::builder().with(|builder| builder.drift_interval = Duration::from_secs(3600));
    let (cloud, deployed_config) = start_with_a_connection(builder).await;
    assert_eq!(drift(&cloud).await, []);
    hand_edit(
        &cloud,
        EDGE,
        &deployed_config.replacen(" mtu 8910", " mtu 1400", 1),
    )
    .await;

    cloud.active_private_connection().await;
    let report = wait_for_drift(&cloud, |report| report.ended_at.is_some()).await;
    assert_eq!(report.commands, "# ip\nlink set dev tl-c1000 mtu 8910\n");
}

#[tokio::test]
async fn report_only_leaves_a_hand_edit_until_it_is_undone_or_a_version_comes() {
    let (cloud, deployed_config) = start_with_a_connection(report_only()).await;
    let edited = deployed_config.replace(" mtu 8910", " mtu 1400");
    hand_edit(&cloud, EDGE, &edited).await;
    let first = wait_for_drift(&cloud, |report| report.ended_at.is_none()).await;
    assert_eq!(cloud.cluster(AMS).await.details.drifted_devices, [EDGE]);

    // Neither an outage nor a new lease is a reason to overwrite the hand edit.
    cloud.set_faults(EDGE, json!({"unreachable": true})).await;
    eventually("the outage is seen", async || {
        cloud.cluster(AMS).await.details.last_error.is_some()
    })
    .await;
    cloud.set_faults(EDGE, json!({})).await;
    eventually("a check has passed", async || {
        cloud.cluster(AMS).await.details.last_error.is_none()
    })
    .await;
    assert_eq!(
        (cloud.device(EDGE).config, drift(&cloud).await),
        (edited.clone(), vec![first])
    );

    hand_edit(&cloud, EDGE, &deployed_config).await;
    wait_for_drift(&cloud, |report| report.ended_at.is_some()).await;
    hand_edit(&cloud, EDGE, &edited).await;
    wait_for_drift(&cloud, |report| report.ended_at.is_none()).await;
    cloud.active_private_connection().await;
    assert!(!cloud.device(EDGE).config.contains("mtu 1400"));
    assert_eq!(cloud.cluster(AMS).await.details.drifted_devices, [""; 0]);
}

#[tokio::test]
async fn report_only_still_refills_a_router_that_has_restarted() {
    let (cloud, deployed_config) = start_with_a_connection(report_only()).await;
    let without_bgp = &deployed_config[..deployed_config.find("router bgp").unwrap()];
    let without_links = &deployed_config[deployed_config.find("router bgp").unwrap()..];
    for remaining in ["", without_bgp, without_links] {
        hand_edit(&cloud, EDGE, remaining).await;
        eventually("it has its config again", async || {
            cloud.device(EDGE).config == deployed_config
        })
        .await;
    }
}

#[tokio::test]
async fn a_paused_cluster_is_left_alone() {
    let (cloud, deployed_config) = start_with_a_connection(TestCloud::builder()).await;
    cloud.active_trunk("fra-1").await;
    let frankfurt = cloud.device("fra-edge-1").config;
    // The agent is stopped first, because a drift check that has begun would run to its end.
    cloud.pause_agent().await;
    cloud.cluster_command("clusters/ams-1-a:pause").await;
    cloud.resume_agent().await;
    hand_edit(&cloud, EDGE, "").await;
    // Two repairs in Frankfurt prove that there was time enough to check Amsterdam too.
    for _ in 0..2 {
        hand_edit(&cloud, "fra-edge-1", "").await;
        eventually("Frankfurt is repaired", async || {
            cloud.device("fra-edge-1").config == frankfurt
        })
        .await;
    }
    assert_eq!(cloud.device(EDGE).config, "");
    cloud.cluster_command("clusters/ams-1-a:resume").await;
    eventually("Amsterdam is repaired", async || {
        cloud.device(EDGE).config == deployed_config
    })
    .await;
}

fn report_only() -> CloudBuilder {
    TestCloud::builder().cluster(|cluster| cluster["on_drift"] = "report".into())
}

/// Starts an installation with one connection, and also returns the edge router's config.
async fn start_with_a_connection(builder: CloudBuilder) -> (TestCloud, String) {
    let cloud = builder.start().await;
    let mut body = connection_body(&cloud.active_trunk("ams-1").await, 100);
    body["ipv4Peering"]["peerBgpMd5Key"] = KEY.into();
    cloud.create(path::PRIVATE, body).await.succeeds().await;
    let text = cloud.device(EDGE).config;
    (cloud, text)
}

async fn drift(cloud: &TestCloud) -> Vec<DeviceDrift> {
    cloud
        .netinfra
        .get::<Drift>("/inventory/v1/clusters/ams-1-a/drift")
        .await
        .unwrap()
        .devices
}

/// Waits until the edge router's drift is reported in the wanted state.
async fn wait_for_drift(cloud: &TestCloud, wanted: fn(&DeviceDrift) -> bool) -> DeviceDrift {
    let report = until("the drift is reported", async || {
        drift(cloud).await.into_iter().find(wanted)
    })
    .await;
    assert_eq!(report.device, EDGE);
    report
}
