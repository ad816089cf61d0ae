//! Checks that one transaction's locks do not hold up others for longer than they must.

use rustix::process::Signal;
use sea_orm::{ConnectionTrait, DatabaseTransaction, TransactionTrait};
use serde_json::json;
use trunkline_tests::{Database, Layout, TestCloud, eventually};

#[tokio::test]
async fn a_move_to_a_later_cluster_does_not_hold_it_while_waiting_for_the_earlier() {
    let cloud = TestCloud::builder()
        .with(|builder| builder.settings.engine.steps_per_commit = usize::MAX)
        .start()
        .await;
    let connection = cloud.active_private_connection().await;
    let trunk = cloud.active_trunk("fra-1").await;
    cloud.pause_agent().await;
    let blocker = lock_amsterdam(&cloud.database).await;
    let order = cloud
        .update(&connection, json!({"trunkConnectionId": trunk.id}))
        .await;
    eventually("it waits for Amsterdam", async || {
        waiters(&cloud.database).await > 0
    })
    .await;

    // A move in the opposite direction would ask for Frankfurt's lock here. That lock must be free,
    // or the two would deadlock.
    blocker
        .execute_unprepared("SELECT FROM clusters WHERE id = 'fra-1-a' FOR NO KEY UPDATE NOWAIT")
        .await
        .unwrap();
    blocker.rollback().await.unwrap();
    cloud.resume_agent().await;
    order.succeeds().await;
}

/// If they stayed in the queue, each would get the lock in turn, and keep it until Postgres ended
/// the transaction for being idle.
#[tokio::test]
async fn a_frozen_servers_transactions_leave_the_queue_for_a_lock() {
    let mut zones = Layout::of(1).start().await;
    let blocker = lock_amsterdam(&zones.database).await;
    let order = zones.order_trunk("ams-1").await;
    eventually("it waits for Amsterdam", async || {
        waiters(&zones.database).await > 0
    })
    .await;
    zones.servers[0].signal(Signal::STOP);
    eventually("nothing waits", async || {
        waiters(&zones.database).await == 0
    })
    .await;

    blocker.rollback().await.unwrap();
    zones.servers[0].signal(Signal::CONT);
    order.succeeds().await;
    assert!(
        !zones.logs().contains("a request failed"),
        "a lock's time-out was taken for an internal error"
    );
    zones.assert_invariants().await;
}

async fn lock_amsterdam(database: &Database) -> DatabaseTransaction {
    let blocker = sea_orm::Database::connect(&database.url)
        .await
        .unwrap()
        .begin()
        .await
        .unwrap();
    blocker
        .execute_unprepared("SELECT FROM clusters WHERE id = 'ams-1-a' FOR NO KEY UPDATE")
        .await
        .unwrap();
    blocker
}

async fn waiters(database: &Database) -> i64 {
    database
        .count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
        .await
}
