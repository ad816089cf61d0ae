//! Tests billing in three zones, while servers and monapps are killed.

use std::{cell::Cell, collections::BTreeMap, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rustix::process::Signal;
use serde_json::json;
use trunkline_tests::{Layout, Receiver, eventually};

const TRUNKS: i64 = 6;
const HOURS: i64 = 500;
/// The start of 2020, as a Unix time.
const START: i64 = 1_577_836_800;

#[tokio::test]
async fn three_monapps_and_three_servers_killed_at_random_bill_each_hour_exactly_once() {
    let receiver = Receiver::start(200).await;
    // With this delay, a server is often killed after its post has arrived, but before it has
    // recorded that.
    receiver.delay_by(300);
    let mut zones = Layout::of(3)
        .with_short_timeouts()
        .option(&format!("--billing-url={}", receiver.url))
        .start()
        .await;
    let mut monapps = [0, 1, 2].map(|zone| zones.monapp(zone));
    let cloud = zones.preferring_server(0);
    let database = zones.database.clone();
    let billed = Cell::new(false);
    cloud.set_quotas(json!({"trunks": TRUNKS})).await;

    let work = async {
        for _ in 0..TRUNKS {
            let trunk = cloud.active_trunk("ams-1").await;
            cloud.active_connection(&trunk, 100).await;
            cloud.activated(&trunk).await;
            let of_trunk = format!("WHERE trunk_id = '{}'", trunk.id);
            let start = format!("to_timestamp({START})");
            let rewind = format!(
                "UPDATE activations SET activated_at = {start} {of_trunk};
                 UPDATE spans SET metered_until = {start}, ended_at = {start} + interval '{HOURS} hours' {of_trunk}"
            );
            database.execute(&rewind).await;
        }
        eventually("all is metered", async || {
            database.count("spans").await == 0
        })
        .await;
        eventually("half is sent", async || {
            receiver.usage_records().len() as i64 > 3 * TRUNKS * HOURS / 2
        })
        .await;
        billed.set(true);
    };
    let kill = async {
        let mut random = StdRng::seed_from_u64(1);
        let mut kills = 0;
        while !billed.get() || kills < 10 {
            tokio::time::sleep(Duration::from_millis(random.random_range(0..400))).await;
            let zone = random.random_range(0..3);
            monapps[zone].stop(Signal::KILL).await;
            monapps[zone] = zones.monapp(zone);
            zones.restart_server(random.random_range(0..3)).await;
            kills += 1;
        }
    };
    tokio::join!(work, kill);
    eventually("all is sent", async || {
        database
            .count("usage_records WHERE send_at IS NOT NULL")
            .await
            == 0
    })
    .await;

    // The receiver does what the manual asks of it: it keeps one record for each id.
    let mut kept = BTreeMap::new();
    let mut hours = BTreeMap::<_, Vec<_>>::new();
    for record in receiver
        .usage_records()
        .into_iter()
        .filter(|record| record.start_time.timestamp() < START + HOURS * 3600)
    {
        assert_eq!(
            *kept.entry(record.id.clone()).or_insert(record.clone()),
            record
        );
    }
    for record in kept.into_values() {
        hours
            .entry((record.resource_id, record.sku))
            .or_default()
            .push([record.start_time, record.end_time].map(|time| time.timestamp()));
    }
    let each_hour: Vec<_> = (0..HOURS)
        .map(|hour| [START + 3600 * hour, START + 3600 * (hour + 1)])
        .collect();
    assert!(hours.len() as i64 == 3 * TRUNKS && hours.values().all(|billed| *billed == each_hour));
    assert_eq!(
        database
            .count("audit_trail WHERE action = 'trunk.Activate'")
            .await,
        TRUNKS
    );
    zones.assert_invariants().await;
}
