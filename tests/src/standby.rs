//! A second Postgres that follows the first.

use std::{fs, path::Path, process::Command};

use trunkline::local::{Postgres, postgres_program};

use crate::{Database, eventually, run_to_end};

/// Copies a running Postgres from `primary_dir` into `dir`. It returns once each commit waits for the copy, so that a
/// fail-over loses none.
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
    // The slot keeps the log that the primary writes until the copy has started.
    backup
        .args(["--create-slot", "--slot=standby", "--pgdata"])
        .arg(dir.join("data"));
    let mut hand_over = Command::new("chown");
    hand_over
        .args(["--recursive", "--reference"])
        .arg(primary_dir)
        .arg(dir);
    for command in [backup, hand_over] {
        let (code, said) = run_to_end(command).await;
        assert_eq!(code, 0, "{said}");
    }
    let standby = Postgres::start(dir, settings).await.unwrap();
    on_primary
        .execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
        .await;
    on_primary.execute("SELECT pg_reload_conf()").await;
    let in_step = "pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
    eventually("the standby follows", async || {
        on_primary.count(in_step).await == 1
    })
    .await;
    standby
}

/// The `host:port` of a database URL.
pub fn address_of(url: &str) -> &str {
    url.split(['@', '/']).nth(3).unwrap()
}
