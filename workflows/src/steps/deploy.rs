//! The steps that publish a change and wait for the devices, and the steps that roll it back.

use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    compile::{self, PieceChange},
    pool::{PoolKind, PortMark},
    resource::{Change, Footprint, Kind, Resources},
};
use trunkline_entities::{
    Result,
    clusters::{
        self, missed_changes,
        versions::{self, Draft, PublishedVersion},
    },
    resources::{pools, port_marks},
};

use super::{missed, validate::related, values_as_json};
use crate::engine::{Batch, Direction, Step, signals::Topic};

/// Publishes a version on each cluster whose config changes. The pool values that the resource
/// gives up go to Limbo.
pub async fn compile_config(batch: Batch<'_, Change>) -> Result<()> {
    let mut diffs = Vec::new();
    for (step, change) in &batch.members {
        // Only an attachment depends on more than its own resource.
        let related =
            if change.resource().kind() == Kind::RoutingInstance || change.may_move_attachments() {
                related(&batch.tx, change).await?
            } else {
                Resources::new()
            };
        diffs.push((step.operation.clone(), compile::diff(change, &related)));
    }
    let mut drafts = Vec::new();
    for (operation, diff) in &diffs {
        for changes in diff.chunk_by(|a, b| a.cluster == b.cluster) {
            drafts.push(Draft {
                operation,
                cluster: &changes[0].cluster,
                changes,
            });
        }
    }
    let all_published = versions::publish(&batch.tx, &drafts).await?;

    for ((step, change), (_, diff)) in batch.members.into_iter().zip(&diffs) {
        let published = own(step, &all_published);
        wake_agents(step, &published);
        let gave_up = change.values_lost();
        pools::move_to_limbo(&step.tx, &gave_up, &step.operation).await?;
        let changes: Value = diff.iter().map(PieceChange::redacted).collect();
        step.output(
            json!({"versions": versions_as_json(&published), "changes": changes, "gaveUp": values_as_json(&gave_up)}),
        );
        // These versions are uncommitted, so `await_deploy` knows without a query that they are not
        // deployed. On a mirrored cluster it must query, because the config file's own orders do
        // not wait.
        step.versions = Some(published).filter(|all| all.iter().all(|it| !it.mirrored));
    }
    Ok(())
}

/// Parks until the operation's versions are deployed, and refuses if one of them is blamed. Each
/// transaction reads the clusters' pointers afresh, so an agent's report is not missed if it
/// arrives before the step parks.
pub async fn await_deploy(batch: Batch<'_, Change>) -> Result<()> {
    let unread = batch
        .members
        .iter()
        .filter(|(step, _)| step.versions.is_none());
    let unread = Vec::from_iter(unread.map(|(step, _)| &step.operation));
    let stored = versions::of_operations(&batch.tx, unread).await?;
    if batch.members.len() > 1 && stored.iter().any(|version| version.has_absent_devices) {
        // Each member would otherwise lock its own cluster, out of the lock order.
        clusters::lock_many(&batch.tx, stored.iter().map(|version| &version.cluster)).await?;
    }
    for (step, change) in batch.members {
        let published = step.versions.take().unwrap_or_else(|| own(step, &stored));
        await_versions(step, change, &published).await?;
    }
    Ok(())
}

async fn await_versions(
    step: &mut Step,
    change: &Change,
    published: &[PublishedVersion],
) -> Result<()> {
    if let Some(blamed) = published.iter().find(|version| version.to_roll_back) {
        let message = format!(
            "A device of {} refused this change, so it was rolled back. Support can see why.",
            blamed.cluster
        );
        return Err(Refusal::new(Reason::DeviceRejected, message).into());
    }
    if published
        .iter()
        .any(|version| !version.deployed && !version.from_file)
    {
        step.park();
        return Ok(());
    }
    missed::record_or_wait(step, change, published).await
}

/// Frees the operation's Limbo values, which every device in service has dropped by this point. A
/// value stays in Limbo if a device that deploys skip may still carry it.
pub async fn release_limbo(batch: Batch<'_, Change>) -> Result<()> {
    let mut with_values = Vec::new();
    for (step, change) in batch.members {
        let values = if step.direction == Direction::Forward {
            update_port_marks(step, change).await?;
            change.values_lost()
        } else {
            change.values_gained()
        };
        if !values.is_empty() {
            with_values.push(step.operation.clone());
        }
    }
    if with_values.is_empty() {
        return Ok(());
    }
    pools::release_limbo(&batch.tx, &with_values).await
}

/// Withdraws the operation's changes, and publishes an empty version after them. Once that version
/// is deployed, no device in service has the changes.
pub async fn withdraw_config(step: &mut Step, change: &mut Change) -> Result<()> {
    let withdrawn = versions::of_operation(&step.tx, &step.operation).await?;
    let mut published = Vec::new();
    let cluster_ids = withdrawn.iter().map(|version| &version.cluster);
    for mut cluster_state in clusters::lock_many(&step.tx, cluster_ids).await? {
        // A takeover may have moved the version since it was read, but only to a later place in
        // the queue.
        let is_under_test = withdrawn.iter().any(|own| {
            own.cluster == cluster_state.id && cluster_state.queue.is_under_test(own.version)
        });
        if is_under_test {
            cluster_state.forget_failures();
            clusters::save(&step.tx, &cluster_state).await?;
        }
        let empty = Draft {
            operation: &step.operation,
            cluster: &cluster_state.id,
            changes: &[],
        };
        published.extend(versions::publish(&step.tx, &[empty]).await?);
    }
    wake_agents(step, &published);
    missed_changes::forget_operation(&step.tx, &step.operation).await?;
    versions::withdraw(&step.tx, &step.operation).await?;
    pools::restore_from_limbo(&step.tx, &step.operation).await?;
    let gave_up = change.values_gained();
    pools::move_to_limbo(&step.tx, &gave_up, &step.operation).await?;
    step.output(
        json!({"versions": versions_as_json(&published), "gaveUp": values_as_json(&gave_up)}),
    );
    Ok(())
}

/// Parks until the rollback's versions are deployed. It does not wait for a mirrored cluster, whose
/// devices have the file's config and never got the change.
pub async fn await_rollback(step: &mut Step, change: &mut Change) -> Result<()> {
    let published = versions::of_operation(&step.tx, &step.operation).await?;
    if published
        .iter()
        .any(|version| !version.deployed && !version.mirrored)
    {
        step.park();
        return Ok(());
    }
    missed::record_or_wait(step, change, &published).await
}

/// Marks the ports that a trunk gives up. This happens in the commit that frees them, so that no
/// port is allocated again before it is marked.
async fn update_port_marks(step: &Step, change: &Change) -> Result<()> {
    let ports = |footprint: Footprint| -> Vec<_> {
        footprint
            .values
            .into_iter()
            .filter(|value| value.pool.kind == PoolKind::Port)
            .map(|port| port.value)
            .collect()
    };
    let taken = ports(change.gained());
    if !taken.is_empty() {
        // An organization may get its own cabled port back. The fibre is then in use again, so the
        // mark goes.
        port_marks::clear(&step.tx, &taken, PortMark::Cabled).await?;
    }
    // A partner's joint is in no pool, and goes on serving its other trunks.
    let freed = ports(change.lost());
    if freed.is_empty() {
        return Ok(());
    }
    let trunk = change.resource();
    let note = format!("Given up by {trunk}.");
    if let Change::Rewire {
        old_ports_broken: true,
        ..
    } = change
    {
        port_marks::set(&step.tx, &freed, PortMark::Broken, &note).await?;
    }
    let inventory = step.store.require_inventory(&step.tx).await?;
    // A trunk that held ports for a move may give up ports of two clusters.
    let mut to_unplug = change.lost();
    to_unplug.values.retain(|value| {
        let mut clusters = inventory.clusters();
        clusters.any(|it| it.confirm_unplug && it.id.as_str() == value.pool.scope)
    });
    let to_unplug = ports(to_unplug);
    if !to_unplug.is_empty() {
        port_marks::set_cabled(&step.tx, to_unplug, &trunk.organization_id, &note).await?;
    }
    Ok(())
}

/// Picks out the versions of the step's own operation.
fn own(step: &Step, versions: &[PublishedVersion]) -> Vec<PublishedVersion> {
    let own = versions.iter().filter(|it| it.operation == step.operation);
    own.cloned().collect()
}

fn wake_agents(step: &mut Step, published: &[PublishedVersion]) {
    for version in published {
        step.signal(Topic::cluster(&version.cluster));
    }
}

fn versions_as_json(published: &[PublishedVersion]) -> Value {
    published
        .iter()
        .map(|own| json!({"clusterId": own.cluster, "version": own.version.to_string()}))
        .collect()
}
