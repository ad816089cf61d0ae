//! Shows that the invariant checker can fail, and reports each kind of damage under its own number.

use std::collections::BTreeSet;

use serde_json::Value;
use trunkline_tests::TestCloud;

use super::{EDGE, ManualAgent};

#[tokio::test]
async fn a_value_that_nothing_needs_breaks_the_first() {
    check(
        "INSERT INTO pool_values VALUES ('HANDOFF_VLAN', 'ams-1-a', '2000', 'BUSY', 'nobody')",
        &[1],
    )
    .await;
}

#[tokio::test]
async fn a_value_in_limbo_for_a_finished_operation_breaks_the_first() {
    let leak = "INSERT INTO pool_values
                SELECT 'HANDOFF_VLAN', 'ams-1-a', '2000', 'LIMBO', resource_id, id FROM operations ORDER BY seq LIMIT 1";
    check(leak, &[1]).await;
}

#[tokio::test]
async fn freeing_limbo_early_breaks_the_second() {
    check("DELETE FROM pool_values WHERE state = 'LIMBO'", &[2]).await;
}

#[tokio::test]
async fn a_wrong_count_breaks_the_third() {
    check(
        "UPDATE usage SET used = used + 1 WHERE measure = 'trunks'",
        &[3],
    )
    .await;
}

#[tokio::test]
async fn usage_above_its_limit_breaks_the_third() {
    check(r#"UPDATE organizations SET quotas = '{"trunks": 0}'"#, &[3]).await;
}

#[tokio::test]
async fn the_database_itself_keeps_the_fourth() {
    let cloud = busy_cloud().await;
    for damage in ["deployed = dirty + 1", "dirty = last_new + 1"] {
        let error = cloud
            .database
            .try_execute(&format!("UPDATE clusters SET {damage}"))
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("violates check constraint"),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_resource_held_by_a_finished_operation_breaks_the_fifth() {
    let hold = "UPDATE resources r SET status = 'UPDATING', operation_id = o.id
                FROM operations o WHERE o.resource_id = r.id AND r.status = 'ACTIVE'";
    check(hold, &[5]).await;
}

#[tokio::test]
async fn an_operation_parked_on_nothing_breaks_the_sixth() {
    check("UPDATE versions SET version = 99 WHERE version = 3", &[6]).await;
}

#[tokio::test]
async fn a_config_that_its_resource_does_not_compile_to_breaks_the_seventh() {
    let edit = "UPDATE changes SET content = jsonb_set(content::jsonb, '{trunk,1,capacityMbps}', '50') WHERE piece LIKE 'trunk/%'";
    // The switch still polices the real capacity, so it differs from the edited config too.
    check(edit, &[7, 8]).await;
}

#[tokio::test]
async fn a_device_that_lacks_its_config_breaks_the_eighth() {
    let mut cloud = TestCloud::start().await;
    cloud.active_private_connection().await;
    cloud.pause_agent().await;
    assert_eq!(broken(&cloud).await, BTreeSet::new());
    cloud
        .simulator
        .set_config(&EDGE.parse().unwrap(), String::new())
        .unwrap();
    assert_eq!(broken(&cloud).await, [8].into());
    cloud.expect_violations = true;
}

#[tokio::test]
async fn a_resource_that_no_operation_holds_breaks_the_eighth_while_another_is_held() {
    let mut cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    cloud.active_connection(&trunk, 100).await;
    let held = cloud.active_connection(&trunk, 101).await;
    cloud.pause_agent().await;
    cloud.delete(&held).await.reaches("await_deploy").await;
    assert_eq!(broken(&cloud).await, BTreeSet::new());

    // This is the peer ASN of the connection on VLAN 100.
    let edited = cloud.device(EDGE).config.replace("4200100100", "65001");
    cloud
        .simulator
        .set_config(&EDGE.parse().unwrap(), edited)
        .unwrap();
    assert_eq!(broken(&cloud).await, [8].into());
    cloud.expect_violations = true;
}

#[tokio::test]
async fn a_held_resource_keeps_the_eighth_whether_or_not_its_change_has_reached_the_devices() {
    let cloud = TestCloud::start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    let agent = ManualAgent::lease(&cloud, "hand").await;
    let order = cloud.order_connection(&trunk, 100).await;
    order.reaches("await_deploy").await;
    let job = agent.take().await.unwrap();
    assert_eq!(broken(&cloud).await, BTreeSet::new());

    assert_eq!(agent.apply(&job).await, None);
    assert_eq!(broken(&cloud).await, BTreeSet::new());

    // The edge keeps the withdrawn change until the rollback is deployed.
    order.cancel().await;
    order.reaches("await_rollback").await;
    assert!(cloud.device(EDGE).config.contains("4200100100"));
    assert_eq!(broken(&cloud).await, BTreeSet::new());
}

/// Runs the SQL in `damage`, and asserts that exactly these invariants break.
async fn check(damage: &str, invariants: &[u8]) {
    let mut cloud = busy_cloud().await;
    assert_eq!(broken(&cloud).await, BTreeSet::new());
    cloud.database.execute(damage).await;
    assert_eq!(Vec::from_iter(broken(&cloud).await), invariants);
    let shown: Value = cloud.admin.get("/admin/v1/invariants").await.unwrap();
    assert_eq!(shown["violations"][0]["invariant"], invariants[0]);
    cloud.expect_violations = true;
}

/// Returns a cloud with a trunk, and with a connection whose deletion waits for version 3.
async fn busy_cloud() -> TestCloud {
    let cloud = TestCloud::start().await;
    let connection = cloud.active_private_connection().await;
    cloud.pause_agent().await;
    cloud
        .delete(&connection)
        .await
        .reaches("await_deploy")
        .await;
    cloud
}

async fn broken(cloud: &TestCloud) -> BTreeSet<u8> {
    let violations = cloud.database.violations(&cloud.simulator).await;
    violations
        .iter()
        .map(|violation| violation.split_once(':').unwrap().0.parse().unwrap())
        .collect()
}
