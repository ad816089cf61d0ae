//! Follows a trunk's usage into hourly records, and from there to the billing system.

use std::time::Duration;

use sea_orm::{ConnectionTrait, DbBackend, Statement};
use serde_json::{Value, json};
use trunkline_domain::{Reason, billing::UsageRecord};
use trunkline_entities::billing::records;
use trunkline_tests::{Database, Receiver, ResourceRef, eventually};
use trunkline_tls::Trust;
use trunkline_workflows::jobs::billing::{self, Endpoint};

use super::{activate, happened_at, manual_metering, meter_and_list};
use crate::faults::EDGE;

#[tokio::test]
async fn usage_runs_from_activation_to_deletion_and_splits_at_each_change() {
    let cloud = manual_metering().start().await;
    let second_folder: Value = cloud
        .admin
        .post(
            "/admin/v1/folders",
            &json!({"organizationId": cloud.organization, "name": "b"}),
        )
        .await
        .unwrap();
    let second_folder = second_folder["id"].as_str().unwrap();
    let trunk = cloud.active_trunk("ams-1").await;
    let idle = cloud.active_trunk("ams-1").await;
    let connection = cloud.active_connection(&trunk, 100).await;
    happened_at(&cloud, "03-01 07:00").await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 09:45").await;

    // Neither a new name nor a change that is rolled back splits a record.
    cloud
        .update(&trunk, json!({"name": "renamed"}))
        .await
        .succeeds()
        .await;
    cloud
        .set_faults(EDGE, json!({"rejectContaining": "id 200"}))
        .await;
    cloud
        .order_connection(&trunk, 200)
        .await
        .fails_with(Reason::DeviceRejected)
        .await;
    happened_at(&cloud, "03-01 10:10").await;
    cloud
        .update(&trunk, json!({"capacity": "CAPACITY_500_MBPS"}))
        .await
        .succeeds()
        .await;
    happened_at(&cloud, "03-01 10:20").await;
    cloud
        .update(&connection, json!({"trunkConnectionId": idle.id}))
        .await
        .succeeds()
        .await;
    happened_at(&cloud, "03-01 11:00").await;
    let moving = cloud
        .support
        .post(
            &format!("{trunk}:move"),
            &json!({"destinationFolderId": second_folder}),
        )
        .await
        .unwrap();
    cloud.support.finish(moving).await.unwrap();
    happened_at(&cloud, "03-01 11:30").await;
    for resource in [&connection, &idle, &trunk] {
        cloud
            .support
            .finish(cloud.support.delete(&resource.to_string()).await.unwrap())
            .await
            .unwrap();
    }
    happened_at(&cloud, "03-01 12:05").await;

    let records = meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    assert_eq!(
        summary(&records, &trunk),
        [
            "capacity.1G 09:45-10:00",
            "capacity.1G 10:00-10:20",
            "capacity.500M 10:20-11:00",
            "capacity.500M 11:00-11:30",
            "port.10GBASE-LR 09:45-10:00",
            "port.10GBASE-LR 10:00-11:00",
            "port.10GBASE-LR 11:00-11:30",
        ]
    );
    assert_eq!(
        summary(&records, &connection),
        [
            "connection.private 09:45-10:00",
            "connection.private 10:00-11:00"
        ]
    );
    assert_eq!(
        records.len(),
        9,
        "a trunk that was never activated is not billed"
    );
    assert_eq!(
        summary(
            &meter_and_list(&cloud, second_folder, "2020-03").await,
            &trunk
        ),
        [
            "capacity.500M 11:30-12:00",
            "capacity.500M 12:00-12:05",
            "port.10GBASE-LR 11:30-12:00",
            "port.10GBASE-LR 12:00-12:05"
        ]
    );
    assert_eq!(
        meter_and_list(&cloud, &cloud.folder, "2020-03").await,
        records
    );
    assert_eq!(cloud.database.count("spans").await, 0);
}

#[tokio::test]
async fn hours_missed_in_an_outage_are_filled_in_and_the_present_hour_waits() {
    let cloud = manual_metering().start().await;
    activate(&cloud, &cloud.active_trunk("ams-1").await).await;
    let rewind = "UPDATE spans SET metered_until = now() - interval '100 hours'; UPDATE activations SET activated_at = '2020-01-01'";
    cloud.database.execute(rewind).await;
    let engine = cloud.engine();
    let (other, _) = cloud.second_server().await;
    let (first, second) = tokio::join!(
        billing::meter(&engine.store),
        billing::meter(&other.engine.store)
    );
    first.and(second).unwrap();
    other.stop().await;
    billing::meter(&engine.store).await.unwrap();

    let contiguous_records = "usage_records a WHERE ended_at = date_trunc('hour', ended_at) AND ended_at < now()
                  AND (EXISTS (SELECT FROM usage_records b WHERE (b.sku, b.started_at) = (a.sku, a.ended_at))
                       OR EXISTS (SELECT FROM spans WHERE (sku, metered_until) = (a.sku, a.ended_at)))";
    let record_count = cloud.database.count("usage_records").await;
    assert!((2 * 99..=2 * 101).contains(&record_count), "{record_count}");
    assert_eq!(cloud.database.count(contiguous_records).await, record_count);
}

#[tokio::test]
async fn records_wait_in_the_outbox_until_the_endpoint_accepts_them() {
    let receiver = Receiver::start(503).await;
    let endpoint = Endpoint::new(&receiver.url, Some("secret"), &Trust::default()).unwrap();
    let mut cloud = manual_metering().start().await;
    let trunk = cloud.active_trunk("ams-1").await;
    activate(&cloud, &trunk).await;
    happened_at(&cloud, "03-01 00:00").await;
    cloud.delete(&trunk).await.succeeds().await;
    happened_at(&cloud, "03-21 00:00").await;
    cloud
        .restart(|builder| {
            builder.settings.jobs.billing = Some(endpoint);
            builder.settings.jobs.billing_interval = Duration::from_millis(50);
        })
        .await;

    for status in [503, 400, 302] {
        receiver.answer_with(status);
        eventually("it is tried", async || {
            receiver.posts().iter().any(|post| post.status == status)
        })
        .await;
    }
    receiver.refuse_containing(Some("capacity.1G-1583020800"));
    receiver.answer_with(200);
    eventually("one refused record holds back no other", async || {
        receiver.usage_records().len() == 2 * 480 - 1
    })
    .await;
    receiver.refuse_containing(None);
    eventually("all is sent", async || {
        cloud
            .database
            .count("usage_records WHERE send_at IS NULL")
            .await
            == 2 * 480
    })
    .await;
    let mut stored = meter_and_list(&cloud, &cloud.folder, "2020-03").await;
    let mut received = receiver.usage_records();
    [&mut received, &mut stored]
        .into_iter()
        .for_each(|records| records.sort_by(|a, b| a.id.cmp(&b.id)));
    assert_eq!(received, stored);
    assert_eq!(
        received[0].id,
        format!("{}-capacity.1G-1583020800", trunk.id)
    );
    assert_eq!(
        receiver.posts()[0].headers["Authorization"],
        "Bearer secret"
    );
}

#[tokio::test]
async fn claiming_unsent_records_does_not_read_the_sent_ones() {
    let database = Database::create().await;
    database
        .execute(
            "INSERT INTO usage_records (id, organization_id, folder_id, resource_id, trunk_id, sku,
                                        quantity, started_at, ended_at, send_at)
             SELECT 'record-' || n, 'o', 'f', 'r', 't', 'capacity.1G', 3600, now(), now(),
                    CASE WHEN n <= 3 THEN now() END
             FROM generate_series(1, 20000) n;
             ANALYZE usage_records",
        )
        .await;
    let store = database.open(1).await;
    let tx = store.begin().await.unwrap();

    let claimed = records::claim(&tx, 100, Duration::from_secs(60))
        .await
        .unwrap();

    let rows_scanned = Statement::from_string(
        DbBackend::Postgres,
        "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'usage_records'",
    );
    let row = tx.query_one_raw(rows_scanned).await.unwrap().unwrap();
    assert_eq!(claimed.len(), 3);
    assert_eq!(row.try_get_by_index::<i64>(0).unwrap(), 0);
}

/// Lists a resource's records as "SKU start-end", sorted.
fn summary(records: &[UsageRecord], resource: &ResourceRef) -> Vec<String> {
    let line = |record: &UsageRecord| {
        format!(
            "{} {}-{}",
            record.sku,
            record.start_time.format("%R"),
            record.end_time.format("%R")
        )
    };
    let mut lines: Vec<_> = records
        .iter()
        .filter(|record| record.resource_id == resource.id)
        .map(line)
        .collect();
    lines.sort();
    lines
}
