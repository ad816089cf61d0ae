//! `Store` is a server's handle on the database. It holds the pool, the cipher and the inventory
//! cache, and knows whether Postgres is available.

mod inventory;

use std::{sync::Arc, time::Duration};

use sqlx::PgConnection;
use tokio::sync::watch;
use trunkline_domain::id::random_text;

use crate::{
    Connections, Error, Result, Tx,
    db::{
        cipher::Cipher, database_url, maintenance, migration, pool::WRONG_KEY, primary, sql::sql,
    },
    installation,
};

#[derive(Clone)]
pub struct Store {
    db: Connections,
    cipher: Arc<Cipher>,
    up: watch::Sender<bool>,
    inventory: Arc<inventory::Cache>,
}

impl Store {
    /// Connects to a migrated database, and checks that its secrets are sealed with `cipher`.
    pub async fn open(url: &str, connections: u32, cipher: Cipher) -> Result<Self> {
        let setup = maintenance::connect(url).await?;
        let key_check = cipher.key_check();
        migration::require_current(&setup).await?;
        let stored_check = installation::adopt_key_check(&setup, &key_check).await?;
        setup.close().await?;
        if stored_check != key_check {
            return Err(Error::internal(WRONG_KEY));
        }
        let db = Connections::new(database_url::hosts(url)?, key_check, connections);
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

    /// Begins a transaction that finds its rows by lists of keys.
    ///
    /// Postgres would otherwise plan each such statement afresh, which costs more than running it.
    /// Its plans avoid scans, because a table that is small now may be large while they are kept.
    pub async fn begin_with_kept_plans(&self) -> Result<Tx> {
        let begin = "BEGIN; SET LOCAL plan_cache_mode = force_generic_plan; \
                     SET LOCAL enable_seqscan = off";
        Ok(self.db.begin(begin).await?)
    }

    /// Begins a read-only transaction whose statements all see the same moment.
    pub async fn snapshot(&self) -> Result<Tx> {
        // A snapshot locks no rows, so its caller may take long between statements.
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; \
                     SET LOCAL idle_in_transaction_session_timeout = '5min'";
        Ok(self.db.begin(begin).await?)
    }

    pub fn is_up(&self) -> bool {
        *self.up.borrow()
    }

    /// Whether a write has failed for lack of disk space, and none has been found since.
    /// Reads still work.
    pub fn is_full(&self) -> bool {
        self.db.is_full()
    }

    /// Waits until Postgres is known to be unavailable, which may already be the case.
    pub async fn down(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.up.subscribe().wait_for(|up| !up).await;
    }

    /// Probes Postgres for ever, to keep `is_up` and `is_full` current. Without the probe, each
    /// caller would learn of an outage only by waiting for the pool's timeout.
    pub async fn watch(&self) {
        const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
        let mut connection = None;
        let mut last_error = None;
        loop {
            let probed = tokio::time::timeout(PROBE_TIMEOUT, self.probe(connection.take()))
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
                self.probe_disk_space().await;
            }
            tokio::time::sleep(Duration::from_millis(if up { 2000 } else { 200 })).await;
        }
    }

    /// Returns a connection that accepts writes: `previous` if it still does, or else a new one.
    async fn probe(&self, previous: Option<PgConnection>) -> Result<PgConnection, String> {
        if let Some(mut connection) = previous
            && primary::require_writable(&mut connection).await.is_ok()
        {
            return Ok(connection);
        }
        // Whatever ended the probe's connection, or made it read-only, has most likely hit the
        // pool's connections too.
        self.db.renew();
        self.db
            .open_unpooled()
            .await
            .map_err(|error| error.to_string())
    }

    /// Tests whether the disk has space again. A server with a full disk reports that it is not
    /// ready, so it may get no order whose success would show that.
    async fn probe_disk_space(&self) {
        // This writes about 4 MB, in a transaction that never commits. A smaller write might fit
        // into a page that a table already has, and a temporary table might be on another disk.
        let fill = sql!(format!(
            "CREATE UNLOGGED TABLE room_{} AS SELECT generate_series(1, 100000)",
            random_text(12)
        ));
        let filled = async { fill.run(&self.begin().await?).await }.await;
        match filled {
            Err(error) => tracing::error!(%error, "Postgres has no room, so orders fail"),
            Ok(_) => self.db.clear_full(),
        }
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
