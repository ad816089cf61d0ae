//! A folder with a Terraform configuration, beside a `trunkline dev` of its own.

use std::{collections::BTreeMap, fs, ops::Deref, path::PathBuf, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use trunkline::local::Process;
use trunkline_client::Method;
use trunkline_device::Simulator;
use trunkline_tests::{Cloud, Database, ResourceRef, in_repository, program, run_to_end};

const PREAMBLE: &str = r#"
terraform {
  required_providers {
    trunkline = { source = "terraform.local/trunkline/trunkline" }
  }
}
variable "folder" { type = string }
"#;

/// A trunk on one port in Frankfurt, whose edge is `fra-edge-1`.
pub const TRUNK: &str = r#"
resource "trunkline_trunk_connection" "main" {
  folder_id                = var.folder
  name                     = "main"
  point_of_presence_id     = "fra-1"
  capacity                 = "1G"
  single_port_direct_joint = { transceiver_type = "10GBASE-LR" }
}
"#;

pub struct Workspace {
    cloud: Cloud,
    /// The token with which Terraform runs. At first it may do all that support and a tenant may.
    pub token: String,
    dev_file: Value,
    dev: Process,
    home: TempDir,
}

impl Deref for Workspace {
    type Target = Cloud;

    fn deref(&self) -> &Cloud {
        &self.cloud
    }
}

impl Workspace {
    /// Starts `trunkline dev`, and installs the provider as the manual says.
    pub async fn start(config: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = program("trunkline");
        command.args(["dev", "--listen", "127.0.0.1:0", "--inventory"]);
        command
            .arg(in_repository("docs/example-inventory.yaml"))
            .current_dir(&home);
        let mut dev = Process::spawn(command, &home.path().join("dev.log"), Signal::KILL).unwrap();
        let mut install = program("terraform-provider-trunkline");
        install.arg("install").env("HOME", home.path());
        let (code, output) = run_to_end(install).await;
        assert_eq!(code, 0, "{output}");
        dev.wait_for_output("Press Ctrl-C to stop.").await.unwrap();
        let dev_file = fs::read(home.path().join(".trunkline/dev.json")).unwrap();
        let dev_file: Value = serde_json::from_slice(&dev_file).unwrap();
        let url = dev_file["url"].as_str().unwrap().to_owned();
        let cloud = Cloud::new(&[url], serde_json::from_value(dev_file.clone()).unwrap());
        let workspace = Self {
            token: cloud.accounts.tokens.support.clone(),
            cloud,
            dev_file,
            dev,
            home,
        };
        fs::create_dir(workspace.file("")).unwrap();
        workspace.write(config);
        workspace.succeeds("init").await;
        workspace
    }

    pub fn url(&self) -> &str {
        self.dev_file["url"].as_str().unwrap()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.home.path().join("config").join(name)
    }

    pub fn write(&self, config: &str) {
        fs::write(self.file("main.tf"), format!("{PREAMBLE}{config}")).unwrap();
    }

    /// Replaces texts in the configuration, each of which must be there.
    pub fn edit(&self, replacements: &[(&str, &str)]) {
        let mut config = fs::read_to_string(self.file("main.tf")).unwrap();
        for (old, new) in replacements {
            assert!(config.contains(old), "the configuration has no {old}");
            config = config.replace(old, new);
        }
        fs::write(self.file("main.tf"), config).unwrap();
    }

    /// Starts Terraform with these arguments, which are separated by spaces.
    pub fn spawn(&self, arguments: &str) -> Process {
        Process::spawn(
            self.command(arguments),
            &self.home.path().join("run.log"),
            Signal::KILL,
        )
        .unwrap()
    }

    pub async fn succeeds(&self, arguments: &str) -> String {
        let (code, output) = run_to_end(self.command(arguments)).await;
        assert_eq!(code, 0, "{arguments}: {output}");
        output
    }

    /// Returns the output on one line, because Terraform wraps its messages.
    pub async fn fails(&self, arguments: &str) -> String {
        let (code, output) = run_to_end(self.command(arguments)).await;
        assert_eq!(code, 1, "{arguments}: {output}");
        one_line(&output)
    }

    /// Applies the configuration, checks that a second plan is empty, and returns the output.
    pub async fn apply(&self) -> String {
        let output = self.succeeds("apply -auto-approve").await;
        self.assert_plan_is_empty().await;
        one_line(&output)
    }

    pub async fn assert_plan_is_empty(&self) {
        self.succeeds("plan -detailed-exitcode").await;
    }

    /// Returns what a plan would do to each resource that it changes, such as `update`. It leaves
    /// `trunkline_` out of the addresses.
    pub async fn plan(&self) -> Value {
        let mut actions = BTreeMap::new();
        for event in events(&self.succeeds("plan -json").await) {
            if event["type"] == "planned_change" && event["change"]["action"] != "read" {
                let address = event["change"]["resource"]["addr"].as_str().unwrap();
                actions.insert(
                    address.replace("trunkline_", ""),
                    event["change"]["action"].clone(),
                );
            }
        }
        json!(actions)
    }

    /// Returns a plan's errors and warnings. Each has its severity, the line of the configuration
    /// that it quotes, and its text.
    pub async fn diagnostics(&self) -> Vec<String> {
        let (_, output) = run_to_end(self.command("plan -json")).await;
        let describe = |event: Value| {
            let parts = ["/severity", "/snippet/code", "/summary", "/detail"].map(|part| {
                event["diagnostic"]
                    .pointer(part)
                    .and_then(Value::as_str)
                    .map(one_line)
            });
            parts[0]
                .is_some()
                .then(|| parts.map(Option::unwrap_or_default).join(" | "))
        };
        events(&output).filter_map(describe).collect()
    }

    /// Returns the attributes that the state has for an address such as `network.main`.
    pub fn state(&self, address: &str) -> Value {
        let state: Value =
            serde_json::from_slice(&fs::read(self.file("terraform.tfstate")).unwrap()).unwrap();
        let has_address = |it: &&Value| {
            format!(
                "{}.{}",
                it["type"].as_str().unwrap(),
                it["name"].as_str().unwrap()
            ) == format!("trunkline_{address}")
        };
        let resource = state["resources"]
            .as_array()
            .unwrap()
            .iter()
            .find(has_address);
        resource.unwrap_or_else(|| panic!("the state has no {address}"))["instances"][0]["attributes"].clone()
    }

    pub fn id(&self, address: &str) -> String {
        self.state(address)["id"].as_str().unwrap().to_owned()
    }

    pub fn resource(&self, collection: &'static str, address: &str) -> ResourceRef {
        ResourceRef {
            collection,
            id: self.id(address),
        }
    }

    /// Returns all that the API has in a collection.
    pub async fn list(&self, collection: &str) -> Vec<Value> {
        let page: Value = self.support.get(collection).await.unwrap();
        let items = &page[collection.rsplit('/').next().unwrap()];
        items.as_array().cloned().unwrap_or_default()
    }

    pub async fn set_faults(&self, device: &str, faults: Value) {
        let request = self
            .admin
            .request(Method::PUT, format!("/sim/devices/{device}/faults"));
        request.json(&faults).send::<Value>().await.unwrap();
    }

    /// Checks the invariants, also on the devices, and stops `trunkline dev`.
    pub async fn finish(mut self) {
        let mut database = Database::at(self.dev_file["databaseUrl"].as_str().unwrap().to_owned());
        database.secret_key =
            fs::read_to_string(self.home.path().join(".trunkline/secret-key")).unwrap();
        let simulator = Simulator::new(self.home.path().join(".trunkline/sim"));
        assert_eq!(database.violations(&simulator).await, [""; 0]);
        assert_eq!(self.dev.stop(Signal::INT).await.code(), Some(0));
    }

    fn command(&self, arguments: &str) -> Command {
        let program = std::env::var_os("TERRAFORM_PROGRAM")
            .map_or_else(|| in_repository(".opentofu/bin/tofu"), PathBuf::from);
        let mut command = Command::new(program);
        command
            .args(arguments.split(' '))
            .current_dir(self.file(""))
            .env_clear()
            .env("HOME", self.home.path())
            .env("TF_CLI_ARGS", "-no-color")
            .env("TF_INPUT", "0")
            .env("TF_VAR_folder", &self.folder)
            // Terraform would otherwise ask its makers whether there is a newer version.
            .env("CHECKPOINT_DISABLE", "1")
            .env("TRUNKLINE_API", self.url())
            .env("TRUNKLINE_TOKEN", &self.token);
        command
    }
}

fn events(output: &str) -> impl Iterator<Item = Value> {
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}")))
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
