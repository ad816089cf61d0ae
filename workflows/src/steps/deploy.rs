//! Publishing a change, waiting for the devices, and the way back.

use serde_json::{Value, json};
use trunkline_domain::{
    Reason, Refusal,
    compile::{self, PieceChange},
    id::ClusterId,
    pool::{PoolKind, PortMark},
    resource::{Change, Footprint, Kind, Resources},
};
use trunkline_entities::{
    Result,
    clusters::{
        self, missed_changes,
        versions::{self, Published},
    },
    resources::{pools, port_marks},
};

use super::{missed, shown, validate::related};
use crate::engine::{Direction, Step, signals::Topic};

/// Publishes a version on each cluster whose config changes. What the resource gives up goes to Limbo.
pub async fn compile_config(step: &mut Step, change: &mut Change) -> Result<()> {
    // Only an attachment depends on more than its own resource.
    let attachments =
        change.resource().kind() == Kind::RoutingInstance || change.takes_attachments_along();
    let related = if attachments {
        related(&step.tx, change).await?
    } else {
        Resources::new()
    };
    let changes = compile::diff(change, &related);
    let mut published = Vec::new();
    for on_cluster in changes.chunk_by(|a, b| a.cluster == b.cluster) {
        published.push(publish(step, &on_cluster[0].cluster, on_cluster).await?);
    }
    // No agent can have seen them yet. Whether a mirrored cluster's must wait takes a look.
    step.versions = published
        .iter()
        .all(|version| !version.mirrored)
        .then(|| published.clone());
    let gave_up = change.values_lost();
    pools::give_up(&step.tx, &gave_up, &step.operation).await?;
    let changes: Value = changes.iter().map(PieceChange::redacted).collect();
    step.output(
        json!({"versions": listed(&published), "changes": changes, "gaveUp": shown(&gave_up)}),
    );
    Ok(())
}

/// Reads the pointers afresh in each transaction, so it does not matter whether the agent's report comes before the parking.
pub async fn await_deploy(step: &mut Step, change: &mut Change) -> Result<()> {
    let published = own_versions(step).await?;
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
    missed::settle(step, change, &published).await
}

/// Every device in service has dropped the values by now. One that deploys skip keeps in Limbo those that it may carry.
pub async fn release_limbo(step: &mut Step, change: &mut Change) -> Result<()> {
    let values = if step.direction == Direction::Forward {
        change.values_lost()
    } else {
        change.values_gained()
    };
    if step.direction == Direction::Forward {
        update_port_marks(step, change).await?;
    }
    if values.is_empty() {
        return Ok(());
    }

    pools::release_limbo(&step.tx, &step.operation).await
}

/// Withdraws the changes and publishes an empty version behind them. Once that is deployed, no device has them.
pub async fn withdraw_config(step: &mut Step, change: &mut Change) -> Result<()> {
    let withdrawn = versions::of_operation(&step.tx, &step.operation).await?;
    let mut published = Vec::new();
    for mut head in
        clusters::lock_many(&step.tx, withdrawn.iter().map(|version| &version.cluster)).await?
    {
        // A takeover may have moved the version since it was read, but only to a later place.
        if withdrawn
            .iter()
            .any(|it| it.cluster == head.id && head.queue.is_under_test(it.version))
        {
            head.start_afresh();
            clusters::save(&step.tx, &head).await?;
        }
        published.push(publish(step, &head.id, &[]).await?);
    }
    missed_changes::forget_operation(&step.tx, &step.operation).await?;
    versions::withdraw(&step.tx, &step.operation).await?;
    pools::take_back(&step.tx, &step.operation).await?;
    let gave_up = change.values_gained();
    pools::give_up(&step.tx, &gave_up, &step.operation).await?;
    step.output(json!({"versions": listed(&published), "gaveUp": shown(&gave_up)}));
    Ok(())
}

/// A mirrored cluster's devices have the file's config, so there is nothing to take back from them.
pub async fn await_rollback(step: &mut Step, change: &mut Change) -> Result<()> {
    let published = own_versions(step).await?;
    if published
        .iter()
        .any(|version| !version.deployed && !version.mirrored)
    {
        step.park();
        return Ok(());
    }
    missed::settle(step, change, &published).await
}

/// Marks the ports that a trunk gives up, in the commit that frees them, so that none is ever handed out unmarked.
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
        // The fibre of an organization that has its own port again is in use once more.
        port_marks::clear(&step.tx, &taken, PortMark::Cabled).await?;
    }
    // A partner's joint is in no pool, and goes on serving its other trunks.
    let left = ports(change.lost());
    let home = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.as_ref());
    let Some(home) = home.filter(|_| !left.is_empty()) else {
        return Ok(());
    };
    let trunk = change.resource();
    let note = format!("Given up by {trunk}.");
    if let Change::Rewire {
        old_ports_broken: true,
        ..
    } = change
    {
        port_marks::set(&step.tx, &left, PortMark::Broken, &note).await?;
    }
    let inventory = step.store.require_inventory(&step.tx).await?;
    if inventory
        .cluster(&home.cluster)
        .is_some_and(|cluster| cluster.confirm_unplug)
    {
        port_marks::set_cabled(&step.tx, left, &trunk.organization_id, &note).await?;
    }
    Ok(())
}

async fn own_versions(step: &mut Step) -> Result<Vec<Published>> {
    let known = match step.versions.take() {
        Some(known) => known,
        None => versions::of_operation(&step.tx, &step.operation).await?,
    };
    Ok(step.versions.insert(known).clone())
}

async fn publish(
    step: &mut Step,
    cluster: &ClusterId,
    changes: &[PieceChange],
) -> Result<Published> {
    let (version, mirrored) =
        versions::publish(&step.tx, cluster, Some(&step.operation), changes).await?;
    step.signal(Topic::cluster(cluster));
    Ok(Published::waiting(
        step.operation.clone(),
        cluster.clone(),
        version,
        mirrored,
    ))
}

fn listed(published: &[Published]) -> Value {
    published
        .iter()
        .map(|it| json!({"clusterId": it.cluster, "version": it.version.to_string()}))
        .collect()
}
