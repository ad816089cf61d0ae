//! Supports work outside the pool: migrating, checking or rotating the key, and ending a restore.

use std::time::Duration;

use sea_orm::{DatabaseConnection, SqlxPostgresConnector};
use sqlx::{Executor, postgres::PgPoolOptions};

use crate::{
    Db, Error, Result,
    db::{database_url, error::connect_error, primary, sql::sql},
};

/// Opens a single connection of sea-orm's own type, which its migrator needs.
pub(crate) async fn connect(url: &str) -> Result<DatabaseConnection> {
    let hosts = database_url::hosts(url)?;
    // A trial connection comes first, because sqlx's pool would retry a refused connection until
    // its timeout and then hide the cause.
    let (index, trial) = primary::connect(&hosts, None)
        .await
        .map_err(connect_error)?;
    let host = &hosts[index];
    primary::require_own_session(host, trial)
        .await
        .map_err(connect_error)?;
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(primary::SETTINGS).await.map(drop) })
        });
    Ok(SqlxPostgresConnector::from_sqlx_postgres_pool(
        pool.connect_lazy_with(host.clone()),
    ))
}

/// Fails if Trunkline has any other connection to this database.
pub(crate) async fn require_no_server(tx: &impl Db) -> Result<()> {
    let select = "
        SELECT DISTINCT coalesce(host(client_addr), 'a local socket') FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'trunkline'
          AND pid <> pg_backend_pid()";
    let mut addresses = Vec::new();
    // The backend of a connection that has just closed may linger for a moment.
    for _ in 0..20 {
        sql!("SELECT pg_stat_clear_snapshot()").run(tx).await?;
        addresses = sql!(select).all::<String>(tx).await?;
        if addresses.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Err(Error::internal(format!(
        "a server is connected, from {}; stop them all first",
        addresses.join(", ")
    )))
}
