//! Tests what a PoP offers, and the kinds of trunks and connections that can be sold.

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{Order, TestCloud, connection_body, migration::Checkout, path, refused};
use trunkline_wire::operation::Operation;

use super::{EDGE, assert_has, devices, read, start_with, with_fast_ports};
use crate::{
    api::with,
    billing::{activate, happened_at, manual_metering, meter_and_list},
};

#[tokio::test]
async fn a_ticket_for_more_than_a_site_offers_is_refused_at_once() {
    let cloud = start_with(with_fast_ports()).await;
    let offerings = read(&cloud, "/cic/v1/pointOfPresences/fra-1/offerings").await;
    let ports = json!([{"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "maxLagSize": "8"}]);
    assert_eq!(offerings["ports"], ports);
    assert_eq!(offerings["maxCapacity"], "CAPACITY_80_GBPS");

    let file = async |pop: &str| {
        let spec = json!({"pointOfPresenceId": pop, "capacity": "CAPACITY_100_GBPS"});
        let ticket = json!({"folderId": cloud.folder, "spec": spec});
        cloud.tenant.post::<Value>(path::TICKETS, &ticket).await
    };
    let refusal = refused(file("fra-1").await, Reason::CapacityExceedsPort);
    assert_has(&refusal.message, &["CAPACITY_80_GBPS"]);
    file("ams-1").await.unwrap();
}

#[tokio::test]
async fn a_trunk_of_400g_is_billed_to_the_company_by_its_real_name() {
    const COMPANY: &str = "Example Networks B.V. – 例";
    let mut inventory = with_fast_ports();
    devices(&mut inventory)[1]["ports"][2]["transceiver"] = "400GBASE-LR4".into();
    let builder = manual_metering().with(|builder| builder.inventory = inventory);
    let cloud = builder.start().await;
    let organization = format!("/admin/v1/organizations/{}", cloud.organization);
    let naming = json!({"displayName": COMPANY});
    cloud
        .admin
        .patch::<Value>(&organization, &naming)
        .await
        .unwrap();
    let joint = json!({"transceiverType": "TRANSCEIVER_TYPE_400GBASE_LR4"});
    let wishes = json!({"capacity": "CAPACITY_400_GBPS", "singlePortDirectJoint": joint});
    let order = cloud.create(path::TRUNKS, with(cloud.trunk_body("ams-1"), wishes));
    let trunk = order.await.succeeds().await;
    let letter = read(&cloud, &format!("{trunk}/letterOfAuthorization")).await;
    assert_has(letter["text"].as_str().unwrap(), &[COMPANY, "400GBASE-LR4"]);

    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 01:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    happened_at(&cloud, "03-01 03:00").await;
    meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    let prices = "{currency: EUR, per_hour: {port.400GBASE-LR4: 50, capacity.400G: 7}}";
    let pricing = cloud
        .admin
        .request(Method::PUT, "/billing/v1/prices/2020-03");
    pricing.bytes(prices).send::<Value>().await.unwrap();
    let statement = format!("/billing/v1/folders/{}/statements/2020-03", cloud.folder);
    let statement = read(&cloud, &statement).await;
    assert_eq!(
        [&statement["total"], &statement["issuedTo"]],
        ["114.00", COMPANY]
    );
}

#[tokio::test]
async fn a_limit_stays_within_its_trunk_and_a_trunk_has_one_untagged_connection() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let order = async |extra: Value| {
        let body = with(connection_body(&trunk, 100), extra);
        cloud.tenant.post::<Value>(path::PRIVATE, &body).await
    };
    refused(
        order(json!({"bandwidthLimitMbps": 1001})).await,
        Reason::OutOfRange,
    );
    refused(order(json!({"untagged": true})).await, Reason::InvalidValue);

    let untagged = json!({"vlanId": null, "untagged": true, "bandwidthLimitMbps": 600});
    let body = with(connection_body(&trunk, 100), untagged.clone());
    let first = cloud.create(path::PRIVATE, body).await.succeeds().await;
    assert_has(&cloud.device(EDGE).config, &["macvlan", "limit 600mbit"]);
    refused(order(untagged.clone()).await, Reason::VlanTaken);

    // An update that does not mention the tag keeps the connection untagged.
    let unlimited = cloud.update(&first, json!({"bandwidthLimitMbps": 0}));
    unlimited.await.succeeds().await;
    assert_eq!(cloud.get(&first).await["untagged"], true);
    assert!(!cloud.device(EDGE).config.contains("limit "));
    cloud
        .update(&first, json!({"untagged": false, "vlanId": 7}))
        .await
        .succeeds()
        .await;
    order(untagged).await.unwrap();
}

#[tokio::test]
async fn a_connection_without_bgp_gains_it_later() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = json!({
        "trunkConnectionId": trunk.id, "bgpOptions": {"disabled": true},
        "ipv4Peering": {"peeringSubnet": "192.0.2.0/30", "cloudIp": "192.0.2.1", "peerIp": "192.0.2.2"},
        "ipv4StaticRoutes": [{"prefix": "172.16.0.0/16"}],
    });
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    cloud.active_instance(&[&connection]).await;
    let has_session = || cloud.device(EDGE).config.contains("neighbor 192.0.2.2");
    assert!(!has_session());
    let _monapp = cloud.monapp("a").await;
    cloud.diagnosis(&connection, "HEALTHY").await;
    for platform in ["FRR", "JUNOS", "IOS_XE", "IOS_XR", "EOS"] {
        let sample = read(
            &cloud,
            &format!("{connection}/customerConfig?platform={platform}"),
        )
        .await;
        let text = sample["config"].as_str().unwrap();
        assert!(
            text.contains("10.128.0.0") && !text.contains("neighbor"),
            "{text}"
        );
    }

    let with_bgp = json!({"bgpOptions": {"disabled": false}});
    let reply = cloud.tenant.patch(&connection.to_string(), &with_bgp).await;
    let fault = refused(reply, Reason::FieldRequired).faults().remove(0);
    assert_eq!(fault.field, "ipv4Peering.peerBgpAsn");
    let command = format!(
        "trunkline private-connection update {} --no-bgp=false --peer-asn 64086.59905",
        connection.id
    );
    Checkout::new(&cloud, "").succeeds(&command).await;
    assert!(has_session());
    assert_eq!(
        cloud.get(&connection).await["ipv4Peering"]["peerBgpAsn"],
        "4200000001"
    );
    for text in ["AS64086.59905", "64086.59905"] {
        let found: Value = cloud
            .support
            .get(&format!("/admin/v1/search?q={text}"))
            .await
            .unwrap();
        assert_has(&found.to_string(), &[&connection.id]);
    }
}

#[tokio::test]
async fn parallel_attachments_wait_their_turn() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let instance = cloud.active_instance(&[]).await;
    let quotas = json!({"privateConnectionsPerTrunk": 6, "connectionsPerRoutingInstance": 6});
    cloud.set_quotas(quotas).await;
    let mut connections = Vec::new();
    for vlan in 100..106 {
        let body = json!({"trunkConnectionId": trunk.id, "vlanId": vlan, "ipv4Peering": {"peerBgpAsn": 65001}});
        connections.push(cloud.create(path::PRIVATE, body).await.succeeds().await);
    }
    let attach = async |index: usize, query: &str| {
        let body = json!({"cicPrivateConnectionId": connections[index].id});
        let address = format!("{instance}:addPrivateConnection?{query}");
        cloud.tenant.post::<Value>(&address, &body).await
    };

    cloud.pause_agent().await;
    attach(0, "").await.unwrap();
    refused(attach(1, "").await, Reason::ResourceBusy);
    refused(
        attach(1, "whenBusy=wait&timeout=0.2s").await,
        Reason::ResourceBusy,
    );
    refused(attach(1, "whenBusy=later").await, Reason::InvalidValue);
    let waiting = join_all((1..6).map(|index| attach(index, "whenBusy=wait")));
    let (replies, ()) = tokio::join!(waiting, cloud.resume_agent());
    for reply in replies {
        let operation: Operation = serde_json::from_value(reply.unwrap()).unwrap();
        Order::new(&cloud.tenant, path::INSTANCES, &operation)
            .succeeds()
            .await;
    }
    let attached = cloud.get(&instance).await["cicPrivateConnectionInfo"].take();
    assert_eq!(attached.as_array().unwrap().len(), 6);
}
