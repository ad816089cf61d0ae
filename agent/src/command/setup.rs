//! The command `setup`, which installs Annet, the Python tool that configures vendor devices.

use std::path::PathBuf;

use anyhow::Context;
use trunkline_device::install_annet;

#[derive(clap::Args)]
pub struct Setup {
    #[command(flatten)]
    annet: AnnetDir,
    /// Python 3.11 or later
    #[arg(long, default_value = "python3", value_name = "PROGRAM")]
    python: PathBuf,
}

#[derive(clap::Args)]
pub struct AnnetDir {
    /// Where `setup` puts Annet, for vendor devices [default: ~/.local/share/trunkline/annet]
    #[arg(long, env = "TRUNKLINE_ANNET_DIR", value_name = "DIR")]
    annet_dir: Option<PathBuf>,
}

impl Setup {
    pub fn run(self) -> anyhow::Result<()> {
        let dir = self
            .annet
            .path()
            .context("this user has no home folder; set --annet-dir")?;
        let installed = install_annet(&dir, &self.python)
            .with_context(|| format!("cannot install Annet in {}", dir.display()))?;
        println!(
            "Annet is {} installed in {}.",
            if installed { "now" } else { "already" },
            dir.display()
        );
        Ok(())
    }
}

impl AnnetDir {
    /// Returns `None` if the flag is not set and the user has no home folder.
    pub fn path(self) -> Option<PathBuf> {
        self.annet_dir
            .or_else(|| Some(std::env::home_dir()?.join(".local/share/trunkline/annet")))
    }
}
