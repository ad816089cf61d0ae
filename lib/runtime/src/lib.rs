//! What each of Trunkline's programs does at its start and its end: settings, logs, metrics and signals.

mod listener;
pub mod recorder;
pub mod settings;
mod tls;

use std::{io::IsTerminal, path::PathBuf, time::Duration};

pub use listener::Listener;
pub use tls::{TlsOptions, TrustOption};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct LogOptions {
    /// Which log lines to write, such as `debug` or `warn,trunkline_api=info`
    #[arg(
        long,
        env = "TRUNKLINE_LOG",
        global = true,
        help_heading = "Logging",
        value_name = "FILTER"
    )]
    log: Option<String>,
    #[arg(
        long,
        env = "TRUNKLINE_LOG_FORMAT",
        global = true,
        help_heading = "Logging",
        value_enum,
        default_value = "text"
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

// What the agent and monapp both reach devices with.
#[derive(clap::Args)]
pub struct DeviceFiles {
    /// The private key for devices that are reached over SSH
    #[arg(long, env = "TRUNKLINE_SSH_KEY", value_parser = readable_file, value_name = "FILE")]
    pub ssh_key: Option<PathBuf>,
    /// Their host keys. A device whose key is not listed is refused
    #[arg(long, env = "TRUNKLINE_KNOWN_HOSTS", value_parser = readable_file, value_name = "FILE")]
    pub known_hosts: Option<PathBuf>,
    /// Where devices with `connect: sim` keep their state
    #[arg(long, env = "TRUNKLINE_SIM_DIR", value_name = "DIR")]
    pub sim_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn print(&self, mut program: clap::Command) -> anyhow::Result<()> {
        let name = program.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, name, &mut script);
        Ok(print(&script)?)
    }
}

impl LogOptions {
    /// Logs go to standard error.
    pub fn install(&self, default_level: &str) -> anyhow::Result<()> {
        let default = format!("warn,trunkline={default_level},apalis_core=off");
        let filter = EnvFilter::try_new(self.log.as_ref().unwrap_or(&default))
            .map_err(|error| anyhow::anyhow!("--log: {error}"))?;
        let logs = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr);
        match self.log_format {
            LogFormat::Text => logs
                .with_ansi(std::io::stderr().is_terminal())
                .with_target(false)
                .init(),
            LogFormat::Json => logs
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .init(),
        }
        Ok(())
    }
}

/// Cancelled by SIGTERM or Ctrl-C. A second signal ends the process at once.
pub fn stop_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        let mut next =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next().await;
        tracing::info!("stopping");
        signalled.cancel();
        next().await;
        std::process::exit(130);
    });
    Ok(stop)
}

/// Tells systemd, if that started this program, that its settings were good and it is at work.
pub fn announce_ready() {
    if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
        tracing::warn!(%error, "cannot reach the service manager");
    }
}

/// Prints an error with its causes and no backtrace.
pub fn exit_code(result: anyhow::Result<()>) -> std::process::ExitCode {
    let Err(error) = result else {
        return std::process::ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}

/// Writes a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> std::io::Result<()> {
    match std::io::Write::write_all(&mut std::io::stdout(), bytes) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}

/// Parses a setting.
pub fn duration(text: &str) -> Result<Duration, String> {
    let usable = Duration::from_millis(1)..=Duration::from_secs(100 * 365 * 24 * 60 * 60);
    humantime::parse_duration(text)
        .ok()
        .filter(|duration| usable.contains(duration))
        .ok_or_else(|| "write one like 10s or 30d, from 1ms to 100 years".to_owned())
}

/// Parses a setting, so that a wrong path stops a program at its start.
fn readable_file(text: &str) -> Result<PathBuf, String> {
    std::fs::File::open(text)
        .map(|_| text.into())
        .map_err(|error| format!("cannot read it: {error}"))
}
