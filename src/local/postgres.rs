//! A private Postgres, on loopback and behind a password.

use std::{
    fs::{self, File},
    os::{
        fd::AsRawFd,
        unix::{fs::chown, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Context;
use rustix::{
    io::{FdFlags, fcntl_setfd},
    process::{Signal, geteuid},
};
use trunkline_domain::id::random_text;

use super::{Process, free_port, on_path, secret_in};

/// Postgres refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub process: Process,
    home: Home,
    port: u16,
    password: String,
}

/// The folder with the data, the password and the log.
struct Home {
    dir: PathBuf,
    settings: Vec<String>,
}

impl Postgres {
    /// Creates the cluster if `dir` has none. `settings` are such as `fsync=off`.
    pub async fn start(dir: &Path, settings: &[&str]) -> anyhow::Result<Self> {
        fs::create_dir_all(dir)?;
        let home = Home {
            dir: dir.canonicalize()?,
            settings: settings.iter().map(ToString::to_string).collect(),
        };
        let password = secret_in(&dir.join("password"), || random_text(26))?;
        if !dir.join("data").exists() {
            home.create().await.context("initdb failed")?;
        }
        let (process, port) = home.launch(free_port).await?;
        Ok(Self {
            process,
            home,
            port,
            password,
        })
    }

    pub fn url(&self, database: &str) -> String {
        format!(
            "postgres://trunkline:{}@127.0.0.1:{}/{database}",
            self.password, self.port
        )
    }

    pub async fn stop(&mut self) {
        self.process.stop(Signal::INT).await;
    }

    /// Ends it without a checkpoint, as a power cut would.
    pub async fn crash(&mut self) {
        self.process.stop(Signal::QUIT).await;
    }

    /// Starts it again at the same address.
    pub async fn restart(&mut self) -> anyhow::Result<()> {
        self.crash().await;
        self.process = self.home.launch(|| Ok(self.port)).await?.0;
        Ok(())
    }
}

impl Home {
    /// Builds the cluster beside its place, so that an interrupted start leaves no half of one.
    async fn create(&self) -> anyhow::Result<()> {
        let _ = fs::remove_dir_all(self.dir.join("draft"));
        if geteuid().is_root() {
            [self.dir.clone(), self.dir.join("password")]
                .iter()
                .try_for_each(|path| chown(path, Some(NOBODY), Some(NOBODY)))?;
        }
        let (mut command, home) = self.command("initdb")?;
        command
            .arg("-D")
            .arg(home.join("draft"))
            .arg("--pwfile")
            .arg(home.join("password"));
        let has = |setting: &str| self.settings.iter().any(|other| other == setting);
        command
            .args(["-U", "trunkline", "--encoding=UTF8", "--locale=C"])
            .args(has("fsync=off").then_some("--no-sync"));
        command.arg(if has("password_encryption=md5") {
            "--auth=md5"
        } else {
            "--auth=scram-sha-256"
        });
        let mut process = Process::spawn(command, &self.dir.join("log"), Signal::KILL)?;
        anyhow::ensure!(process.wait().await.success(), process.output());
        Ok(fs::rename(self.dir.join("draft"), self.dir.join("data"))?)
    }

    /// The last one may still be stopping, and a port may be taken at the last moment, so this tries for a while.
    async fn launch(
        &self,
        port: impl Fn() -> anyhow::Result<u16>,
    ) -> anyhow::Result<(Process, u16)> {
        let deadline = Instant::now() + Duration::from_secs(15);
        loop {
            self.forget_zombie();
            let (mut command, home) = self.command("postgres")?;
            let port = port()?;
            command.arg("-D").arg(home.join("data")).args([
                "-h",
                "127.0.0.1",
                "-k",
                "",
                "-p",
                &port.to_string(),
            ]);
            command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
            let mut process = Process::spawn(command, &self.dir.join("log"), Signal::QUIT)?;
            match process.says("is ready to accept").await {
                Ok(()) => return Ok((process, port)),
                Err(error) if Instant::now() > deadline => {
                    return Err(error).context("Postgres did not start");
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Where nothing reaps orphans, as in many containers, Postgres takes its dead predecessor for a live one.
    fn forget_zombie(&self) {
        let lock = self.dir.join("data/postmaster.pid");
        let pid = fs::read_to_string(&lock)
            .ok()
            .and_then(|text| text.lines().next()?.parse::<u32>().ok());
        if pid
            .and_then(|pid| fs::read_to_string(format!("/proc/{pid}/status")).ok())
            .is_some_and(|status| status.contains("(zombie)"))
        {
            let _ = fs::remove_file(lock);
        }
    }

    /// A command, and the path by which it reaches this folder.
    fn command(&self, program: &str) -> anyhow::Result<(Command, PathBuf)> {
        let mut command = Command::new(postgres_program(program)?);
        command.current_dir("/").env("LC_ALL", "C");
        if !geteuid().is_root() {
            return Ok((command, self.dir.clone()));
        }
        // `nobody` may not be able to pass through the folders above, such as /root. An open descriptor leads past them.
        let dir = File::open(&self.dir)?;
        let home = PathBuf::from(format!("/proc/self/fd/{}", dir.as_raw_fd()));
        #[expect(
            unsafe_code,
            reason = "the closure makes one system call and allocates nothing"
        )]
        unsafe {
            command
                .uid(NOBODY)
                .gid(NOBODY)
                .pre_exec(move || Ok(fcntl_setfd(&dir, FdFlags::empty())?));
        }
        Ok((command, home))
    }
}

/// Finds one of Postgres's programs beside `initdb`: on the PATH, or where Debian keeps the newest.
pub fn postgres_program(name: &str) -> anyhow::Result<PathBuf> {
    let debian = || {
        let versions = fs::read_dir("/usr/lib/postgresql")
            .ok()?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        let initdb = |version| PathBuf::from(format!("/usr/lib/postgresql/{version}/bin/initdb"));
        versions
            .filter(|version| initdb(*version).is_file())
            .max()
            .map(initdb)
    };
    let initdb = on_path("initdb")
        .and_then(|path| path.canonicalize().ok())
        .or_else(debian);
    Ok(initdb
        .context("Postgres is not installed. On Debian or Ubuntu: apt-get install postgresql")?
        .with_file_name(name))
}
