//! Tests the rules of a connection's peering and routing options. `connection_options` follows each
//! option to every place that must show it.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{ResourceRef, TestCloud, connection_body, path, refused, wider_inventory};

use crate::{api::faults_of, faults::EDGE};

async fn try_options(
    cloud: &TestCloud,
    connection: &ResourceRef,
    options: Value,
) -> trunkline_client::Result<Value> {
    let address = format!("{connection}?validateOnly=true");
    cloud
        .tenant
        .patch(&address, &json!({"bgpOptions": options}))
        .await
}

#[tokio::test]
async fn a_faulty_option_names_its_field() {
    let cloud = TestCloud::start().await;
    let connection = cloud
        .active_connection(&cloud.active_trunk("ams-1").await, 100)
        .await;
    for (options, fault) in [
        (json!({"prefixLimit": -1}), "prefixLimit OUT_OF_RANGE"),
        (json!({"prefixLimit": 501}), "prefixLimit QUOTA_EXCEEDED"),
        (
            json!({"bfd": {"intervalMs": 99}}),
            "bfd.intervalMs OUT_OF_RANGE",
        ),
        (
            json!({"bfd": {"intervalMs": 10_001}}),
            "bfd.intervalMs OUT_OF_RANGE",
        ),
        (
            json!({"bfd": {"multiplier": 1}}),
            "bfd.multiplier OUT_OF_RANGE",
        ),
        (
            json!({"bfd": {"multiplier": 51}}),
            "bfd.multiplier OUT_OF_RANGE",
        ),
        (
            json!({"bfd": {"disabled": true}, "trackStaticRoutes": true}),
            "bfd.disabled INVALID_VALUE",
        ),
        (json!({"localAsn": 23456}), "localAsn ASN_RESERVED"),
        (json!({"localAsn": 4_200_100_100u32}), "localAsn DUPLICATE"),
        (json!({"ttlSecurity": true}), "ttlSecurity NOT_SUPPORTED"),
    ] {
        let reply = try_options(&cloud, &connection, options).await;
        assert_eq!(faults_of(reply), [format!("bgpOptions.{fault}")]);
    }
}

#[tokio::test]
async fn options_reach_health_and_the_sample_and_zero_restores_each_default() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let plain = cloud.device(EDGE).config;
    cloud
        .set_quotas(json!({"receivedPrefixesPerConnection": 2000}))
        .await;
    let options =
        json!({"prefixLimit": 1500, "localAsn": 64999, "bfd": {"disabled": true, "multiplier": 5}});
    let order = cloud
        .update(&connection, json!({"bgpOptions": options}))
        .await;
    order.succeeds().await;
    assert_eq!(
        cloud.quota_usage().await["receivedPrefixesPerConnection"],
        "1500"
    );
    assert_eq!(
        cloud.get(&connection).await["ipv4Peering"]["cloudBgpAsn"],
        "64999"
    );
    let address = format!("{connection}/customerConfig?platform=FRR");
    let sample: Value = cloud.tenant.get(&address).await.unwrap();
    assert!(
        sample["config"]
            .as_str()
            .unwrap()
            .contains("remote-as 64999")
    );
    let monapp = cloud.monapp("a").await;
    let health = cloud
        .health(&connection, |health| health.bgp_state.is_some())
        .await;
    assert_eq!((health.prefix_limit, health.bfd_up), (Some(1500), None));
    assert_eq!(
        monapp
            .value(&connection, "trunkline_connection_prefix_limit")
            .await,
        1500.0
    );

    let zeros =
        json!({"prefixLimit": 0, "localAsn": 0, "bfd": {"disabled": false, "multiplier": 0}});
    let order = cloud
        .update(&connection, json!({"bgpOptions": zeros}))
        .await;
    order.succeeds().await;
    assert_eq!(cloud.get(&connection).await["bgpOptions"], Value::Null);
    assert_eq!(cloud.device(EDGE).config, plain);

    // FRR refuses a local ASN that is its own.
    let own = json!({"bgpOptions": {"localAsn": 4_200_000_000u32}});
    cloud.update(&connection, own).await.succeeds().await;
    assert_eq!(cloud.device(EDGE).config, plain);
}

#[tokio::test]
async fn an_edge_gets_no_option_that_it_cannot_carry_out_by_an_order_or_a_move() {
    let mut inventory = wider_inventory();
    let devices = &mut inventory["points_of_presence"][0]["clusters"][1]["devices"];
    devices[0]["model"] = "Cisco ASR 9001".into();
    devices[0]["uplink"] = "Bundle-Ether1".into();
    devices[1]["edge"]["interface"] = "TenGigE0/0/0/1".into();
    let builder = TestCloud::builder().with(|builder| builder.inventory = inventory);
    // This one has Linux in the place of the Cisco.
    let edited = wider_inventory();
    let cloud = builder.start().await;
    let body = super::diversity::pinned(&cloud, "ams-access-2", 1);
    let trunk = cloud.create(path::TRUNKS, body).await.succeeds().await;
    let connection = cloud.active_connection(&trunk, 100).await;
    for options in [
        json!({"bfd": {"multiplier": 17}}),
        json!({"bfd": {"multiplier": 11}, "trackStaticRoutes": true}),
    ] {
        let refusal = refused(
            try_options(&cloud, &connection, options).await,
            Reason::NotSupported,
        );
        assert!(refusal.message.contains("IOS XR"), "{}", refusal.message);
    }
    let options = json!({"bgpOptions": {"ttlSecurity": true, "bfd": {"multiplier": 16}}});
    cloud.update(&connection, options).await.succeeds().await;

    let refusal = refused(cloud.put_inventory(&edited).await, Reason::NotSupported);
    assert!(
        refusal.message.contains(&connection.id),
        "{}",
        refusal.message
    );
    let to_linux = json!({"accessDeviceName": "ams-access-1"});
    let order = cloud.post_staff_verb(&trunk, "relocate", to_linux).await;
    let refusal = order.fails_with(Reason::NotSupported).await;
    assert!(
        refusal.message.contains(&connection.id),
        "{}",
        refusal.message
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_orders_are_allotted_different_peerings_which_updates_keep() {
    let cloud = TestCloud::start().await;
    cloud
        .set_quotas(json!({"privateConnectionsPerTrunk": 10}))
        .await;
    let trunk = cloud.active_trunk("ams-1").await;
    let mut chosen = connection_body(&trunk, 100);
    chosen["ipv4Peering"] = json!({"peeringSubnet": "169.254.64.0/29", "cloudIp": "169.254.64.6", "peerIp": "169.254.64.3", "peerBgpAsn": 65001});
    cloud.create(path::PRIVATE, chosen).await.succeeds().await;
    assert!(
        cloud
            .device(EDGE)
            .config
            .contains("address 169.254.64.6/29")
    );

    let body = json!({"trunkConnectionId": trunk.id, "ipv4Peering": {"peerBgpAsn": 65001}});
    let order = async |_| {
        cloud
            .create(path::PRIVATE, body.clone())
            .await
            .succeeds()
            .await
    };
    let connections = join_all((0..4).map(order)).await;
    let mut addresses = BTreeSet::new();
    for connection in &connections {
        let peering = cloud.get(connection).await["ipv4Peering"].take();
        let left_out = json!({"updateMask": "ipv4Peering", "ipv4Peering": {"peerBgpAsn": 65001}});
        cloud.update(connection, left_out).await.succeeds().await;
        assert_eq!(cloud.get(connection).await["ipv4Peering"], peering);
        addresses.insert(peering["peerIp"].as_str().unwrap().to_owned());
    }
    let expected = [10, 14, 18, 22].map(|host| format!("169.254.64.{host}"));
    assert_eq!(addresses, expected.into());

    let shared = json!({"ipv4Peering": {"peeringSubnet": "100.64.0.0/31", "cloudIp": "100.64.0.0", "peerIp": "100.64.0.1"}});
    cloud.update(&connections[0], shared).await.succeeds().await;
    let only_asn = json!({"updateMask": "ipv4Peering", "ipv4Peering": {"peerBgpAsn": 65002}});
    cloud
        .update(&connections[0], only_asn)
        .await
        .succeeds()
        .await;
    assert_eq!(
        cloud.get(&connections[0]).await["ipv4Peering"]["peerIp"],
        "100.64.0.1"
    );
}
