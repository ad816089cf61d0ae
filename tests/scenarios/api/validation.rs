//! Checks that a bad request stores nothing, and that its refusal names every fault with its field
//! and its fix.

use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_domain::Reason;
use trunkline_tests::{TestCloud, connection_body, path, refused};
use trunkline_wire::operation::Status;

use super::{faults, raw, with};

#[tokio::test]
async fn one_reply_names_every_fault_and_nothing_is_stored() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud
        .create(
            path::PRIVATE,
            with(connection_body(&trunk, 100), json!({"name": "office"})),
        )
        .await
        .succeeds()
        .await;
    cloud.pause_agent().await;
    let rows = async || {
        cloud
            .database
            .dump(&["--data-only"])
            .await
            .lines()
            .filter(|line| line.contains('\t'))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    // Numbering the earlier events is the only work that is still to come.
    cloud.engine().publish_events().await.unwrap();
    let before = rows().await;

    let body = json!({
        "name": "office", "descripton": "typo", "labels": {"Team": "x", "tier": 1}, "trunkConnectionId": trunk.id, "vlanId": "100",
        "ipv4Peering": {"peeringSubnet": "10.0.0.0/30", "peerIp": "10.0.0.9", "peerBgpAsn": 4_200_000_000u32, "peerBgpMd5Key": "two words"},
        "ipv4StaticRoutes": [{"prefix": "10.1.0.1/24"}, 7, {"prefix": "10.2.0.0/24"}, {"prefix": "10.2.0.0/24"}],
    });
    let Err(trunkline_client::Error::Refused(status)) =
        cloud.tenant.post::<Value>(path::PRIVATE, &body).await
    else {
        panic!("accepted")
    };
    assert_eq!(status.code, 3);
    assert_eq!(
        faults(&status),
        [
            "descripton UNKNOWN_FIELD",
            "ipv4Peering.cloudIp FIELD_REQUIRED",
            "ipv4Peering.peerBgpAsn ASN_RESERVED",
            "ipv4Peering.peerBgpMd5Key INVALID_BGP_KEY",
            "ipv4Peering.peerIp ADDRESS_OUTSIDE_SUBNET",
            "ipv4StaticRoutes[0].prefix INVALID_PREFIX",
            "ipv4StaticRoutes[1] WRONG_TYPE",
            "ipv4StaticRoutes[3].prefix DUPLICATE",
            "labels[\"Team\"] INVALID_VALUE",
            "labels[\"tier\"] WRONG_TYPE",
            "name NAME_TAKEN",
            "vlanId VLAN_TAKEN",
        ]
    );
    let advice: Vec<_> = status
        .faults()
        .into_iter()
        .map(|fault| fault.description)
        .collect();
    for expected in [
        "10.0.0.9 is not in 10.0.0.0/30. Use 10.0.0.1 or 10.0.0.2.",
        "Did you mean description?",
        "contains a space",
        "Use 10.1.0.0/24.",
    ] {
        assert!(
            advice.iter().any(|text| text.contains(expected)),
            "{expected} is not in {advice:#?}"
        );
    }
    assert_eq!(rows().await, before);
}

#[tokio::test]
async fn four_byte_asns_reach_the_device_and_unusable_ones_are_refused() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let body = |vlan, asn: Value| {
        let mut body = connection_body(&trunk, vlan);
        body["ipv4Peering"]["peerBgpAsn"] = asn;
        body
    };
    for (vlan, asn) in [(100, json!(4_294_967_294u32)), (101, json!("4294967294"))] {
        let connection = cloud
            .create(path::PRIVATE, body(vlan, asn))
            .await
            .succeeds()
            .await;
        assert_eq!(
            cloud.get(&connection).await["ipv4Peering"]["peerBgpAsn"],
            "4294967294"
        );
    }
    assert_eq!(
        cloud
            .device("ams-edge-1")
            .config
            .matches("remote-as 4294967294\n")
            .count(),
        2
    );
    for asn in [
        json!(4_294_967_296u64),
        json!(-1),
        json!(0),
        json!(64500),
        json!(23456),
        json!(1.5),
        json!(u64::MAX),
        json!("AS1"),
        json!(null),
    ] {
        let status = cloud
            .tenant
            .post::<Value>(path::PRIVATE, &body(102, asn.clone()))
            .await
            .map_err(into_status)
            .unwrap_err();
        assert_eq!(
            (
                status.code,
                status.faults().len(),
                &*status.faults()[0].field
            ),
            (3, 1, "ipv4Peering.peerBgpAsn"),
            "{asn}"
        );
    }
}

#[tokio::test]
async fn only_usable_peering_addresses_pass() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    for (subnet, peer_ip, cloud_ip, faulty) in [
        ("10.7.0.4/30", "10.7.0.4", "10.7.0.5", Some("peerIp")),
        ("10.7.0.4/30", "10.7.0.5", "10.7.0.7", Some("cloudIp")),
        ("10.7.0.4/30", "10.7.0.5", "10.7.0.5", Some("cloudIp")),
        ("10.7.0.5/30", "10.7.0.5", "10.7.0.6", Some("peeringSubnet")),
        ("10.7.0.0/28", "10.7.0.1", "10.7.0.2", Some("peeringSubnet")),
        ("10.7.1.0/29", "10.7.1.1", "10.7.1.6", None),
        (
            "224.0.0.0/30",
            "224.0.0.1",
            "224.0.0.2",
            Some("peeringSubnet"),
        ),
        ("192.0.2.0/30", "192.0.2.1", "192.0.2.2", None),
        (
            "169.254.255.2/31",
            "169.254.255.2",
            "169.254.255.3",
            Some("peeringSubnet"),
        ),
        ("10.7.0.4/31", "10.7.0.4", "10.7.0.5", None),
    ] {
        let peering = json!({"peeringSubnet": subnet, "peerIp": peer_ip, "cloudIp": cloud_ip, "peerBgpAsn": 65001});
        let reply = cloud
            .tenant
            .post::<Value>(
                &format!("{}?validateOnly=true", path::PRIVATE),
                &json!({"trunkConnectionId": trunk.id, "ipv4Peering": peering}),
            )
            .await;
        let fields = reply.map_err(into_status).err().map(|status| {
            status
                .faults()
                .into_iter()
                .map(|fault| fault.field)
                .collect::<Vec<_>>()
        });
        assert_eq!(
            fields,
            faulty.map(|field| vec![format!("ipv4Peering.{field}")]),
            "{peering}"
        );
    }
}

#[tokio::test]
async fn snake_case_is_read_and_output_only_fields_are_ignored() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let peering = json!({"peering_subnet": "10.0.0.0/31", "peer_ip": "10.0.0.0", "cloud_ip": "10.0.0.1", "peer_bgp_asn": 65001, "cloud_bgp_asn": 1});
    let body = json!({"id": "mine", "status": "DELETING", "trunk_connection_id": trunk.id, "ipv4_peering": peering});
    let reply = cloud
        .get(&cloud.create(path::PRIVATE, body).await.succeeds().await)
        .await;
    assert_ne!(reply["id"], "mine");
    assert_eq!(
        (&reply["vlanId"], &reply["ipv4Peering"]["cloudBgpAsn"]),
        (&json!("2"), &json!("4200000000"))
    );
    assert_eq!(reply.get("name"), None);
}

#[tokio::test]
async fn a_trunks_faults_say_what_is_on_offer() {
    let cloud = TestCloud::start().await;
    let order = async |changes| {
        cloud
            .support
            .post(path::TRUNKS, &with(cloud.trunk_body("ams-1"), changes))
            .await
    };
    let status = refused(
        order(json!({"pointOfPresenceId": "lon-1", "capacity": "CAPACITY_20_GBPS"})).await,
        Reason::UnknownReference,
    );
    assert_eq!(
        faults(&status),
        [
            "capacity CAPACITY_EXCEEDS_PORT",
            "pointOfPresenceId UNKNOWN_REFERENCE"
        ]
    );
    assert!(
        status.message.contains("ams-1, fra-1")
            && status.faults()[1]
                .description
                .contains("at most CAPACITY_10_GBPS")
    );
    refused(
        order(json!({"singlePortDirectJoint": null})).await,
        Reason::FieldRequired,
    );
    refused(
        order(json!({"partnerJointInfo": {"partnerId": "carrier"}})).await,
        Reason::InvalidValue,
    );
    let status = refused(
        cloud.support.post(path::TRUNKS, &json!({})).await,
        Reason::FieldRequired,
    );
    assert_eq!(status.faults().len(), 4);
}

#[tokio::test]
async fn what_is_malformed_or_too_big_gets_a_clear_refusal() {
    let cloud = TestCloud::start().await;
    let token = &cloud.accounts.tenants[0].token;
    let long_list = json!({"v4CidrBlocks": vec!["10.0.0.0/8"; 5001]}).to_string();
    for (method, target, body, expected_status, reason) in [
        (
            "POST",
            path::NETWORKS,
            "{\"name\": ".to_owned(),
            400,
            Reason::MalformedBody,
        ),
        (
            "POST",
            path::NETWORKS,
            "[]".to_owned(),
            400,
            Reason::WrongType,
        ),
        (
            "POST",
            path::NETWORKS,
            "[".repeat(10_000),
            400,
            Reason::MalformedBody,
        ),
        (
            "POST",
            path::NETWORKS,
            format!("{{}}{}", " ".repeat(1024 * 1024 - 1)),
            400,
            Reason::TooLarge,
        ),
        (
            "POST",
            path::NETWORKS,
            json!({"description": "a\0b"}).to_string(),
            400,
            Reason::InvalidValue,
        ),
        ("POST", path::SUBNETS, long_list, 400, Reason::TooLarge),
        (
            "POST",
            "/vpc/v1/networks?validateonly=true",
            "{}".to_owned(),
            400,
            Reason::UnknownField,
        ),
        (
            "GET",
            "/vpc/v1/networks?pageSize=1001",
            String::new(),
            400,
            Reason::OutOfRange,
        ),
        (
            "GET",
            "/vpc/v1/networks?filter=name%3D%22%00%22",
            String::new(),
            400,
            Reason::InvalidValue,
        ),
        (
            "GET",
            "/vpc/v1/networks/%00",
            String::new(),
            404,
            Reason::NotFound,
        ),
        (
            "GET",
            "/operations/x:wait?timeout=soon",
            String::new(),
            400,
            Reason::InvalidValue,
        ),
        (
            "POST",
            "/operations/x/_verb/cancel",
            String::new(),
            404,
            Reason::NotFound,
        ),
        (
            "PUT",
            path::NETWORKS,
            String::new(),
            405,
            Reason::MethodNotAllowed,
        ),
        ("GET", "/nowhere", String::new(), 404, Reason::NotFound),
    ] {
        let (code, text) = raw(&cloud, token, method, target, body).await;
        assert_eq!(
            (
                code,
                serde_json::from_str::<Status>(&text).unwrap().reason()
            ),
            (expected_status, Some(reason)),
            "{method} {target}: {text}"
        );
    }
    let order = cloud.order_trunk("ams-1").await;
    assert!(
        cloud
            .tenant
            .get::<Value>(&format!("/operations/{}%3Await", order.id))
            .await
            .unwrap()["done"]
            == true
    );
}

#[tokio::test]
async fn a_token_that_calls_too_fast_is_slowed_and_others_are_not() {
    let mut cloud = TestCloud::start().await;
    cloud
        .restart(|builder| builder.api.rate_limit = Some(1))
        .await;
    let call = async |tenant: usize| {
        raw(
            &cloud,
            &cloud.accounts.tenants[tenant].token,
            "GET",
            path::NETWORKS,
            "",
        )
        .await
    };
    let (_, text) = trunkline_tests::until("the limit is hit", async || {
        Some(call(0).await).filter(|(code, _)| *code == 429)
    })
    .await;
    assert!(text.contains("RATE_LIMITED"));
    assert_eq!(call(1).await.0, 200);
}

#[tokio::test]
async fn validate_only_shows_the_placement_and_the_diff_and_stores_nothing() {
    let cloud = TestCloud::builder().ports(1).start().await;
    let dry_run = async || {
        cloud
            .support
            .request(Method::POST, path::TRUNKS)
            .query("validateOnly", true)
            .json(&cloud.trunk_body("ams-1"))
            .send()
            .await
    };
    let preview: Value = dry_run().await.unwrap();
    assert_eq!(
        (
            preview.get("id"),
            &preview["response"]["singlePortDirectJoint"]["portName"]
        ),
        (None, &json!("port1"))
    );
    let change = &preview["configChanges"][0];
    assert_eq!(
        (
            &change["clusterId"],
            &change["before"],
            &change["after"]["serviceVlan"]
        ),
        (&json!("ams-1-a"), &Value::Null, &json!(100))
    );
    for table in [
        "operations",
        "resources",
        "pool_values",
        "usage",
        "versions",
        "idempotency_keys",
    ] {
        assert_eq!(cloud.database.count(table).await, 0, "{table}");
    }

    let trunk = cloud.active_trunk("ams-1").await;
    refused(dry_run().await, Reason::NoFreePort);
    let preview: Value = cloud
        .tenant
        .delete(&format!("{trunk}?validate_only=true"))
        .await
        .unwrap();
    assert_eq!(preview["configChanges"][0]["after"], Value::Null);
    assert_eq!(cloud.get(&trunk).await["status"], "ACTIVE");
}

fn into_status(error: trunkline_client::Error) -> Status {
    let trunkline_client::Error::Refused(status) = error else {
        panic!("{error}")
    };
    status
}

#[tokio::test]
async fn an_unknown_folder_or_a_bad_filter_hides_no_other_fault() {
    let cloud = TestCloud::start().await;
    let body = super::with(cloud.trunk_body("nowhere"), json!({"folderId": "nope"}));
    let status = refused(
        cloud.support.post(path::TRUNKS, &body).await,
        Reason::UnknownReference,
    );
    assert_eq!(
        faults(&status),
        ["folderId NOT_FOUND", "pointOfPresenceId UNKNOWN_REFERENCE"]
    );
    let list = format!("{}?pageSize=5000&filter=bad&pageToken=z", path::TRUNKS);
    let status = refused(cloud.tenant.get(&list).await, Reason::InvalidValue);
    assert_eq!(
        faults(&status),
        [
            "filter INVALID_VALUE",
            "pageSize OUT_OF_RANGE",
            "pageToken INVALID_VALUE"
        ]
    );
}
