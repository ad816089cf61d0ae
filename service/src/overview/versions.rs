//! Shows a cluster's config versions: what became of each, and what the devices were sent for it.
//! Everything here needs `Inspect`.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use trunkline_domain::{Time, id::ClusterId, marker::Version, queue::Queue};
use trunkline_entities::{
    clusters::versions::{self, Deploy, PublishedVersion, VersionRecord},
    operations::{self, Operation},
};

use crate::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum VersionState {
    Waiting,
    /// It may be on a device.
    Dirty,
    Deployed,
    /// A device refused it, and none has accepted it since.
    Refused,
    /// Its operation was cancelled or has failed, so no config has its changes any more.
    Withdrawn,
}

/// What became of a version.
#[derive(Serialize)]
pub struct VersionOutcome {
    pub(super) cluster: ClusterId,
    pub(super) version: Version,
    pub(super) created_at: Time,
    pub(super) state: VersionState,
    /// True if the version rolls back an earlier version of the same operation.
    undoes: bool,
    /// What a device said when it refused the version. The device may have accepted it later.
    rejection: Option<String>,
    /// The commands that this device was being sent.
    refused_commands: Option<String>,
}

/// A version, with the deploy that carried it.
#[derive(Serialize)]
pub struct CarriedVersion {
    #[serde(flatten)]
    pub(super) outcome: VersionOutcome,
    pub(super) deploy: Option<Deploy>,
    /// True if that deploy carried no other operation's changes, so that all its commands are this
    /// operation's.
    pub(super) is_own_deploy: bool,
}

/// One version in the picture of a queue.
#[derive(Serialize)]
pub struct QueueCell {
    version: Version,
    state: VersionState,
    /// False if the version has been deleted along with its operation.
    is_kept: bool,
    /// How many versions the picture leaves out before this one.
    skipped: Version,
}

/// Returns those of the versions that are still kept, newest first, each with its operation.
pub(super) async fn outcomes(
    context: &Context,
    cluster: &ClusterId,
    queue: &Queue,
    numbers: Vec<Version>,
) -> Result<Vec<(VersionOutcome, Option<Operation>)>> {
    let db = context.db();
    let records = versions::get_many(db, cluster, numbers).await?;
    let publishers: Vec<_> = records
        .iter()
        .flat_map(|record| &record.operation)
        .collect();
    let operations = operations::get_many(db, publishers).await?;
    let failed: Vec<_> = operations
        .iter()
        .filter(|operation| operation.error.is_some())
        .map(|operation| &operation.id)
        .collect();
    let mut of_failed = versions::of_operations(db, failed).await?;
    of_failed.retain(|published| published.cluster == *cluster);
    let with_operation = |record: VersionRecord| {
        let is_publisher =
            |operation: &&Operation| Some(&operation.id) == record.operation.as_ref();
        let operation = operations.iter().find(is_publisher).cloned();
        (outcome(cluster, queue, record, &of_failed), operation)
    };
    Ok(records.into_iter().map(with_operation).collect())
}

/// Adds the deploy that carried a version. `own_versions` are those that its operation published.
pub(super) async fn with_deploy(
    context: &Context,
    outcome: VersionOutcome,
    own_versions: &[Version],
) -> Result<CarriedVersion> {
    let deploy = versions::deploy_of(context.db(), &outcome.cluster, outcome.version).await?;
    let is_own_deploy = deploy.as_ref().is_some_and(|deploy| {
        (deploy.first_version..=deploy.version).all(|version| own_versions.contains(&version))
    });
    Ok(CarriedVersion {
        outcome,
        deploy,
        is_own_deploy,
    })
}

/// Returns the versions around each of the queue's pointers, oldest first.
pub(super) async fn queue_cells(
    context: &Context,
    cluster: &ClusterId,
    queue: &Queue,
) -> Result<Vec<QueueCell>> {
    let shown = near_pointers(queue);
    let outcomes = outcomes(context, cluster, queue, shown.clone()).await?;
    let states: BTreeMap<_, _> = outcomes
        .iter()
        .map(|(outcome, _)| (outcome.version, outcome.state))
        .collect();
    let mut previous = None;
    let cell = |version| QueueCell {
        version,
        state: *states.get(&version).unwrap_or(&position(queue, version)),
        is_kept: states.contains_key(&version),
        skipped: previous
            .replace(version)
            .map_or(0, |last| version - last - 1),
    };
    Ok(shown.into_iter().map(cell).collect())
}

/// `of_failed` has the cluster's versions of the operations that have an error.
fn outcome(
    cluster: &ClusterId,
    queue: &Queue,
    record: VersionRecord,
    of_failed: &[PublishedVersion],
) -> VersionOutcome {
    let first_of_failed = of_failed
        .iter()
        .filter(|published| Some(&published.operation) == record.operation.as_ref())
        .map(|published| published.version)
        .min();
    let is_withdrawn = first_of_failed == Some(record.version);
    let state = match position(queue, record.version) {
        _ if is_withdrawn && record.rejection.is_some() => VersionState::Refused,
        _ if is_withdrawn => VersionState::Withdrawn,
        VersionState::Dirty if record.rejection.is_some() => VersionState::Refused,
        state => state,
    };
    VersionOutcome {
        cluster: cluster.clone(),
        version: record.version,
        created_at: record.created_at,
        state,
        undoes: first_of_failed.is_some() && !is_withdrawn,
        rejection: record.rejection,
        refused_commands: record.refused_commands,
    }
}

/// Returns a version's state as far as the queue alone tells it.
fn position(queue: &Queue, version: Version) -> VersionState {
    if version <= queue.deployed {
        VersionState::Deployed
    } else if queue
        .search
        .is_some_and(|search| search.rejected == version)
    {
        VersionState::Refused
    } else if version <= queue.dirty {
        VersionState::Dirty
    } else {
        VersionState::Waiting
    }
}

fn near_pointers(queue: &Queue) -> Vec<Version> {
    let pointers = [queue.deployed, queue.dirty, queue.last_new]
        .into_iter()
        .chain(queue.search.map(|search| search.rejected));
    let existing = queue.deployed.min(1)..=queue.last_new;
    let near: BTreeSet<_> = pointers
        .flat_map(|pointer| pointer - 1..=pointer + 1)
        .chain(queue.deployed - 3..queue.deployed)
        .filter(|version| existing.contains(version))
        .collect();
    near.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queue_is_drawn_around_its_pointers() {
        let queue = Queue {
            deployed: 2,
            dirty: 40,
            last_new: 500,
            ..Queue::default()
        };
        assert_eq!(near_pointers(&queue), [1, 2, 3, 39, 40, 41, 499, 500]);
    }
}
