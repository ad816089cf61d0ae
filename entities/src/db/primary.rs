//! Finds the primary, which is the Postgres that accepts writes, among the URL's hosts.

use std::{io, time::Duration};

use sqlx::{Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The settings of every connection.
///
/// Postgres ends an idle transaction, so that a frozen server does not keep its row locks from the
/// other servers. The lock timeout is the shorter one, so the frozen server's waiting transactions
/// give up first. Otherwise each of them would get the lock in turn and hold it for as long again.
pub(crate) const SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '4s'; SET lock_timeout = '3s'; SET jit = off";

/// Returns the index of the primary among `hosts`, and a connection to it.
///
/// `last` is the index of the most recent primary. That host gets a head start, so that an older
/// primary which comes back writable draws no connection away from it.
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
            let opened = tokio::time::timeout(CONNECT_TIMEOUT, open(host)).await;
            Ok::<_, sqlx::Error>((index, opened.map_err(|_| timed_out())??))
        })
    });
    futures::future::select_ok(attempts)
        .await
        .map(|(first, _)| first)
}

/// Fails on a standby, which answers queries but accepts no writes.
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

/// Fails if a pooler gives `first` and a second connection the same session, which would mix their
/// settings and prepared statements. Closes both connections.
pub(crate) async fn require_own_session(
    host: &PgConnectOptions,
    first: PgConnection,
) -> sqlx::Result<()> {
    let second = tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(host))
        .await
        .map_err(|_| timed_out())??;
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
        let advice = "a pooler in front of Postgres shares its sessions; \
                      set PgBouncer's pool_mode to session";
        return Err(io::Error::other(advice).into());
    }
    Ok(())
}

pub(crate) fn timed_out() -> sqlx::Error {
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
