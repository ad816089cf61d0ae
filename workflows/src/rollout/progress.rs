//! Tells how far an operation has come, and why it is not done.

use serde_json::Value;
use trunkline_domain::{Time, id::DeviceName, marker::Version};
use trunkline_entities::{
    Result, Store,
    clusters::{
        self, ClusterState,
        missed_changes::{self, MissedChange},
        versions::{self, PublishedVersion},
    },
    operations::{
        self, Operation,
        journal::{self, Failure, StepOutcome},
    },
};

use crate::engine::{Direction, Engine};

pub struct Progress {
    /// The steps that have ended, followed by those still to come.
    pub steps: Vec<StepProgress>,
    /// What the operation waits for, in words that a tenant may read.
    pub waiting_for: Option<String>,
    /// A device's error about this operation's change, or about the deploy that the operation waits
    /// for. Only staff may see it.
    pub device_error: Option<String>,
    /// The devices that deploys skip, and that do not have the change yet.
    pub pending_devices: Vec<DeviceName>,
}

pub struct StepProgress {
    pub name: String,
    pub state: StepState,
    pub attempts: i32,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub output: Option<Value>,
    pub failures: Vec<Failure>,
}

/// The state of an unfinished operation's next step, and what that step waits for.
pub struct WaitStatus {
    pub state: StepState,
    pub waiting_for: String,
    /// Whether the operation waits for a skipped device, or for a cluster whose deploys are stuck.
    pub blocked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepState {
    Pending,
    Running,
    Retrying,
    Waiting,
    Held,
    Ended(StepOutcome),
}

/// Returns the operation's progress, read from one snapshot of the database.
pub async fn of_operation(engine: &Engine, operation: &Operation) -> Result<Progress> {
    let tx = engine.store.snapshot().await?;
    let id = &operation.id;
    let operation = &operations::get(&tx, id)
        .await?
        .unwrap_or_else(|| operation.clone());
    let published = versions::of_operation(&tx, id).await?;
    let cluster_states = clusters::of_operation(&tx, id).await?;
    let failures = journal::failures(&tx, id).await?;
    let awaited = awaited_version(operation, &published, &cluster_states);
    let missed = missed_changes::of_operations(&tx, [id]).await?;
    let absent = awaited_device(operation, &missed, &cluster_states);

    let mut started_at = operation.created_at;
    let mut steps = Vec::new();
    let mut add = |name: &str, state, started_at, finished_at, output| {
        let failures: Vec<_> = failures
            .iter()
            .filter(|failure| failure.step == name)
            .cloned()
            .collect();
        let has_attempt_without_failure = !matches!(
            state,
            StepState::Pending | StepState::Retrying | StepState::Ended(StepOutcome::Failed)
        );
        let attempts = failures.iter().map(|failure| failure.count).sum::<i32>()
            + i32::from(has_attempt_without_failure);
        steps.push(StepProgress {
            name: name.to_owned(),
            state,
            attempts,
            started_at,
            finished_at,
            output,
            failures,
        });
    };
    for (entry, finished_at) in journal::entries(&tx, id).await? {
        add(
            &entry.name,
            StepState::Ended(entry.state),
            Some(started_at),
            Some(finished_at),
            entry.output,
        );
        started_at = finished_at;
    }
    let mut waiting_for = None;
    if let Some(next) = &operation.next_step {
        let status = wait_status(operation, next, awaited, absent);
        waiting_for = Some(status.waiting_for);
        add(next, status.state, Some(started_at), None, None);
        let plan = engine
            .registry
            .plan(&operation.workflow, operation.workflow_version)
            .ok();
        for later in plan
            .iter()
            .flat_map(|plan| plan.steps_from(Direction::of(operation), next))
            .skip(1)
        {
            add(later, StepState::Pending, None, None, None);
        }
    }
    let failure = awaited.and_then(|(_, cluster)| cluster.notes.last_failure.as_ref());
    let failure = failure
        .or(absent.and_then(|(device, cluster)| cluster.notes.absent.get(device)?.behind.as_ref()));
    let failure = failure.map(|failure| format!("{}: {}", failure.device, failure.message));
    // An operation that rolls back may wait behind another's refusal, but its own is the cause of
    // its failure. A refusal that the device has since got over is no error any more.
    let device_error = if operation.error.is_some() {
        let mut rejections = published.iter().map(|version| version.rejection.clone());
        rejections.find_map(|rejection| rejection).or(failure)
    } else {
        failure
    };
    let mut pending_devices: Vec<_> = missed.iter().map(|missed| missed.device.clone()).collect();
    pending_devices.dedup();
    Ok(Progress {
        steps,
        waiting_for,
        device_error,
        pending_devices,
    })
}

/// Returns the status of each operation in order, or `None` for one that is done. It takes three
/// queries however long the list is.
pub async fn wait_statuses(
    store: &Store,
    operations: &[Operation],
) -> Result<Vec<Option<WaitStatus>>> {
    let db = store.db();
    let unfinished = operations.iter().filter(|operation| !operation.is_done());
    let unfinished: Vec<_> = unfinished.map(|operation| &operation.id).collect();
    if unfinished.is_empty() {
        return Ok(operations.iter().map(|_| None).collect());
    }
    let published = versions::of_operations(db, unfinished.clone()).await?;
    let missed = missed_changes::of_operations(db, unfinished).await?;
    let cluster_states = clusters::all(db).await?;
    let status_of = |operation: &Operation| {
        let absent = awaited_device(operation, &missed, &cluster_states);
        Some(wait_status(
            operation,
            operation.next_step.as_ref()?,
            awaited_version(operation, &published, &cluster_states),
            absent,
        ))
    };
    Ok(operations.iter().map(status_of).collect())
}

fn wait_status(
    operation: &Operation,
    next: &str,
    awaited: Option<(Version, &ClusterState)>,
    absent: Option<(&DeviceName, &ClusterState)>,
) -> WaitStatus {
    if let Some((device, cluster)) = absent {
        let waiting_for = format!(
            "{device} to get this change: {}",
            describe_absence(device, cluster)
        );
        return WaitStatus {
            state: StepState::Waiting,
            waiting_for,
            blocked: true,
        };
    }
    let (state, waiting_for) = match awaited {
        Some((version, cluster)) => {
            let state = if cluster.is_held(version) {
                StepState::Held
            } else {
                StepState::Waiting
            };
            let reason = describe_obstacle(version, cluster);
            (
                state,
                format!("version {version} on {}: {reason}", cluster.id),
            )
        }
        None if operation.failures > 0 => (
            StepState::Retrying,
            format!(
                "another try of {next}, whose last {} failed",
                tries(operation.failures)
            ),
        ),
        None => (StepState::Running, format!("a worker to run {next}")),
    };
    WaitStatus {
        state,
        waiting_for,
        blocked: awaited.is_some_and(|(_, cluster)| cluster.is_stuck()),
    }
}

/// Returns the undeployed version that best explains a parked operation's wait. It prefers one on a
/// stuck cluster, and then one on a cluster without an agent.
fn awaited_version<'a>(
    operation: &Operation,
    published: &[PublishedVersion],
    cluster_states: &'a [ClusterState],
) -> Option<(Version, &'a ClusterState)> {
    let on_cluster = |version: &PublishedVersion| {
        Some((
            version.version,
            cluster_states
                .iter()
                .find(|cluster| cluster.id == version.cluster)?,
        ))
    };
    let own = published
        .iter()
        .filter(|version| version.operation == operation.id && operation.due_at.is_none());
    let undeployed = own
        .filter(|version| !version.deployed)
        .filter_map(on_cluster);
    undeployed.max_by_key(|(_, cluster)| (cluster.is_stuck(), cluster.lease_holder().is_none()))
}

/// Returns a skipped device that the operation waits for, with the device's cluster.
fn awaited_device<'a>(
    operation: &Operation,
    missed: &'a [MissedChange],
    cluster_states: &'a [ClusterState],
) -> Option<(&'a DeviceName, &'a ClusterState)> {
    let own = missed.iter().find(|missed| {
        missed.awaited && missed.operation == operation.id && operation.error.is_none()
    })?;
    Some((
        &own.device,
        cluster_states
            .iter()
            .find(|cluster| cluster.notes.absent.contains_key(&own.device))?,
    ))
}

fn describe_absence(device: &DeviceName, cluster: &ClusterState) -> String {
    let absence = &cluster.notes.absent[device];
    match &absence.behind {
        Some(failure) if failure.rejected => "it is back, and refuses its config".to_owned(),
        Some(failure) => format!(
            "it has been unreachable for {}",
            elapsed(failure.since, cluster)
        ),
        None if absence.back_at.is_some() => {
            "it is back in service, and has yet to catch up".to_owned()
        }
        None => "it is out of service".to_owned(),
    }
}

fn elapsed(since: Time, cluster: &ClusterState) -> String {
    match (cluster.now - since).num_seconds().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

/// Explains why a version is not deployed yet.
fn describe_obstacle(version: Version, cluster: &ClusterState) -> String {
    let since = |time| elapsed(time, cluster);
    let agent_is_gone = cluster.lease_holder().is_none()
        && cluster
            .notes
            .retry_at
            .is_none_or(|due| (cluster.now - due).num_seconds() > 5);
    match (
        &cluster.notes.last_failure,
        cluster.queue.blamed(),
        cluster.last_contact_at,
    ) {
        _ if !cluster.notes.strange_markers.is_empty() => {
            "the cluster is paused until NetInfra accepts its devices' markers".to_owned()
        }
        _ if cluster.notes.mirror.is_some() => {
            "a config file feeds the cluster, and does not say the same yet".to_owned()
        }
        _ if cluster.paused => "the cluster is paused".to_owned(),
        (_, _, None) => "no agent has called yet".to_owned(),
        (_, _, Some(contact)) if agent_is_gone => {
            format!("no agent has called for {}", since(contact))
        }
        (Some(failure), ..) if !failure.rejected => {
            format!(
                "{} unreachable for {}",
                failure.device,
                since(failure.since)
            )
        }
        (Some(failure), ..) if cluster.is_held(version) => {
            format!(
                "{} refuses it, so it is held. The agent keeps trying, and deploys it as soon as the \
                 device accepts it, unless someone cancels it",
                failure.device
            )
        }
        (_, Some(blamed), _) if blamed != version => {
            format!("it is behind version {blamed}, which a device refuses")
        }
        (Some(failure), ..) => format!(
            "{} has been refusing commits for {}",
            failure.device,
            since(failure.since)
        ),
        _ if version <= cluster.queue.dirty => "the agent is applying it".to_owned(),
        _ => "it goes out with the agent's next commit".to_owned(),
    }
}

fn tries(count: i32) -> String {
    if count == 1 {
        "try".to_owned()
    } else {
        format!("{count} tries")
    }
}
