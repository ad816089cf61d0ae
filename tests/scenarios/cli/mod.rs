//! Tests the `trunkline` command line, by running it as a real process.

mod commands;
mod filters;
mod inventory;
mod names;
mod package;
mod pinning;
mod safety;
mod scripts;
mod self_service;
mod suggestions;
mod tutorial;

use std::process::Stdio;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use trunkline_tests::{TestCloud, program};

const TRUNK: &str =
    "trunk create --folder tenant-a/default --pop ams-1 --capacity 1G --transceiver 10gbase-lr";
const PEERING: &str =
    "--subnet 10.9.0.0/30 --cloud-ip 10.9.0.1 --peer-ip 10.9.0.2 --peer-asn 65001";

/// Runs `trunkline` with one token. A command line is split at spaces, and `''` stands for an empty
/// argument.
struct User<'a> {
    cloud: &'a TestCloud,
    token: &'a str,
}

impl User<'_> {
    /// Runs a command with `input` on its standard input. Returns its exit code, its standard
    /// output and its standard error.
    async fn run(&self, line: &str, input: &str) -> (i32, String, String) {
        let mut command = tokio::process::Command::from(program("trunkline"));
        command.args(line.split_whitespace().map(|word| word.trim_matches('\'')));
        command
            .env("TRUNKLINE_API", &self.cloud.server.url)
            .env("TRUNKLINE_TOKEN", self.token);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .await;
        let output = child.wait_with_output().await.unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        (output.status.code().unwrap(), stdout, stderr)
    }

    /// Asserts that a command succeeds with this standard input, and returns its standard output.
    async fn succeeds(&self, line: &str, input: &str) -> String {
        let (code, stdout, stderr) = self.run(line, input).await;
        assert_eq!(code, 0, "{line}\n{stderr}");
        stdout
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{line} -o json"), "").await).unwrap()
    }

    /// Returns the names in a list.
    async fn names(&self, line: &str) -> Vec<String> {
        let rows = self.json(line).await;
        let name = |row: &Value| {
            let name = row["name"].as_str().or(row["spec"]["name"].as_str());
            name.unwrap().to_owned()
        };
        rows.as_array().unwrap().iter().map(name).collect()
    }

    /// Asserts that a command is refused, so that it exits with 1 and prints no result. Returns its
    /// standard error.
    async fn fails(&self, line: &str) -> String {
        let (code, stdout, stderr) = self.run(line, "").await;
        assert_eq!((code, &*stdout), (1, ""), "{line}\n{stderr}");
        stderr
    }

    /// Runs each line as a command, whose output must contain the text after the line's `=>`. If
    /// that text is empty, the output must be empty too.
    async fn script(&self, lines: &str) {
        for line in lines.lines().filter(|line| !line.trim().is_empty()) {
            let (command, expected) = line.split_once("=>").unwrap();
            let stdout = self.succeeds(command, "").await;
            let squeezed = stdout.split_whitespace().collect::<Vec<_>>().join(" ");
            assert!(
                squeezed.contains(expected.trim())
                    && stdout.is_empty() == expected.trim().is_empty(),
                "{line}\n{stdout}"
            );
        }
    }
}

/// Returns the tenant and the installation's admin.
fn users(cloud: &TestCloud) -> [User<'_>; 2] {
    [
        &cloud.accounts.tenants[0].token,
        &cloud.accounts.tokens.admin,
    ]
    .map(|token| User { cloud, token })
}
