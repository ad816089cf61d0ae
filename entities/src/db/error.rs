//! The three ways in which work on the database can go wrong.

use sea_orm::{DbErr, RuntimeErr};
use trunkline_domain::{Invalid, Reason, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A rule refuses the request, and the refusal tells the caller why.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("database: {0}")]
    Database(#[from] DbErr),
    /// A bug, or stored data that this release cannot read.
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub fn internal(message: impl Into<String>) -> Self {
        Self::Internal(message.into())
    }

    /// Whether Postgres is unreachable or overloaded.
    pub fn is_outage(&self) -> bool {
        match (self, self.sqlx()) {
            (Self::Database(DbErr::ConnectionAcquire(_) | DbErr::Conn(_)), _) => true,
            // In order, the codes mean: connection lost, out of resources, shut down or cancelled,
            // demoted to a replica, idle in a transaction for too long, and stuck behind a lock.
            (_, Some(sqlx::Error::Database(_))) => {
                self.has_sqlstate(&["08", "53", "57", "25006", "25P03", "55P03"])
            }
            (_, Some(error)) => {
                matches!(
                    error,
                    sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::Protocol(_)
                )
            }
            (_, None) => false,
        }
    }

    /// Whether the transaction lost a race with another, and may simply run again.
    pub fn is_race(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.reason == Reason::ConcurrentChange)
            || self.has_sqlstate(&["40"])
    }

    fn has_sqlstate(&self, prefixes: &[&str]) -> bool {
        let state = self
            .sqlx()
            .and_then(|error| error.as_database_error()?.code());
        state.is_some_and(|state| prefixes.iter().any(|prefix| state.starts_with(prefix)))
    }

    fn sqlx(&self) -> Option<&sqlx::Error> {
        match self {
            Self::Database(
                DbErr::Exec(RuntimeErr::SqlxError(error))
                | DbErr::Query(RuntimeErr::SqlxError(error)),
            ) => Some(error),
            _ => None,
        }
    }
}

/// Wraps a failure to connect. If TLS is the cause, the message also says how to fix it.
pub(crate) fn connect_error(error: sqlx::Error) -> DbErr {
    let mut cause = error.to_string();
    if matches!(error, sqlx::Error::Tls(_)) || cause.contains("certificate") {
        cause += "; name the server's authority with ?sslrootcert=FILE in the database URL, \
                  or if you trust the network without TLS, add ?sslmode=disable";
    }
    DbErr::Conn(RuntimeErr::Internal(cause))
}

/// Callers parse their input before it reaches this crate, so an invalid value is a stored one.
impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Internal(format!("a stored value is unreadable: {invalid}"))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Internal(format!("stored JSON is unreadable: {error}"))
    }
}
