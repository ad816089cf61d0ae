//! A plain HTTP client, for the requests that Trunkline's own client would not send.

use trunkline_tls::Trust;

/// Returns a client that uses no proxy and follows no redirect.
pub fn http() -> reqwest::Client {
    Trust::default().http_client_builder([]).build().unwrap()
}
