//! Tests changes to private connections, and the rules for public connections.

use serde_json::{Value, json};
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused};

use super::{faults, public_body, subnet_body, with};

#[tokio::test]
async fn a_label_edit_needs_no_agent_and_publishes_no_version() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    cloud.pause_agent().await;
    for resource in [&trunk, &connection] {
        cloud
            .update(
                resource,
                json!({"name": "renamed", "labels": {"team": "net", "empty": ""}}),
            )
            .await
            .succeeds()
            .await;
        assert_eq!(
            cloud.get(resource).await["labels"],
            json!({"team": "net", "empty": ""})
        );
    }
    assert_eq!(cloud.cluster("ams-1-a").await.last_new_version.0, 2);
}

#[tokio::test]
async fn any_resource_as_read_can_be_sent_back_and_changes_nothing() {
    let cloud = TestCloud::start().await;
    let lag = json!({"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR", "lagAllocationSettings": {"lagSize": 2}});
    let trunk = with(
        cloud.trunk_body("ams-1"),
        json!({"singlePortDirectJoint": null, "lagDirectJoint": lag}),
    );
    let trunk = cloud.create(path::TRUNKS, trunk).await.succeeds().await;
    let mut body = with(
        connection_body(&trunk, 100),
        json!({"ipv4StaticRoutes": [{"prefix": "192.168.0.0/24"}]}),
    );
    body["ipv4Peering"]["peerBgpMd5Key"] = "the-key".into();
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;
    let public = cloud
        .create(
            path::PUBLIC,
            with(
                public_body(&trunk, "192.0.2.0/24"),
                json!({"ipv4NatAddressCount": 2}),
            ),
        )
        .await
        .succeeds()
        .await;
    let instance = cloud.active_instance(&[&connection]).await;
    let network = cloud.active_network().await;
    let subnet = cloud
        .create(path::SUBNETS, subnet_body(&network, "10.0.0.0/24"))
        .await
        .succeeds()
        .await;
    let single = cloud.active_trunk("ams-1").await;
    let version = cloud.cluster("ams-1-a").await.last_new_version;

    for resource in [
        &trunk,
        &single,
        &connection,
        &public,
        &instance,
        &network,
        &subnet,
    ] {
        let with_secrets: Value = cloud.admin.get(&resource.to_string()).await.unwrap();
        let every_field = with_secrets
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .join(",");
        for body in [
            cloud.get(resource).await,
            with_secrets.clone(),
            with(
                cloud.get(resource).await,
                json!({"updateMask": every_field}),
            ),
        ] {
            cloud.update(resource, body).await.succeeds().await;
            assert_eq!(
                cloud
                    .admin
                    .get::<Value>(&resource.to_string())
                    .await
                    .unwrap(),
                with_secrets
            );
        }
    }
    assert_eq!(cloud.cluster("ams-1-a").await.last_new_version, version);
}

#[tokio::test]
async fn a_mask_chooses_what_changes() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = with(
        connection_body(&trunk, 100),
        json!({"name": "old", "description": "old", "labels": {"a": "1"}}),
    );
    let connection = cloud.create(path::PRIVATE, body).await.succeeds().await;

    let update = json!({"updateMask": "name,description,ipv4_peering.peer_bgp_asn", "name": "new", "vlanId": 9, "ipv4Peering": {"peerBgpAsn": 65009}});
    cloud.update(&connection, update).await.succeeds().await;
    let reply = cloud.get(&connection).await;
    assert_eq!(
        (
            &reply["name"],
            reply.get("description"),
            &reply["labels"],
            &reply["vlanId"]
        ),
        (&json!("new"), None, &json!({"a": "1"}), &json!("100"))
    );
    assert_eq!(
        (
            &reply["ipv4Peering"]["peerBgpAsn"],
            &reply["ipv4Peering"]["peerIp"]
        ),
        (&json!("65009"), &json!("10.9.0.2"))
    );
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains("remote-as 65009")
    );

    let status = refused(
        cloud
            .tenant
            .patch(&connection.to_string(), &json!({"updateMask": "nmae"}))
            .await,
        Reason::UnknownField,
    );
    assert!(status.message.contains("Did you mean name?"));
    let status = refused(
        cloud
            .support
            .patch(
                &trunk.to_string(),
                &json!({"pointOfPresenceId": "fra-1", "folderId": "other"}),
            )
            .await,
        Reason::FieldImmutable,
    );
    assert_eq!(
        faults(&status),
        [
            "folderId FIELD_IMMUTABLE",
            "pointOfPresenceId FIELD_IMMUTABLE"
        ]
    );
}

#[tokio::test]
async fn static_routes_come_and_go() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let routes = |prefixes: &[&str]| json!({"ipv4StaticRoutes": prefixes.iter().map(|prefix| json!({"prefix": prefix})).collect::<Value>()});
    cloud
        .post_verb(
            &connection,
            "upsertStaticRoutes",
            routes(&["192.168.1.0/24"]),
        )
        .await
        .succeeds()
        .await;
    cloud
        .post_verb(
            &connection,
            "upsertStaticRoutes",
            routes(&["192.168.1.0/24", "192.168.2.0/24"]),
        )
        .await
        .succeeds()
        .await;
    cloud
        .post_verb(
            &connection,
            "removeStaticRoutes",
            routes(&["192.168.1.0/24"]),
        )
        .await
        .succeeds()
        .await;

    assert_eq!(
        cloud.get(&connection).await["ipv4StaticRoutes"],
        json!([{"prefix": "192.168.2.0/24"}])
    );
    let config = cloud.device("ams-edge-1").config;
    assert!(config.contains("ip route 192.168.2.0/24 10.9.0.2") && !config.contains("192.168.1.0"));
    refused(
        cloud
            .tenant
            .post(
                &format!("{connection}:removeStaticRoutes"),
                &routes(&["192.168.1.0/24"]),
            )
            .await,
        Reason::UnknownReference,
    );
    cloud.active_instance(&[&connection]).await;
    refused(
        cloud
            .tenant
            .post(
                &format!("{connection}:upsertStaticRoutes"),
                &routes(&["10.128.0.0/24"]),
            )
            .await,
        Reason::PrefixConflict,
    );
}

#[tokio::test]
async fn a_public_connection_borrows_addresses_and_gives_them_back() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 2).await;
    let body = with(
        public_body(&trunk, "192.0.2.0/25"),
        json!({"ipv4NatAddressCount": 2}),
    );
    refused(
        cloud.tenant.post(path::PUBLIC, &body).await,
        Reason::PermissionDenied,
    );
    refused(
        cloud
            .support
            .post(path::PUBLIC, &with(body.clone(), json!({"vlanId": 2})))
            .await,
        Reason::VlanTaken,
    );
    let public = cloud.create(path::PUBLIC, body).await.succeeds().await;

    let reply = cloud.get(&public).await;
    assert_eq!(
        (&reply["vlanId"], &reply["ipv4Peering"]["peeringSubnet"]),
        (&json!("3"), &json!("198.51.100.0/31"))
    );
    assert_eq!(
        reply["ipv4NatAddresses"],
        json!(["198.51.100.128", "198.51.100.129"])
    );
    let config = cloud.device("ams-edge-1").config;
    assert!(
        ["192.0.2.0/25", "203.0.113.0/24", "198.51.100.129/32"]
            .iter()
            .all(|prefix| config.contains(prefix))
    );

    let busy = async || {
        cloud
            .netinfra
            .get::<Value>("/inventory/v1/pools")
            .await
            .unwrap()["pools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pool| pool["busy"].clone())
            .collect::<Value>()
    };
    let own_addresses = json!({"peeringSubnet": "192.0.2.252/30", "peerIp": "192.0.2.253", "cloudIp": "192.0.2.254"});
    cloud
        .update(
            &public,
            json!({"ipv4NatAddressCount": 1, "ipv4Peering": own_addresses}),
        )
        .await
        .succeeds()
        .await;
    assert_eq!(busy().await, json!([0, 1]));
    cloud.delete(&public).await.succeeds().await;
    assert_eq!(busy().await, json!([0, 0]));
}

#[tokio::test]
async fn public_prefixes_are_public_and_one_organizations() {
    let cloud = TestCloud::start().await;
    let ours = cloud.active_trunk("ams-1").await;
    let also_ours = cloud.active_trunk("fra-1").await;
    let theirs = cloud.as_stranger().active_trunk("ams-1").await;
    let first = cloud
        .create(path::PUBLIC, public_body(&ours, "192.0.2.0/25"))
        .await
        .succeeds()
        .await;
    let second = cloud
        .create(path::PUBLIC, public_body(&also_ours, "192.0.2.0/25"))
        .await
        .succeeds()
        .await;
    for (prefix, reason) in [
        ("192.0.2.0/24", Reason::PrefixTaken),
        ("10.0.0.0/24", Reason::InvalidPrefix),
        ("203.0.113.0/25", Reason::PrefixConflict),
    ] {
        let status = refused(
            cloud
                .support
                .post(path::PUBLIC, &public_body(&theirs, prefix))
                .await,
            reason,
        );
        assert!(!status.message.contains(&first.id));
    }
    for connection in [first, second] {
        cloud.delete(&connection).await.succeeds().await;
    }
    cloud
        .as_stranger()
        .create(path::PUBLIC, public_body(&theirs, "192.0.2.0/24"))
        .await
        .succeeds()
        .await;
}

#[tokio::test]
async fn a_public_connections_static_routes_stay_within_its_prefixes() {
    let cloud = TestCloud::start().await;
    let body = public_body(&cloud.active_trunk("ams-1").await, "192.0.2.0/24");
    let routed = |prefix: &str| {
        super::with(
            body.clone(),
            json!({"ipv4StaticRoutes": [{"prefix": prefix}]}),
        )
    };
    let status = refused(
        cloud
            .support
            .post(path::PUBLIC, &routed("198.18.0.0/24"))
            .await,
        Reason::PrefixConflict,
    );
    assert_eq!(
        super::faults(&status),
        ["ipv4StaticRoutes[0].prefix PREFIX_CONFLICT"]
    );

    let public = cloud
        .create(path::PUBLIC, routed("192.0.2.128/25"))
        .await
        .succeeds()
        .await;
    assert_eq!(
        cloud.get(&public).await["ipv4StaticRoutes"],
        json!([{"prefix": "192.0.2.128/25"}])
    );
    assert!(
        cloud
            .device("ams-edge-1")
            .config
            .contains(" ip route 192.0.2.128/25 198.51.100.1 tl-c1000\n")
    );
}
