//! Provides what every one of Trunkline's programs needs: settings, logs, metrics, signals and an
//! HTTP listener.

mod listener;
mod logging;
mod manual;
mod options;
mod process;
pub mod recorder;
pub mod settings;
mod tls;

pub use listener::Listener;
pub use logging::LogOptions;
pub use manual::ManPages;
pub use options::{Completions, DeviceFiles, duration};
pub use process::{announce_ready, exit_code, print, stop_signal};
pub use tls::{TlsOptions, TrustOption};
