//! Finds the Postgres that takes writes, among the URL's hosts.

use std::{io, time::Duration};

use sqlx::{Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

/// A frozen server must not keep its row locks from the others. Its waiting transactions must give up before the holder is
/// ended, or each would get the lock in turn and hold it for as long again.
pub(crate) const SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '4s'; SET lock_timeout = '3s'; SET jit = off";

/// Returns the index of the host that takes writes, and a connection to it. The one that took them `last` gets a head start,
/// so that an old primary which comes back writable draws no connection away from the new one.
pub(crate) async fn connect(
    hosts: &[PgConnectOptions],
    last: Option<usize>,
) -> sqlx::Result<(usize, PgConnection)> {
    const HEAD_START: Duration = Duration::from_secs(2);
    let attempts = hosts.iter().enumerate().map(|(index, host)| {
        Box::pin(async move {
            if last.is_some_and(|last| last != index) {
                tokio::time::sleep(HEAD_START).await;
            }
            let opened = tokio::time::timeout(CONNECT_PATIENCE, open(host)).await;
            Ok::<_, sqlx::Error>((index, opened.map_err(|_| silent())??))
        })
    });
    futures::future::select_ok(attempts)
        .await
        .map(|(first, _)| first)
}

/// A standby answers, but is of no use.
pub(crate) async fn require_writable(connection: &mut PgConnection) -> sqlx::Result<()> {
    if connection
        .fetch_one("SELECT current_setting('transaction_read_only') = 'off'")
        .await?
        .try_get(0)?
    {
        return Ok(());
    }
    Err(io::Error::other(
        "Postgres is read-only, as a standby is; name the primary in the database URL too",
    )
    .into())
}

/// Closes the connection. A pooler that lends one session to two connections would mix their settings and statements.
pub(crate) async fn require_own_session(
    host: &PgConnectOptions,
    first: PgConnection,
) -> sqlx::Result<()> {
    let second = tokio::time::timeout(CONNECT_PATIENCE, PgConnection::connect_with(host))
        .await
        .map_err(|_| silent())??;
    let mut connections = [first, second];
    let mut sessions = Vec::<i32>::new();
    for connection in &mut connections {
        sessions.push(
            connection
                .fetch_one("SELECT pg_backend_pid()")
                .await?
                .try_get(0)?,
        );
    }
    for connection in connections {
        connection.close().await.ok();
    }
    if sessions[0] == sessions[1] {
        let advice = "a pooler in front of Postgres shares its sessions; set PgBouncer's pool_mode to session";
        return Err(io::Error::other(advice).into());
    }
    Ok(())
}

pub(crate) fn silent() -> sqlx::Error {
    io::Error::new(io::ErrorKind::TimedOut, "Postgres did not answer in time").into()
}

async fn open(host: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let mut connection = PgConnection::connect_with(host).await?;
    if let Err(error) = require_writable(&mut connection).await {
        connection.close().await.ok();
        return Err(error);
    }
    connection.execute(SETTINGS).await?;
    Ok(connection)
}
