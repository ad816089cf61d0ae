//! The loop that serves one cluster from a config file: deploy each revision, and check for drift
//! in between.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch::{Receiver, Sender},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use trunkline_device::{Failure, FailureKind};
use trunkline_domain::listed;

use super::{
    FileAgent,
    deployer::Deployer,
    error::DeployError,
    status::{ClusterStatus, State, Statuses},
    watch::Revision,
};
use crate::deploy::Applied;

/// The delay after a failure is this, doubled for each consecutive failure.
const BASE_RETRY_DELAY: Duration = Duration::from_millis(250);

#[tracing::instrument(name = "cluster", skip_all, fields(cluster = %deployer.cluster))]
pub async fn run(
    agent: Arc<FileAgent>,
    mut deployer: Deployer,
    mut revisions: Receiver<Option<Revision>>,
    statuses: Sender<Statuses>,
    stop: CancellationToken,
) {
    let deployed_gauge =
        metrics::gauge!("trunkline_agent_file_deployed", "cluster" => deployer.cluster.to_string());
    let mut last_good: Option<Revision> = None;
    let mut state = State::Deployed;
    let mut consecutive_failures: u32 = 0;
    while !stop.is_cancelled() {
        let Some(revision) = revisions.borrow_and_update().clone() else {
            return;
        };
        let previous_state = state.clone();
        // With `None`, only a new revision starts the next round.
        let mut pause = Some(agent.drift_interval);
        if !state.is_released() {
            // Neither `stop` nor a new revision interrupts this, so no deploy is dropped half-way.
            let result = deployer
                .deploy(&agent.devices, &revision, &agent.skipped)
                .await;
            consecutive_failures = if result.is_ok() {
                0
            } else {
                consecutive_failures.saturating_add(1)
            };
            state = match result {
                Ok(applied) => {
                    last_good = Some(revision.clone());
                    state_after(&applied)
                }
                Err(error @ DeployError::Released) => State::Released(error.to_string()),
                Err(DeployError::Device(failure)) if failure.kind == FailureKind::Fenced => {
                    if deployer.yields_to_api() {
                        State::Released(failure.to_string())
                    } else {
                        // If two agents each took the devices back at once, they would never stop.
                        pause = None;
                        State::Failed(format!(
                            "{failure} Another agent has taken over, so this one waits for the file to change."
                        ))
                    }
                }
                Err(error) if is_refusal(&error) => {
                    // The agent keeps deploying the last good revision. Otherwise a router that
                    // restarts would stay empty until someone fixes the file.
                    if let Some(good) = &last_good {
                        let _ = deployer.deploy(&agent.devices, good, &agent.skipped).await;
                    }
                    State::Failed(error.to_string())
                }
                Err(error) => {
                    let backoff = BASE_RETRY_DELAY * 2u32.pow(consecutive_failures.min(10));
                    pause = Some(backoff.min(agent.drift_interval));
                    State::Failed(error.to_string())
                }
            };
        }
        let error = match &state {
            State::Failed(cause) => Some(cause),
            State::Released(cause) if !deployer.yields_to_api() => Some(cause),
            _ => None,
        };
        if let Some(cause) = error
            && state != previous_state
        {
            tracing::error!("the file is not deployed: {cause}");
        }
        deployed_gauge.set(u8::from(error.is_none()));
        let status = ClusterStatus {
            revision,
            epoch: deployer.epoch(),
            state: state.clone(),
        };
        statuses.send_if_modified(|statuses| {
            let previous = statuses.insert(deployer.cluster.clone(), status.clone());
            previous.as_ref() != Some(&status)
        });

        tokio::select! {
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            changed = revisions.changed() => if changed.is_err() { return },
            () = stop.cancelled() => {}
        }
    }
}

fn state_after(applied: &Applied) -> State {
    let drifted_devices: Vec<_> = applied
        .drift
        .iter()
        .filter(|(_, drift)| !drift.repaired)
        .map(|(device, _)| device)
        .collect();
    if drifted_devices.is_empty() {
        State::Deployed
    } else {
        State::Drifted(listed(drifted_devices))
    }
}

/// Whether a device or the deletion protection refused the revision's content.
fn is_refusal(error: &DeployError) -> bool {
    matches!(
        error,
        DeployError::Protected(_)
            | DeployError::Device(Failure {
                kind: FailureKind::Rejected,
                ..
            })
    )
}
