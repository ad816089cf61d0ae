//! One login on a vendor's device. A session runs the dialect's commands, reads and writes the
//! marker, and turns errors into messages for operators.

use trunkline_domain::{inventory::Device, marker::Marker, survey::Survey};

use super::conversation::{Breakdown, Conversation};
use crate::{
    Access, Failure, FailureKind,
    driver::RunningConfig,
    patch::Patch,
    ssh,
    tape::Tape,
    vendor::{Dialect, MARKER_PREFIX, pattern},
};

/// The message for a device whose config may be taken back at any moment.
pub const TRIAL_PENDING: &str = "A trial commit is waiting to be confirmed or taken back, so the \
    device's config is not settled. The agent leaves it alone until that trial has ended.";

pub struct Session<'a> {
    conversation: Conversation,
    access: &'a Access,
    pub device: &'a Device,
    pub dialect: &'static Dialect,
    /// A new name for the device's config session. With a fixed name, EOS would resume a session
    /// that an earlier login left behind, along with its stale commands.
    name: String,
    /// The number of times that the marker has been written. It is part of the marker's word, so
    /// every write changes the config, and a device cannot skip it as an empty commit.
    serial: u64,
    is_locked: bool,
    has_second_engine: bool,
}

impl<'a> Session<'a> {
    /// Starts the connection. `log_in` must be called next, and `end` last.
    pub fn start(
        access: &'a Access,
        tape: &Tape,
        device: &'a Device,
        dialect: &'static Dialect,
    ) -> Result<Self, Failure> {
        let unreachable = |message| Failure::unreachable(device, message);
        let ssh = (!tape.is_playing()).then(|| ssh::shell_command(access, device));
        let ssh = ssh.transpose().map_err(unreachable)?;
        let conversation = Conversation::start(dialect, ssh, tape.clone(), access.timeout);
        let conversation = conversation.map_err(|error| {
            unreachable(format!(
                "Cannot run ssh: {error}. Install OpenSSH's client for the agent."
            ))
        })?;
        Ok(Self {
            conversation,
            access,
            device,
            dialect,
            name: format!("tl-{}", tape.unique_name()),
            serial: 0,
            is_locked: false,
            has_second_engine: false,
        })
    }

    pub async fn end(self) {
        self.conversation.end().await;
    }

    /// Logs in and reads the device. It fails during anyone's trial commit, because the device
    /// then shows a config that it may yet take back.
    pub async fn log_in(&mut self) -> Result<RunningConfig, Failure> {
        self.greet().await?;
        let dialogue = &self.dialect.dialogue;
        self.run_dialogue(dialogue.log_in).await?;
        for preference in dialogue.preferences {
            // A refusal is harmless, because pages are turned and log lines are dropped anyway.
            self.reply_to(preference).await.map_err(as_unreachable)?;
        }
        self.require_no_trial().await?;
        self.read().await
    }

    pub(super) async fn greet(&mut self) -> Result<(), Failure> {
        match self.conversation.greet().await {
            Ok(()) => Ok(()),
            Err(breakdown) => Err(as_unreachable(self.describe(breakdown, "the login").await)),
        }
    }

    /// Reads the config and the marker.
    pub async fn read(&mut self) -> Result<RunningConfig, Failure> {
        let command = self.show_command(self.dialect.dialogue.show);
        let shown = self.reply_to(&command).await.map_err(as_unreachable)?;
        if !pattern(self.dialect.terminal.whole).is_match(&shown) {
            let address = &self.device.connect;
            let message = format!(
                "{address} did not show its whole config. Give the agent's user the right to read all of it."
            );
            return Err(Failure::unreachable(self.device, message));
        }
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
        let text = self.dialect.relevant_sections(self.device, &shown);
        Ok(RunningConfig {
            settings: Survey {
                unsafe_settings: (self.dialect.unsafe_settings)(self.device, &text),
                ..Survey::default()
            },
            text,
            marker: found.map(|(marker, _)| marker),
        })
    }

    /// Keeps all other users from committing, opens a candidate config, and reads the device again.
    pub async fn lock(&mut self) -> Result<RunningConfig, Failure> {
        let dialogue = &self.dialect.dialogue;
        if let Some((command, backup)) = dialogue.second_engine {
            let engines = self.run(command).await.map_err(as_unreachable)?;
            self.has_second_engine = pattern(backup).is_match(&engines);
        }
        self.run_dialogue(dialogue.lock).await?;
        self.is_locked = true;
        let status = self.require_no_trial().await?;
        if let Some((orphan, abort)) = dialogue.orphans {
            for found in pattern(orphan).captures_iter(&status) {
                let command = abort.replace("{session}", &found[1]);
                self.reply_to(&command).await.map_err(as_unreachable)?;
            }
        }
        self.run_dialogue(dialogue.open).await?;
        self.read().await
    }

    /// Puts the patch and the marker into the candidate config, and commits both in one trial
    /// commit. Without a marker, the device's marker is removed. Returns the device's resulting text.
    pub async fn trial_commit(
        &mut self,
        patch: &Patch,
        marker: Option<&Marker>,
        minutes: u32,
    ) -> Result<String, Failure> {
        let dialogue = &self.dialect.dialogue;
        let serial = marker.map_or(0, |_| self.serial.saturating_add(1));
        let mut commands: Vec<_> = patch
            .batches
            .iter()
            .flat_map(|batch| batch.commands.clone())
            .collect();
        match marker {
            Some(marker) => {
                let word = marker_word(marker, serial);
                let mark = dialogue.mark.iter();
                commands.extend(mark.map(|command| command.replace("{marker}", &word)));
            }
            None => commands.push(dialogue.unmark.to_owned()),
        }
        let commit = self.fill_in(dialogue.trial_commit);
        let commit = commit.replace("{minutes}", &minutes.to_string());
        commands.push(commit.replace("{seconds}", &(60 * minutes).to_string()));
        for command in &commands {
            self.run(command.trim()).await?;
        }
        let text = self.read().await?.text;
        if self.serial != serial {
            let message = "The device took a commit, but does not show it.";
            return Err(Failure::unreachable(self.device, message));
        }
        Ok(text)
    }

    /// Makes the trial commit permanent, and releases the lock.
    pub async fn confirm(&mut self) -> Result<(), Failure> {
        let dialogue = &self.dialect.dialogue;
        let trial_serial = self.serial;
        self.run_dialogue(dialogue.confirm).await?;
        // During a trial the device shows the new config too, so only the trial's end proves that
        // the config will stay.
        if self.trial_status().await?.0 {
            let message = "The device took the confirmation, but its commit is still on trial. It will take the commit back.";
            return Err(Failure::unreachable(self.device, message));
        }
        self.run_dialogue(dialogue.save).await?;
        self.release(&[]).await;
        // The trial also ends if it runs out, which some devices do not report as an error.
        self.read().await?;
        let is_taken_back = match trial_serial {
            0 => self.serial != 0,
            _ => self.serial < trial_serial,
        };
        if is_taken_back {
            let message = "The device took its commit back before the agent confirmed it. Check the load on both.";
            return Err(Failure::unreachable(self.device, message));
        }
        Ok(())
    }

    /// Takes the trial commit back, and releases the lock.
    pub async fn revert(&mut self) {
        // Once the trial has run out, reverting on Junos would bring the trial's config back.
        let is_pending = matches!(self.trial_status().await, Ok((true, _)));
        let dialogue = &self.dialect.dialogue;
        let commands = if is_pending {
            dialogue.revert
        } else {
            dialogue.discard
        };
        self.release(commands).await;
    }

    /// Drops the candidate config, and releases the lock.
    pub async fn discard(&mut self) {
        self.release(self.dialect.dialogue.discard).await;
    }

    /// Runs `commands` and then unlocks the device. Errors are ignored, because the device does the
    /// same by itself when the connection or the trial ends.
    async fn release(&mut self, commands: &[&str]) {
        for command in [commands, self.dialect.dialogue.unlock].concat() {
            let _ = self.conversation.run(&self.fill_in(command)).await;
        }
        self.is_locked = false;
    }

    /// Returns the reply to the command that shows trials, unless it shows one.
    async fn require_no_trial(&mut self) -> Result<String, Failure> {
        match self.trial_status().await? {
            (true, _) => Err(Failure::unreachable(self.device, TRIAL_PENDING)),
            (false, reply) => Ok(reply),
        }
    }

    /// Returns whether anyone's trial commit is pending, and the device's whole reply.
    pub(super) async fn trial_status(&mut self) -> Result<(bool, String), Failure> {
        let (command, pending) = self.dialect.dialogue.trial_status;
        let reply = self.run(&self.show_command(command)).await;
        let reply = reply.map_err(as_unreachable)?;
        Ok((pattern(pending).is_match(&reply), reply))
    }

    fn show_command(&self, command: &str) -> String {
        let prefix = self.dialect.dialogue.show_prefix_when_locked;
        format!("{}{command}", if self.is_locked { prefix } else { "" })
    }

    /// Runs some of the dialogue's commands. A refusal of these says nothing about the config, so
    /// it is reported as `Unreachable`.
    async fn run_dialogue(&mut self, commands: &[&str]) -> Result<(), Failure> {
        for command in commands {
            let command = self.fill_in(command);
            self.run(&command).await.map_err(as_unreachable)?;
        }
        Ok(())
    }

    fn fill_in(&self, command: &str) -> String {
        let synchronize = if self.has_second_engine {
            " synchronize"
        } else {
            ""
        };
        let command = command.replace("{synchronize}", synchronize);
        command.replace("{session}", &self.name)
    }

    /// Runs a command, and fails unless the reply shows that the device has carried it out.
    pub(super) async fn run(&mut self, command: &str) -> Result<String, Failure> {
        let reply = self.reply_to(command).await?;
        let terminal = &self.dialect.terminal;
        let is_refusal = |line: &str| {
            pattern(terminal.error).is_match(line)
                && !terminal
                    .harmless
                    .iter()
                    .any(|start| line.starts_with(start))
        };
        let mut proofs = terminal.proofs.iter();
        let proof = proofs.find(|(commands, _)| pattern(commands).is_match(command));
        let (kind, problem) = if pattern(terminal.busy).is_match(&reply) {
            (FailureKind::Unreachable, "is not free for")
        } else if reply.lines().any(is_refusal) {
            (FailureKind::Rejected, "refused")
        } else if proof.is_some_and(|(_, proof)| !pattern(proof).is_match(&reply)) {
            (
                FailureKind::Unreachable,
                "gave no proof that it carried out",
            )
        } else {
            return Ok(reply);
        };
        let shown = self.dialect.hide_keys(command);
        let shown = shown.trim_end();
        // If the command holds a BGP key, the device's answer is left out. The answer may quote any
        // part of the key, in any form.
        let said = self
            .dialect
            .hide_keys(if shown == command { &reply } else { "" });
        let said: String = said
            .lines()
            .take(20)
            .flat_map(|line| ["\n", line])
            .collect();
        let message = format!("The device {problem} `{shown}`.{said}");
        Err(Failure {
            kind,
            ..Failure::unreachable(self.device, message)
        })
    }

    async fn reply_to(&mut self, command: &str) -> Result<String, Failure> {
        match self.conversation.run(command).await {
            Ok(reply) => Ok(reply),
            Err(breakdown) => {
                let occasion = format!("`{}`", self.dialect.hide_keys(command).trim_end());
                Err(self.describe(breakdown, &occasion).await)
            }
        }
    }

    async fn describe(&self, breakdown: Breakdown, occasion: &str) -> Failure {
        let message = match breakdown {
            // Like a refusal, the question comes again whenever that command is sent.
            Breakdown::UnknownQuestion(question) => {
                let question = self.dialect.hide_keys(&question);
                let message = format!(
                    "At {occasion}, the device asked a question that the agent does not know, and \
                     did not answer: {}",
                    question.trim()
                );
                return Failure::rejected(self.device, message);
            }
            Breakdown::Lost(errors) => ssh::describe_error(self.access, self.device, &errors).await,
            Breakdown::TimedOut => format!(
                "{} did not answer {occasion} in time. Check its load, or raise the agent's time-out.",
                self.device.connect
            ),
            Breakdown::OffTape(message) => message,
        };
        Failure::unreachable(self.device, message)
    }
}

pub fn as_unreachable(failure: Failure) -> Failure {
    Failure {
        kind: FailureKind::Unreachable,
        ..failure
    }
}

fn marker_word(marker: &Marker, serial: u64) -> String {
    let Marker {
        installation,
        epoch,
        version,
    } = marker;
    format!("{MARKER_PREFIX}{installation}:{epoch}:{version}:{serial}")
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
