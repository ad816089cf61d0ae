//! Reads and writes a vendor's device: lock, check the marker, commit on trial, check the result, confirm.

use async_trait::async_trait;
use trunkline_domain::{
    inventory::Device,
    marker::{Fence, Marker},
};

use super::{environment, process::Process, visit::Visit};
use crate::{
    Access, Failure, FailureKind,
    driver::{Change, Driver, Reading, still_needs},
    renderer::Patch,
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

    fn start<'a>(&self, device: &'a Device) -> Result<Visit<'a>, Failure> {
        let unreachable = |message: String| Failure::unreachable(device, message);
        let series = device.model.series().filter(|_| device.scope.is_some());
        let series = series
            .ok_or_else(|| unreachable("The API gave no scope for the device.".to_owned()))?;
        let python =
            environment::interpreter(self.access.annet_dir.as_deref()).map_err(unreachable)?;
        let process = Process::start(&python, self.access.timeout)
            .map_err(|error| unreachable(format!("Cannot run {}: {error}.", python.display())))?;
        Ok(Visit::new(process, device, dialect(series.vendor)))
    }

    /// Logs in, and reads the device.
    async fn arrive(&self, visit: &mut Visit<'_>) -> Result<Reading, Failure> {
        let ssh = ssh::shell_command(&self.access, &visit.device.connect);
        visit
            .connect(&ssh.map_err(|message| Failure::unreachable(visit.device, message))?)
            .await?;
        visit.read(visit.dialect.dialogue.show).await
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
        let mut visit = self.start(device)?;
        let work = async {
            // Most visits change nothing, and those must not keep people out of the device, or fail while one is in.
            let found = self.arrive(&mut visit).await?.marker;
            if raise(&found) == found {
                return Ok(found);
            }
            let found = lock(&mut visit).await?;
            let raised = raise(&found);
            match raised.as_ref().filter(|_| raised != found) {
                Some(marker) => commit(&mut visit, marker, None).await.map(drop)?,
                None => discard(&mut visit).await,
            }
            Ok(raised)
        };
        let outcome = work.await;
        visit.process.end().await;
        outcome
    }

    async fn read(&self, device: &Device) -> Result<Reading, Failure> {
        let mut visit = self.start(device)?;
        let outcome = self.arrive(&mut visit).await;
        visit.process.end().await;
        outcome
    }

    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure> {
        let mut visit = self.start(device)?;
        let outcome = visit
            .diff(&visit.dialect.relevant(device, running), target)
            .await;
        visit.process.end().await;
        outcome
    }

    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure> {
        let mut visit = self.start(device)?;
        let marker = fence.marker(change.version);
        let work = async {
            if self.arrive(&mut visit).await?.marker.as_ref() == Some(&marker)
                && !change.is_commit()
            {
                return Ok(None);
            }
            let found = lock(&mut visit).await?;
            if !found.as_ref().is_some_and(|found| fence.admits(found)) {
                discard(&mut visit).await;
                return Err(Failure::fenced(device, found.as_ref()));
            }
            commit(
                &mut visit,
                &marker,
                Some(change).filter(|change| change.is_commit()),
            )
            .await
            .map(Some)
        };
        let outcome = work.await;
        visit.process.end().await;
        outcome
    }
}

/// Returns the marker, which no one else can change from here on.
async fn lock(visit: &mut Visit<'_>) -> Result<Option<Marker>, Failure> {
    let dialogue = &visit.dialect.dialogue;
    visit.say(dialogue.lock).await?;
    Ok(visit.read(dialogue.show_locked).await?.marker)
}

/// Commits the marker and any change, gives up the lock, and returns the device's text.
async fn commit(
    visit: &mut Visit<'_>,
    marker: &Marker,
    change: Option<&Change<'_>>,
) -> Result<String, Failure> {
    let dialogue = &visit.dialect.dialogue;
    let nothing = Patch::default();
    let text = match visit
        .try_out(change.map_or(&nothing, |change| change.patch), marker)
        .await
    {
        Ok(text) => text,
        Err(failure) => {
            // With no proof of a commit, reverting could take back someone else's.
            discard(visit).await;
            // A device that refuses a mere marker has said nothing about any config.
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
    // A device may accept a command and not keep it.
    if let Some(change) = change
        && let Err(failure) = visit
            .diff(&text, change.target)
            .await
            .and_then(|left| still_needs(visit.device, &left))
    {
        release(visit, dialogue.revert).await;
        return Err(failure);
    }
    visit.confirm().await?;
    Ok(text)
}

async fn discard(visit: &mut Visit<'_>) {
    release(visit, visit.dialect.dialogue.discard).await;
}

/// Runs these commands and unlocks. Where that fails, the end of the connection or of the trial does the same.
async fn release(visit: &mut Visit<'_>, first: &[&str]) {
    for command in [first, visit.dialect.dialogue.unlock].concat() {
        let _ = visit.say(&[command]).await;
    }
}
