//! Tells how far an operation has come, and why it is not done.

use serde_json::Value;
use trunkline_domain::{Time, id::DeviceName, marker::Version};
use trunkline_entities::{
    Result, Store,
    clusters::{
        self, ClusterState,
        missed_changes::{self, Missed},
        versions::{self, Published},
    },
    operations::{
        self, Operation,
        journal::{self, Ending, Failure},
    },
};

use crate::engine::{Engine, direction};

pub struct Progress {
    /// Those that have ended, then those still to come.
    pub steps: Vec<StepProgress>,
    /// One sentence that a tenant may read.
    pub waiting_for: Option<String>,
    /// What a device said about this operation's change, or about the deploy that it waits for. For staff.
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

/// How an unfinished operation's next step stands.
pub struct WaitStatus {
    pub state: StepState,
    pub waiting_for: String,
    /// It waits for a cluster whose deploys are not going out.
    pub blocked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StepState {
    Pending,
    Running,
    Retrying,
    Waiting,
    Held,
    Ended(Ending),
}

pub async fn of_operation(engine: &Engine, operation: &Operation) -> Result<Progress> {
    let tx = engine.store.snapshot().await?;
    let id = &operation.id;
    let operation = &operations::get(&tx, id)
        .await?
        .unwrap_or_else(|| operation.clone());
    let published = versions::of_operation(&tx, id).await?;
    let heads = clusters::of_operation(&tx, id).await?;
    let failures = journal::failures(&tx, id).await?;
    let awaited = awaited(operation, &published, &heads);
    let missed = missed_changes::of_operations(&tx, [id]).await?;
    let absent = awaited_device(operation, &missed, &heads);

    let mut started_at = operation.created_at;
    let mut steps = Vec::new();
    let mut add = |name: &str, state, started_at, finished_at, output| {
        let failures: Vec<_> = failures
            .iter()
            .filter(|failure| failure.step == name)
            .cloned()
            .collect();
        let unfailed = !matches!(
            state,
            StepState::Pending | StepState::Retrying | StepState::Ended(Ending::Failed)
        );
        let attempts =
            failures.iter().map(|failure| failure.count).sum::<i32>() + i32::from(unfailed);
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
        let WaitStatus {
            state,
            waiting_for: sentence,
            ..
        } = standing(operation, next, awaited, absent);
        waiting_for = Some(sentence);
        add(next, state, Some(started_at), None, None);
        let plan = engine
            .registry
            .plan(&operation.workflow, operation.workflow_version)
            .ok();
        for later in plan
            .iter()
            .flat_map(|plan| plan.from(direction(operation), next))
            .skip(1)
        {
            add(later, StepState::Pending, None, None, None);
        }
    }
    let trouble = awaited.and_then(|(_, head)| head.notes.trouble.as_ref());
    let trouble = trouble
        .or(absent.and_then(|(device, head)| head.notes.absent.get(device)?.behind.as_ref()));
    let rejection = published
        .iter()
        .find_map(|version| version.rejection.clone());
    let device_error = trouble
        .map(|trouble| format!("{}: {}", trouble.device, trouble.message))
        .or(rejection);
    let mut pending_devices: Vec<_> = missed.iter().map(|it| it.device.clone()).collect();
    pending_devices.dedup();
    Ok(Progress {
        steps,
        waiting_for,
        device_error,
        pending_devices,
    })
}

/// For a list, in three statements. An operation that is done has none.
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
    let heads = clusters::all(db).await?;
    let stand = |operation: &Operation| {
        let absent = awaited_device(operation, &missed, &heads);
        Some(standing(
            operation,
            operation.next_step.as_ref()?,
            awaited(operation, &published, &heads),
            absent,
        ))
    };
    Ok(operations.iter().map(stand).collect())
}

fn standing(
    operation: &Operation,
    next: &str,
    awaited: Option<(Version, &ClusterState)>,
    absent: Option<(&DeviceName, &ClusterState)>,
) -> WaitStatus {
    if let Some((device, head)) = absent {
        let waiting_for = format!("{device} to get this change: {}", absence(device, head));
        return WaitStatus {
            state: StepState::Waiting,
            waiting_for,
            blocked: true,
        };
    }
    let (state, waiting_for) = match awaited {
        Some((version, head)) => {
            let state = if head.holds(version) {
                StepState::Held
            } else {
                StepState::Waiting
            };
            (
                state,
                format!(
                    "version {version} on {}: {}",
                    head.id,
                    obstacle(version, head)
                ),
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
        blocked: awaited.is_some_and(|(_, head)| head.is_stuck()),
    }
}

/// The undeployed version that says most about a parked operation's wait: one on a cluster that is stuck.
fn awaited<'a>(
    operation: &Operation,
    published: &[Published],
    heads: &'a [ClusterState],
) -> Option<(Version, &'a ClusterState)> {
    let on_cluster = |version: &Published| {
        Some((
            version.version,
            heads.iter().find(|head| head.id == version.cluster)?,
        ))
    };
    let own = published
        .iter()
        .filter(|version| version.operation == operation.id && operation.due_at.is_none());
    let undeployed = own
        .filter(|version| !version.deployed)
        .filter_map(on_cluster);
    undeployed.max_by_key(|(_, head)| (head.is_stuck(), head.lease_holder().is_none()))
}

/// A device that deploys skip, and that a parked operation waits for.
fn awaited_device<'a>(
    operation: &Operation,
    missed: &'a [Missed],
    heads: &'a [ClusterState],
) -> Option<(&'a DeviceName, &'a ClusterState)> {
    let own = missed
        .iter()
        .find(|it| it.awaited && it.operation == operation.id && operation.error.is_none())?;
    Some((
        &own.device,
        heads
            .iter()
            .find(|head| head.notes.absent.contains_key(&own.device))?,
    ))
}

fn absence(device: &DeviceName, head: &ClusterState) -> String {
    let absence = &head.notes.absent[device];
    match &absence.behind {
        Some(trouble) if trouble.rejected => "it is back, and refuses its config".to_owned(),
        Some(trouble) => format!(
            "it has been unreachable for {}",
            elapsed(trouble.since, head)
        ),
        None if absence.back_at.is_some() => {
            "it is back in service, and has yet to catch up".to_owned()
        }
        None => "it is out of service".to_owned(),
    }
}

fn elapsed(since: Time, head: &ClusterState) -> String {
    match (head.now - since).num_seconds().max(0) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    }
}

fn obstacle(version: Version, head: &ClusterState) -> String {
    let since = |time| elapsed(time, head);
    let agent_is_gone = head.lease_holder().is_none()
        && head
            .notes
            .retry_at
            .is_none_or(|due| (head.now - due).num_seconds() > 5);
    match (
        &head.notes.trouble,
        head.queue.blamed(),
        head.last_contact_at,
    ) {
        _ if !head.notes.strange_markers.is_empty() => {
            "the cluster is paused until NetInfra accepts its devices' markers".to_owned()
        }
        _ if head.notes.mirror.is_some() => {
            "a config file feeds the cluster, and does not say the same yet".to_owned()
        }
        _ if head.paused => "the cluster is paused".to_owned(),
        (_, _, None) => "no agent has called yet".to_owned(),
        (_, _, Some(contact)) if agent_is_gone => {
            format!("no agent has called for {}", since(contact))
        }
        (Some(trouble), ..) if !trouble.rejected => {
            format!(
                "{} unreachable for {}",
                trouble.device,
                since(trouble.since)
            )
        }
        (Some(trouble), ..) if head.holds(version) => {
            format!(
                "{} refuses it, so it is held until a person retries or cancels",
                trouble.device
            )
        }
        (_, Some(blamed), _) if blamed != version => {
            format!("it is behind version {blamed}, which a device refuses")
        }
        (Some(trouble), ..) => format!(
            "{} has been refusing commits for {}",
            trouble.device,
            since(trouble.since)
        ),
        _ if version <= head.queue.dirty => "the agent is applying it".to_owned(),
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
