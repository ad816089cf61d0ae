//! Tests a private connection's IPv6 session, which it has beside its IPv4 session.

use serde_json::{Value, json};
use trunkline_tests::{TestCloud, connection_body, path};

use crate::{
    api::{faults_of, with},
    faults::EDGE,
};

fn peering(subnet: &str, cloud: &str, peer: &str) -> Value {
    json!({"ipv6Peering": {"peeringSubnet": subnet, "cloudIp": cloud, "peerIp": peer}})
}

#[tokio::test]
async fn ipv6_is_added_announced_and_removed_without_a_trace() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let instance = cloud.active_instance(&[&connection]).await;
    let before = cloud.device(EDGE).config;
    let network = cloud.get(&instance).await["vpcInfo"][0]["vpcNetworkId"].take();
    let prefixes = json!({"vpcNetworkId": network, "vpcAzInfoPrefixes": [{"azId": "zone-a", "prefixes": ["2001:DB8:C:0::/48"]}]});
    cloud
        .post_verb(&instance, "upsertPrefixes", prefixes.clone())
        .await
        .succeeds()
        .await;
    assert_eq!(
        cloud.device(EDGE).config,
        before,
        "a connection without IPv6 is told of no IPv6 prefix"
    );

    cloud
        .update(
            &connection,
            peering("2001:DB8:9::/126", "2001:db8:9:0::1", "2001:db8:9::2"),
        )
        .await
        .succeeds()
        .await;
    let stored = json!({"ipv6Peering": cloud.get(&connection).await["ipv6Peering"]});
    assert_eq!(
        stored,
        peering("2001:db8:9::/126", "2001:db8:9::1", "2001:db8:9::2")
    );
    cloud
        .update(&connection, json!({"name": "renamed"}))
        .await
        .succeeds()
        .await;
    for line in [
        "2001:db8:9::1/126",
        "neighbor 2001:db8:9::2 remote-as 4200100100",
        "2001:db8:c::/48",
    ] {
        assert!(cloud.device(EDGE).config.contains(line), "{line}");
    }

    let monapp = cloud.monapp("a").await;
    let health = cloud
        .health(&connection, |health| health.link_state == "UP")
        .await;
    assert_eq!(json!(health)["ipv6BgpState"], json!(health)["bgpState"]);
    assert_eq!(
        monapp
            .value(&connection, "trunkline_connection_ipv6_bgp_up")
            .await,
        1.0
    );
    trunkline_tests::assert_metrics_documented(&monapp.metrics().await);

    cloud
        .update(&connection, peering("", "", ""))
        .await
        .succeeds()
        .await;
    assert_eq!(cloud.device(EDGE).config, before);
    cloud
        .post_verb(&instance, "removePrefixes", prefixes)
        .await
        .succeeds()
        .await;
    assert!(!cloud.get(&instance).await.to_string().contains("2001:"));
}

#[tokio::test]
async fn a_faulty_ipv6_peering_names_its_field() {
    let cloud = TestCloud::start().await;
    let body = with(
        connection_body(&cloud.active_trunk("ams-1").await, 100),
        json!({"folderId": cloud.folder}),
    );
    for (field, [subnet, cloud_ip, peer]) in [
        (
            "peeringSubnet",
            ["2001:db8::/48", "2001:db8::1", "2001:db8::2"],
        ),
        ("peeringSubnet", ["fe80::/64", "fe80::1", "fe80::2"]),
        (
            "peeringSubnet",
            ["10.0.0.0/30", "2001:db8::1", "2001:db8::2"],
        ),
        ("cloudIp", ["2001:db8::/126", "2001:db8::9", "2001:db8::2"]),
        ("cloudIp", ["2001:db8::/126", "2001:db8::1", "2001:db8::1"]),
        ("peerIp", ["2001:db8::/126", "2001:db8::1", ""]),
    ] {
        let faults = faults_of(
            cloud
                .tenant
                .post(
                    path::PRIVATE,
                    &with(body.clone(), peering(subnet, cloud_ip, peer)),
                )
                .await,
        );
        assert!(
            faults.len() == 1 && faults[0].starts_with(&format!("ipv6Peering.{field} ")),
            "{subnet}: {faults:?}"
        );
    }
}
