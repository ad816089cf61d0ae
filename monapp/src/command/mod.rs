//! The command line of `trunkline-monapp`.

mod snmp_options;

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::Context;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use snmp_options::SnmpOptions;
use trunkline_client::Client;
use trunkline_device::{Access, Sensors};
use trunkline_domain::id::{AgentId, random_text};
use trunkline_runtime::{
    Completions, DeviceFiles, Listener, LogOptions, ManPages, TlsOptions, TrustOption,
    announce_ready, duration, exit_code, settings, stop_signal,
};

use crate::{Monapp, RemoteWrite, Settings};

/// Reads the devices for Prometheus, health and billing.
#[derive(Parser)]
#[command(name = "trunkline-monapp", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Reads every device, until SIGTERM or Ctrl-C
    Run(Box<Run>),
    /// Prints the script that makes a shell complete these commands
    Completions(Completions),
    /// Writes a manual page for each of these commands into a folder
    ManPages(ManPages),
}

#[derive(clap::Args)]
struct Run {
    /// The API's addresses, separated by commas
    #[arg(
        long,
        env = "TRUNKLINE_API",
        required = true,
        value_delimiter = ',',
        value_name = "URL"
    )]
    api: Vec<String>,
    /// A token with the monapp role. The variable keeps it off the command line
    #[arg(long, env = "TRUNKLINE_TOKEN", hide_env_values = true)]
    token: String,
    #[command(flatten)]
    trust: TrustOption,
    /// Unique among running monapps. One that restarts under its old id takes its leases back at once [default: random]
    #[arg(long, env = "TRUNKLINE_MONAPP_ID")]
    id: Option<AgentId>,
    #[arg(
        long,
        env = "TRUNKLINE_MONAPP_LISTEN",
        default_value = "127.0.0.1:8082",
        value_name = "ADDRESS"
    )]
    listen: SocketAddr,
    #[command(flatten)]
    tls: TlsOptions,
    /// Serves /metrics without a token. A folder's metrics always need one
    #[arg(long, env = "TRUNKLINE_PUBLIC_METRICS")]
    public_metrics: bool,
    /// How often each device is read
    #[arg(long, env = "TRUNKLINE_POLL_INTERVAL", default_value = "30s", value_parser = duration)]
    poll_interval: Duration,
    /// A trunk this old is billed even if it was never used, unless it is suspended
    #[arg(long, env = "TRUNKLINE_ACTIVATE_AFTER", default_value = "90d", value_parser = duration)]
    activate_after: Duration,
    /// Where each folder's series are pushed, such as http://prometheus.example:9090/api/v1/write
    #[arg(
        long,
        env = "TRUNKLINE_REMOTE_WRITE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    remote_write_url: Option<String>,
    /// Sent there as a bearer token
    #[arg(
        long,
        env = "TRUNKLINE_REMOTE_WRITE_TOKEN",
        hide_env_values = true,
        requires = "remote_write_url",
        value_name = "TOKEN"
    )]
    remote_write_token: Option<String>,
    /// The header that carries the folder's id in a remote write
    #[arg(
        long,
        env = "TRUNKLINE_TENANT_HEADER",
        default_value = "X-Scope-OrgID",
        value_name = "NAME"
    )]
    tenant_header: String,
    #[command(flatten)]
    files: DeviceFiles,
    /// The user to log in as, who needs no root [default: the one in the inventory]
    #[arg(long, env = "TRUNKLINE_SSH_USER", value_name = "NAME")]
    ssh_user: Option<String>,
    /// How long reading one device may take
    #[arg(long, env = "TRUNKLINE_DEVICE_TIMEOUT", default_value = "60s", value_parser = duration)]
    device_timeout: Duration,
    #[command(flatten)]
    snmp: SnmpOptions,
}

/// Returns all of the program's commands and flags.
pub fn definition() -> clap::Command {
    settings::with_file_flags(Cli::command())
}

pub async fn main() -> ExitCode {
    exit_code(run(settings::matches(definition())).await)
}

async fn run(matches: ArgMatches) -> anyhow::Result<()> {
    let Cli { command, log } = Cli::from_arg_matches(&matches)?;
    log.install("info")?;
    match command {
        Command::Run(options) => monitor(*options).await,
        Command::Completions(shell) => shell.print(definition()),
        Command::ManPages(pages) => pages.write(definition()),
    }
}

async fn monitor(options: Run) -> anyhow::Result<()> {
    let stop = stop_signal()?;
    let trust = options.trust.get();
    let Run {
        poll_interval: interval,
        activate_after,
        public_metrics,
        files,
        ..
    } = options;
    let DeviceFiles {
        ssh_key,
        known_hosts,
        sim_dir,
    } = files;
    let allowed_intervals = Duration::from_millis(100)..=Duration::from_secs(3600);
    anyhow::ensure!(
        allowed_intervals.contains(&interval),
        "--poll-interval must be from 100ms to 1h"
    );
    let client_for = |url: String| {
        RemoteWrite::new(
            &url,
            &options.tenant_header,
            options.remote_write_token,
            &trust,
        )
    };
    let remote_write = options.remote_write_url.map(client_for).transpose()?;
    let access = Access {
        sim_dir,
        ssh_key,
        known_hosts,
        timeout: options.device_timeout,
        ..Access::default()
    };
    let sensors = Sensors::new(access, options.ssh_user)?.with_snmp(options.snmp.validate()?);

    let api = Client::with_trust(&trust, &options.api, &options.token)?;
    let listener = Listener::bind(options.listen, options.tls.identity()?).await?;
    api.check_token("/monapp/v1/inactiveTrunks")
        .await
        .context("--token")?;
    let id = options
        .id
        .map_or_else(|| format!("monapp-{}", random_text(8)).parse(), Ok)?;
    tracing::info!(%id, url = listener.url, "started");
    announce_ready();
    let settings = Settings {
        interval,
        activate_after,
        public_metrics,
        remote_write,
    };
    let monapp = Monapp {
        id,
        api,
        sensors,
        settings,
    };
    monapp.run(listener, stop).await;
    Ok(())
}
