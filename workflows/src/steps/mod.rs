//! The steps that resource workflows are made of.

pub mod allocate;
pub mod allocator;
mod deploy;
mod diversity;
mod finish;
mod missed;
pub mod pins;
pub mod quota;
pub mod schedule;
pub mod validate;

use std::collections::BTreeSet;

use serde_json::json;
use trunkline_domain::{
    pool::{PoolKind, PoolValue},
    resource::{Change, Trunk},
};
use trunkline_entities::{Result, clusters, resources::pools};

use crate::engine::{Step, Version, Workflow};

impl Workflow<Change> {
    /// Starts a resource's workflow, whose first step is `validate`.
    pub(crate) fn of_resource(name: &'static str, version: Version) -> Self {
        Self::new(name, version, finish::restore).step("validate", validate::validate)
    }

    /// Adds the steps that publish the change, wait for the devices and free what the resource gave
    /// up.
    pub(crate) fn deploy(self) -> Self {
        // Undoing `compile_config` takes three steps, which run from the bottom up: withdraw the
        // change, wait until the devices have dropped it, and only then free its values.
        self.step("compile_config", deploy::compile_config)
            .undone_by("release_limbo", deploy::release_limbo)
            .undone_by("await_rollback", deploy::await_rollback)
            .undone_by("withdraw_config", deploy::withdraw_config)
            .step("await_deploy", deploy::await_deploy)
            .point_of_no_return()
            .step("release_limbo", deploy::release_limbo)
    }

    pub(crate) fn finish(self) -> Self {
        self.step("finish", finish::finish)
    }
}

/// Frees the pool values of the given kinds that the change took and never published. Published
/// values go through Limbo instead.
async fn free_unpublished(step: &Step, change: &Change, kinds: &[PoolKind]) -> Result<()> {
    for part in change.all() {
        let values: Vec<_> = part
            .gained()
            .values
            .into_iter()
            .filter(|value| kinds.contains(&value.pool.kind))
            .collect();
        pools::free_unpublished(&step.tx, &values, &part.resource().id).await?;
    }
    Ok(())
}

/// Locks both clusters of a trunk that moves between them. `compile_config` will lock the old
/// cluster too, and that one may come first in the lock order.
async fn lock_both_clusters(step: &Step, change: &Change) -> Result<()> {
    let resources = [change.before(), change.after()].into_iter().flatten();
    let placements = resources
        .filter_map(|it| it.spec.trunk())
        .flat_map(Trunk::placements);
    let cluster_ids: BTreeSet<_> = placements.map(|placement| &placement.cluster).collect();
    if cluster_ids.len() > 1 {
        clusters::lock_many(&step.tx, cluster_ids).await?;
    }
    Ok(())
}

/// Formats pool values for a step's output.
fn values_as_json<'a>(values: impl IntoIterator<Item = &'a PoolValue>) -> serde_json::Value {
    values
        .into_iter()
        .map(|value| json!({"kind": value.pool.kind, "scope": value.pool.scope, "value": value.value}))
        .collect()
}
