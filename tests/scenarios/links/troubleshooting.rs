//! Tests the diagnosis and the looking glass, on simulated devices.

use serde_json::json;
use trunkline_domain::{Reason, diagnosis::Layer};
use trunkline_tests::{TestCloud, path, refused};
use trunkline_wire::link::Routes;

use crate::faults::EDGE;

#[tokio::test]
async fn a_diagnosis_names_the_first_thing_that_is_wrong() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    assert_eq!(cloud.diagnosis(&connection, "UNKNOWN").await.read_at, None);

    let _monapp = cloud.monapp("a").await;
    cloud.diagnosis(&trunk, "HEALTHY").await;
    assert_eq!(
        cloud
            .diagnosis(&connection, "routing instance")
            .await
            .broken_layer,
        Some(Layer::Routes)
    );
    // Without a routing instance the gateway need not answer, so the health says nothing about it.
    assert_eq!(
        cloud
            .health(&connection, |health| health.link_state == "UP")
            .await
            .gateway_up,
        None
    );
    let instance = cloud.active_instance(&[&connection]).await;
    cloud.diagnosis(&connection, "HEALTHY").await;

    cloud
        .set_faults(EDGE, json!({"gatewayBgpState": "Active"}))
        .await;
    assert_eq!(
        cloud.diagnosis(&connection, "gateway").await.broken_layer,
        Some(Layer::Gateway)
    );
    cloud
        .health(&connection, |health| health.gateway_up == Some(false))
        .await;
    cloud.set_faults(EDGE, json!({})).await;

    let network = cloud.get(&instance).await["vpcInfo"][0]["vpcNetworkId"].take();
    for block in ["10.128.0.0/25", "10.200.0.0/24"] {
        let subnet = json!({"networkId": network, "zoneId": "zone-a", "v4CidrBlocks": [block]});
        cloud.create(path::SUBNETS, subnet).await.succeeds().await;
    }
    let unannounced = cloud.diagnosis(&connection, "10.200.0.0/24").await;
    assert!(
        unannounced.broken_layer == Some(Layer::Routes) && !unannounced.summary.contains("10.128.")
    );

    cloud.set_faults(EDGE, json!({"bgpState": "Active"})).await;
    assert!(
        !cloud
            .diagnosis(&connection, "\"BGP\"")
            .await
            .advice
            .is_empty()
    );
    cloud
        .post_staff_verb(&trunk, "suspend", json!({"reason": "Unpaid."}))
        .await
        .succeeds()
        .await;
    for link in [&trunk, &connection] {
        assert_eq!(cloud.diagnosis(link, "suspended").await.verdict, "BROKEN");
    }
}

#[tokio::test]
async fn the_looking_glass_shows_a_tenant_its_own_routes_while_monapp_reads_the_edge() {
    let cloud = TestCloud::start().await;
    let stranger = cloud.as_stranger();
    let own = cloud.active_private_connection().await;
    let theirs = stranger.active_private_connection().await;
    cloud.active_instance(&[&own]).await;
    let address = format!("{own}/lookingGlass");
    refused(cloud.tenant.get(&address).await, Reason::NotMonitored);

    let _monapp = cloud.monapp("a").await;
    cloud.health(&own, |health| health.link_state == "UP").await;
    // The request reaches monapp through Postgres, so any server can be asked.
    let (_server, elsewhere) = cloud.second_server().await;
    // A reading stays valid for three polls, but for several seconds at least. Three of this
    // monapp's polls take under a second, and a busy machine can need longer than that to start the
    // second server.
    let short_lived_readings = "readings WHERE valid_until - read_at < interval '4 s'";
    assert_eq!(cloud.database.count(short_lived_readings).await, 0);
    let seen = json!(elsewhere.tenant.get::<Routes>(&address).await.unwrap());
    assert_eq!(
        json!([
            seen["advertised"][0]["prefix"],
            seen["neighbors"][0]["address"]
        ]),
        json!(["10.128.0.0/24", "10.9.0.2"])
    );
    let their_routes: Routes = stranger
        .tenant
        .get(&format!("{theirs}/lookingGlass"))
        .await
        .unwrap();
    assert_eq!(
        (
            their_routes.seen.advertised.len(),
            their_routes.seen.neighbors.len()
        ),
        (0, 1)
    );
}
