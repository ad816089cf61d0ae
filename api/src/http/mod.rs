//! How requests come in and replies go out. poem-openapi supplies the routing and the document.
//! serde and `Shape` do the parsing, because poem-openapi's parser stops at the first fault and does
//! not name the field.

mod body;
mod call;
mod document;
mod reply;
mod router;

pub use body::{Body, Upload};
pub(crate) use body::{MIB, read_body};
pub use call::Call;
pub(crate) use call::authenticate;
pub(crate) use document::document;
pub(crate) use reply::status_of;
pub use reply::{ApiError, Csv, Json, Reply, Result};
pub(crate) use router::Router;
