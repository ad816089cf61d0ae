//! The command line of `trunkline`. It parses the arguments and starts the chosen command.

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use trunkline_runtime::{Completions, LogOptions, ManPages, settings, stop_signal};

use crate::{cli, database, dev, serve};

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
    Serve(Box<serve::Options>),
    /// Brings the database's schema up to date
    Migrate(database::Database),
    /// Checks the invariants, and fails if any is broken. It also lists what needs a person's review
    Check(database::StoreOptions),
    /// Makes a token for an admin of the installation, and prints it
    AdminToken(database::AdminToken),
    /// Revokes every token in a database that was restored from a backup, so that servers may start on it
    FinishRestore(database::FinishRestore),
    /// Encrypts all BGP keys under a new secret key. Stop every server first
    RotateKey(database::RotateKey),
    /// Runs everything on this machine, with its own Postgres and Redis and simulated devices
    Dev(Box<dev::Options>),
    /// Makes the changes that a config file has had since it was applied or exported. It shows its plan, and may be stopped and run again
    Apply(cli::Apply),
    /// Writes what the API has as a config file
    Export(cli::Export),
    /// Stages some trouble on a `dev --demo`
    Demo(cli::Demo),
    /// Prints the script that makes a shell complete these commands
    Completions(Completions),
    /// Writes a manual page for each of these commands into a folder
    ManPages(ManPages),
}

/// Returns all of the program's commands and flags.
pub fn definition() -> clap::Command {
    settings::with_file_flags(Cli::command().subcommands(cli::commands()))
}

pub async fn main() -> ExitCode {
    let matches = match settings::matches_or_error(definition()) {
        Ok(matches) => matches,
        Err(error) => return cli::report_usage_error(&error),
    };
    match run(matches).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => cli::Failure::from(error).report(),
    }
}

async fn run(matches: ArgMatches) -> anyhow::Result<()> {
    // A subcommand that `Command` lacks is a `trunkline <resource> <verb>`, which `cli` defines.
    if let Some((noun, matches)) = matches.subcommand()
        && !Command::has_subcommand(noun)
    {
        return cli::run(noun, matches).await;
    }
    let Cli { command, log } = Cli::from_arg_matches(&matches)?;
    let is_service = matches!(command, Command::Serve(_));
    log.install(if is_service { "info" } else { "warn" })?;
    match command {
        Command::Serve(serve) => serve.run(stop_signal()?).await,
        Command::Migrate(database) => database.migrate().await,
        Command::Check(options) => options.check().await,
        Command::AdminToken(options) => options.run().await,
        Command::FinishRestore(options) => options.run().await,
        Command::RotateKey(options) => options.run().await,
        Command::Dev(options) => dev::run(*options, stop_signal()?).await,
        Command::Apply(apply) => apply.run().await,
        Command::Export(export) => export.run().await,
        Command::Demo(demo) => demo.run().await,
        Command::Completions(shell) => shell.print(definition()),
        Command::ManPages(pages) => pages.write(definition()),
    }
}
