//! Guards the orders that take a path away on purpose, which are failover tests and drains. It
//! refuses one that would leave a tenant without a path, and records the readings from before it.

use trunkline_domain::{
    Faults, Reason,
    evidence::FailoverFindings,
    id::OperationId,
    inventory::Inventory,
    listed, now,
    resource::{Change, Resource, Site},
};
use trunkline_entities::{
    Result, Tx,
    monitoring::readings,
    resources::{
        drains::{self, DrainBaseline},
        failover_reports, sites,
    },
};

use super::redundancy;

/// The verb of the only order for a maintenance whose request can accept an outage.
pub const DRAIN: &str = "Drain";

/// Whether the change starts or prolongs a failover test, or drains devices.
pub fn takes_a_path_away(change: &Change) -> bool {
    let test = |resource: &Resource| {
        let connection = resource.spec.connection()?;
        Some((
            connection.failover_until?,
            connection.failover_needs_other_path,
        ))
    };
    let new_test = change.after().and_then(test);
    let is_tested = new_test.is_some() && new_test != change.before().and_then(test);
    is_tested || newly_drained_site(change).is_some()
}

/// Records a fault if a tenant would be left without a path. A drain is held up only by a tenant who
/// has a second path, because nothing can spare any other.
pub async fn check(
    tx: &Tx,
    inventory: &Inventory,
    verb: &str,
    change: &Change,
    faults: &mut Faults,
) -> Result<()> {
    let Some(site) = newly_drained_site(change) else {
        if let Some(why) = redundancy::why_no_other_path(tx, inventory, change.resource()).await? {
            let description = format!("{why} Set this to test anyway.");
            faults.add("acceptOutage", Reason::NoOtherPath, description);
        }
        return Ok(());
    };
    let stranded = redundancy::stranded(tx, inventory, site).await?;
    if stranded.is_empty() {
        return Ok(());
    }
    let was_drained = change.before().and_then(drained_site).is_some();
    let (field, advice) = match verb {
        DRAIN => ("acceptOutage", "set this to drain anyway"),
        _ if was_drained => (
            "deviceNames",
            "plan another maintenance for the new devices",
        ),
        _ => ("drained", "leave this off and use :drain with acceptOutage"),
    };
    let description = format!(
        "The other path is down, drained, unread or in this maintenance too for {}. Mend that first, or {advice}.",
        listed(stranded)
    );
    faults.add(field, Reason::OutageNotAccepted, description);
    Ok(())
}

/// Stores what the links look like before `operation` takes them away.
pub async fn record_readings(
    tx: &Tx,
    inventory: &Inventory,
    change: &Change,
    operation: &OperationId,
) -> Result<()> {
    let id = &change.resource().id;
    let Some(site) = newly_drained_site(change) else {
        if change.starts_failover_test() {
            let before = readings::recent(tx, [id]).await?.remove(id);
            failover_reports::insert(tx, operation, id, &FailoverFindings::new(now(), before))
                .await?;
        }
        return Ok(());
    };
    let links = sites::links_through(tx, inventory, site, None).await?;
    let mut readings = readings::recent(tx, links.iter().map(|link| &link.id)).await?;
    let mut baseline = drains::baseline(tx, id).await?.unwrap_or(DrainBaseline {
        taken_at: now(),
        readings: Default::default(),
    });
    // A second drain often mends what the first round of work broke. So a link keeps its reading
    // from before the first.
    for link in links {
        let reading = readings.remove(&link.id);
        let kept = baseline.readings.entry(link.id).or_default();
        *kept = kept.take().or(reading);
    }
    drains::save_baseline(tx, id, &baseline).await
}

/// Returns the site that the change drains, unless it is drained already with all its devices.
fn newly_drained_site(change: &Change) -> Option<&Site> {
    let site = drained_site(change.after()?)?;
    let was_drained = |old: &Site| {
        old.devices.is_empty() || (!site.devices.is_empty() && site.devices.is_subset(&old.devices))
    };
    let old = change.before().and_then(drained_site);
    (!old.is_some_and(was_drained)).then_some(site)
}

fn drained_site(resource: &Resource) -> Option<&Site> {
    let maintenance = resource.spec.maintenance()?;
    maintenance.drained.then_some(&maintenance.site)
}
