//! Tests that a gateway can work from the feed alone, and that a real link's loss reaches a webhook.

use serde_json::{Value, json};
use trunkline_domain::pool::{Pool, PoolKind};
use trunkline_entities::resources::pools;
use trunkline_tests::{
    Receiver,
    lab::{BlankRouter, eventually},
};

use crate::{site::Site, two_pops::CLOUD_PREFIX};

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_builds_its_side_from_the_feed_and_a_cut_link_reaches_a_webhook() {
    let site = Site::start("600s").await;
    let cloud = &*site.cloud;
    let _monapp = site.monapp(2).await;
    let receiver = Receiver::start(204).await;
    let subscription = json!({"folderId": cloud.folder, "types": ["link.*"], "url": receiver.url});
    cloud
        .tenant
        .post::<Value>("/events/v1/subscriptions", &subscription)
        .await
        .unwrap();
    let token = cloud
        .token_with("overlay", "gateway", json!({"installation": true}))
        .await;
    let mut follower = site
        .lab
        .gateway
        .follow_handoffs(&site.cloud.server.url, &token);

    let trunk = cloud.active_trunk("lab").await;
    let connection = cloud.active_connection(&trunk, 42).await;
    let instance = cloud.active_instance(&[&connection]).await;
    let router = site.lab.blank_router(&["port1"]).await;
    site.paste(&router, &connection, "port1").await;
    // The edge announces the cloud's prefix only once the gateway answers it.
    eventually("routes pass in both directions", async || {
        assert_eq!(follower.exit_status(), None, "{}", follower.output());
        !router.paths_to(CLOUD_PREFIX).await.is_empty()
            && site.lab.gateway_learned(1000).await == [BlankRouter::LAN]
    })
    .await;
    cloud
        .health(&connection, |health| health.handoff_built == Some(true))
        .await;

    receiver.event("link.up").await;
    router.set_cables(&["port1"], false).await;
    assert_eq!(receiver.event("link.down").await["resourceId"], *trunk.id);

    cloud.delete(&instance).await.succeeds().await;
    cloud.delete(&connection).await.succeeds().await;
    let vlan = Pool::of_cluster(PoolKind::HandoffVlan, &"lab-a".parse().unwrap()).value(1000);
    let db = site.cloud.engine().store.db();
    eventually("the VLAN is Free", async || {
        pools::get(db, &vlan).await.unwrap().is_none()
    })
    .await;
    assert!(!site.lab.gateway.succeeds("ip link show handoff1000").await);
}
