//! Starts a synchronous standby of a Postgres, for tests of failover.

use std::{fs, path::Path, process::Command};

use trunkline::local::{Postgres, postgres_program};

use crate::{Database, eventually, run_to_end};

/// Copies a running Postgres from `primary_dir` into `dir`, and starts the copy as a standby.
/// Returns once every commit waits for the standby, so that a failover loses none.
pub async fn start_standby(
    primary: &Postgres,
    primary_dir: &Path,
    dir: &Path,
    settings: &[&str],
) -> Postgres {
    let on_primary = Database::at(primary.url("postgres"));
    fs::create_dir_all(dir).unwrap();
    fs::copy(primary_dir.join("password"), dir.join("password")).unwrap();
    let mut backup = Command::new(postgres_program("pg_basebackup").unwrap());
    backup.args([
        "--write-recovery-conf",
        "--checkpoint=fast",
        "--no-sync",
        "--no-manifest",
        "--dbname",
        &on_primary.url,
    ]);
    // The replication slot makes the primary keep its write-ahead log until the standby has
    // started.
    backup
        .args(["--create-slot", "--slot=standby", "--pgdata"])
        .arg(dir.join("data"));
    let mut chown = Command::new("chown");
    chown
        .args(["--recursive", "--reference"])
        .arg(primary_dir)
        .arg(dir);
    for command in [backup, chown] {
        let (code, output) = run_to_end(command).await;
        assert_eq!(code, 0, "{output}");
    }
    let standby = Postgres::start(dir, settings).await.unwrap();
    on_primary
        .execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        .await;
    on_primary.execute("SELECT pg_reload_conf()").await;
    let synchronous = "pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
    eventually("the standby follows", async || {
        on_primary.count(synchronous).await == 1
    })
    .await;
    standby
}

/// Returns the `host:port` of a database URL.
pub fn address_of(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}
