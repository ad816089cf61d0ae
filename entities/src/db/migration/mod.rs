//! The schema's history. A released migration is never edited.

use sea_orm::{DatabaseConnection, TransactionTrait};
use sea_orm_migration::prelude::*;
use trunkline_domain::id::InstallationId;

use crate::db::{maintenance, sql::sql};

/// Brings the database up to date, and returns how many migrations it applied.
/// Any number of processes may call this at once.
pub async fn migrate(url: &str) -> crate::Result<usize> {
    /// The advisory lock's key, which is "trunklin" in ASCII.
    const LOCK: i64 = 0x7472_756e_6b6c_696e;
    let db = maintenance::connect(url).await?;
    let tx = db.begin().await?;
    // The lock below may be held by another server's migration, which can take any time.
    sql!("SET LOCAL lock_timeout = 0").run(&tx).await?;
    // sea-orm's migrator takes no lock of its own.
    sql!("SELECT pg_advisory_xact_lock($1)", LOCK)
        .run(&tx)
        .await?;
    let pending = Migrator::get_pending_migrations(&tx).await?.len();
    Migrator::up(&tx, None).await?;
    tx.commit().await?;
    db.close().await?;
    Ok(pending)
}

/// Fails unless every migration has been applied.
pub(crate) async fn require_current(db: &DatabaseConnection) -> crate::Result<()> {
    let installed = sql!("SELECT to_regclass('seaql_migrations') IS NOT NULL")
        .one::<bool>(db)
        .await?;
    if installed && Migrator::get_pending_migrations(db).await?.is_empty() {
        return Ok(());
    }
    Err(crate::Error::internal(
        "the database is not up to date; run `trunkline migrate`",
    ))
}

struct Migrator;

impl MigratorTrait for Migrator {
    fn migrations() -> Vec<Box<dyn MigrationTrait>> {
        vec![Box::new(Initial), Box::new(SafeDefaults)]
    }
}

struct Initial;

impl MigrationName for Initial {
    fn name(&self) -> &str {
        "0001_initial"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for Initial {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        let db = manager.get_connection();
        db.execute_unprepared(include_str!("0001_initial.sql"))
            .await?;
        // A migration uses no entity, because entities describe the newest schema.
        let id = InstallationId::generate();
        let insert = sql!("INSERT INTO installation (id) VALUES ($1)", id.as_str());
        db.execute_raw(insert.0).await?;
        Ok(())
    }
}

struct SafeDefaults;

impl MigrationName for SafeDefaults {
    fn name(&self) -> &str {
        "0002_safe_defaults"
    }
}

#[async_trait::async_trait]
impl MigrationTrait for SafeDefaults {
    async fn up(&self, manager: &SchemaManager) -> Result<(), DbErr> {
        manager
            .get_connection()
            .execute_unprepared(include_str!("0002_safe_defaults.sql"))
            .await
            .map(drop)
    }
}
