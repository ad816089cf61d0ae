//! Extracts callers, parameters and bodies from requests, and formats replies. poem-openapi
//! supplies the routing and the OpenAPI document. serde and `Shape` do the parsing, because
//! poem-openapi's parser stops at the first fault and does not name the field.

mod body;
mod call;
mod document;
mod named_forms;
mod reply;
mod router;

pub use body::{Body, OptionalBody, Upload};
pub(crate) use body::{MAX_BODY_BYTES, read_body};
pub use call::Call;
pub(crate) use call::authenticate;
pub(crate) use document::document;
pub(crate) use reply::status_of;
pub use reply::{ApiError, Csv, Json, Reply, Result, TaggedJson, TaggedReply};
pub(crate) use router::Router;
