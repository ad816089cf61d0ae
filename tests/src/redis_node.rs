//! Runs a Redis or a Redis Sentinel with a config that the test supplies.

use std::{path::Path, process::Command};

use rustix::process::Signal;
use trunkline::local::{Process, free_port};

pub struct RedisNode {
    pub process: Process,
    pub port: u16,
}

impl RedisNode {
    /// Starts the server on a free port. If the config has a `tls-cert-file`, the server accepts
    /// only TLS.
    pub fn start(dir: &Path, config: &str) -> Self {
        let port = free_port().unwrap();
        let dir = dir.join(port.to_string());
        std::fs::create_dir(&dir).unwrap();
        let listen = if config.contains("tls-cert-file") {
            "port 0\ntls-port"
        } else {
            "port"
        };
        std::fs::write(
            dir.join("redis.conf"),
            format!("bind 127.0.0.1\n{listen} {port}\n{config}"),
        )
        .unwrap();
        let mut command = Command::new("redis-server");
        command
            .arg("./redis.conf")
            .args(config.contains("sentinel monitor").then_some("--sentinel"))
            .current_dir(&dir);
        Self {
            process: Process::spawn(command, &dir.join("log"), Signal::KILL).unwrap(),
            port,
        }
    }
}
