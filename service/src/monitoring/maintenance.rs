//! Shows from monapp's readings whether a maintenance may begin, and whether it has left everything
//! as it was.

use trunkline_domain::{
    Reason, Refusal,
    evidence::{self, TrafficState},
    resource::Kind,
};
use trunkline_entities::{
    monitoring::readings,
    resources::{self, drains},
};
use trunkline_wire::maintenance::{
    ConnectionReadiness, LinkDifference, MaintenanceComparison, Readiness,
};
use trunkline_workflows::accept::redundancy;

use crate::{Context, Result, request::or_not_found, visible};

/// Says whether the traffic has left the devices of a maintenance that the caller may see.
pub async fn readiness(context: &Context, id: &str) -> Result<Readiness> {
    let stored = visible::resource(context, Kind::Maintenance, id).await?;
    let maintenance = or_not_found("maintenance", id, stored.resource.spec.maintenance())?;
    let inventory = context.require_inventory().await?;
    let impact = redundancy::impact(context.db(), &inventory, &maintenance.site, None).await?;
    let ids = impact.iter().map(|(link, _)| &link.id);
    let observations = readings::observations(context.db(), Vec::from_iter(ids)).await?;
    let mut connections = Vec::new();
    for (link, other_path) in &impact {
        if let Some((connection, other_path)) = link.spec.connection().zip(*other_path) {
            let observation = observations.get(&link.id);
            let (state, reason) =
                evidence::traffic_state(connection, observation, other_path, maintenance.drained);
            connections.push(ConnectionReadiness {
                connection_id: link.id.to_string(),
                state: Some(state),
                reason,
            });
        }
    }
    connections.sort_by_key(|connection| connection.state);
    let is_busy = |connection: &&ConnectionReadiness| connection.state != Some(TrafficState::Quiet);
    let not_quiet = connections.iter().filter(is_busy).count();
    let obstacle = if stored.held_by.is_some() {
        Some("An operation is changing the maintenance.".to_owned())
    } else if !maintenance.drained {
        Some("The devices are not drained.".to_owned())
    } else {
        let total = connections.len();
        (not_quiet > 0)
            .then(|| format!("Connections not known to be quiet: {not_quiet} of {total}."))
    };
    Ok(Readiness {
        ready: Some(obstacle.is_none()),
        summary: obstacle
            .unwrap_or("The devices are drained, and no connection carries traffic.".to_owned()),
        connections,
    })
}

/// Compares the links of a maintenance that the caller may see with how they were before its drain.
pub async fn comparison(context: &Context, id: &str) -> Result<MaintenanceComparison> {
    let message =
        "No readings from before a drain are stored for this maintenance. Draining it stores them.";
    let comparison = find_comparison(context, id).await?;
    Ok(comparison.ok_or_else(|| Refusal::new(Reason::NeverDrained, message))?)
}

/// Does what `comparison` does, but returns `None` for a maintenance that was never drained.
pub async fn find_comparison(context: &Context, id: &str) -> Result<Option<MaintenanceComparison>> {
    let maintenance = visible::resource(context, Kind::Maintenance, id)
        .await?
        .resource;
    let db = context.db();
    let Some(baseline) = drains::baseline(db, &maintenance.id).await? else {
        return Ok(None);
    };
    // A link that was deleted since is not expected back.
    let links =
        resources::by_id(resources::get_many(db, Vec::from_iter(baseline.readings.keys())).await?);
    let mut observations = readings::observations(db, Vec::from_iter(links.keys())).await?;
    // The baseline's own reading would match itself.
    observations.retain(|_, observation| observation.read_at > baseline.taken_at);
    let mut differences = Vec::new();
    for id in links.keys() {
        let now = observations.get(id).map(|observation| &observation.state);
        let found = evidence::differences(baseline.readings[id].as_ref(), now);
        differences.extend(found.into_iter().map(|difference| LinkDifference {
            resource_id: id.to_string(),
            what: difference.what,
            before: difference.before,
            now: difference.now,
        }));
    }
    Ok(Some(MaintenanceComparison {
        clean: Some(differences.is_empty()),
        baseline_at: Some(baseline.taken_at),
        differences,
    }))
}
