//! Tests that `:retry` ends a back-off. The back-off lasts an hour in these tests, so nothing else
//! can end it.

use std::time::Duration;

use serde_json::json;
use trunkline_tests::{CloudBuilder, TestCloud, eventually};

use super::{
    EDGE,
    rejection::reject_vlan,
    snapshot::select,
    trap::{Trap, forward},
};

#[tokio::test]
async fn a_retry_ends_a_steps_back_off() {
    let (cloud, trap) = Trap::start(with_long_back_off()).await;
    trap.block(forward("quota"));
    let order = cloud.order_trunk("ams-1").await;
    order.reaches("quota").await;
    cloud
        .database
        .execute("UPDATE operations SET failures = 20")
        .await;
    wait_for_row(
        &cloud,
        "SELECT id FROM operations WHERE due_at > now() + '30 min'",
    )
    .await;

    trap.clear();
    cloud
        .engine()
        .run(&order.id.parse().unwrap())
        .await
        .unwrap();
    assert_eq!(
        order.steps().await.waiting_for,
        "another try of quota, whose last 21 tries failed"
    );
    cloud.tenant.retry(&order.id).await.unwrap();
    order.succeeds().await;
}

#[tokio::test]
async fn a_retry_ends_a_clusters_back_off() {
    let cloud = with_long_back_off().start().await;
    cloud.set_faults(EDGE, json!({"unreachable": true})).await;
    let order = cloud.order_trunk("ams-1").await;
    order.waits_for("unreachable").await;
    lengthen_back_off(&cloud).await;

    cloud.set_faults(EDGE, json!({})).await;
    cloud.tenant.retry(&order.id).await.unwrap();
    order.succeeds().await;
}

#[tokio::test]
async fn a_retry_sends_a_held_change_again() {
    let cloud = with_long_back_off()
        .cluster(|cluster| cluster["on_reject"] = "hold".into())
        .start()
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    reject_vlan(&cloud, EDGE, 100).await;
    let order = cloud.order_connection(&trunk, 100).await;
    order.waits_for("held").await;
    lengthen_back_off(&cloud).await;

    cloud.set_faults(EDGE, json!({})).await;
    cloud.tenant.retry(&order.id).await.unwrap();
    order.succeeds().await;
    assert!(cloud.device(EDGE).config.contains("4200100100"));
}

fn with_long_back_off() -> CloudBuilder {
    TestCloud::builder()
        .with(|builder| builder.settings.engine.max_backoff = Duration::from_secs(3600))
}

async fn lengthen_back_off(cloud: &TestCloud) {
    cloud
        .database
        .execute(r#"UPDATE clusters SET notes = notes || '{"setbacks": 20}' WHERE id = 'ams-1-a'"#)
        .await;
    wait_for_row(
        cloud,
        "SELECT id FROM clusters WHERE (notes->>'retry_at')::timestamptz > now() + '30 min'",
    )
    .await;
}

async fn wait_for_row(cloud: &TestCloud, query: &str) {
    eventually("the back-off is long", async || {
        !select(cloud, query).await.is_empty()
    })
    .await;
}
