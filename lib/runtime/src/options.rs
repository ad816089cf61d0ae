//! Defines the command-line options and the value parsers that several programs share.

use std::{path::PathBuf, time::Duration};

use crate::process::print;

// The files that both the agent and monapp need to reach devices. This is not a doc comment,
// because clap would show that in `--help`.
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
    /// Prints the program's completion script for the chosen shell.
    pub fn print(&self, mut program: clap::Command) -> anyhow::Result<()> {
        let name = program.get_name().to_owned();
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, name, &mut script);
        Ok(print(&script)?)
    }
}

/// Parses a setting that is a duration, such as `10s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let usable = Duration::from_millis(1)..=Duration::from_secs(100 * 365 * 24 * 60 * 60);
    humantime::parse_duration(text)
        .ok()
        .filter(|duration| usable.contains(duration))
        .ok_or_else(|| "write one like 10s or 30d, from 1ms to 100 years".to_owned())
}

/// Parses a path and checks that the file opens, so that a wrong path stops a program at its start.
fn readable_file(text: &str) -> Result<PathBuf, String> {
    std::fs::File::open(text)
        .map(|_| text.into())
        .map_err(|error| format!("cannot read it: {error}"))
}
