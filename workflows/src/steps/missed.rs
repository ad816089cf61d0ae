//! Decides what an operation does when deploys skip a device that its change concerns. No operation
//! may report a change as done that a device does not have.
//!
//! A change that only removes config finishes, because the device merely keeps too much until it is
//! back. A routing instance's change also finishes if one of its paths has it. Any other change
//! waits for the device.

use std::collections::BTreeSet;

use trunkline_domain::{
    compile::PieceChange,
    config::Piece,
    id::{DeviceName, ResourceId},
    inventory::Cluster,
    marker::Version,
    peering::Sealed,
    piece_locations::PieceLocations,
    resource::{Change, Kind, Resource},
};
use trunkline_entities::{
    Result,
    clusters::{
        self, ClusterState, contents,
        missed_changes::{self, MissedChange},
        versions::PublishedVersion,
    },
};

use crate::engine::{Direction, Step};

/// The skipped devices that miss one changed piece of config.
struct Gap {
    owner: ResourceId,
    is_removal: bool,
    /// The devices that should have the piece's new form.
    lacking: BTreeSet<DeviceName>,
    /// The devices that should drop the piece's old form.
    leaving: BTreeSet<DeviceName>,
    /// The skipped devices that may have received the version anyway.
    reached: BTreeSet<DeviceName>,
}

/// Records which skipped devices lack the operation's versions, all of which are deployed. Parks
/// the step if the operation must wait for one of those devices.
pub async fn record_or_wait(
    step: &mut Step,
    change: &Change,
    published: &[PublishedVersion],
) -> Result<()> {
    let is_forward = step.direction == Direction::Forward;
    // A config file's own orders only record what the devices already have, and a rollback removes
    // nothing from a mirrored cluster's devices.
    let concerns_devices =
        |version: &&PublishedVersion| !version.from_file && (is_forward || !version.mirrored);
    let published: Vec<_> = published.iter().filter(concerns_devices).collect();
    if !published.iter().any(|version| version.has_absent_devices) {
        return Ok(());
    }
    // The lock keeps a device from catching up between this read and the record that is written
    // below.
    let cluster_states =
        clusters::lock_many(&step.tx, published.iter().map(|version| &version.cluster)).await?;
    let inventory = step.store.require_inventory(&step.tx).await?;
    let mut gaps = Vec::new();
    for cluster_state in &cluster_states {
        let own: Vec<_> = published
            .iter()
            .filter(|published| published.cluster == cluster_state.id)
            .map(|published| published.version)
            .collect();
        if let Some(inventory_cluster) = inventory.cluster(&cluster_state.id)
            && let Some(&first) = own.first()
            && let Some(&last) = own.last()
        {
            gaps.extend(gaps_on(step, cluster_state, inventory_cluster, first, last).await?);
        }
    }

    let waits = is_forward && must_wait(change, &gaps);
    let mut missed = Vec::new();
    for gap in &gaps {
        for device in gap.lacking.union(&gap.leaving) {
            // A device that never got a change has nothing stale once that is rolled back.
            let is_stale = is_forward || gap.reached.contains(device);
            missed.push(MissedChange {
                device: device.clone(),
                operation: step.operation.clone(),
                resource: is_stale.then(|| gap.owner.clone()),
                awaited: waits && gap.lacking.contains(device),
            });
        }
    }
    missed_changes::forget_operation(&step.tx, &step.operation).await?;
    missed_changes::record(&step.tx, &missed).await?;
    if waits {
        step.commit_and_park()
    } else {
        step.commit_after()
    }
    Ok(())
}

fn must_wait(change: &Change, gaps: &[Gap]) -> bool {
    let is_missed = |gap: &Gap| !gap.lacking.is_empty();
    let is_carried = |gap: &Gap| !gap.is_removal && !is_missed(gap);
    let has_a_path =
        change.resource().kind() == Kind::RoutingInstance && gaps.iter().any(is_carried);
    gaps.iter().any(is_missed) && !has_a_path && !ends_failover_test(change)
}

/// Whether the change ends a failover test, which only undoes the test's shutdown. Waiting would
/// hold the connection, which could then not be moved off the dead device.
fn ends_failover_test(change: &Change) -> bool {
    let is_testing =
        |resource: Option<&Resource>| Some(resource?.spec.connection()?.failover_until.is_some());
    is_testing(change.before()) == Some(true) && is_testing(change.after()) == Some(false)
}

/// Returns a gap for each piece that the operation changed on a cluster. `first` is the version
/// that has the changes. `last` is the version that the operation awaited, which is a later one in
/// a rollback.
async fn gaps_on(
    step: &Step,
    cluster_state: &ClusterState,
    inventory_cluster: &Cluster,
    first: Version,
    last: Version,
) -> Result<Vec<Gap>> {
    let changes = contents::changes_of(&step.tx, &step.operation, &cluster_state.id).await?;
    let parents = parent_pieces(step, cluster_state, &changes).await?;
    let old_pieces = changes.iter().filter_map(|change| change.before.as_ref());
    let new_pieces = changes.iter().filter_map(|change| change.after.as_ref());
    let before = PieceLocations::new(inventory_cluster, parents.iter().chain(old_pieces));
    let after = PieceLocations::new(inventory_cluster, parents.iter().chain(new_pieces));
    let absent = &cluster_state.notes.absent;
    let keep_outdated = |mut devices: BTreeSet<DeviceName>| {
        devices.retain(|device| {
            absent
                .get(device)
                .is_some_and(|absence| absence.confirmed < last)
        });
        devices
    };
    let reached = absent
        .iter()
        .filter(|(_, absence)| absence.may_have >= first || absence.back_at.is_some());
    let reached: BTreeSet<_> = reached.map(|(device, _)| device.clone()).collect();
    let gap = |change: &PieceChange| {
        let piece = change.after.as_ref().or(change.before.as_ref())?;
        let new_devices = change.after.iter().flat_map(|piece| after.devices(piece));
        let old_devices = change.before.iter().flat_map(|piece| before.devices(piece));
        Some(Gap {
            owner: piece.owner().clone(),
            is_removal: change.after.is_none(),
            lacking: keep_outdated(new_devices.collect()),
            leaving: keep_outdated(old_devices.collect()),
            reached: reached.clone(),
        })
    };
    Ok(changes.iter().filter_map(gap).collect())
}

/// Returns the connections and trunks that determine which devices carry the changed pieces. It
/// leaves out those that are among the changed pieces themselves.
async fn parent_pieces(
    step: &Step,
    cluster_state: &ClusterState,
    changes: &[PieceChange],
) -> Result<Vec<Piece<Sealed>>> {
    let own = || {
        changes
            .iter()
            .flat_map(|change| change.before.iter().chain(&change.after))
    };
    let is_other = |name: &String| changes.iter().all(|change| change.name != *name);
    let attachments = own().filter(|piece| matches!(piece, Piece::Attachment(..)));
    let names = attachments
        .filter_map(Piece::parent_name)
        .filter(is_other)
        .collect();
    let connections = contents::newest_contents(&step.tx, &cluster_state.id, names).await?;
    let on_trunks = own()
        .filter(|piece| matches!(piece, Piece::Connection(..)))
        .chain(&connections);
    let names = on_trunks
        .filter_map(Piece::parent_name)
        .filter(is_other)
        .collect();
    let trunks = contents::newest_contents(&step.tx, &cluster_state.id, names).await?;
    Ok([connections, trunks].concat())
}
