//! One stay on a vendor's device: its dialogue, its marker, and what its answers mean.

use serde::de::DeserializeOwned;
use trunkline_domain::{id::random_text, inventory::Device, marker::Marker};

use super::process::{Process, Request, Trouble};
use crate::{
    Failure, FailureKind,
    driver::Reading,
    renderer::{Patch, Renderer},
    ssh,
    vendor::{Dialect, acl},
};

/// Starts the word in which a device's config carries the marker.
const MARK: &str = "trunkline-marker:";
/// The time-out is for this many commands.
const AT_ONCE: usize = 50;

pub struct Visit<'a> {
    pub process: Process,
    pub device: &'a Device,
    pub dialect: &'static Dialect,
    /// EOS would resume a session that an earlier visit left behind, stale commands and all.
    session: String,
    /// Counts the marker's writes. It makes each one a change, which a device cannot pass over as an empty commit.
    serial: u64,
}

impl<'a> Visit<'a> {
    pub fn new(process: Process, device: &'a Device, dialect: &'static Dialect) -> Self {
        Self {
            process,
            device,
            dialect,
            session: format!("tl-{}", random_text(10)),
            serial: 0,
        }
    }

    pub async fn connect(&mut self, ssh: &[String]) -> Result<(), Failure> {
        self.ask::<()>(Request::Connect {
            ssh,
            terminal: &self.dialect.terminal,
        })
        .await?;
        self.say(self.dialect.dialogue.log_in).await
    }

    /// `show` is the dialogue's command for the mode that the shell is in.
    pub async fn read(&mut self, show: &str) -> Result<Reading, Failure> {
        let shown: String = self.ask(Request::Fetch(show)).await?;
        let words = shown
            .split_whitespace()
            .map(|word| word.trim_matches(['"', ';']));
        let found = match words
            .filter_map(|word| word.strip_prefix(MARK))
            .map(parse_marker)
            .collect::<Vec<_>>()[..]
        {
            [] => None,
            [Some(ref found)] => Some(found.clone()),
            _ => {
                let message = "The device's marker is damaged. Delete all that is named trunkline-marker in its config.";
                return Err(Failure::unreachable(self.device, message));
            }
        };
        self.serial = found.as_ref().map_or(0, |(_, serial)| *serial);
        Ok(Reading {
            text: self.dialect.relevant(self.device, &shown),
            marker: found.map(|(marker, _)| marker),
        })
    }

    /// Needs no connection.
    pub async fn diff(&mut self, running: &str, target: &str) -> Result<Patch, Failure> {
        let Dialect {
            annet_model: model,
            annet_rules: rules,
            annet_order: order,
            ..
        } = *self.dialect;
        let acl = &acl(&self.dialect.rules(self.device));
        let mut patch = Patch::default();
        patch.push(
            "annet",
            self.ask(Request::Diff {
                model,
                rules,
                order,
                acl,
                running,
                target,
            })
            .await?,
        );
        Ok(patch)
    }

    /// Puts the patch and the marker into the candidate, and commits them as one, on trial. Returns the resulting text.
    pub async fn try_out(&mut self, patch: &Patch, marker: &Marker) -> Result<String, Failure> {
        let Marker {
            installation,
            epoch,
            version,
        } = marker;
        let serial = self.serial.saturating_add(1);
        let word = format!("{MARK}{installation}:{epoch}:{version}:{serial}");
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
        commands.extend(self.spell(self.dialect.dialogue.try_out));
        for some in commands.chunks(AT_ONCE) {
            self.ask::<()>(Request::Send(some)).await?;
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

    /// Makes the trial last, and gives up the lock.
    pub async fn confirm(&mut self) -> Result<(), Failure> {
        let dialogue = &self.dialect.dialogue;
        let tried = self.serial;
        self.say(&[dialogue.confirm, dialogue.save, dialogue.unlock].concat())
            .await?;
        // If the trial ran out first, some devices confirm nothing and say that all is well.
        self.read(dialogue.show).await?;
        if self.serial < tried {
            let message = "The device took its commit back before the agent confirmed it. Check the load on both.";
            return Err(Failure::unreachable(self.device, message));
        }
        Ok(())
    }

    /// Runs a part of the dialogue. A refusal of that says nothing about the config.
    pub async fn say(&mut self, commands: &[&str]) -> Result<(), Failure> {
        let said = self.ask(Request::Send(&self.spell(commands))).await;
        said.map_err(|failure| Failure {
            kind: FailureKind::Unreachable,
            ..failure
        })
    }

    fn spell(&self, commands: &[&str]) -> Vec<String> {
        commands
            .iter()
            .map(|command| command.replace("{session}", &self.session))
            .collect()
    }

    async fn ask<T: DeserializeOwned>(&mut self, request: Request<'_>) -> Result<T, Failure> {
        self.process
            .ask(&request)
            .await
            .map_err(|trouble| self.explain(trouble))
    }

    fn explain(&self, trouble: Trouble) -> Failure {
        let address = &self.device.connect;
        let message = match trouble {
            Trouble::Refused { command, said } => {
                let shown = self.dialect.redact(&command);
                let said = self.dialect.redact(&said);
                let lines = said.lines().filter(|line| !line.trim().is_empty()).take(20);
                // An answer to a line with a key may quote any part of it, in any form.
                let said: String = lines
                    .filter(|_| shown.trim_end() == command)
                    .flat_map(|line| ["\n", line])
                    .collect();
                return Failure::rejected(
                    self.device,
                    format!("The device refused `{}`.{said}", shown.trim_end()),
                );
            }
            Trouble::Partial => {
                format!(
                    "{address} did not show its whole config. Give the agent's user the right to read all of it."
                )
            }
            Trouble::Lost(said) => ssh::explain(address, said.as_bytes()),
            Trouble::TimedOut => {
                format!(
                    "{address} or Annet did not answer in time. Check their load, or raise the agent's time-out."
                )
            }
            Trouble::Crashed(how) => format!("Annet failed on the agent's machine: {how}."),
        };
        Failure::unreachable(self.device, message)
    }
}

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
