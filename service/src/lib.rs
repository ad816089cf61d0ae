//! The service layer, with one function for each use case. A function takes the caller's
//! [`Context`] and a request, checks the caller's permission first, and owns the transaction and
//! the audit entry. It takes and returns the messages of `trunkline_wire`, and knows nothing of
//! HTTP.
//!
//! Where a comment says that a function needs a permission and names no scope, the caller needs it
//! on the whole installation. Whatever the caller may not see is reported as not found.

pub mod accounts;
pub mod billing;
pub mod clusters;
mod context;
pub mod document;
mod error;
pub mod etag;
pub mod events;
pub mod gateway;
mod key_reads;
mod limiter;
pub mod messages;
pub mod monitoring;
pub mod offboarding;
pub mod operations;
pub mod overview;
mod paging;
pub mod partners;
mod pending_devices;
pub mod request;
pub mod resources;
mod service;
mod visible;

pub use context::{Context, OrderContext};
pub use error::{Error, Result};
pub use paging::cut_to_page;
pub use service::{Service, Settings};
