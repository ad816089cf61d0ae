//! The `trunkline` command.

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use trunkline::{cli, commands, dev};
use trunkline_process::{LogOptions, exit_code, stop_signal};

/// The system's allocator took a tenth of all processor time under load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The control plane for dedicated cloud interconnects.
#[derive(Parser)]
#[command(name = "trunkline", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    log: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the API and its workers, until SIGTERM or Ctrl-C
    Serve(commands::Serve),
    /// Brings the database's schema up to date
    Migrate(commands::Database),
    /// Checks the invariants, and fails if any is broken
    Check(commands::State),
    /// Makes a token for an admin of the installation, and prints it
    AdminToken(commands::AdminToken),
    /// Runs everything on this machine, with its own Postgres and Redis and simulated devices
    Dev(dev::Options),
    /// Makes the API have what a config file has. It shows its plan, and may be stopped and run again
    Apply(cli::Apply),
    /// Writes what the API has as a config file
    Export(cli::Export),
    /// Stages some trouble on a `dev --demo`
    Demo(cli::Demo),
    /// Prints the script that makes a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    exit_code(run(all_commands().get_matches()).await)
}

fn all_commands() -> clap::Command {
    Cli::command().subcommands(cli::commands())
}

async fn run(matches: ArgMatches) -> anyhow::Result<()> {
    if let Some((noun, matches)) = matches.subcommand().filter(|(name, _)| !Command::has_subcommand(name)) {
        return cli::run(noun, matches).await;
    }
    let Cli { command, log } = Cli::from_arg_matches(&matches)?;
    log.install(if matches!(command, Command::Serve(_)) { "info" } else { "warn" })?;
    match command {
        Command::Serve(serve) => serve.run(stop_signal()?).await,
        Command::Migrate(database) => database.migrate().await,
        Command::Check(state) => state.check().await,
        Command::AdminToken(options) => options.run().await,
        Command::Dev(options) => dev::run(options, stop_signal()?).await,
        Command::Apply(apply) => apply.run().await,
        Command::Export(export) => export.run().await,
        Command::Demo(demo) => demo.run().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut all_commands(), "trunkline", &mut script);
            cli::print(&script)
        }
    }
}
