//! Follows the runbooks for backup and restore, with `pg_dump` and `pg_restore`.

use std::{path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use trunkline::{dev::accounts::Accounts, local::postgres_program};
use trunkline_domain::Reason;
use trunkline_tests::{
    Database, Layout, Order, Zones, eventually, migration::Checkout, refused, run_to_end,
};

const AMS: &str = "ams-1-a";

#[tokio::test]
async fn a_current_backup_is_restored_with_no_commit_on_a_device_and_its_orders_finish() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let dir = tempfile::tempdir().unwrap();
    let connection = zones.keyed_connection("the-key").await;
    let frankfurt_trunk = zones.active_trunk("fra-1").await;
    zones.cluster_command("clusters/fra-1-a:pause").await;
    let order = zones.order_connection(&frankfurt_trunk, 200).await;
    order.reaches("await_deploy").await;
    let shown = zones.get(&connection).await;
    let before = edge_state(&zones);
    back_up(&zones, dir.path()).await;

    restore(&mut zones, dir.path()).await;
    assert_eq!(zones.get(&connection).await, shown);
    zones.cluster_command("clusters/fra-1-a:resume").await;
    // The restore has revoked the token that placed the order.
    let order = Order {
        api: zones.tenant.clone(),
        ..order
    };
    order.succeeds().await;
    assert_eq!(edge_state(&zones), before);
    zones.delete(&connection).await.succeeds().await;
    zones.assert_invariants().await;
}

#[tokio::test]
async fn after_an_old_backup_the_newer_customers_stay_up_and_come_back_from_an_export() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let dir = tempfile::tempdir().unwrap();
    let trunk = zones.active_trunk("ams-1").await;
    let frankfurt_trunk = zones.active_trunk("fra-1").await;
    back_up(&zones, dir.path()).await;
    zones.active_connection(&trunk, 100).await;
    zones.keyed_connection("the-key").await;
    let mut checkout = Checkout::of_zones(&zones);
    checkout
        .succeeds("trunkline export -f config.yaml --key-dir keys")
        .await;
    checkout.write(
        "inventory.yaml",
        checkout.succeeds("trunkline inventory export").await,
    );
    let before = edge_state(&zones);

    restore(&mut zones, dir.path()).await;
    checkout.token = zones.accounts.tokens.admin.clone();
    let early = zones.order_connection(&trunk, 300).await;
    early.waits_for("paused until NetInfra accepts").await;
    // A cluster that has had no change since the backup is not paused.
    let other = zones.active_connection(&frankfurt_trunk, 200).await;
    zones.delete(&other).await.succeeds().await;
    assert_eq!(edge_state(&zones), before);

    early.cancel().await;
    zones.agents[0].stop(Signal::TERM).await;
    let importer = checkout.agent("reconcile");
    zones.wait_until_file_matches(AMS).await;
    zones.wait_until_file_matches("fra-1-a").await;
    importer.stop().await;
    zones.restart_agent(0).await;
    let marker = || zones.device("ams-edge-1").marker.unwrap();
    eventually("the API has the cluster back", async || {
        !marker().is_from_file()
    })
    .await;
    assert!(early.ends().await.error.is_some());
    assert_eq!(edge_state(&zones), before);
    zones.active_connection(&trunk, 300).await;
    assert!(
        edge_state(&zones)
            .1
            .iter()
            .any(|line| line.ends_with("password the-key"))
    );
    zones.assert_invariants().await;
}

#[tokio::test]
async fn a_restore_leaves_no_token_usable_that_was_revoked_after_the_backup() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let dir = tempfile::tempdir().unwrap();
    back_up(&zones, dir.path()).await;
    let leaked = zones.tenant.clone();
    let tokens: Value = leaked.get("/admin/v1/tokens").await.unwrap();
    let revoke = format!(
        "/admin/v1/tokens/{}:revoke",
        tokens["tokens"][0]["id"].as_str().unwrap()
    );
    zones
        .admin
        .post::<Value>(&revoke, &json!({}))
        .await
        .unwrap();

    load_dump(&mut zones, dir.path()).await;
    let (code, output) = zones
        .database
        .run(&[
            "serve",
            "--listen=127.0.0.1:0",
            "--redis-url",
            &zones.redis.url,
        ])
        .await;
    assert!(
        code == 1 && output.contains("run `trunkline finish-restore`"),
        "{output}"
    );
    finish_restore(&mut zones).await;
    refused(leaked.get("/admin/v1/me").await, Reason::Unauthenticated);
    let (code, output) = zones.database.run(&["finish-restore"]).await;
    assert!(
        code == 1 && output.contains("a server is connected"),
        "{output}"
    );
    zones.active_private_connection().await;
    let trail: Value = zones
        .admin
        .get("/admin/v1/audit?target=installation")
        .await
        .unwrap();
    assert_eq!(
        trail["entries"][0]["after"],
        json!({"keptTokens": false, "revokedTokens": 7})
    );
}

#[tokio::test]
async fn a_database_that_is_only_moved_can_keep_its_tokens() {
    let mut zones = Layout::of(1).with_short_timeouts().start().await;
    let dir = tempfile::tempdir().unwrap();
    zones.servers[0].stop(Signal::TERM).await;
    back_up(&zones, dir.path()).await;
    load_dump(&mut zones, dir.path()).await;
    assert_eq!(
        zones
            .database
            .run(&["finish-restore", "--keep-tokens"])
            .await
            .0,
        0
    );
    zones.restart_server(0).await;
    zones.active_trunk("ams-1").await;
}

/// Returns how often Amsterdam's edge router has committed, and the sorted lines of its config.
fn edge_state(zones: &Zones) -> (u64, Vec<String>) {
    let state = zones.device("ams-edge-1");
    let mut lines: Vec<_> = state.config.lines().map(str::to_owned).collect();
    lines.sort();
    (state.commits, lines)
}

async fn back_up(zones: &Zones, dir: &Path) {
    run_postgres_tool(
        "pg_dump",
        &[
            "--format=custom",
            "--file=trunkline.dump",
            &zones.database.url,
        ],
        dir,
    )
    .await;
}

async fn restore(zones: &mut Zones, dir: &Path) {
    load_dump(zones, dir).await;
    finish_restore(zones).await;
}

/// Stops the server, and loads the dump into a new database. Redis keeps its hints.
async fn load_dump(zones: &mut Zones, dir: &Path) {
    zones.servers[0].stop(Signal::TERM).await;
    // As on managed Postgres, the provider owns the extension, and Trunkline's user is no
    // superuser.
    zones
        .database
        .execute("CREATE ROLE customer LOGIN PASSWORD 'managed'")
        .await;
    zones
        .database
        .execute("CREATE DATABASE restored OWNER customer")
        .await;
    let as_provider = Database::at(zones.postgres.url("restored"));
    as_provider.execute("CREATE EXTENSION btree_gist").await;
    let url = format!(
        "postgres://customer:managed@{}",
        as_provider.url.split_once('@').unwrap().1
    );
    zones.database = Database {
        url,
        ..zones.database.clone()
    };
    let options = [
        "--single-transaction",
        "--no-owner",
        "--no-comments",
        "--dbname",
        &zones.database.url,
        "trunkline.dump",
    ];
    run_postgres_tool("pg_restore", &options, dir).await;
}

/// Does the rest of the runbook, which ends with a new token for everyone.
async fn finish_restore(zones: &mut Zones) {
    assert_eq!(zones.database.run(&["finish-restore"]).await.0, 0);
    assert_eq!(
        zones.database.run(&["check"]).await,
        (0, "All invariants hold.".to_owned())
    );
    zones.restart_server(0).await;
    let mut accounts = zones.accounts.clone();
    let Accounts {
        tokens,
        tenants: [first, second],
    } = &mut accounts;
    tokens.admin = zones.database.run(&["admin-token"]).await.1;
    let admin = zones.admin.with_token(&tokens.admin);
    for (subject, token) in [
        ("support", &mut tokens.support),
        ("netinfra", &mut tokens.netinfra),
        ("agent", &mut tokens.agent),
        ("tenant-a", &mut first.token),
        ("tenant-b", &mut second.token),
    ] {
        let created: Value = admin
            .post("/admin/v1/tokens", &json!({"subject": subject}))
            .await
            .unwrap();
        *token = created["secret"].as_str().unwrap().to_owned();
    }
    zones.use_accounts(accounts);
    zones.restart_agent(0).await;
}

async fn run_postgres_tool(name: &str, options: &[&str], dir: &Path) {
    let mut command = Command::new(postgres_program(name).unwrap());
    command.args(options).current_dir(dir);
    assert_eq!(run_to_end(command).await, (0, String::new()));
}
