//! Checks that values which staff pin go through the same pools as allotted values.

use futures::future::join_all;
use serde_json::{Value, json};
use trunkline_domain::{Reason, pool::PoolState};
use trunkline_tests::{ResourceRef, TestCloud, connection_body, path, refused};

use super::{AMS, EDGE};

fn pinned_trunk(cloud: &TestCloud, port: &str, vlan: u16) -> Value {
    let mut body = cloud.trunk_body("ams-1");
    body["pinned"] = json!({"clusterId": AMS, "accessDeviceName": "ams-access-1", "portNames": [port], "serviceVlanId": vlan});
    body
}

fn pinned_connection(trunk: &ResourceRef, vlan: u16, handoff: u16) -> Value {
    let mut body = connection_body(trunk, vlan);
    body["pinned"] = json!({"clusterId": AMS, "handoffVlanId": handoff});
    body
}

#[tokio::test]
async fn only_the_installations_staff_may_pin_or_backdate() {
    let cloud = TestCloud::start().await;
    let tenant_trunk = cloud.active_trunk("ams-1").await;
    let tenant = cloud.tenant.get::<Value>("/admin/v1/me").await.unwrap()["subject"].take();
    let grant = json!({"subject": tenant, "role": "support", "organizationId": cloud.organization});
    cloud
        .admin
        .post::<Value>("/admin/v1/roleBindings", &grant)
        .await
        .unwrap();
    refused(
        cloud
            .tenant
            .post(path::TRUNKS, &pinned_trunk(&cloud, "port9", 109))
            .await,
        Reason::PermissionDenied,
    );
    refused(
        cloud
            .tenant
            .post(path::PRIVATE, &pinned_connection(&tenant_trunk, 10, 1500))
            .await,
        Reason::PermissionDenied,
    );
    let backdate =
        json!({"pinned": {"createdAt": "2020-01-02", "activatedAt": "2020-02-03T04:05:06+01:00"}});
    refused(
        cloud
            .tenant
            .patch(&tenant_trunk.to_string(), &backdate)
            .await,
        Reason::PermissionDenied,
    );

    let order = cloud.update(&tenant_trunk, backdate).await;
    assert!(order.ends().await.created_at.unwrap().to_string().as_str() > "2021");
    let shown = cloud.get(&tenant_trunk).await;
    assert_eq!(
        (&shown["createdAt"], &shown["pinned"]),
        (&json!("2020-01-02T00:00:00Z"), &Value::Null)
    );
    assert_eq!(
        cloud
            .activation(&tenant_trunk)
            .await
            .activated_at
            .unwrap()
            .to_string(),
        "2020-02-03 03:05:06 UTC"
    );
    // Metering does not go back to the pinned date, because the earlier system has billed the past.
    assert_eq!(
        cloud
            .database
            .count("spans WHERE metered_until < now() - interval '1 hour'")
            .await,
        0
    );
}

#[tokio::test]
async fn a_pin_must_be_in_its_pool_and_free() {
    let cloud = TestCloud::start().await;
    let first = cloud
        .create(path::TRUNKS, pinned_trunk(&cloud, "port1", 100))
        .await
        .succeeds()
        .await;
    let edited = |field: &str, value: Value| {
        let mut body = pinned_trunk(&cloud, "port2", 101);
        body["pinned"][field] = value;
        body
    };
    for (body, field, reason) in [
        (
            pinned_trunk(&cloud, "port1", 101),
            "portNames",
            Reason::PinTaken,
        ),
        (
            pinned_trunk(&cloud, "port2", 100),
            "serviceVlanId",
            Reason::PinTaken,
        ),
        (
            pinned_trunk(&cloud, "port2", 1000),
            "serviceVlanId",
            Reason::OutOfRange,
        ),
        (
            pinned_trunk(&cloud, "port99", 101),
            "portNames",
            Reason::UnknownReference,
        ),
        (
            pinned_trunk(&cloud, "joint1", 101),
            "portNames",
            Reason::InvalidValue,
        ),
        (
            edited("portNames", json!(["port2", "port3"])),
            "portNames",
            Reason::InvalidValue,
        ),
        (
            edited("clusterId", json!("fra-1-a")),
            "clusterId",
            Reason::InvalidValue,
        ),
        (
            edited("createdAt", json!("2999-01-01")),
            "createdAt",
            Reason::InvalidValue,
        ),
        (
            edited("handoffVlanId", json!(1000)),
            "handoffVlanId",
            Reason::UnknownField,
        ),
    ] {
        let status = refused(cloud.support.post(path::TRUNKS, &body).await, reason);
        assert_eq!(status.faults()[0].field, format!("pinned.{field}"));
        assert_eq!(
            status.message.contains(&first.id),
            reason == Reason::PinTaken
        );
    }
    let elsewhere = cloud.active_trunk("fra-1").await;
    refused(
        cloud
            .support
            .post(path::PRIVATE, &pinned_connection(&elsewhere, 10, 1000))
            .await,
        Reason::InvalidValue,
    );

    // Allotting skips the pinned values, and a pin cannot take a value that is in Limbo.
    let allotted = cloud
        .active_connection(&cloud.active_trunk("ams-1").await, 10)
        .await;
    assert_eq!(
        (
            cloud.pool(AMS, "PORT").await[1],
            cloud.pool(AMS, "SERVICE_VLAN").await[1]
        ),
        (2, 2)
    );
    cloud.pause_agent().await;
    cloud.delete(&allotted).await.reaches("await_deploy").await;
    let status = refused(
        cloud
            .support
            .post(path::PRIVATE, &pinned_connection(&first, 10, 1000))
            .await,
        Reason::PinTaken,
    );
    assert!(status.message.contains("still being removed"));
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_orders_that_pin_one_value_at_once_exactly_one_gets_it() {
    let cloud = TestCloud::start().await;
    let order = async |number| {
        cloud
            .support
            .finish(
                cloud
                    .support
                    .post(
                        path::TRUNKS,
                        &pinned_trunk(&cloud, &format!("port{number}"), 500),
                    )
                    .await?,
            )
            .await
    };
    let outcomes = join_all((1..=8).map(order)).await;
    let reasons: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| outcome.as_ref().err())
        .map(|error| error.reason())
        .collect();
    assert_eq!(reasons, [Some(Reason::PinTaken); 7]);
    assert_eq!(cloud.pool(AMS, "PORT").await[1..], [1, 0]);
}

#[tokio::test]
async fn new_pins_put_the_old_values_in_limbo_and_a_cancel_brings_them_back() {
    let cloud = TestCloud::start().await;
    let link = cloud.active_private_connection().await;
    let tenant_trunk = ResourceRef {
        collection: path::TRUNKS,
        id: cloud.get(&link).await["trunkConnectionId"]
            .as_str()
            .unwrap()
            .to_owned(),
    };
    let repin = async || {
        let ports = json!({"pinned": pinned_trunk(&cloud, "joint1", 777)["pinned"]});
        let handoff = cloud
            .support
            .patch(
                &link.to_string(),
                &json!({"pinned": {"clusterId": AMS, "handoffVlanId": 1777}}),
            )
            .await;
        [
            cloud.update(&tenant_trunk, ports).await,
            trunkline_tests::Order::new(&cloud.support, path::PRIVATE, &handoff.unwrap()),
        ]
    };
    cloud.pause_agent().await;
    for order in repin().await {
        order.reaches("await_deploy").await;
        assert_eq!(
            cloud.pool(AMS, "SERVICE_VLAN").await[1..]
                .iter()
                .sum::<u32>(),
            2
        );
        order.cancel().await;
        order.reaches("await_rollback").await;
    }
    assert_eq!(
        [
            cloud.handoff_vlan(1000).await,
            cloud.handoff_vlan(1777).await
        ],
        [PoolState::Busy, PoolState::Limbo]
    );
    cloud.resume_agent().await;
    trunkline_tests::eventually("both are rolled back", async || {
        cloud
            .database
            .count("resources WHERE status <> 'ACTIVE'")
            .await
            == 0
    })
    .await;

    for order in repin().await {
        order.succeeds().await;
    }
    assert_eq!(
        cloud.get(&tenant_trunk).await["partnerJointInfo"]["partnerId"],
        "carrier"
    );
    assert_eq!(
        (
            cloud.pool(AMS, "PORT").await[1..].to_vec(),
            cloud.handoff_vlan(1000).await
        ),
        (vec![0, 0], PoolState::Free)
    );
    assert!(
        ["tl-s777", "tl-v1777"]
            .iter()
            .all(|name| cloud.device(EDGE).config.contains(name))
    );
}
