//! Checks that the rules for related resources see both the old and the new values of an unfinished
//! change.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, path, refused};

use super::new_folder;

#[tokio::test]
async fn a_prefix_cannot_slip_in_beside_an_unfinished_static_route_or_the_other_way() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let instance = cloud.active_instance(&[&connection]).await;
    let reply = cloud.get(&instance).await;
    let zones = json!([{"azId": "zone-a", "prefixes": ["10.60.0.0/24"]}]);
    let announce = (
        &instance,
        "upsertPrefixes",
        json!({"vpcNetworkId": reply["vpcInfo"][0]["vpcNetworkId"], "vpcAzInfoPrefixes": zones}),
    );
    let route = (
        &connection,
        "upsertStaticRoutes",
        json!({"ipv4StaticRoutes": [{"prefix": "10.60.0.0/24"}]}),
    );
    for (first, second) in [(&announce, &route), (&route, &announce)] {
        cloud.pause_agent().await;
        let unfinished = cloud.post_verb(first.0, first.1, first.2.clone()).await;
        refused(
            cloud
                .tenant
                .post(&format!("{}:{}", second.0, second.1), &second.2)
                .await,
            Reason::PrefixConflict,
        );
        unfinished.cancel().await;
        cloud.resume_agent().await;
        unfinished.fails_with(Reason::Cancelled).await;
    }
    // An instance as Get returned it also serves as the body of an Update that takes the id from
    // the body.
    cloud
        .tenant
        .finish(cloud.tenant.patch(path::INSTANCES, &reply).await.unwrap())
        .await
        .unwrap();
    assert_eq!(cloud.get(&instance).await, reply);
}

#[tokio::test]
async fn a_trunk_stays_in_its_folder_while_an_operation_refers_to_it() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = json!({"destinationFolderId": new_folder(&cloud, "b").await});
    cloud.pause_agent().await;
    let order = cloud.order_connection(&trunk, 100).await;
    let status = refused(
        cloud.support.post(&format!("{trunk}:move"), &body).await,
        Reason::ResourceBusy,
    );
    assert!(status.message.contains(&order.id));
    cloud.resume_agent().await;
    order.succeeds().await;
    cloud
        .support
        .post::<Value>(&format!("{trunk}:move"), &body)
        .await
        .unwrap();
}
