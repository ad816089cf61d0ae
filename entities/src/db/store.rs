//! The way to Postgres, and whether it is there at all.

use std::{sync::Arc, time::Duration};

use sea_orm::{DatabaseConnection, DbErr, RuntimeErr, SqlxPostgresConnector};
use sqlx::{Executor, PgConnection, postgres::PgPoolOptions};
use tokio::sync::watch;
use trunkline_domain::id::random_text;

use crate::{
    Connections, Error, Result, Tx,
    clusters::inventory,
    db::{cipher::Cipher, database_url::hosts, pool::WRONG_KEY, primary, sql::sql},
};

#[derive(Clone)]
pub struct Store {
    db: Connections,
    cipher: Arc<Cipher>,
    up: watch::Sender<bool>,
    pub(crate) inventory: Arc<inventory::Cache>,
}

impl Store {
    /// Connects to a migrated database, and checks that `cipher` is the one that its secrets are under.
    pub async fn open(url: &str, connections: u32, cipher: Cipher) -> Result<Self> {
        let first = connect(url).await?;
        let check = cipher.check();
        crate::db::migration::require_current(&first).await?;
        sql!(
            "UPDATE installation SET key_check = $1 WHERE key_check IS NULL",
            &check
        )
        .run(&first)
        .await?;
        let stored = sql!("SELECT key_check FROM installation")
            .one::<String>(&first)
            .await?;
        first.close().await?;
        if stored != check {
            return Err(Error::internal(WRONG_KEY));
        }
        let db = Connections::new(hosts(url)?, check, connections);
        Ok(Self {
            db,
            cipher: Arc::new(cipher),
            up: watch::Sender::new(true),
            inventory: Arc::default(),
        })
    }

    pub fn db(&self) -> &Connections {
        &self.db
    }

    pub fn cipher(&self) -> &Cipher {
        &self.cipher
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(self.db.begin("BEGIN").await?)
    }

    /// A read-only transaction whose statements all see one moment.
    pub async fn snapshot(&self) -> Result<Tx> {
        // It locks nothing, so it may think between statements.
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '5min'";
        Ok(self.db.begin(begin).await?)
    }

    pub fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    /// Whether a write has failed for want of disk space, and there is still none. Reads go on.
    pub fn is_full(&self) -> bool {
        self.db.is_full()
    }

    /// Returns once Postgres is known to be away, at once if it already is.
    pub async fn down(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.up.subscribe().wait_for(|up| !up).await;
    }

    /// Keeps `is_up` true to life. The pool alone would make each caller wait for its time-out.
    pub async fn watch(&self) {
        const PATIENCE: Duration = Duration::from_secs(5);
        let mut connection = None::<PgConnection>;
        let mut last_error = None;
        loop {
            let probe = async {
                let alive = match connection.take() {
                    Some(mut old) => primary::require_writable(&mut old)
                        .await
                        .is_ok()
                        .then_some(old),
                    None => None,
                };
                match alive {
                    Some(alive) => Ok(alive),
                    None => {
                        // What has ended this connection, or made it read-only, has most likely hit the pool's too.
                        self.db.renew();
                        self.db
                            .open_another()
                            .await
                            .map_err(|error| error.to_string())
                    }
                }
            };
            let probed = tokio::time::timeout(PATIENCE, probe)
                .await
                .unwrap_or_else(|_| Err("no answer".to_owned()));
            let up = probed.is_ok();
            let changed = self
                .up
                .send_if_modified(|known| std::mem::replace(known, up) != up);
            match probed {
                Ok(alive) => {
                    connection = Some(alive);
                    last_error = None;
                    if changed {
                        tracing::info!("Postgres is back");
                    }
                }
                Err(error) if last_error.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::error!(error = last_error.insert(error), "Postgres cannot be used")
                }
            }
            if up && self.is_full() {
                self.look_for_room().await;
            }
            tokio::time::sleep(Duration::from_millis(if up { 2000 } else { 200 })).await;
        }
    }

    /// A server that is not ready may get no order that would show that there is room again.
    async fn look_for_room(&self) {
        // About 4 MB, in a transaction that never commits. A small write may fit into a page that a table already has.
        // A temporary table might be on another disk.
        let fill = sql!(format!(
            "CREATE UNLOGGED TABLE room_{} AS SELECT generate_series(1, 100000)",
            random_text(12)
        ));
        let filled = async { fill.run(&self.begin().await?).await }.await;
        match filled {
            Err(error) => tracing::error!(%error, "Postgres has no room, so orders fail"),
            Ok(_) => self.db.note_room(),
        }
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}

/// One connection of sea-orm's own, which its migrator needs.
pub(crate) async fn connect(url: &str) -> Result<DatabaseConnection> {
    let hosts = hosts(url)?;
    // The pool would retry a refused connection until its time-out and then hide the cause.
    let (index, trial) = primary::connect(&hosts, None).await.map_err(unreachable)?;
    let host = &hosts[index];
    primary::require_own_session(host, trial)
        .await
        .map_err(unreachable)?;
    let pool = PgPoolOptions::new()
        .max_connections(1)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(primary::SETTINGS).await.map(drop) })
        });
    Ok(SqlxPostgresConnector::from_sqlx_postgres_pool(
        pool.connect_lazy_with(host.clone()),
    ))
}

pub(crate) fn unreachable(error: sqlx::Error) -> DbErr {
    let mut cause = error.to_string();
    if matches!(error, sqlx::Error::Tls(_)) || cause.contains("certificate") {
        cause += "; name the server's authority with ?sslrootcert=FILE in the database URL, or if you trust the network \
                  without TLS, add ?sslmode=disable";
    }
    DbErr::Conn(RuntimeErr::Internal(cause))
}
