//! The pool of Postgres connections on which sea-orm's queries run.
//!
//! sea-orm's own pool pings the server whenever a connection is returned. Those pings would be a
//! fifth of an operation's round trips.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use deadpool::managed::{self, Metrics, Object, PoolError, QueueMode, RecycleError, RecycleResult};
use sea_orm::{
    ConnAcquireErr, ConnectionTrait, DbBackend, DbErr, ExecResult, QueryResult, RuntimeErr,
    Statement,
};
use sea_query_sqlx::SqlxValues;
use sqlx::{
    AssertSqlSafe, Connection, Executor, PgConnection, Postgres, postgres::PgConnectOptions,
    query::Query,
};
use tokio::{runtime::Handle, sync::Mutex, time::timeout};

use crate::db::primary;

pub(crate) const WRONG_KEY: &str =
    "the secret key is not the one that this database's secrets are encrypted with";

/// The SQLSTATE with which Postgres reports a full disk.
const DISK_FULL: &str = "53100";

/// How long it may take to get a connection from the pool, or to clean one up after use.
const POOL_TIMEOUT: Duration = Duration::from_secs(15);
/// Without this limit, a caller would wait for ever on a connection that a failover or a firewall
/// has silently cut.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that has been idle for longer than this is pinged before it is used.
const MAX_IDLE_WITHOUT_PING: Duration = Duration::from_millis(200);
/// Connections are replaced at this age, because the caches of a Postgres backend only grow.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(30 * 60);

/// Runs each statement on whichever connection is free.
#[derive(Clone)]
pub struct Connections(managed::Pool<Opener>);

/// A transaction. Dropping it, and every handle that `share` has given out, rolls it back.
pub struct Tx(Arc<Mutex<Lent>>);

/// Opens the pool's connections, and decides whether one may be used again.
struct Opener {
    hosts: Vec<PgConnectOptions>,
    /// The index of the host to which the last connection was opened.
    last_host: Mutex<Option<usize>>,
    key_check: String,
    /// Raised when a connection turns out to be unresponsive or read-only. Connections of earlier
    /// generations most likely are too, so the pool does not use them again.
    generation: AtomicU64,
    /// Set when a statement fails for want of disk space.
    is_full: AtomicBool,
}

struct Pooled {
    generation: u64,
    connection: PgConnection,
    /// Set while a statement runs. It stays set if the statement fails or its future is dropped.
    in_statement: bool,
    in_transaction: bool,
}

/// A connection that a caller has borrowed. It holds `None` once a statement has timed out and the
/// connection has been discarded.
struct Lent(Option<Object<Opener>>);

impl Connections {
    pub(crate) fn new(hosts: Vec<PgConnectOptions>, key_check: String, max_size: u32) -> Self {
        let opener = Opener {
            hosts,
            last_host: Mutex::default(),
            key_check,
            generation: 0.into(),
            is_full: false.into(),
        };
        // The most recently used connection goes out first, because it has its statements prepared
        // and needs no ping.
        let builder = managed::Pool::builder(opener)
            .max_size(max_size as usize)
            .queue_mode(QueueMode::Lifo);
        Self(
            builder
                .build()
                .expect("only time-outs can fail a build, and none is set"),
        )
    }

    /// Opens a connection that does not belong to the pool.
    pub(crate) async fn open_unpooled(&self) -> sqlx::Result<PgConnection> {
        self.0.manager().open().await
    }

    /// Replaces every connection at its next use.
    pub(crate) fn renew(&self) {
        self.0.manager().renew();
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.manager().is_full.load(Ordering::Relaxed)
    }

    pub(crate) fn clear_full(&self) {
        self.0.manager().is_full.store(false, Ordering::Relaxed);
    }

    /// Starts a transaction by running `begin`, which must start with a `BEGIN` statement.
    pub(crate) async fn begin(&self, begin: &'static str) -> Result<Tx, DbErr> {
        let mut lent = self.lend().await?;
        lent.pooled().in_transaction = true;
        lent.run(async |connection| connection.execute(begin).await)
            .await?;
        Ok(Tx(Arc::new(Mutex::new(lent))))
    }

    /// Closes the pool. Idle connections end properly, so that Postgres logs no lost connection.
    pub(crate) async fn close(&self) {
        let free = self.0.retain(|_, _| false).removed;
        self.0.close();
        for pooled in free {
            pooled.connection.close().await.ok();
        }
    }

    async fn lend(&self) -> Result<Lent, DbErr> {
        match timeout(POOL_TIMEOUT, self.0.get()).await {
            Ok(Ok(object)) => Ok(Lent(Some(object))),
            Ok(Err(PoolError::Backend(error))) => {
                Err(DbErr::Conn(RuntimeErr::SqlxError(error.into())))
            }
            Ok(Err(_)) => Err(DbErr::ConnectionAcquire(ConnAcquireErr::ConnectionClosed)),
            Err(_) => Err(DbErr::ConnectionAcquire(ConnAcquireErr::Timeout)),
        }
    }
}

impl Tx {
    /// Returns another handle on the transaction, which must be dropped before the commit.
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub async fn commit(self) -> Result<(), DbErr> {
        let still_shared = || DbErr::Custom("a transaction is still in use at its commit".into());
        let mut lent = Arc::into_inner(self.0)
            .ok_or_else(still_shared)?
            .into_inner();
        lent.run(async |connection| connection.execute("COMMIT").await)
            .await?;
        lent.pooled().in_transaction = false;
        Ok(())
    }

    async fn lend(&self) -> Result<tokio::sync::MutexGuard<'_, Lent>, DbErr> {
        Ok(self.0.lock().await)
    }
}

/// Lets sea-orm run statements on a type that has a `lend` method.
macro_rules! impl_connection_trait {
    ($type:ty) => {
        #[async_trait::async_trait]
        impl ConnectionTrait for $type {
            fn get_database_backend(&self) -> DbBackend {
                DbBackend::Postgres
            }

            async fn execute_raw(&self, statement: Statement) -> Result<ExecResult, DbErr> {
                let mut lent = self.lend().await?;
                Ok(lent
                    .run(async |connection| query(statement).execute(connection).await)
                    .await?
                    .into())
            }

            async fn execute_unprepared(&self, text: &str) -> Result<ExecResult, DbErr> {
                let mut lent = self.lend().await?;
                let text = AssertSqlSafe(text.to_owned());
                Ok(lent
                    .run(async |connection| connection.execute(text).await)
                    .await?
                    .into())
            }

            async fn query_one_raw(
                &self,
                statement: Statement,
            ) -> Result<Option<QueryResult>, DbErr> {
                Ok(self.query_all_raw(statement).await?.into_iter().next())
            }

            async fn query_all_raw(&self, statement: Statement) -> Result<Vec<QueryResult>, DbErr> {
                let mut lent = self.lend().await?;
                let rows = lent
                    .run(async |connection| query(statement).fetch_all(connection).await)
                    .await?;
                Ok(rows.into_iter().map(QueryResult::from).collect())
            }
        }
    };
}

impl_connection_trait!(Connections);
impl_connection_trait!(Tx);

fn query(statement: Statement) -> Query<'static, Postgres, SqlxValues> {
    let values = statement.values.unwrap_or(sea_orm::Values(Vec::new()));
    sqlx::query_with(AssertSqlSafe(statement.sql), SqlxValues(values))
}

impl Lent {
    fn pooled(&mut self) -> &mut Pooled {
        self.0.as_mut().expect("its last statement was answered")
    }

    async fn run<T>(
        &mut self,
        send: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>,
    ) -> Result<T, DbErr> {
        let failed = |error: sqlx::Error| DbErr::Query(RuntimeErr::SqlxError(error.into()));
        let pooled = self
            .0
            .as_mut()
            .ok_or_else(|| failed(primary::timed_out()))?;
        pooled.in_statement = true;
        let Ok(outcome) = timeout(STATEMENT_TIMEOUT, send(&mut pooled.connection)).await else {
            Object::pool(pooled).inspect(|pool| pool.manager().renew());
            drop(self.0.take().map(Object::take));
            return Err(failed(primary::timed_out()));
        };
        // After an error, only a ping tells whether the connection still works.
        pooled.in_statement = outcome.is_err();
        let state = outcome
            .as_ref()
            .err()
            .and_then(|error| error.as_database_error()?.code());
        if state.is_some_and(|state| state == DISK_FULL) {
            Object::pool(pooled)
                .inspect(|pool| pool.manager().is_full.store(true, Ordering::Relaxed));
        }
        outcome.map_err(failed)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let Some(mut object) = self.0.take().filter(|object| !object.is_clean()) else {
            return;
        };
        // The connection may hold locks, so it is cleaned up at once rather than at its next use.
        let clean_up = async move {
            if !matches!(timeout(POOL_TIMEOUT, object.clean_up()).await, Ok(Ok(()))) {
                drop(Object::take(object));
            }
        };
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(clean_up);
        }
    }
}

impl Pooled {
    fn is_clean(&self) -> bool {
        !self.in_statement && !self.in_transaction
    }

    async fn clean_up(&mut self) -> sqlx::Result<()> {
        // If an abandoned statement fails, this ping gets its error and the connection is closed.
        if self.in_statement {
            self.connection.ping().await?;
        }
        if self.in_transaction {
            self.connection.execute("ROLLBACK").await?;
        }
        self.in_statement = false;
        self.in_transaction = false;
        Ok(())
    }
}

impl Opener {
    fn renew(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    /// Connects to the primary and checks the secret key. A server that was cut off while the key
    /// was rotated must not come back and seal secrets with the old key.
    async fn open(&self) -> sqlx::Result<PgConnection> {
        let last_host = *self.last_host.lock().await;
        let (host, mut connection) = primary::connect(&self.hosts, last_host).await?;
        *self.last_host.lock().await = Some(host);
        let stored =
            sqlx::query_scalar("SELECT key_check FROM installation").fetch_one(&mut connection);
        let stored: Option<String> = stored.await?;
        if stored.as_ref() != Some(&self.key_check) {
            connection.close().await?;
            return Err(sqlx::Error::Configuration(WRONG_KEY.into()));
        }
        Ok(connection)
    }
}

impl managed::Manager for Opener {
    type Type = Pooled;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<Pooled> {
        let generation = self.generation.load(Ordering::Relaxed);
        Ok(Pooled {
            generation,
            connection: self.open().await?,
            in_statement: false,
            in_transaction: false,
        })
    }

    async fn recycle(&self, pooled: &mut Pooled, metrics: &Metrics) -> RecycleResult<sqlx::Error> {
        let is_outdated = pooled.generation != self.generation.load(Ordering::Relaxed);
        if !pooled.is_clean() || is_outdated || metrics.age() > MAX_CONNECTION_AGE {
            return Err(RecycleError::message("it is not to be used again"));
        }
        if metrics.last_used() > MAX_IDLE_WITHOUT_PING {
            let pinged = timeout(PING_TIMEOUT, pooled.connection.ping()).await;
            pinged
                .inspect_err(|_| self.renew())
                .map_err(|_| primary::timed_out())??;
        }
        Ok(())
    }
}
