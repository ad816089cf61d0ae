//! Tests how leases, epochs and the devices' markers keep a stale agent from writing.

use std::time::Duration;

use serde_json::json;
use trunkline_device::FailureKind;
use trunkline_domain::{Reason, marker::Fence};
use trunkline_tests::{TestCloud, refused};
use trunkline_wire::agent::LeaseRequest;

use super::{
    AMS, EDGE,
    manual_agent::{ManualAgent, pointers},
};

#[tokio::test]
async fn a_lease_has_one_holder_until_it_runs_out() {
    let cloud = start().await;
    let old = ManualAgent::lease(&cloud, "old").await;
    let ask = async |name: &str, epoch| {
        let request = LeaseRequest {
            agent_id: name.parse().unwrap(),
            epoch,
        };
        let lease = cloud.agent.lease(&old.cluster, &request).await;
        lease
            .map(|lease| lease.fence.epoch)
            .map_err(|error| error.reason().unwrap())
    };
    let epoch = old.fence.epoch;
    assert_eq!(ask("new", None).await, Err(Reason::LeaseHeld));
    assert_eq!(ask("old", Some(epoch)).await, Ok(epoch));

    expire(&cloud).await;
    assert_eq!(ask("new", None).await, Ok(epoch + 1));
    assert_eq!(ask("old", Some(epoch)).await, Err(Reason::LeaseLost));
    old.release().await;
    assert_eq!(cloud.cluster(AMS).await.details.agent_id, "new");
}

#[tokio::test]
async fn a_report_from_an_older_epoch_is_refused() {
    let cloud = start().await;
    let old = ManualAgent::lease(&cloud, "old").await;
    let order = cloud.order_trunk("ams-1").await;
    order.reaches("await_deploy").await;
    let job = old.take().await.unwrap();
    assert_eq!(old.apply(&job).await, None);

    expire(&cloud).await;
    let new = ManualAgent::lease(&cloud, "new").await;
    assert_eq!(
        old.report(&job, None).await.unwrap_err().reason(),
        Some(Reason::LeaseLost)
    );
    assert_eq!(
        old.take().await.unwrap_err().reason(),
        Some(Reason::LeaseLost)
    );
    assert_eq!(pointers(&cloud, AMS).await, [0, 1, 1]);

    new.attempt().await;
    order.succeeds().await;
}

#[tokio::test]
async fn a_stale_holders_write_is_fenced_on_the_device() {
    let cloud = start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let old = ManualAgent::lease(&cloud, "old").await;
    let order = cloud.order_connection(&trunk, 100).await;
    order.reaches("await_deploy").await;
    let job = old.take().await.unwrap();

    // While the old holder is stalled, its change is rolled back and its VLAN becomes Free.
    order.cancel().await;
    expire(&cloud).await;
    cloud.resume_agent().await;
    order.fails_with(Reason::Cancelled).await;
    let edge = cloud.device(EDGE);

    // The old holder cannot get back in by fencing the devices with its own epoch again.
    old.drivers.fence(&old.devices, &old.fence).await.unwrap();
    assert_eq!(
        old.apply(&job).await.map(|failure| failure.kind),
        Some(FailureKind::Fenced)
    );
    assert_eq!(cloud.device(EDGE), edge);
}

#[tokio::test]
async fn a_marker_from_another_installation_pauses_the_cluster() {
    check_strange_marker(|fence| {
        (
            Fence {
                installation: "other".parse().unwrap(),
                adopt: vec![fence.installation],
                ..fence
            },
            1,
        )
    })
    .await;
}

#[tokio::test]
async fn a_marker_ahead_of_dirty_pauses_the_cluster() {
    check_strange_marker(|fence| (fence, 50)).await;
}

#[tokio::test]
async fn a_marker_from_a_later_epoch_pauses_the_cluster() {
    check_strange_marker(|fence| {
        (
            Fence {
                epoch: 500,
                ..fence
            },
            1,
        )
    })
    .await;
}

/// Writes a config and a marker that this database cannot have written, and checks that the cluster
/// pauses until NetInfra accepts the marker. `forge` returns the marker's fence and version.
async fn check_strange_marker(forge: fn(Fence) -> (Fence, i64)) {
    let cloud = start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let mut config = agent.take().await.unwrap().config;
    let (fence, version) = forge(agent.fence.clone());
    config
        .trunks
        .values_mut()
        .for_each(|trunk| trunk.service_vlan = 777.try_into().unwrap());
    agent.drivers.fence(&agent.devices, &fence).await.unwrap();
    agent
        .drivers
        .deploy(&agent.devices, &config, &fence, version, false)
        .await
        .unwrap();
    agent.release().await;
    let edge = cloud.device(EDGE).config;

    let order = cloud.order_connection(&trunk, 100).await;
    cloud.resume_agent().await;
    order
        .waits_for("the cluster is paused until NetInfra accepts its devices' markers")
        .await;
    let resume = cloud
        .netinfra
        .post("/inventory/v1/clusters/ams-1-a:resume", &json!({}))
        .await;
    refused(resume, Reason::ClusterPaused);
    assert_eq!(cloud.cluster(AMS).await.details.strange_markers.len(), 2);
    assert_eq!(
        (pointers(&cloud, AMS).await, cloud.device(EDGE).config),
        ([1, 1, 2], edge)
    );

    cloud
        .cluster_command("clusters/ams-1-a:acceptMarkers")
        .await;
    order.succeeds().await;
    let edge = cloud.device(EDGE);
    assert!(edge.config.contains("4200100100") && !edge.config.contains("tl-s777"));
    let marker = edge.marker.unwrap();
    assert_eq!(
        (&marker.installation, marker.version),
        (&cloud.engine().installation, 2)
    );
    assert!(marker.epoch > fence.epoch);
}

/// Starts a cloud in which a lease expires only when the test calls `expire`.
async fn start() -> TestCloud {
    TestCloud::builder()
        .with(|builder| builder.settings.rollout.lease = Duration::from_secs(3600))
        .start()
        .await
}

async fn expire(cloud: &TestCloud) {
    cloud
        .database
        .execute("UPDATE clusters SET lease_expires_at = now() WHERE lease_holder IS NOT NULL")
        .await;
}
