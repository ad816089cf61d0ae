//! An operator's working folder with a config file in it, and the programs that the operator runs
//! there.

mod journey;

use std::{fs, path::PathBuf, process::Command};

pub use journey::{Wiring, five_stages};
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;
use trunkline::local::{Process, free_port};
use trunkline_device::Access;
use trunkline_wire::migration::{Comparison, Comparisons};

use crate::{Cloud, TestCloud, Zones, eventually, program, run_to_end, scrape, until};

pub struct Checkout {
    dir: TempDir,
    access: Access,
    pub api: String,
    pub token: String,
    /// Extra environment variables for every program.
    pub env: Vec<(&'static str, &'static str)>,
}

pub struct RunningAgent {
    pub process: Process,
    listen: String,
}

impl TestCloud {
    /// Starts a server that has no inventory and no agent.
    pub async fn start_empty() -> Self {
        let cloud = Self::builder()
            .with(|builder| builder.inventory = Value::Null)
            .start()
            .await;
        cloud.pause_agent().await;
        cloud
    }
}

impl Cloud {
    /// Waits until the latest comparison of a cluster with its config file satisfies `wanted`, and
    /// returns that comparison.
    pub async fn wait_for_comparison(
        &self,
        cluster: &str,
        wanted: impl Fn(&Comparison) -> bool,
    ) -> Comparison {
        until("the comparison is as wanted", async || {
            let all: Comparisons = self
                .netinfra
                .get("/inventory/v1/differences")
                .await
                .unwrap();
            all.clusters
                .into_iter()
                .find(|comparison| comparison.cluster_id == cluster && wanted(comparison))
        })
        .await
    }

    /// Waits until the API matches the cluster's config file, and the cluster's newest version
    /// counts as deployed.
    pub async fn wait_until_file_matches(&self, cluster: &str) {
        self.wait_for_comparison(cluster, |comparison| {
            comparison.differences.is_empty() && comparison.push_error.is_empty()
        })
        .await;
        eventually("the newest version is deployed", async || {
            let status = self.cluster(cluster).await;
            status.deployed_version == status.last_new_version
        })
        .await;
    }
}

impl Checkout {
    /// Creates a checkout whose programs call the cloud as its admin, and use the cloud's simulated
    /// devices.
    pub fn new(cloud: &TestCloud, inventory: &str) -> Self {
        let checkout = Self::without_server(inventory);
        let api = cloud.server.url.clone();
        let token = cloud.accounts.tokens.admin.clone();
        Self {
            api,
            token,
            access: Access {
                sim_dir: Some(cloud.sim_dir()),
                ..Access::default()
            },
            ..checkout
        }
    }

    /// Creates a checkout as `new` does, but for `Zones`, and with an empty inventory file.
    pub fn of_zones(zones: &Zones) -> Self {
        let api = zones.address(0).to_owned();
        let token = zones.accounts.tokens.admin.clone();
        Self {
            api,
            token,
            access: Access {
                sim_dir: Some(zones.sim_dir()),
                ..Access::default()
            },
            ..Self::without_server("")
        }
    }

    pub fn without_server(inventory: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let access = Access {
            sim_dir: Some(dir.path().join("sim")),
            ..Access::default()
        };
        let checkout = Self {
            dir,
            access,
            api: String::new(),
            token: String::new(),
            env: Vec::new(),
        };
        checkout.write("inventory.yaml", inventory);
        checkout
    }

    pub fn over_ssh(mut self, key: PathBuf, known_hosts: PathBuf) -> Self {
        self.access.ssh_key = Some(key);
        self.access.known_hosts = Some(known_hosts);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// Replaces the first `old` in config.yaml.
    pub fn edit(&self, old: &str, new: &str) {
        let text = self.read("config.yaml");
        assert!(text.contains(old), "config.yaml has no {old:?}");
        self.write("config.yaml", text.replacen(old, new, 1));
    }

    /// Turns a line such as `trunkline apply -f config.yaml` into a command that runs in the
    /// checkout.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = program(words.next().unwrap());
        command
            .args(words)
            .current_dir(&self.dir)
            .envs(self.env.iter().copied());
        let Access {
            sim_dir,
            ssh_key,
            known_hosts,
            ..
        } = &self.access;
        let paths = [
            ("TRUNKLINE_SIM_DIR", sim_dir),
            ("TRUNKLINE_SSH_KEY", ssh_key),
            ("TRUNKLINE_KNOWN_HOSTS", known_hosts),
        ];
        command.envs(
            paths
                .into_iter()
                .filter_map(|(name, path)| Some((name, path.as_ref()?))),
        );
        if !self.api.is_empty() {
            command
                .env("TRUNKLINE_API", &self.api)
                .env("TRUNKLINE_TOKEN", &self.token);
        }
        command
    }

    /// Runs a line that must succeed, and returns all its output.
    pub async fn succeeds(&self, line: &str) -> String {
        let (code, output) = run_to_end(self.command(line)).await;
        assert_eq!(code, 0, "{line}\n{output}");
        output
    }

    pub async fn fails(&self, line: &str) -> String {
        let (code, output) = run_to_end(self.command(line)).await;
        assert_eq!(code, 1, "{line}\n{output}");
        output
    }

    pub fn spawn(&self, line: &str) -> Process {
        let log = self.path(&format!("{}.log", trunkline_domain::id::random_text(8)));
        Process::spawn(self.command(line), &log, Signal::KILL).unwrap()
    }

    pub fn agent(&self, source: &str) -> RunningAgent {
        let listen = format!("127.0.0.1:{}", free_port().unwrap());
        let config = if source == "api" {
            ""
        } else {
            " --config config.yaml"
        };
        let interval = if self.access.ssh_key.is_some() {
            "5s"
        } else {
            "200ms"
        };
        let line = format!(
            "trunkline-agent run --source {source}{config} --listen {listen} --drift-interval {interval}"
        );
        RunningAgent {
            process: self.spawn(&line),
            listen,
        }
    }

    pub fn simulator(&self) -> trunkline_device::Simulator {
        trunkline_device::Simulator::new(self.access.sim_dir.clone().unwrap())
    }
}

impl RunningAgent {
    pub async fn wait_for_log(&self, text: &str) {
        let found = crate::wait::within(crate::wait::WAIT_TIMEOUT, async || {
            self.process.output().contains(text).then_some(())
        });
        assert!(
            found.await.is_some(),
            "the agent never said {text:?}:\n{}",
            self.process.output()
        );
    }

    /// Waits until a line of the agent's metrics starts with `line`, and returns all the metrics.
    pub async fn wait_for_metric(&self, line: &str) -> String {
        self.wait_for_log("started").await;
        let read = async || {
            Some(
                scrape(&format!("http://{}/metrics", self.listen), "")
                    .await
                    .1,
            )
            .filter(|text| text.lines().any(|shown| shown.starts_with(line)))
        };
        let metrics = crate::wait::within(crate::wait::WAIT_TIMEOUT, read).await;
        metrics.unwrap_or_else(|| {
            panic!(
                "the agent never showed {line:?}:\n{}",
                self.process.output()
            )
        })
    }

    /// Stops the agent, and returns its log.
    pub async fn stop(mut self) -> String {
        assert!(
            self.process.stop(Signal::TERM).await.success(),
            "{}",
            self.process.output()
        );
        self.process.output()
    }
}
