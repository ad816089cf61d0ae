//! Runs `program.py` as a child process, and sends it one request at a time.

use std::{io, path::Path, process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, ChildStdout, Command},
    time::timeout,
};

use crate::vendor::Terminal;

const PROGRAM: &str = include_str!("program.py");

/// A request to the program. It is sent on standard input, so that no process list shows the BGP
/// keys in it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Request<'a> {
    /// Opens the device's shell with the command line `ssh`.
    Connect {
        ssh: &'a [String],
        terminal: &'a Terminal,
    },
    /// Runs the command that shows the config, and returns its output.
    Fetch(&'a str),
    /// Runs commands until the device refuses one.
    Send(&'a [String]),
    /// Asks Annet for the commands that turn `running` into `target`.
    Diff {
        model: &'a str,
        rules: &'a str,
        order: Option<&'a str>,
        acl: &'a str,
        running: &'a str,
        target: &'a str,
    },
}

/// Why a request failed. An error may hold BGP keys, so it has no `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ProcessError {
    /// The device refused `command`, and `said` is its answer.
    Refused { command: String, said: String },
    /// The device did not show its whole config.
    Partial,
    /// The connection ended. The text is the output of `ssh` if the login never succeeded, and is
    /// empty otherwise.
    Lost(String),
    /// The program raised an exception, or ended without a valid answer.
    Crashed(String),
    #[serde(skip)]
    TimedOut,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply<T> {
    Error(ProcessError),
    Done { done: T },
}

/// The running program. Dropping this value kills the program and its `ssh`.
pub struct Process {
    child: Child,
    /// This is `None` once an exchange has broken off, because the program can then take no more
    /// requests.
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    timeout: Duration,
}

impl Process {
    pub fn start(python: &Path, timeout: Duration) -> io::Result<Self> {
        let mut command = Command::new(python);
        // The environment is cleared, so the program gets neither the agent's token nor the
        // settings of anyone else who uses Annet under this account.
        command
            .args(["-I", "-c", PROGRAM])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("ANN_CONTEXT_CONFIG_PATH", "/dev/null/none");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let stdout = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Self {
            stdin: child.stdin.take(),
            child,
            stdout,
            timeout,
        })
    }

    pub async fn request<T: DeserializeOwned>(
        &mut self,
        request: &Request<'_>,
    ) -> Result<T, ProcessError> {
        let mut stdin = self.stdin.take().ok_or(ProcessError::Lost(String::new()))?;
        let exchange = async {
            let mut line = serde_json::to_string(request)? + "\n";
            stdin.write_all(line.as_bytes()).await?;
            line.clear();
            self.stdout.read_line(&mut line).await?;
            io::Result::Ok(serde_json::from_str(&line)?)
        };
        let reply = timeout(self.timeout, exchange)
            .await
            .map_err(|_| ProcessError::TimedOut)?;
        // The parser's error is dropped, because it may quote the reply, which holds keys.
        let reply =
            reply.map_err(|_| ProcessError::Crashed("it ended without an answer".to_owned()))?;
        self.stdin = Some(stdin);
        match reply {
            Reply::Done { done } => Ok(done),
            Reply::Error(error) => Err(error),
        }
    }

    /// Ends the program. It first gets a second to reap its `ssh`, because in a container there may
    /// be no other process to do that.
    pub async fn end(mut self) {
        self.stdin = None;
        let _ = timeout(
            Duration::from_secs(1),
            self.stdout.read_line(&mut String::new()),
        )
        .await;
        self.kill();
        let _ = self.child.wait().await;
    }

    /// Kills the program's process group. The child has an id only until it is reaped, so this
    /// cannot hit another group that has reused the number.
    fn kill(&self) {
        if let Some(group) = self
            .child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
