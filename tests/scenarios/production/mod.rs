//! Tests what an operator does around an installation: settings, TLS, backups and the secret key.

mod backup;
mod rotation;
mod settings;
mod tls;
