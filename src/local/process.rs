//! A child process that cannot outlive this one, even after `kill -9`.

use std::{
    fs::{self, OpenOptions},
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{LazyLock, mpsc},
    time::Duration,
};

use anyhow::Context;
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};

type Request = (Command, mpsc::Sender<io::Result<Child>>);

/// The kernel's death signal follows the thread that forked, so all forks happen on one thread that never ends.
static SPAWNER: LazyLock<mpsc::Sender<Request>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<Request>();
    std::thread::spawn(move || {
        requests
            .into_iter()
            .for_each(|(mut command, reply)| drop(reply.send(command.spawn())))
    });
    sender
});

pub struct Process {
    child: Child,
    log: PathBuf,
    /// Where its own lines in the log begin.
    log_start: u64,
    last_resort: Signal,
}

impl Process {
    /// Appends its output to `log`. It gets `last_resort` when this is dropped or this process dies.
    pub fn spawn(mut command: Command, log: &Path, last_resort: Signal) -> anyhow::Result<Self> {
        let output = OpenOptions::new()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        let program = command.get_program().to_owned();
        let log_start = output.metadata()?.len();
        // In a group of its own it does not get Ctrl-C, so the parent decides the order of stopping.
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0);
        #[expect(
            unsafe_code,
            reason = "the closure makes one system call and allocates nothing"
        )]
        unsafe {
            command.pre_exec(move || Ok(set_parent_process_death_signal(Some(last_resort))?));
        }
        let (reply, spawned) = mpsc::channel();
        SPAWNER
            .send((command, reply))
            .ok()
            .context("the spawning thread is gone")?;
        let child = spawned
            .recv()?
            .with_context(|| format!("cannot run {}", program.display()))?;
        Ok(Self {
            child,
            log: log.to_owned(),
            log_start,
            last_resort,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Does nothing once it has ended, when its id may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.ended().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    pub fn ended(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub async fn wait(&mut self) -> ExitStatus {
        loop {
            match self.ended() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait().await
    }

    /// All that it has written.
    pub fn output(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        String::from_utf8_lossy(log.get(self.log_start as usize..).unwrap_or_default()).into_owned()
    }

    /// Waits until it has written `text`, and fails with its output if it ends or takes two minutes.
    pub async fn says(&mut self, text: &str) -> anyhow::Result<()> {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(120);
        loop {
            let ended = self.ended();
            let output = self.output();
            if output.contains(text) {
                return Ok(());
            }
            anyhow::ensure!(
                ended.is_none() && tokio::time::Instant::now() < deadline,
                "it never said {text:?}, but:\n{output}"
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_resort);
        self.signal(Signal::CONT);
        let _ = self.child.wait();
    }
}
