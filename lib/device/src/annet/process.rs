//! Runs `program.py`, and asks it one thing at a time.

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

/// Travels on standard input, so that no process list shows its keys.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Request<'a> {
    Connect {
        ssh: &'a [String],
        terminal: &'a Terminal,
    },
    Fetch(&'a str),
    Send(&'a [String]),
    Diff {
        model: &'a str,
        rules: &'a str,
        order: Option<&'a str>,
        acl: &'a str,
        running: &'a str,
        target: &'a str,
    },
}

/// It may hold keys, and so has no `Debug`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Trouble {
    Refused {
        command: String,
        said: String,
    },
    /// The device did not show its whole config.
    Partial,
    /// With what `ssh` said, if it never got in.
    Lost(String),
    Crashed(String),
    #[serde(skip)]
    TimedOut,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply<T> {
    Trouble(Trouble),
    Done { done: T },
}

/// Dropping it kills the program and its `ssh`.
pub struct Process {
    child: Child,
    /// Gone once the program cannot be asked any more.
    stdin: Option<ChildStdin>,
    stdout: BufReader<ChildStdout>,
    timeout: Duration,
}

impl Process {
    pub fn start(python: &Path, timeout: Duration) -> io::Result<Self> {
        let mut command = Command::new(python);
        // It gets neither the agent's token nor the settings of whoever else uses Annet under this account.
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

    pub async fn ask<T: DeserializeOwned>(&mut self, request: &Request<'_>) -> Result<T, Trouble> {
        let mut stdin = self.stdin.take().ok_or(Trouble::Lost(String::new()))?;
        let exchange = async {
            let mut line = serde_json::to_string(request)? + "\n";
            stdin.write_all(line.as_bytes()).await?;
            line.clear();
            self.stdout.read_line(&mut line).await?;
            io::Result::Ok(serde_json::from_str(&line)?)
        };
        // The parser's own message may quote the reply, which holds keys.
        let reply = timeout(self.timeout, exchange)
            .await
            .map_err(|_| Trouble::TimedOut)?;
        let reply = reply.map_err(|_| Trouble::Crashed("it ended without an answer".to_owned()))?;
        self.stdin = Some(stdin);
        match reply {
            Reply::Done { done } => Ok(done),
            Reply::Trouble(trouble) => Err(trouble),
        }
    }

    /// Lets the program reap its `ssh` first, since in a container nothing else may.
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

    /// The child has an id only until it is reaped, so this cannot hit a group that has taken the number since.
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
