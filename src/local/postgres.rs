//! Runs a private Postgres, which listens on loopback and asks for a password.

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

use super::{Process, find_on_path, free_port, read_or_create_secret};

/// Postgres refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub process: Process,
    server_dir: ServerDir,
    port: u16,
    password: String,
}

/// The folder that holds a server's data, password and log, and the settings that it starts with.
struct ServerDir {
    dir: PathBuf,
    settings: Vec<String>,
}

impl Postgres {
    /// Starts a server in `dir`, and runs `initdb` first if `dir` has no data yet. Each of the
    /// `settings` looks like `fsync=off`.
    pub async fn start(dir: &Path, settings: &[&str]) -> anyhow::Result<Self> {
        fs::create_dir_all(dir)?;
        let server_dir = ServerDir {
            dir: dir.canonicalize()?,
            settings: settings.iter().map(ToString::to_string).collect(),
        };
        let password = read_or_create_secret(&dir.join("password"), || random_text(26))?;
        if !dir.join("data").exists() {
            server_dir.create().await.context("initdb failed")?;
        }
        let (process, port) = server_dir.launch(free_port).await?;
        Ok(Self {
            process,
            server_dir,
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

    /// Stops the server without a checkpoint, as a power cut would.
    pub async fn crash(&mut self) {
        self.process.stop(Signal::QUIT).await;
    }

    /// Crashes the server if it is running, and starts it again at the same address.
    pub async fn restart(&mut self) -> anyhow::Result<()> {
        self.crash().await;
        let (process, _) = self.server_dir.launch(|| Ok(self.port)).await?;
        self.process = process;
        Ok(())
    }
}

impl ServerDir {
    /// Runs `initdb` in a draft folder and renames that afterwards, so that an interrupted start
    /// leaves no half-built data folder.
    async fn create(&self) -> anyhow::Result<()> {
        let _ = fs::remove_dir_all(self.dir.join("draft"));
        if geteuid().is_root() {
            for path in [self.dir.clone(), self.dir.join("password")] {
                chown(path, Some(NOBODY), Some(NOBODY))?;
            }
        }
        let (mut command, dir) = self.command("initdb")?;
        command
            .arg("-D")
            .arg(dir.join("draft"))
            .arg("--pwfile")
            .arg(dir.join("password"));
        let has = |wanted: &str| self.settings.iter().any(|setting| setting == wanted);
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

    /// Starts the server, and returns it with its port. The previous server may still be stopping,
    /// and another program may take the port at the last moment, so this retries for a while.
    async fn launch(
        &self,
        choose_port: impl Fn() -> anyhow::Result<u16>,
    ) -> anyhow::Result<(Process, u16)> {
        let deadline = Instant::now() + Duration::from_secs(15);
        loop {
            self.remove_zombie_lock();
            let (mut command, dir) = self.command("postgres")?;
            let port = choose_port()?;
            command.arg("-D").arg(dir.join("data")).args([
                "-h",
                "127.0.0.1",
                "-k",
                "",
                "-p",
                &port.to_string(),
            ]);
            command.args(self.settings.iter().flat_map(|setting| ["-c", setting]));
            let mut process = Process::spawn(command, &self.dir.join("log"), Signal::QUIT)?;
            match process.wait_for_output("is ready to accept").await {
                Ok(()) => return Ok((process, port)),
                Err(error) if Instant::now() > deadline => {
                    return Err(error).context("Postgres did not start");
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Removes the lock file of a server that has died but was not reaped. Many containers reap no
    /// orphans, and Postgres would take its dead predecessor for a live one.
    fn remove_zombie_lock(&self) {
        let lock = self.dir.join("data/postmaster.pid");
        let pid = fs::read_to_string(&lock)
            .ok()
            .and_then(|text| text.lines().next()?.parse::<u32>().ok());
        let status = pid.and_then(|pid| fs::read_to_string(format!("/proc/{pid}/status")).ok());
        if status.is_some_and(|status| status.contains("(zombie)")) {
            let _ = fs::remove_file(lock);
        }
    }

    /// Returns the command for one of Postgres's programs, and the path by which that program
    /// reaches this folder.
    fn command(&self, program: &str) -> anyhow::Result<(Command, PathBuf)> {
        let mut command = Command::new(postgres_program(program)?);
        command.current_dir("/").env("LC_ALL", "C");
        if !geteuid().is_root() {
            return Ok((command, self.dir.clone()));
        }
        // The user `nobody` may have no access to the parent folders, such as /root. So the program
        // inherits an open descriptor of this folder, and reaches the folder through /proc.
        let dir = File::open(&self.dir)?;
        let path = PathBuf::from(format!("/proc/self/fd/{}", dir.as_raw_fd()));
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
        Ok((command, path))
    }
}

/// Returns the path of one of Postgres's programs, in the same folder as `initdb`. That is the
/// `initdb` on the PATH, or else the newest one that Debian's packages have installed.
pub fn postgres_program(name: &str) -> anyhow::Result<PathBuf> {
    let newest_from_debian = || {
        let versions = fs::read_dir("/usr/lib/postgresql")
            .ok()?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        let initdb = |version| PathBuf::from(format!("/usr/lib/postgresql/{version}/bin/initdb"));
        versions
            .filter(|version| initdb(*version).is_file())
            .max()
            .map(initdb)
    };
    let initdb = find_on_path("initdb")
        .and_then(|path| path.canonicalize().ok())
        .or_else(newest_from_debian);
    Ok(initdb
        .context("Postgres is not installed. On Debian or Ubuntu: apt-get install postgresql")?
        .with_file_name(name))
}
