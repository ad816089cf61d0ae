//! One login on a vendor's device. A session runs the dialect's commands, reads and writes the
//! marker, and turns errors into messages for operators.

use serde::de::DeserializeOwned;
use trunkline_domain::{id::random_text, inventory::Device, marker::Marker};

use super::process::{Process, ProcessError, Request};
use crate::{
    Failure, FailureKind,
    driver::RunningConfig,
    patch::Patch,
    renderer::Renderer,
    ssh,
    vendor::{Dialect, acl},
};

/// The start of the word that holds the marker in a device's config.
const MARKER_PREFIX: &str = "trunkline-marker:";
/// The most commands in one request. The timeout applies to each request separately.
const COMMANDS_PER_REQUEST: usize = 50;

pub struct Session<'a> {
    pub process: Process,
    pub device: &'a Device,
    pub dialect: &'static Dialect,
    /// A random name for the device's config session. With a fixed name, EOS would resume a session
    /// that an earlier login left behind, along with its stale commands.
    name: String,
    /// The number of times that the marker has been written. It is part of the marker's word, so
    /// every write changes the config, and a device cannot skip it as an empty commit.
    serial: u64,
}

impl<'a> Session<'a> {
    pub fn new(process: Process, device: &'a Device, dialect: &'static Dialect) -> Self {
        Self {
            process,
            device,
            dialect,
            name: format!("tl-{}", random_text(10)),
            serial: 0,
        }
    }

    pub async fn connect(&mut self, ssh: &[String]) -> Result<(), Failure> {
        self.request::<()>(Request::Connect {
            ssh,
            terminal: &self.dialect.terminal,
        })
        .await?;
        self.run_dialogue(self.dialect.dialogue.log_in).await
    }

    /// Reads the config and the marker. `show` must be the dialogue's command for the mode that the
    /// shell is in.
    pub async fn read(&mut self, show: &str) -> Result<RunningConfig, Failure> {
        let shown: String = self.request(Request::Fetch(show)).await?;
        let words = shown
            .split_whitespace()
            .map(|word| word.trim_matches(['"', ';']));
        let markers: Vec<_> = words
            .filter_map(|word| word.strip_prefix(MARKER_PREFIX))
            .map(parse_marker)
            .collect();
        let found = match markers[..] {
            [] => None,
            [Some(ref found)] => Some(found.clone()),
            _ => {
                let message = "The device's marker is damaged. Delete all that is named trunkline-marker in its config.";
                return Err(Failure::unreachable(self.device, message));
            }
        };
        self.serial = found.as_ref().map_or(0, |(_, serial)| *serial);
        Ok(RunningConfig {
            text: self.dialect.relevant_sections(self.device, &shown),
            marker: found.map(|(marker, _)| marker),
        })
    }

    /// Asks Annet for the patch from `running` to `target`. This needs no connection to the device.
    pub async fn diff(&mut self, running: &str, target: &str) -> Result<Patch, Failure> {
        let request = Request::Diff {
            model: self.dialect.annet_model,
            rules: self.dialect.annet_rules,
            order: self.dialect.annet_order,
            acl: &acl(&self.dialect.rules(self.device)),
            running,
            target,
        };
        let mut patch = Patch::default();
        patch.push("annet", self.request(request).await?);
        Ok(patch)
    }

    /// Puts the patch and the marker into the candidate config, and commits both in one trial
    /// commit. Returns the device's resulting text.
    pub async fn trial_commit(
        &mut self,
        patch: &Patch,
        marker: &Marker,
    ) -> Result<String, Failure> {
        let Marker {
            installation,
            epoch,
            version,
        } = marker;
        let serial = self.serial.saturating_add(1);
        let word = format!("{MARKER_PREFIX}{installation}:{epoch}:{version}:{serial}");
        let mut commands: Vec<_> = patch
            .batches
            .iter()
            .flat_map(|batch| batch.commands.clone())
            .collect();
        commands.extend(
            self.dialect
                .dialogue
                .mark
                .iter()
                .map(|command| command.replace("{marker}", &word)),
        );
        commands.extend(self.with_session_name(self.dialect.dialogue.trial_commit));
        for chunk in commands.chunks(COMMANDS_PER_REQUEST) {
            self.request::<()>(Request::Send(chunk)).await?;
        }
        let text = self.read(self.dialect.dialogue.show_locked).await?.text;
        if self.serial != serial {
            return Err(Failure::unreachable(
                self.device,
                "The device took a commit, but does not show it.",
            ));
        }
        Ok(text)
    }

    /// Makes the trial commit permanent, and releases the lock.
    pub async fn confirm(&mut self) -> Result<(), Failure> {
        let dialogue = &self.dialect.dialogue;
        let trial_serial = self.serial;
        self.run_dialogue(&[dialogue.confirm, dialogue.save, dialogue.unlock].concat())
            .await?;
        // The marker is read again, because some devices report success even if the trial has
        // already expired and there was nothing to confirm.
        self.read(dialogue.show).await?;
        if self.serial < trial_serial {
            let message = "The device took its commit back before the agent confirmed it. Check the load on both.";
            return Err(Failure::unreachable(self.device, message));
        }
        Ok(())
    }

    /// Runs some of the dialogue's commands. A refusal of these says nothing about the config, so
    /// it is reported as `Unreachable`.
    pub async fn run_dialogue(&mut self, commands: &[&str]) -> Result<(), Failure> {
        let outcome = self
            .request(Request::Send(&self.with_session_name(commands)))
            .await;
        outcome.map_err(|failure| Failure {
            kind: FailureKind::Unreachable,
            ..failure
        })
    }

    fn with_session_name(&self, commands: &[&str]) -> Vec<String> {
        commands
            .iter()
            .map(|command| command.replace("{session}", &self.name))
            .collect()
    }

    async fn request<T: DeserializeOwned>(&mut self, request: Request<'_>) -> Result<T, Failure> {
        self.process
            .request(&request)
            .await
            .map_err(|error| self.describe_error(error))
    }

    fn describe_error(&self, error: ProcessError) -> Failure {
        let address = &self.device.connect;
        let message = match error {
            ProcessError::Refused { command, said } => {
                let shown = self.dialect.redact(&command);
                let said = self.dialect.redact(&said);
                let lines = said.lines().filter(|line| !line.trim().is_empty()).take(20);
                // If the command holds a BGP key, the device's answer is left out. The answer may
                // quote any part of the key, in any form.
                let said: String = lines
                    .filter(|_| shown.trim_end() == command)
                    .flat_map(|line| ["\n", line])
                    .collect();
                return Failure::rejected(
                    self.device,
                    format!("The device refused `{}`.{said}", shown.trim_end()),
                );
            }
            ProcessError::Partial => {
                format!(
                    "{address} did not show its whole config. Give the agent's user the right to read all of it."
                )
            }
            ProcessError::Lost(said) => ssh::describe_error(address, said.as_bytes()),
            ProcessError::TimedOut => {
                format!(
                    "{address} or Annet did not answer in time. Check their load, or raise the agent's time-out."
                )
            }
            ProcessError::Crashed(cause) => {
                format!("Annet failed on the agent's machine: {cause}.")
            }
        };
        Failure::unreachable(self.device, message)
    }
}

/// Parses `installation:epoch:version:serial` into the marker and its serial number.
fn parse_marker(word: &str) -> Option<(Marker, u64)> {
    let [installation, epoch, version, serial] = word.split(':').collect::<Vec<_>>()[..] else {
        return None;
    };
    let marker = Marker {
        installation: installation.parse().ok()?,
        epoch: epoch.parse().ok()?,
        version: version.parse().ok()?,
    };
    Some((marker, serial.parse().ok()?))
}
