//! Builds and runs Trunkline's own binaries.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use rustix::process::Signal;
use trunkline::local::Process;

use crate::until;

/// Returns a command for one of the binaries, which inherits none of Trunkline's environment
/// variables. The first call builds the binaries, unless `BINARIES_ARE_BUILT` is set.
pub fn program(name: &str) -> Command {
    // Cargo builds a package's binaries only for that package's own tests.
    static BUILD: Once = Once::new();
    BUILD.call_once(|| {
        if std::env::var_os("BINARIES_ARE_BUILT").is_some() {
            return;
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["build", "--quiet", "--offline", "--workspace", "--bins"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        // Some build scripts watch these variables, and would run again.
        for (name, _) in std::env::vars()
            .filter(|(name, _)| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST"))
        {
            cargo.env_remove(name);
        }
        assert!(
            cargo
                .current_dir(env!("CARGO_MANIFEST_DIR"))
                .status()
                .unwrap()
                .success(),
            "the binaries do not build"
        );
    });
    let mut command = executable(name);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TRUNKLINE_")) {
        command.env_remove(name);
    }
    command
}

/// Returns a command for a binary that is already built, with an empty environment. The programs in
/// `tests/tools` use this, since they are built together with the binaries.
pub fn prebuilt_program(name: &str) -> Command {
    let mut command = executable(name);
    command.env_clear();
    command
}

/// Returns a command for the release build of a binary, which a benchmark's `make` target builds.
pub fn release_program(name: &str) -> Command {
    Command::new(binaries().with_file_name("release").join(name))
}

fn executable(name: &str) -> Command {
    Command::new(binaries().join(name))
}

/// The executables of tests and of tools are both one folder below the binaries.
fn binaries() -> PathBuf {
    let own = std::env::current_exe().unwrap();
    own.ancestors().nth(2).unwrap().to_owned()
}

/// Runs a command, and returns its exit code and all its output.
pub async fn run_to_end(command: Command) -> (i32, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut process = Process::spawn(command, log.path(), Signal::KILL).unwrap();
    let status = until("the command ends", async || process.exit_status()).await;
    (status.code().unwrap(), process.output().trim().to_owned())
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Returns the command-line definitions of the binaries.
pub fn command_definitions() -> [clap::Command; 4] {
    [
        trunkline::command::definition(),
        trunkline_agent::command::definition(),
        trunkline_monapp::command::definition(),
        trunkline_terraform::command::definition(),
    ]
}
