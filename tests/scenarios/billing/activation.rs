//! Tests when a trunk's billing starts.

use serde_json::{Value, json};
use trunkline_domain::{Reason, telemetry::BgpState};
use trunkline_tests::{ResourceRef, TestCloud, refused};
use trunkline_wire::admin::AuditEntryList;

use crate::faults::EDGE;

#[tokio::test]
async fn state_active_and_day_89_do_not_activate_and_day_90_and_a_session_do() {
    let cloud = TestCloud::start().await;
    cloud.set_faults(EDGE, json!({"bgpState": "Active"})).await;
    let young = cloud.active_trunk("ams-1").await;
    let old = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&young, 100).await;
    set_age(&cloud, &young, "89 days 23 hours").await;
    let _monapps = [cloud.monapp("a").await, cloud.monapp("b").await];
    cloud
        .health(&connection, |health| {
            health.bgp_state == Some(BgpState::Active)
        })
        .await;

    // When monapp activates the old trunk, it has also looked at the young trunk and its session.
    set_age(&cloud, &old, "90 days").await;
    let by_age = cloud.activated(&old).await;
    assert_eq!((&*by_age.reason, &*by_age.connection_id), ("AGE", ""));
    assert_eq!(cloud.activation(&young).await.activated_at, None);

    let before = trunkline_domain::now();
    cloud.set_faults(EDGE, json!({})).await;
    let by_session = cloud.activated(&young).await;
    assert_eq!(
        (&*by_session.reason, &by_session.connection_id),
        ("BGP_ESTABLISHED", &connection.id)
    );
    assert!(by_session.activated_at.unwrap().timestamp() >= before.timestamp());

    super::activate(&cloud, &young).await;
    assert_eq!(cloud.activation(&young).await, by_session);
    let trail = cloud
        .admin
        .list::<AuditEntryList>(&format!("/admin/v1/audit?target={}", young.id))
        .await
        .unwrap();
    let actions: Vec<_> = trail
        .iter()
        .map(|entry| [&*entry.action, &*entry.subject])
        .collect();
    assert_eq!(
        actions,
        [["trunk.Activate", "monapp"], ["trunk.Create", "support"]]
    );
}

#[tokio::test]
async fn neither_another_trunks_session_nor_an_unfinished_trunk_counts() {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    let other = cloud.active_trunk("ams-1").await;
    cloud.pause_agent().await;
    let unfinished = cloud.order_trunk("ams-1").await.resource;
    for (trunk, body, reason) in [
        (
            &other,
            json!({"reason": "BGP_ESTABLISHED", "connectionId": connection.id}),
            Reason::InvalidValue,
        ),
        (
            &other,
            json!({"reason": "BGP_ESTABLISHED"}),
            Reason::InvalidValue,
        ),
        (&unfinished, json!({"reason": "AGE"}), Reason::ResourceBusy),
    ] {
        refused(
            cloud
                .admin
                .post::<Value>(
                    &format!("/monapp/v1/trunkConnections/{}:activate", trunk.id),
                    &body,
                )
                .await,
            reason,
        );
        assert_eq!(cloud.activation(trunk).await.activated_at, None);
    }
}

async fn set_age(cloud: &TestCloud, trunk: &ResourceRef, age: &str) {
    cloud
        .database
        .execute(&format!(
            "UPDATE resources SET created_at = now() - interval '{age}' WHERE id = '{}'",
            trunk.id
        ))
        .await;
}
