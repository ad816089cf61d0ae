//! Installs and finds the Python virtual environment that holds the pinned version of Annet.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
};

const REQUIREMENTS: &str = include_str!("requirements.txt");

/// Builds the environment within `dir`. Returns `false` if a current one was already there.
pub fn install_annet(dir: &Path, python: &Path) -> io::Result<bool> {
    fs::create_dir_all(dir)?;
    // The lock is needed because agents that share the folder may all be set up at once.
    let lock = fs::File::create(dir.join("lock"))?;
    lock.lock()?;
    if interpreter(Some(dir)).is_ok() {
        return Ok(false);
    }
    let advice = "Annet needs Python 3.11 or later, with its venv module (Debian: python3-venv). Name it with --python.";
    run(
        Command::new(python).args(["-c", "import sys; sys.exit(sys.version_info < (3, 11))"]),
        advice,
    )?;
    run(
        Command::new(python)
            .args(["-m", "venv", "--clear"])
            .arg(venv(dir)),
        advice,
    )?;
    let mut pip = Command::new(venv(dir).join("bin/python"));
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
    ]);
    pip.args(REQUIREMENTS.lines().filter(|line| !line.starts_with('#')));
    run(
        &mut pip,
        "pip must reach PyPI, or the mirror that PIP_INDEX_URL names.",
    )?;
    // This file is written last, so that an interrupted installation counts as missing.
    fs::write(installed_requirements(dir), REQUIREMENTS)?;
    Ok(true)
}

/// Returns the path of the environment's Python, if the environment holds exactly the versions that
/// this agent was built for. The error is a message for the operator.
pub(super) fn interpreter(dir: Option<&Path>) -> Result<PathBuf, String> {
    let Some(dir) = dir else {
        return Err(
            "Vendor devices need Annet. Set --annet-dir, and run `trunkline-agent setup`."
                .to_owned(),
        );
    };
    let python = venv(dir).join("bin/python");
    if python.exists()
        && fs::read_to_string(installed_requirements(dir))
            .is_ok_and(|installed| installed == REQUIREMENTS)
    {
        return Ok(python);
    }
    let dir = dir.display();
    Err(format!(
        "{dir} does not hold this agent's version of Annet. Run `trunkline-agent setup --annet-dir {dir}`."
    ))
}

fn venv(dir: &Path) -> PathBuf {
    dir.join("python")
}

fn installed_requirements(dir: &Path) -> PathBuf {
    venv(dir).join("requirements.txt")
}

fn run(command: &mut Command, advice: &str) -> io::Result<()> {
    let cause = match command.status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(io::Error::other(format!(
        "{} failed ({cause}). {advice}",
        command.get_program().display()
    )))
}
