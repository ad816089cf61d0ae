//! A private Redis. It saves nothing, since it holds nothing that matters.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use rustix::process::Signal;
use trunkline_domain::id::random_text;

use super::{Process, free_port, on_path, write_private};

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
            // In a file, the password stays out of the process list.
            write_private(
                &dir.join("redis.conf"),
                &format!("bind 127.0.0.1\nport {port}\nsave \"\"\nrequirepass {password}\n"),
            )?;
            tries += 1;
            match launch(dir).await {
                Ok(process) => {
                    return Ok(Self {
                        process,
                        url: format!("redis://:{password}@127.0.0.1:{port}"),
                        dir: dir.to_owned(),
                    });
                }
                // Another program may have taken the port first.
                Err(error) if tries == 3 => return Err(error),
                Err(_) => {}
            }
        }
    }

    /// Starts it again, empty, at the same address.
    pub async fn restart(&mut self) -> anyhow::Result<()> {
        self.process.stop(Signal::KILL).await;
        self.process = launch(&self.dir).await?;
        Ok(())
    }
}

async fn launch(dir: &Path) -> anyhow::Result<Process> {
    let program = on_path("redis-server").or_else(|| on_path("valkey-server"));
    let mut command = Command::new(
        program
            .context("Redis is not installed. On Debian or Ubuntu: apt-get install redis-server")?,
    );
    command.arg("./redis.conf").current_dir(dir);
    let mut process = Process::spawn(command, &dir.join("log"), Signal::KILL)?;
    process
        .says("Ready to accept connections")
        .await
        .context("Redis did not start")?;
    Ok(process)
}
