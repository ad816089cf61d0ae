//! One cluster's loop: deploy each revision of the file, and check for drift in between.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use tokio::{
    sync::watch::{Receiver, Sender},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use trunkline_device::{Failure, FailureKind};
use trunkline_domain::{id::ClusterId, listed, marker::Epoch};

use super::{FileAgent, Keeper, Revision, Setback};

pub type Standings = BTreeMap<ClusterId, Standing>;

/// What became of a revision on a cluster.
#[derive(Clone)]
pub struct Standing {
    pub revision: Revision,
    /// Set once this agent has held the devices.
    pub epoch: Option<Epoch>,
    pub state: State,
}

#[derive(Clone, PartialEq)]
pub enum State {
    Deployed,
    /// With hand edits that were left in place, on these devices.
    Drifted(String),
    Failed(String),
    /// The cluster is the API's.
    Released(String),
}

#[tracing::instrument(name = "cluster", skip_all, fields(cluster = %keeper.cluster))]
pub async fn run(
    agent: Arc<FileAgent>,
    mut keeper: Keeper,
    mut revisions: Receiver<Option<Revision>>,
    standings: Sender<Standings>,
    stop: CancellationToken,
) {
    let deployed =
        metrics::gauge!("trunkline_agent_file_deployed", "cluster" => keeper.cluster.to_string());
    let (mut last_good, mut state, mut failures): (Option<Revision>, _, u32) =
        (None, State::Deployed, 0);
    while !stop.is_cancelled() {
        let Some(revision) = revisions.borrow_and_update().clone() else {
            return;
        };
        let before = state.clone();
        let mut pause = Some(agent.drift_interval);
        if !matches!(state, State::Released(_)) {
            // A deploy is never dropped half-way.
            let outcome = keeper
                .deploy(&agent.devices, &revision, &agent.skipped)
                .await;
            failures = if outcome.is_ok() {
                0
            } else {
                failures.saturating_add(1)
            };
            state = match outcome {
                Ok(done) => {
                    last_good = Some(revision.clone());
                    let left: Vec<_> = done
                        .drift
                        .iter()
                        .filter(|(_, found)| !found.repaired)
                        .map(|(device, _)| device)
                        .collect();
                    if left.is_empty() {
                        State::Deployed
                    } else {
                        State::Drifted(listed(left))
                    }
                }
                Err(setback @ Setback::Released) => State::Released(setback.to_string()),
                Err(Setback::Device(
                    failure @ Failure {
                        kind: FailureKind::Fenced,
                        ..
                    },
                )) if keeper.yields_to_api() => State::Released(failure.to_string()),
                Err(Setback::Device(
                    failure @ Failure {
                        kind: FailureKind::Fenced,
                        ..
                    },
                )) => {
                    // Two agents that each took the devices back at once would never stop.
                    pause = None;
                    State::Failed(format!(
                        "{failure} Another agent has taken over, so this one waits for the file to change."
                    ))
                }
                Err(
                    setback @ (Setback::Device(Failure {
                        kind: FailureKind::Rejected,
                        ..
                    })
                    | Setback::Protected(_)),
                ) => {
                    // Otherwise a router that restarts would stay empty until the file is mended.
                    if let Some(good) = &last_good {
                        let _ = keeper.deploy(&agent.devices, good, &agent.skipped).await;
                    }
                    State::Failed(setback.to_string())
                }
                Err(setback) => {
                    pause = Some(
                        (Duration::from_millis(250) * 2u32.pow(failures.min(10)))
                            .min(agent.drift_interval),
                    );
                    State::Failed(setback.to_string())
                }
            };
        }
        let trouble = match &state {
            State::Failed(cause) => Some(cause),
            State::Released(cause) if !keeper.yields_to_api() => Some(cause),
            _ => None,
        };
        if let Some(cause) = trouble.filter(|_| state != before) {
            tracing::error!("the file is not deployed: {cause}");
        }
        deployed.set(u8::from(trouble.is_none()));
        let standing = Standing {
            revision,
            epoch: keeper.epoch(),
            state: state.clone(),
        };
        standings.send_if_modified(|all| {
            all.insert(keeper.cluster.clone(), standing.clone())
                .is_none_or(|old| !old.is_like(&standing))
        });

        tokio::select! {
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            changed = revisions.changed() => if changed.is_err() { return },
            () = stop.cancelled() => {}
        }
    }
}

impl Standing {
    fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.revision, &other.revision)
            && self.epoch == other.epoch
            && self.state == other.state
    }
}
