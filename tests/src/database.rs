//! A test's own database, and the checks on it.

use std::{
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
};

use sea_orm::ConnectionTrait;
use tokio::sync::OnceCell;
use trunkline::local::{Postgres, postgres_program};
use trunkline_device::Simulator;
use trunkline_entities::{Store, db::cipher::Cipher, migrate, reports::invariants};

use crate::device_check;

#[derive(Clone)]
pub struct Database {
    pub url: String,
    pub secret_key: String,
}

/// One Postgres serves all the tests of a binary, and dies with it.
struct Shared {
    postgres: Postgres,
    /// Removes the data once its input closes. Statics are never dropped.
    _janitor: Child,
}

static SHARED: OnceCell<Shared> = OnceCell::const_new();

impl Database {
    /// A migrated database on the shared Postgres.
    pub async fn create() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let postgres = &SHARED.get_or_init(start).await.postgres;
        let name = format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::at(postgres.url("postgres"))
            .execute(&format!("CREATE DATABASE {name} TEMPLATE migrated"))
            .await;
        Self::at(postgres.url(&name))
    }

    /// One with no tables.
    pub async fn empty() -> Self {
        let database = Self::create().await;
        database
            .execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            .await;
        database
    }

    /// A database that the test runs itself.
    pub fn at(url: String) -> Self {
        Self {
            url,
            secret_key: Cipher::generate_key(),
        }
    }

    pub async fn open(&self, connections: u32) -> Store {
        Store::open(&self.url, connections, self.secret_key.parse().unwrap())
            .await
            .unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        self.try_execute(sql).await.unwrap();
    }

    pub async fn try_execute(&self, sql: &str) -> Result<(), sea_orm::DbErr> {
        let db = sea_orm::Database::connect(&self.url).await?;
        let result = db.execute_unprepared(sql).await;
        db.close().await.and(result.map(drop))
    }

    pub async fn count(&self, from: &str) -> i64 {
        self.select(&format!("SELECT count(*)::text FROM {from}"))
            .await[0]
            .parse()
            .unwrap()
    }

    /// Runs a query of one text column.
    pub async fn select(&self, sql: &str) -> Vec<String> {
        let db = sea_orm::Database::connect(&self.url).await.unwrap();
        let rows = db
            .query_all_raw(sea_orm::Statement::from_string(
                db.get_database_backend(),
                sql,
            ))
            .await
            .unwrap();
        db.close().await.unwrap();
        rows.iter()
            .map(|row| row.try_get_by_index(0).unwrap())
            .collect()
    }

    /// `trunkline` with these arguments, on this database.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = crate::program("trunkline");
        command
            .args(arguments)
            .env("TRUNKLINE_DATABASE_URL", &self.url)
            .env("TRUNKLINE_SECRET_KEY", &self.secret_key);
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> (i32, String) {
        crate::run_to_end(self.command(arguments)).await
    }

    /// What `pg_dump` writes.
    pub async fn dump(&self, options: &[&str]) -> String {
        let output = tokio::process::Command::new(postgres_program("pg_dump").unwrap())
            .args(options)
            .arg(&self.url)
            .output()
            .await
            .unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs what `dump` gave.
    pub async fn restore(&self, dump: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, dump).unwrap();
        let mut psql = Command::new(postgres_program("psql").unwrap());
        psql.args([
            "--quiet",
            "--single-transaction",
            "--set=ON_ERROR_STOP=1",
            &self.url,
            "--file",
        ])
        .arg(file.path());
        let (code, said) = crate::run_to_end(psql).await;
        assert_eq!(code, 0, "{said}");
    }

    /// Returns a message for each broken invariant, which starts with the invariant's number in
    /// docs/concepts/guarantees.md. The eighth is checked on the simulator's devices.
    pub async fn violations(&self, simulator: &Simulator) -> Vec<String> {
        let store = self.open(1).await;
        let stored = invariants::check(&store).await.unwrap().into_iter();
        let mut violations: Vec<_> = stored
            .map(|violation| format!("{}: {}", violation.invariant, violation.message))
            .collect();
        violations.extend(device_check::violations(&store, simulator).await);
        store.close().await;
        violations
    }

    pub(crate) async fn remove(&self) {
        let (server, name) = self.url.rsplit_once('/').unwrap();
        let _ = Self::at(format!("{server}/postgres"))
            .try_execute(&format!("DROP DATABASE {name} WITH (FORCE)"))
            .await;
    }
}

async fn start() -> Shared {
    let dir = tempfile::Builder::new()
        .prefix("trunkline-test-")
        .tempdir()
        .unwrap()
        .keep();
    let mut janitor = Command::new("sh");
    janitor
        .args([
            "-c",
            r#"trap '' INT; read _; until rm -rf "$0"; do sleep 1; done"#,
        ])
        .arg(&dir);
    let _janitor = janitor
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // No test on this Postgres crashes it, so it need not be durable. SCRAM logins would take a tenth of the tests' time.
    let postgres = Postgres::start(
        &dir,
        &[
            "fsync=off",
            "max_connections=1000",
            "password_encryption=md5",
        ],
    )
    .await
    .unwrap();
    Database::at(postgres.url("postgres"))
        .execute("CREATE DATABASE migrated")
        .await;
    migrate(&postgres.url("migrated")).await.unwrap();
    Shared { postgres, _janitor }
}
