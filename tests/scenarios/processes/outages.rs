//! Tests the loss of the server, of Redis and of Postgres.

use rustix::process::Signal;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};
use trunkline_client::Method;
use trunkline_tests::{Layout, Order, Zones, connection_body, eventually, path};

#[tokio::test]
async fn killing_the_server_and_flushing_redis_in_mid_flight_loses_nothing() {
    let mut zones = Layout::of(1)
        .with_short_timeouts()
        .option("--workers=4")
        .start()
        .await;
    zones
        .set_quotas(json!({"privateConnectionsPerTrunk": 20}))
        .await;
    let trunk = zones.active_trunk("ams-1").await;

    // When the server is killed, one operation is parked, two are inside a step, and the rest are
    // waiting in Redis as hints.
    zones.cluster_command("clusters/ams-1-a:pause").await;
    let mut orders = vec![zones.order_connection(&trunk, 100).await];
    orders[0].reaches("await_deploy").await;
    let blocker = sea_orm::Database::connect(&zones.database.url)
        .await
        .unwrap()
        .begin()
        .await
        .unwrap();
    blocker
        .execute_unprepared("LOCK TABLE usage IN SHARE MODE")
        .await
        .unwrap();
    for vlan in 101..120 {
        orders.push(zones.order_connection(&trunk, vlan).await);
    }
    eventually("the organization's two workers are in a step", async || {
        zones.database.count("pg_locks WHERE NOT granted").await == 2
    })
    .await;

    zones.servers[0].stop(Signal::KILL).await;
    zones.ask_redis::<()>("FLUSHALL").await;
    blocker.rollback().await.unwrap();
    assert_eq!(
        zones
            .database
            .count("operations WHERE next_step IS NOT NULL")
            .await,
        20
    );

    zones.restart_server(0).await;
    zones.cluster_command("clusters/ams-1-a:resume").await;
    for order in orders {
        order.succeeds().await;
    }
    assert_eq!(zones.pool("ams-1-a", "HANDOFF_VLAN").await, [2980, 20, 0]);
    zones.assert_invariants().await;
}

#[tokio::test]
async fn without_redis_orders_are_accepted_and_finish() {
    let mut zones = Layout::of(1).start().await;
    zones.redis.process.stop(Signal::KILL).await;
    let before_restart = zones.order_trunk("ams-1").await;
    zones.restart_server(0).await;
    let after_restart = zones.order_trunk("fra-1").await;
    assert_eq!(status(&zones, "/readyz").await, 200);
    before_restart.succeeds().await;
    zones
        .active_connection(&after_restart.succeeds().await, 100)
        .await;

    zones.redis.restart().await.unwrap();
    eventually("it uses Redis again", async || {
        !zones
            .ask_redis::<Vec<String>>("KEYS *:workers")
            .await
            .is_empty()
    })
    .await;
    zones.assert_invariants().await;
}

#[tokio::test]
async fn a_redis_user_that_may_not_run_the_queue_is_logged_and_stops_nothing() {
    let zones = Layout::of(1).start().await;
    zones
        .ask_redis::<()>("ACL SETUSER default resetkeys ~trunkline:* resetchannels")
        .await;
    eventually("the log names the cause", async || {
        zones.logs().contains("permissions to access")
    })
    .await;
    // The log repeats a cause at every 60th attempt. A new cause must not wait for that.
    let errors: redis::InfoDict = zones.ask_redis("INFO errorstats").await;
    let refusals: String = errors.get("errorstat_NOPERM").unwrap();
    let attempts: u32 = refusals.trim_start_matches("count=").parse().unwrap();
    assert!(attempts < 50, "it was logged after {attempts} attempts");
    zones.active_private_connection().await;
    zones.assert_invariants().await;
}

#[tokio::test]
async fn without_postgres_the_api_answers_503_and_then_recovers_by_itself() {
    let mut zones = Layout::of(1).start().await;
    let trunk = zones.active_trunk("ams-1").await;
    let tenant = zones.tenant.clone();
    let body = connection_body(&trunk, 100);
    let order = || {
        tenant
            .request(Method::POST, path::PRIVATE)
            .json(&body)
            .idempotency_key("once")
    };
    zones.cluster_command("clusters/ams-1-a:pause").await;
    let accepted = Order::new(&tenant, path::PRIVATE, &order().send().await.unwrap());

    zones.postgres.crash().await;
    // The first request is likely to get a dead connection, before the server has noticed the
    // outage.
    assert_eq!(status(&zones, &trunk.to_string()).await, 503);
    eventually("it is not ready", async || {
        status(&zones, "/readyz").await == 503
    })
    .await;
    assert_eq!(
        (
            status(&zones, &trunk.to_string()).await,
            status(&zones, "/healthz").await
        ),
        (503, 200)
    );

    zones.postgres.restart().await.unwrap();
    eventually("it is ready", async || {
        status(&zones, "/readyz").await == 200
    })
    .await;
    assert_eq!(order().send::<Value>().await.unwrap()["id"], accepted.id);
    zones.cluster_command("clusters/ams-1-a:resume").await;
    accepted.succeeds().await;
    zones.assert_invariants().await;
}

/// Sends one request, without retries, and returns the reply's HTTP status.
async fn status(zones: &Zones, path: &str) -> u16 {
    let request = trunkline_tests::http().get(format!("{}{path}", zones.address(0)));
    request
        .bearer_auth(&zones.accounts.tokens.admin)
        .send()
        .await
        .unwrap()
        .status()
        .as_u16()
}
