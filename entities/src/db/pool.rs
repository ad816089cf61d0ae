//! The connections to Postgres that sea-orm's queries run on. Its own pool pings the server each time that it gets a
//! connection back, which would be a fifth of an operation's round trips.

use std::{
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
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

/// Its SQLSTATE.
const DISK_FULL: &str = "53100";

const PATIENCE: Duration = Duration::from_secs(15);
/// A connection that a fail-over or a firewall has cut without a word would otherwise hold its user for ever.
const STATEMENT_PATIENCE: Duration = Duration::from_secs(15);
const PING_PATIENCE: Duration = Duration::from_secs(3);
/// One that has rested for longer is pinged before it is used.
const TRUSTED_FOR: Duration = Duration::from_millis(200);
/// A backend's caches only grow.
const LIFETIME: Duration = Duration::from_secs(30 * 60);

/// Runs each statement on whichever connection is free.
#[derive(Clone)]
pub struct Connections(managed::Pool<Opener>);

/// A transaction. Dropping it rolls it back.
pub struct Tx(Mutex<Lent>);

struct Opener {
    hosts: Vec<PgConnectOptions>,
    /// The index of the one that the last connection went to.
    last_host: Mutex<Option<usize>>,
    key_check: String,
    /// Raised when a connection is found silent or read-only. The older ones most likely are too, and are not used again.
    generation: AtomicU64,
    /// Set when a statement fails for want of disk space.
    is_full: AtomicBool,
}

struct Pooled {
    generation: u64,
    connection: PgConnection,
    /// Set before a statement is sent, and so still set if its caller was dropped meanwhile.
    in_statement: bool,
    in_transaction: bool,
}

/// It is `None` once the connection has been given up as silent.
struct Lent(Option<Object<Opener>>);

impl Connections {
    pub(crate) fn new(hosts: Vec<PgConnectOptions>, key_check: String, most: u32) -> Self {
        let opener = Opener {
            hosts,
            last_host: Mutex::default(),
            key_check,
            generation: 0.into(),
            is_full: false.into(),
        };
        // The connection that was used last has its statements prepared, and needs no ping.
        let builder = managed::Pool::builder(opener)
            .max_size(most as usize)
            .queue_mode(QueueMode::Lifo);
        Self(
            builder
                .build()
                .expect("only time-outs can fail a build, and none is set"),
        )
    }

    /// One that is not the pool's.
    pub(crate) async fn open_another(&self) -> sqlx::Result<PgConnection> {
        self.0.manager().open().await
    }

    /// Replaces every connection at its next use.
    pub(crate) fn renew(&self) {
        self.0.manager().renew();
    }

    pub(crate) fn is_full(&self) -> bool {
        self.0.manager().is_full.load(Ordering::Relaxed)
    }

    pub(crate) fn note_room(&self) {
        self.0.manager().is_full.store(false, Ordering::Relaxed);
    }

    /// `begin` is a `BEGIN` statement.
    pub(crate) async fn begin(&self, begin: &'static str) -> Result<Tx, DbErr> {
        let mut lent = self.lend().await?;
        lent.pooled().in_transaction = true;
        lent.run(async |connection| connection.execute(begin).await)
            .await?;
        Ok(Tx(Mutex::new(lent)))
    }

    /// Says goodbye on those that are free, so that Postgres logs no lost connection.
    pub(crate) async fn close(&self) {
        let free = self.0.retain(|_, _| false).removed;
        self.0.close();
        for pooled in free {
            pooled.connection.close().await.ok();
        }
    }

    async fn lend(&self) -> Result<Lent, DbErr> {
        match timeout(PATIENCE, self.0.get()).await {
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
    pub async fn commit(self) -> Result<(), DbErr> {
        let mut lent = self.0.into_inner();
        lent.run(async |connection| connection.execute("COMMIT").await)
            .await?;
        lent.pooled().in_transaction = false;
        Ok(())
    }

    async fn lend(&self) -> Result<tokio::sync::MutexGuard<'_, Lent>, DbErr> {
        Ok(self.0.lock().await)
    }
}

macro_rules! runs_statements {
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

runs_statements!(Connections);
runs_statements!(Tx);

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
        let pooled = self.0.as_mut().ok_or_else(|| failed(primary::silent()))?;
        pooled.in_statement = true;
        let Ok(outcome) = timeout(STATEMENT_PATIENCE, send(&mut pooled.connection)).await else {
            Object::pool(pooled).inspect(|pool| pool.manager().renew());
            drop(self.0.take().map(Object::take));
            return Err(failed(primary::silent()));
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
        // Now, and not at its next use, because it may hold locks.
        let tidy = async move {
            if !matches!(timeout(PATIENCE, object.tidy()).await, Ok(Ok(()))) {
                drop(Object::take(object));
            }
        };
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(tidy);
        }
    }
}

impl Pooled {
    fn is_clean(&self) -> bool {
        !self.in_statement && !self.in_transaction
    }

    async fn tidy(&mut self) -> sqlx::Result<()> {
        // An abandoned statement that then fails gives its error to this ping, and the connection is closed.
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

    /// A server that was cut off while the key was rotated must not come back and seal with the old one.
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
        let is_doubted = pooled.generation != self.generation.load(Ordering::Relaxed);
        if !pooled.is_clean() || is_doubted || metrics.age() > LIFETIME {
            return Err(RecycleError::message("it is not to be used again"));
        }
        if metrics.last_used() > TRUSTED_FOR {
            let pinged = timeout(PING_PATIENCE, pooled.connection.ping()).await;
            pinged
                .inspect_err(|_| self.renew())
                .map_err(|_| primary::silent())??;
        }
        Ok(())
    }
}
