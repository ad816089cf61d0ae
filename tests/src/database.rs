//! Gives each test a database of its own, and checks the invariants on it.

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

/// One Postgres serves all the tests of a binary, and dies with that binary.
struct SharedPostgres {
    postgres: Postgres,
    /// A shell that removes Postgres's folder once its standard input closes, which happens when
    /// the tests end. A `Drop` cannot do this, because statics are never dropped.
    _cleaner: Child,
}

static SHARED: OnceCell<SharedPostgres> = OnceCell::const_new();

impl Database {
    /// Creates a migrated database on the shared Postgres.
    pub async fn create() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let postgres = &SHARED.get_or_init(start_shared_postgres).await.postgres;
        let name = format!("test{}", COUNT.fetch_add(1, Ordering::Relaxed));
        Self::at(postgres.url("postgres"))
            .execute(&format!("CREATE DATABASE {name} TEMPLATE migrated"))
            .await;
        Self::at(postgres.url(&name))
    }

    /// Creates a database with no tables.
    pub async fn empty() -> Self {
        let database = Self::create().await;
        database
            .execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            .await;
        database
    }

    /// Refers to a database on a Postgres that the caller runs itself.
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

    /// Counts rows. `from` is all that follows `FROM`, such as `operations WHERE error IS NULL`.
    pub async fn count(&self, from: &str) -> i64 {
        self.select(&format!("SELECT count(*)::text FROM {from}"))
            .await[0]
            .parse()
            .unwrap()
    }

    /// Runs a query that selects one text column, and returns its rows.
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

    /// Returns a command that runs `trunkline` with these arguments on this database.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = crate::program("trunkline");
        command
            .args(arguments)
            .env("TRUNKLINE_DATABASE_URL", &self.url)
            .env("TRUNKLINE_SECRET_KEY", &self.secret_key);
        command
    }

    /// Runs `trunkline` on this database, and returns its exit code and all its output.
    pub async fn run(&self, arguments: &[&str]) -> (i32, String) {
        crate::run_to_end(self.command(arguments)).await
    }

    /// Returns the output of `pg_dump`.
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

    /// Runs the SQL that `dump` returned.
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
        let (code, output) = crate::run_to_end(psql).await;
        assert_eq!(code, 0, "{output}");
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

async fn start_shared_postgres() -> SharedPostgres {
    let dir = tempfile::Builder::new()
        .prefix("trunkline-test-")
        .tempdir()
        .unwrap()
        .keep();
    let mut cleaner = Command::new("sh");
    cleaner
        .args([
            "-c",
            r#"trap '' INT; read _; until rm -rf "$0"; do sleep 1; done"#,
        ])
        .arg(&dir);
    let _cleaner = cleaner
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // No test crashes this Postgres, so it need not be durable. It uses MD5 passwords because SCRAM
    // logins would take a tenth of the tests' time.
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
    SharedPostgres { postgres, _cleaner }
}
