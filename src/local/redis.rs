//! Runs a private Redis. It saves nothing to disk, because losing Redis's data loses no work.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use rustix::process::Signal;
use trunkline_domain::id::random_text;

use super::{Process, find_on_path, free_port, write_private};

pub struct Redis {
    pub process: Process,
    pub url: String,
    dir: PathBuf,
}

impl Redis {
    pub async fn start(dir: &Path) -> anyhow::Result<Self> {
        std::fs::create_dir_all(dir)?;
        let mut tries = 0;
        loop {
            let port = free_port()?;
            let password = random_text(26);
            // The settings go in a file, so that the password stays out of the process list.
            let config =
                format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrequirepass {password}\n");
            write_private(&dir.join("redis.conf"), &config)?;
            tries += 1;
            match launch(dir).await {
                Ok(process) => {
                    return Ok(Self {
                        process,
                        url: format!("redis://:{password}@127.0.0.1:{port}"),
                        dir: dir.to_owned(),
                    });
                }
                Err(error) if tries == 3 => return Err(error),
                // Another program may have taken the port first.
                Err(_) => {}
            }
        }
    }

    /// Kills the server and starts it again, empty, at the same address.
    pub async fn restart(&mut self) -> anyhow::Result<()> {
        self.process.stop(Signal::KILL).await;
        self.process = launch(&self.dir).await?;
        Ok(())
    }
}

async fn launch(dir: &Path) -> anyhow::Result<Process> {
    let program = find_on_path("redis-server")
        .or_else(|| find_on_path("valkey-server"))
        .context("Redis is not installed. On Debian or Ubuntu: apt-get install redis-server")?;
    let mut command = Command::new(program);
    command.arg("./redis.conf").current_dir(dir);
    let mut process = Process::spawn(command, &dir.join("log"), Signal::KILL)?;
    process
        .wait_for_output("Ready to accept connections")
        .await
        .context("Redis did not start")?;
    Ok(process)
}
