//! Checks that a slow or dead device delays only its own cluster, and that waiting operations share
//! one commit.

use futures::future::join_all;
use serde_json::json;
use trunkline_tests::{TestCloud, eventually};
use trunkline_wire::inventory::ConfigVersion;

use super::{ACCESS, AMS, EDGE, FRA};

#[tokio::test]
async fn a_slow_or_dead_cluster_delays_no_other() {
    let cloud = TestCloud::start().await;
    cloud.set_faults(ACCESS, json!({"unreachable": true})).await;
    let stuck = cloud.order_trunk("ams-1").await;
    stuck.waits_for("unreachable").await;
    cloud.active_trunk("fra-1").await;

    cloud
        .set_faults(ACCESS, json!({"applyDelayMs": 600_000}))
        .await;
    eventually("the slow commit is under way", async || {
        cloud.cluster(AMS).await.dirty_version.0 == 1
    })
    .await;
    cloud.active_trunk("fra-1").await;
    assert_eq!(
        [
            cloud.cluster(AMS).await.deployed_version.0,
            cloud.cluster(FRA).await.deployed_version.0
        ],
        [0, 2]
    );
}

#[tokio::test]
async fn operations_that_queue_behind_a_commit_share_the_next_and_it_keeps_their_commands() {
    let cloud = TestCloud::start().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 100}))
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    let commits = cloud.device(EDGE).commits;

    // The test plays the agent, so that the first commit can last until the other operations are
    // waiting.
    let agent = crate::faults::ManualAgent::lease(&cloud, "test").await;
    let first = cloud.order_connection(&trunk, 100).await;
    first.reaches("await_deploy").await;
    let job = agent.take().await.unwrap();
    let others = join_all((101..121).map(|vlan| cloud.order_connection(&trunk, vlan))).await;
    join_all(others.iter().map(|order| order.reaches("await_deploy"))).await;
    agent.report(&job, agent.apply(&job).await).await.unwrap();
    cloud.resume_agent().await;
    join_all(others.iter().map(|order| order.succeeds())).await;
    assert_eq!(cloud.device(EDGE).commits, commits + 2);

    let version: ConfigVersion = cloud
        .netinfra
        .get("/inventory/v1/clusters/ams-1-a/versions/22")
        .await
        .unwrap();
    assert_eq!(version.commands.keys().collect::<Vec<_>>(), [EDGE]);
    assert_eq!(
        version.commands[EDGE].matches("remote-as 42001001").count(),
        20
    );
}
