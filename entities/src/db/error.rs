//! The three ways in which work on the database can go wrong.

use sea_orm::{DbErr, RuntimeErr};
use trunkline_domain::{Invalid, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Trying again will not help.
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

    /// Postgres is away or overloaded.
    pub fn is_outage(&self) -> bool {
        match (self, self.sqlx()) {
            (Self::Database(DbErr::ConnectionAcquire(_) | DbErr::Conn(_)), _) => true,
            // Connection lost, out of resources, shut down or timed out, demoted to a replica, and stuck behind a lock.
            (_, Some(sqlx::Error::Database(_))) => {
                self.has_state(&["08", "53", "57", "25006", "25P03", "55P03"])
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

    /// The transaction lost a race with another, and may simply run again.
    pub fn is_race(&self) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.reason == trunkline_domain::Reason::ConcurrentChange)
            || self.has_state(&["40"])
    }

    fn has_state(&self, prefixes: &[&str]) -> bool {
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

/// Input is parsed before it gets here, so this is a stored value.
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
