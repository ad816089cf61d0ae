//! Loads what a program needs for TLS: the authorities that it trusts as a client, and the
//! certificate that it shows as a server.

mod identity;
mod trust;

pub use identity::Identity;
pub use trust::{Trust, is_this_machine, parse_http_url};
