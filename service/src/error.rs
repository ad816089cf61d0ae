//! Why a use case failed, and what its caller is told.

use trunkline_domain::{Reason, Refusal};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal, a database failure or a bug. Only `into_refusal` shows it to a caller.
#[derive(Debug)]
pub struct Error(pub(crate) trunkline_entities::Error);

impl Error {
    pub fn internal(message: impl Into<String>) -> Self {
        trunkline_entities::Error::internal(message).into()
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.0, trunkline_entities::Error::Refused(_))
    }

    /// Renames a field in a refusal's faults and message. A request needs this when it has its own
    /// name for a field that the domain's rules know by another.
    pub(crate) fn renaming_field(mut self, rule_name: &str, request_name: &str) -> Self {
        if let trunkline_entities::Error::Refused(refusal) = &mut self.0 {
            for text in refusal
                .faults
                .iter_mut()
                .map(|fault| &mut fault.field)
                .chain([&mut refusal.message])
            {
                *text = text.replace(rule_name, request_name);
            }
        }
        self
    }

    /// The error for a request that arrives while Postgres is down.
    pub fn unavailable() -> Self {
        Refusal::new(
            Reason::Unavailable,
            "The database is unavailable. Try again shortly, with the same Idempotency-Key.",
        )
        .into()
    }

    /// Returns what the caller is told. The details of an internal error go only to the log.
    pub fn into_refusal(self) -> Refusal {
        match self.0 {
            trunkline_entities::Error::Refused(refusal) => refusal,
            error if error.is_outage() => {
                tracing::warn!(%error, "the database failed");
                Self::unavailable().into_refusal()
            }
            error if error.is_race() => Refusal::new(
                Reason::ConcurrentChange,
                "This clashed with another request. Try again.",
            ),
            error => {
                tracing::error!(%error, "a request failed");
                Refusal::new(
                    Reason::Internal,
                    "Something went wrong here. Give support the X-Request-Id of this reply.",
                )
            }
        }
    }
}

impl<E: Into<trunkline_entities::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}
