//! Defines the ways in which a call to the API can fail.

use trunkline_domain::Reason;
use trunkline_wire::operation::Status;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API refused the request, or the operation failed.
    #[error("{}", .0.message)]
    Refused(Status),
    /// No address answered in time. A mutation may or may not have been accepted.
    #[error("the API is unavailable: {0}")]
    Unavailable(String),
    /// The client's settings, the request or the reply cannot be used, so a retry would not help.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Returns `None` unless the API refused, with a reason that this release knows.
    pub fn reason(&self) -> Option<Reason> {
        match self {
            Self::Refused(status) => status.reason(),
            Self::Unavailable(_) | Self::Invalid(_) => None,
        }
    }

    /// Whether the same request may succeed at another address, or a little later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Unavailable(_))
            || matches!(
                self.reason(),
                Some(Reason::Unavailable | Reason::RateLimited | Reason::ConcurrentChange)
            )
    }
}

/// Returns the message of the innermost error.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
