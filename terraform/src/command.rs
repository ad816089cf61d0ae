//! The command line of `terraform-provider-trunkline`. Terraform starts it without arguments.

use std::{path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser};
use trunkline_runtime::{ManPages, exit_code, print};

use crate::{install, plugin};

/// Trunkline's provider for Terraform and OpenTofu, which start it themselves
#[derive(Parser)]
#[command(name = "terraform-provider-trunkline", version)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy this program to where `terraform init` and `tofu init` find it
    Install {
        /// A filesystem mirror [default: ~/.terraform.d/plugins]
        #[arg(long, value_name = "DIR")]
        mirror: Option<PathBuf>,
    },
    /// Write the manual pages
    ManPages(ManPages),
}

pub fn definition() -> clap::Command {
    Arguments::command()
}

pub async fn main() -> ExitCode {
    exit_code(run(Arguments::parse()).await)
}

async fn run(arguments: Arguments) -> anyhow::Result<()> {
    match arguments.command {
        None => plugin::serve().await,
        Some(Command::Install { mirror }) => Ok(print(install::install(mirror)?.as_bytes())?),
        Some(Command::ManPages(pages)) => pages.write(definition()),
    }
}
