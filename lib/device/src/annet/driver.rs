//! Reads and writes a vendor's device. A write locks the device, checks the marker, makes a trial
//! commit, checks the result and then confirms the commit.

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker},
};

use super::{environment, process::Process, session::Session};
use crate::{
    Access, Failure, FailureKind,
    driver::{Change, Driver, RunningConfig, require_applied},
    patch::Patch,
    ssh,
    vendor::dialect,
};

pub(crate) struct AnnetDriver {
    access: Access,
}

impl AnnetDriver {
    pub fn new(access: Access) -> Self {
        Self { access }
    }

    /// Starts the Python process for one session. The device is not contacted yet.
    fn start<'a>(&self, device: &'a Device) -> Result<Session<'a>, Failure> {
        let unreachable = |message: String| Failure::unreachable(device, message);
        let series = device.model.series().filter(|_| device.scope.is_some());
        let series = series
            .ok_or_else(|| unreachable("The API gave no scope for the device.".to_owned()))?;
        let python =
            environment::interpreter(self.access.annet_dir.as_deref()).map_err(unreachable)?;
        let process = Process::start(&python, self.access.timeout)
            .map_err(|error| unreachable(format!("Cannot run {}: {error}.", python.display())))?;
        Ok(Session::new(process, device, dialect(series.vendor)))
    }

    async fn log_in_and_read(&self, session: &mut Session<'_>) -> Result<RunningConfig, Failure> {
        let ssh = ssh::shell_command(&self.access, &session.device.connect);
        let ssh = ssh.map_err(|message| Failure::unreachable(session.device, message))?;
        session.connect(&ssh).await?;
        session.read(session.dialect.dialogue.show).await
    }
}

#[async_trait]
impl Driver for AnnetDriver {
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure> {
        let raise =
            |found: &Option<Marker>| (claim || found.is_some()).then(|| fence.raise(found.clone()));
        let mut session = self.start(device)?;
        let work = async {
            // The marker is first read without the lock. Most calls change nothing, and those must
            // not lock operators out of the device, or fail while an operator holds the lock.
            let found = self.log_in_and_read(&mut session).await?.marker;
            if raise(&found) == found {
                return Ok(found);
            }
            let found = lock(&mut session).await?;
            let raised = raise(&found);
            match raised.as_ref().filter(|_| raised != found) {
                Some(marker) => commit(&mut session, marker, None).await.map(drop)?,
                None => discard(&mut session).await,
            }
            Ok(raised)
        };
        let outcome = work.await;
        session.process.end().await;
        outcome
    }

    async fn read(&self, device: &Device) -> Result<RunningConfig, Failure> {
        let mut session = self.start(device)?;
        let outcome = self.log_in_and_read(&mut session).await;
        session.process.end().await;
        outcome
    }

    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure> {
        let mut session = self.start(device)?;
        let running = session.dialect.relevant_sections(device, running);
        let outcome = session.diff(&running, target).await;
        session.process.end().await;
        outcome
    }

    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure> {
        let mut session = self.start(device)?;
        let marker = fence.marker(change.version);
        let work = async {
            let running = self.log_in_and_read(&mut session).await?;
            if running.marker.as_ref() == Some(&marker) && !change.is_commit() {
                return Ok(None);
            }
            let found = lock(&mut session).await?;
            if !found.as_ref().is_some_and(|found| fence.admits(found)) {
                discard(&mut session).await;
                return Err(Failure::fenced(device, found.as_ref()));
            }
            let change = change.is_commit().then_some(change);
            commit(&mut session, &marker, change).await.map(Some)
        };
        let outcome = work.await;
        session.process.end().await;
        outcome
    }
}

/// Locks the device and returns its marker, which no one else can change until the lock is
/// released.
async fn lock(session: &mut Session<'_>) -> Result<Option<Marker>, Failure> {
    let dialogue = &session.dialect.dialogue;
    session.run_dialogue(dialogue.lock).await?;
    Ok(session.read(dialogue.show_locked).await?.marker)
}

/// Commits the marker and any change, releases the lock, and returns the device's text.
async fn commit(
    session: &mut Session<'_>,
    marker: &Marker,
    change: Option<&Change<'_>>,
) -> Result<String, Failure> {
    let dialogue = &session.dialect.dialogue;
    let empty = Patch::default();
    let patch = change.map_or(&empty, |change| change.patch);
    let text = match session.trial_commit(patch, marker).await {
        Ok(text) => text,
        Err(failure) => {
            // This discards and does not revert. Nothing proves that the commit happened, so a
            // revert could undo someone else's commit.
            discard(session).await;
            // A device that refuses only a marker has said nothing about any config, so that
            // failure does not count as a rejection.
            return Err(if change.is_some() {
                failure
            } else {
                Failure {
                    kind: FailureKind::Unreachable,
                    ..failure
                }
            });
        }
    };
    // The result is compared with the target, because a device may accept a command and not keep
    // it.
    if let Some(change) = change {
        let remaining = session.diff(&text, change.target).await;
        let applied = remaining
            .and_then(|remaining| require_applied(session.device, session.dialect, &remaining));
        if let Err(failure) = applied {
            release(session, dialogue.revert).await;
            return Err(failure);
        }
    }
    session.confirm().await?;
    Ok(text)
}

async fn discard(session: &mut Session<'_>) {
    release(session, session.dialect.dialogue.discard).await;
}

/// Runs `commands` and then unlocks the device. Errors are ignored, because the device does the
/// same by itself when the connection or the trial ends.
async fn release(session: &mut Session<'_>, commands: &[&str]) {
    for command in [commands, session.dialect.dialogue.unlock].concat() {
        let _ = session.run_dialogue(&[command]).await;
    }
}
