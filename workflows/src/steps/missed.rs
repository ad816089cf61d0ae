//! What an operation does about the devices that deploys skip. No operation may claim what a device does not have.
//!
//! What takes something away finishes, since the device only has too much until it is back. So does a routing instance's
//! change that one of its paths has. Any other change waits for the device.

use std::collections::BTreeSet;

use trunkline_domain::{
    compile::PieceChange,
    config::Piece,
    id::{DeviceName, ResourceId},
    inventory::Cluster,
    marker::Version,
    resource::{Change, Kind},
    whereabouts::Whereabouts,
};
use trunkline_entities::{
    Result,
    clusters::{
        self, ClusterState,
        missed_changes::{self, Missed},
        versions::{self, Published},
    },
};

use crate::engine::{Direction, Step};

/// How one changed piece stands with the devices that lack its version.
struct Gap {
    owner: ResourceId,
    is_removal: bool,
    /// Those that should have its new form.
    lacking: BTreeSet<DeviceName>,
    /// Those that should only drop its old form.
    leaving: BTreeSet<DeviceName>,
    /// Those that the version may have reached all the same.
    reached: BTreeSet<DeviceName>,
}

/// Stores which devices lack the operation's versions, all of which are deployed. The step parks if it must wait for one.
pub async fn settle(step: &mut Step, change: &Change, published: &[Published]) -> Result<()> {
    let is_forward = step.direction == Direction::Forward;
    // A file's own orders only record what the devices have, and a rollback takes nothing from a file's devices.
    let concerns_devices =
        |version: &&Published| !version.from_file && (is_forward || !version.mirrored);
    let published: Vec<_> = published.iter().filter(concerns_devices).collect();
    if !published.iter().any(|version| version.has_absent_devices) {
        return Ok(());
    }
    // The lock keeps a device from catching up between this look and the note.
    let heads =
        clusters::lock_many(&step.tx, published.iter().map(|version| &version.cluster)).await?;
    let inventory = step.store.require_inventory(&step.tx).await?;
    let mut gaps = Vec::new();
    for head in &heads {
        let own: Vec<_> = published
            .iter()
            .filter(|it| it.cluster == head.id)
            .map(|it| it.version)
            .collect();
        if let (Some(layout), Some(&first), Some(&last)) =
            (inventory.cluster(&head.id), own.first(), own.last())
        {
            gaps.extend(gaps_on(step, head, layout, [first, last]).await?);
        }
    }

    let waits = is_forward && must_wait(change, &gaps);
    let mut missed = Vec::new();
    for gap in &gaps {
        for device in gap.lacking.union(&gap.leaving) {
            // A device that never got a change has nothing stale once that is rolled back.
            let is_stale = is_forward || gap.reached.contains(device);
            missed.push(Missed {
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

/// It only takes the test back. Waiting would hold the connection, which could then not be moved off the dead device.
fn ends_failover_test(change: &Change) -> bool {
    let [before, after] = [change.before(), change.after()]
        .map(|it| Some(it?.spec.connection()?.failover_until.is_some()));
    before == Some(true) && after == Some(false)
}

/// `first` is the version that has the changes. `last` is the one that is awaited, which differs in a rollback.
async fn gaps_on(
    step: &Step,
    head: &ClusterState,
    layout: &Cluster,
    [first, last]: [Version; 2],
) -> Result<Vec<Gap>> {
    let changes = versions::changes_of(&step.tx, &step.operation, &head.id).await?;
    let around = around(step, head, &changes).await?;
    let before = Whereabouts::new(
        layout,
        around
            .iter()
            .chain(changes.iter().filter_map(|it| it.before.as_ref())),
    );
    let after = Whereabouts::new(
        layout,
        around
            .iter()
            .chain(changes.iter().filter_map(|it| it.after.as_ref())),
    );
    let absent = &head.notes.absent;
    let without_it = |mut devices: BTreeSet<DeviceName>| {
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
        Some(Gap {
            owner: change
                .after
                .as_ref()
                .or(change.before.as_ref())?
                .owner()
                .clone(),
            is_removal: change.after.is_none(),
            lacking: without_it(
                change
                    .after
                    .iter()
                    .flat_map(|piece| after.devices(piece))
                    .collect(),
            ),
            leaving: without_it(
                change
                    .before
                    .iter()
                    .flat_map(|piece| before.devices(piece))
                    .collect(),
            ),
            reached: reached.clone(),
        })
    };
    Ok(changes.iter().filter_map(gap).collect())
}

/// The connections and trunks that say where the changed pieces are, unless they are among those themselves.
async fn around(
    step: &Step,
    head: &ClusterState,
    changes: &[PieceChange],
) -> Result<Vec<Piece<trunkline_domain::peering::Sealed>>> {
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
    let connections = versions::newest_forms(&step.tx, &head.id, names).await?;
    let on_trunks = own()
        .filter(|piece| matches!(piece, Piece::Connection(..)))
        .chain(&connections);
    let names = on_trunks
        .filter_map(Piece::parent_name)
        .filter(is_other)
        .collect();
    let trunks = versions::newest_forms(&step.tx, &head.id, names).await?;
    Ok([connections, trunks].concat())
}
