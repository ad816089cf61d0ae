//! Tests links that are ordered through the API alone, and that the real agent deploys on real
//! routers.

use serde_json::{Value, json};
use trunkline_tests::{
    eventually,
    lab::{CustomerPlan, Joint},
    path,
};

use crate::site::{Link, Site};

#[tokio::test(flavor = "multi_thread")]
async fn two_tenants_with_the_same_addresses_each_reach_only_their_own_cloud() {
    let site = Site::start("60s").await;
    let first = &*site.cloud;
    let second = &site.cloud.as_stranger();
    let Link {
        customer: staying, ..
    } = site
        .single_port_link(first, "first-key", "10.128.0.10")
        .await;
    staying.reaches("10.128.0.10").await;
    let first_session = staying.established().await;
    let with_one_tenant = site.routers().await;

    let Link {
        trunk,
        connection,
        instance,
        customer: leaving,
    } = site
        .single_port_link(second, "second-key", "10.128.0.20")
        .await;
    leaving.reaches("10.128.0.20").await;
    leaving.established().await;
    let running = site.lab.edge.dump().await;
    assert!(running.contains("password first-key") && running.contains("password second-key"));
    // Both tenants learn the same /24, so only the VRFs keep each from the other's host.
    assert_eq!(
        (staying.learned().await, leaving.learned().await),
        (
            vec!["10.128.0.0/24".to_owned()],
            vec!["10.128.0.0/24".to_owned()]
        )
    );
    assert!(!staying.pings("10.128.0.20").await && !leaving.pings("10.128.0.10").await);

    for resource in [&instance, &connection, &trunk] {
        second.delete(resource).await.succeeds().await;
    }
    assert_eq!(site.routers().await, with_one_tenant);
    assert!(!leaving.pings("10.128.0.20").await);
    let session = staying.session().await;
    assert_eq!(
        (&*session.bgp_state, session.times_established),
        ("Established", first_session.times_established)
    );
    staying.reaches("10.128.0.10").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn lag_partner_and_public_links_carry_traffic_and_changes_do_not_flap_them() {
    let site = Site::start("60s").await;
    let cloud = &*site.cloud;
    let order = async |key: &str, joint: Value| {
        let body = json!({"pointOfPresenceId": "lab", "capacity": "CAPACITY_1_GBPS", key: joint});
        cloud.create(path::TRUNKS, body).await.succeeds().await
    };
    let lag = order(
        "lagDirectJoint",
        json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}}),
    )
    .await;
    let ports = serde_json::from_value(
        cloud.get(&lag).await["lagDirectJoint"]["lagAllocationSettings"]["lagInfo"]["portNames"]
            .take(),
    );
    let Link {
        instance,
        trunk: lag,
        customer: bundled,
        ..
    } = site
        .link(
            cloud,
            lag,
            Joint::Lag(ports.unwrap()),
            "lag-key",
            "10.128.0.10",
        )
        .await;

    let shared = order("partnerJointInfo", json!({"partnerId": "carrier"})).await;
    let service: Value = cloud
        .tenant
        .get(&format!("{shared}/partnerService"))
        .await
        .unwrap();
    let port = service["portName"].as_str().unwrap().to_owned();
    let tag = service["serviceVlanId"].as_str().unwrap().parse().unwrap();
    let public = json!({
        "trunkConnectionId": shared.id, "vlanId": 50, "ipv4Peering": {"peerBgpAsn": 65001},
        "ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3"], "ipv4PeerAnnouncedPrefixes": ["192.0.2.0/24"],
    });
    let public = cloud.create(path::PUBLIC, public).await.succeeds().await;
    site.serve(&public, "203.0.113.10").await;
    let peering = cloud.get(&public).await["ipv4Peering"].take();
    let resold = site
        .lab
        .customer(CustomerPlan {
            peer_ip: format!("{}/31", peering["peerIp"].as_str().unwrap()),
            cloud_ip: peering["cloudIp"].as_str().unwrap().to_owned(),
            prefix: "192.0.2.0/24".to_owned(),
            ..CustomerPlan::new(
                Joint::Partner {
                    port,
                    service_vlan: tag,
                },
                50,
            )
        })
        .await;
    bundled.reaches("10.128.0.10").await;
    resold.reaches("203.0.113.10").await;

    let sessions = async || {
        [
            bundled.established().await.times_established,
            resold.established().await.times_established,
        ]
    };
    let before = sessions().await;
    cloud
        .update(&lag, json!({"capacity": "CAPACITY_20_GBPS"}))
        .await
        .succeeds()
        .await;
    let network = cloud.get(&instance).await["vpcInfo"][0]["vpcNetworkId"].take();
    let more = json!({"vpcNetworkId": network, "vpcAzInfoPrefixes": [{"azId": "zone-a", "prefixes": ["10.129.0.0/24"]}]});
    cloud
        .post_verb(&instance, "upsertPrefixes", more)
        .await
        .succeeds()
        .await;
    eventually("the new prefix is learnt", async || {
        bundled
            .learned()
            .await
            .contains(&"10.129.0.0/24".to_owned())
    })
    .await;
    assert_eq!(sessions().await, before);
}
