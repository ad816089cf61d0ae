//! How requests come in and replies go out. poem-openapi supplies the routing and the document; serde and `Shape`
//! do the parsing, because poem-openapi's own stops at the first fault and does not name the field.

mod body;
mod call;
mod document;
mod front;
mod limiter;
mod paging;
mod reply;

use std::time::Duration;

pub use body::{Body, Upload, shape_of};
pub(crate) use body::{MIB, read_body, typed};
pub use call::Call;
pub(crate) use call::{UNKNOWN_TOKEN, authenticate};
pub(crate) use document::document;
pub(crate) use front::Api;
pub use front::Front;
pub(crate) use limiter::{Admission, Limiter};
pub(crate) use paging::{Filter, page_of, page_request, reply_list};
pub(crate) use reply::status_of;
pub use reply::{ApiError, Csv, Json, Reply, Result};
use trunkline_domain::{Reason, Refusal};

/// Parses an id from a path. One that is malformed names nothing.
pub fn id<T: std::str::FromStr>(what: &str, text: &str) -> Result<T> {
    Ok(text.parse().map_err(|_| Refusal::not_found(what, text))?)
}

pub fn found<T>(what: &str, id: &str, value: Option<T>) -> Result<T> {
    Ok(value.ok_or_else(|| Refusal::not_found(what, id))?)
}

/// How long a long poll may be held.
pub(crate) fn timeout(params: &trunkline_wire::query::Waiting) -> Result<Duration> {
    let timeout = match params.timeout.as_str() {
        "" => Some(Duration::from_secs(30)),
        text => humantime::parse_duration(text)
            .ok()
            .or_else(|| Duration::try_from_secs_f64(text.parse().ok()?).ok()),
    };
    let refuse = || {
        Refusal::field(
            "timeout",
            Reason::InvalidValue,
            "This is not a length of time. Write one like 500ms or 30s.",
        )
    };
    Ok(timeout.ok_or_else(refuse)?.min(Duration::from_secs(300)))
}
