//! Defines the log settings, and sets up logging from them.

use std::io::IsTerminal;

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

impl LogOptions {
    /// Starts to write logs to standard error. Without `--log`, Trunkline's own crates log at
    /// `default_level`.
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
