//! TLS: whom a program trusts when it calls out, and the certificate that it shows when it is called.

mod identity;
mod trust;

pub use identity::Identity;
pub use trust::{Trust, is_this_machine, web_url};
