//! Tests outages, availability and credits.

use std::time::Duration;

use serde_json::{Value, json};
use trunkline_tests::{ResourceRef, TestCloud, TestMonapp, eventually, path, until};

use super::{manual_metering, organization_statement, put_prices, this_month, used_in_march};

/// Returns an installation with a trunk, a connection and a routing instance that are on record as up.
pub async fn watched_link() -> (TestCloud, TestMonapp, [ResourceRef; 3]) {
    let cloud = TestCloud::builder()
        .with(|it| it.settings.jobs.watch_interval = Duration::from_millis(200))
        .start()
        .await;
    let monapp = cloud.monapp("one").await;
    let trunk = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    let instance = cloud.active_instance(&[&connection]).await;
    is_up(&cloud, &instance).await;
    (cloud, monapp, [trunk, connection, instance])
}

async fn is_up(cloud: &TestCloud, resource: &ResourceRef) {
    let rows = format!(
        "link_periods WHERE resource_id = '{}' AND ended_at IS NULL AND cause IS NULL",
        resource.id
    );
    eventually("it is on record as up", async || {
        cloud.database.count(&rows).await == 1
    })
    .await;
}

async fn outages(cloud: &TestCloud, resource: &ResourceRef) -> Vec<Value> {
    let list: Value = cloud
        .tenant
        .get(&format!("{resource}/outages"))
        .await
        .unwrap();
    list["outages"].as_array().cloned().unwrap_or_default()
}

async fn is_down_for(cloud: &TestCloud, resource: &ResourceRef, cause: &str) {
    let lasts = |outage: Value| outage["cause"] == cause && outage.get("endTime").is_none();
    eventually(cause, async || {
        outages(cloud, resource).await.pop().is_some_and(lasts)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_outage_has_its_cause_and_a_second_path_keeps_the_instance_up() {
    let (cloud, _monapp, [trunk, connection, instance]) = watched_link().await;
    for (fault, cause) in [("bgpState", "UNKNOWN"), ("gatewayBgpState", "OPERATOR")] {
        cloud.set_faults("ams-edge-1", json!({fault: "Idle"})).await;
        is_down_for(&cloud, &instance, cause).await;
    }
    let now = trunkline_domain::now();
    let window =
        json!({"clusterId": "ams-1-a", "startsAt": now, "endsAt": now + Duration::from_secs(3600)});
    cloud
        .netinfra
        .post::<Value>(path::MAINTENANCES, &window)
        .await
        .unwrap();
    is_down_for(&cloud, &instance, "MAINTENANCE").await;
    cloud.set_faults("ams-edge-1", json!({})).await;
    is_up(&cloud, &instance).await;
    assert_eq!(outages(&cloud, &instance).await.len(), 3);
    assert_eq!(outages(&cloud, &trunk).await, [(); 0].map(|()| Value::Null));

    let second = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 101)
        .await;
    let member = json!({"cicPrivateConnectionId": second.id});
    cloud
        .post_verb(&instance, "addPrivateConnection", member)
        .await
        .succeeds()
        .await;
    is_up(&cloud, &second).await;
    let test = json!({"minutes": 10, "acceptOutage": true});
    cloud
        .post_verb(&connection, "startFailoverTest", test)
        .await
        .succeeds()
        .await;
    is_down_for(&cloud, &connection, "TENANT").await;
    assert_eq!(outages(&cloud, &instance).await.len(), 3);
    cloud
        .set_faults("fra-edge-1", json!({"gatewayBgpState": "Idle"}))
        .await;
    is_down_for(&cloud, &instance, "OPERATOR").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn time_without_a_monapp_is_unknown_and_a_link_that_was_never_up_has_no_outage() {
    let (cloud, monapp, [_, _, instance]) = watched_link().await;
    cloud
        .set_faults("fra-edge-1", json!({"bgpState": "Idle"}))
        .await;
    let unplugged = cloud
        .active_connection(&cloud.active_trunk("fra-1").await, 101)
        .await;
    cloud
        .health(&unplugged, |health| health.traffic.len() > 3)
        .await;
    drop(monapp);
    let path = format!("{instance}/availability/{}", this_month());
    let unknown = async || {
        cloud.tenant.get::<Value>(&path).await.unwrap()["unknownSeconds"]
            .as_str()
            .unwrap()
            .parse::<i64>()
            .unwrap()
    };
    let before = unknown().await;
    until("the unknown time grows", async || {
        (unknown().await > before + 1).then_some(())
    })
    .await;
    assert!(
        outages(&cloud, &instance).await.is_empty() && outages(&cloud, &unplugged).await.is_empty()
    );
    let earlier: Value = cloud
        .tenant
        .get(&format!("{instance}/availability/2020-03"))
        .await
        .unwrap();
    assert_eq!(earlier.get("availability"), None);
}

/// Gives the tenant a routing instance that in March 2020 was unknown for a day, down for an hour by the
/// operator's fault, down for an hour for an unknown cause, and under maintenance for a day.
pub async fn with_a_bad_march(cloud: &TestCloud) -> ResourceRef {
    let [trunk, connection] = used_in_march(cloud).await;
    let pinned = json!({"folderId": cloud.folder, "pinned": {"createdAt": "2020-01-01"}});
    let order = cloud.support.post(path::INSTANCES, &pinned).await.unwrap();
    let instance = trunkline_tests::Order::new(&cloud.support, path::INSTANCES, &order)
        .succeeds()
        .await;
    let periods = format!(
        "INSERT INTO link_periods (resource_id, organization_id, folder_id, level, links, cause, started_at, ended_at)
         SELECT '{}', '{}', '{}', 'SINGLE', ARRAY['{}', '{}'], cause, ('2020-' || s || 'Z')::timestamptz, ('2020-' || e || 'Z')::timestamptz
         FROM (VALUES (NULL, '02-20 00:00', '03-10 00:00'), ('OPERATOR', '03-11 00:00', '03-11 01:00'),
                      ('UNKNOWN', '03-11 01:00', '03-11 02:00'), ('MAINTENANCE', '03-11 02:00', '03-12 02:00'),
                      (NULL, '03-12 02:00', '04-05 00:00')) p (cause, s, e)",
        instance.id, cloud.organization, cloud.folder, trunk.id, connection.id
    );
    cloud.database.execute(&periods).await;
    instance
}

#[tokio::test]
async fn a_missed_target_gives_its_credit_on_the_statement() {
    let cloud = manual_metering().start().await;
    let instance = with_a_bad_march(&cloud).await;
    let list = "{currency: EUR, per_month: {port.10GBASE-LR: 250, capacity.1G: 50, connection.private: 5}, once: {capacity.1G: 100},
                 service_levels: {SINGLE: {target: 99.9, credits: [{percent: 10}, {below: 99.8, percent: 25}, {below: 95, percent: 100}]}}}";
    put_prices(&cloud, "2020-01", list).await.unwrap();
    // Of the 29 days that count, 2 hours were down.
    let expected = json!({
        "availability": "99.7126", "downSeconds": "7200", "excusedSeconds": "86400", "unknownSeconds": "86400",
        "level": "SINGLE", "target": "99.9", "creditPercent": "25",
    });
    assert_eq!(
        cloud
            .tenant
            .get::<Value>(&format!("{instance}/availability/2020-03"))
            .await
            .unwrap(),
        expected
    );
    let credit_and_total = async || {
        let mut statement = organization_statement(&cloud, "2020-03").await;
        [statement.lines.pop().unwrap().amount, statement.total]
    };
    assert_eq!(credit_and_total().await, ["-76.25", "328.75"]);
    let lenient = list.replace("target: 99.9,", "target: 99.9, excuse_unknown: true,");
    put_prices(&cloud, "2020-01?reprice=true", &lenient)
        .await
        .unwrap();
    assert_eq!(credit_and_total().await, ["-30.50", "374.50"]);
}
