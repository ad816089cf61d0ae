//! Runs a child process that cannot outlive its parent, even if the parent gets `kill -9`.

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

type SpawnRequest = (Command, mpsc::Sender<io::Result<Child>>);

/// The kernel sends a child its parent-death signal when the thread that forked it ends. So all
/// forks happen on this one thread, which never ends.
static SPAWNER: LazyLock<mpsc::Sender<SpawnRequest>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<SpawnRequest>();
    std::thread::spawn(move || {
        for (mut command, reply) in requests {
            let _ = reply.send(command.spawn());
        }
    });
    sender
});

pub struct Process {
    child: Child,
    log: PathBuf,
    /// The offset in the log at which this child's output begins.
    log_start: u64,
    kill_signal: Signal,
}

impl Process {
    /// Starts the command, and appends its output to `log`. The child gets `kill_signal` when the
    /// `Process` is dropped or the parent dies.
    pub fn spawn(mut command: Command, log: &Path, kill_signal: Signal) -> anyhow::Result<Self> {
        let output = OpenOptions::new()
            .create(true)
            .append(true)
            .open(log)
            .with_context(|| format!("cannot write {}", log.display()))?;
        let program = command.get_program().to_owned();
        let log_start = output.metadata()?.len();
        // In a process group of its own the child does not get Ctrl-C, so the parent decides in
        // which order its children stop.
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
            command.pre_exec(move || Ok(set_parent_process_death_signal(Some(kill_signal))?));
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
            kill_signal,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Does nothing once the child has ended, because another process may then have its id.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// Returns `None` while the child is running.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub async fn wait(&mut self) -> ExitStatus {
        loop {
            match self.exit_status() {
                Some(status) => return status,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    }

    pub async fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait().await
    }

    /// Returns everything that the child has written so far.
    pub fn output(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        String::from_utf8_lossy(log.get(self.log_start as usize..).unwrap_or_default()).into_owned()
    }

    /// Waits until the child has written `text`. If the child ends first or two minutes pass, the
    /// error quotes its output.
    pub async fn wait_for_output(&mut self, text: &str) -> anyhow::Result<()> {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(120);
        loop {
            let ended = self.exit_status();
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
        self.signal(self.kill_signal);
        // A child that was stopped with SIGSTOP handles the signal only once it runs again.
        self.signal(Signal::CONT);
        let _ = self.child.wait();
    }
}
