//! Tells whether trunks and connections are up, and if not, why.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::{DeviceName, FolderId, ResourceId},
    link_status::{LinkStatus, TrunkState},
    resource::Resource,
};
use trunkline_entities::{clusters, monitoring::readings, reports::overview, resources};

use crate::{Context, Result};

/// How many of a tenant's links are examined for the home page.
const MAX_DOUBTFUL_LINKS: usize = 100;

pub(super) struct LinksNotUp {
    pub links: Vec<(Resource, LinkStatus)>,
    /// True if there may be more.
    pub is_cut: bool,
}

/// Returns the status of each trunk and connection among the resources.
pub(super) async fn statuses(
    context: &Context,
    resources: &[&Resource],
) -> Result<BTreeMap<ResourceId, LinkStatus>> {
    let trunk_ids: BTreeSet<_> = resources.iter().copied().filter_map(trunk_id).collect();
    if trunk_ids.is_empty() {
        return Ok(BTreeMap::new());
    }
    let db = context.db();
    let trunks = resources::by_id(resources::get_many(db, trunk_ids.clone()).await?);
    let link_ids: Vec<_> = resources
        .iter()
        .map(|resource| &resource.id)
        .chain(trunk_ids)
        .collect();
    let readings = readings::recent(db, link_ids).await?;
    let switches = switches_out_of_service(context).await?;
    let status = |resource: &Resource| {
        let trunk_id = trunk_id(resource)?;
        let trunk = trunks.get(trunk_id)?.spec.trunk()?;
        let placement = trunk.placement.as_ref();
        let state = TrunkState {
            trunk,
            reading: readings.get(trunk_id),
            has_device_out_of_service: placement.is_some_and(|at| switches.contains(&at.device)),
        };
        let status = match resource.spec.connection() {
            Some(connection) => state.status_of(connection, readings.get(&resource.id)),
            None => state.status(),
        };
        Some((resource.id.clone(), status))
    };
    Ok(resources.iter().copied().filter_map(status).collect())
}

/// Returns the links in these folders that are not known to be up, trunks first.
pub(super) async fn not_up(context: &Context, folders: &[FolderId]) -> Result<LinksNotUp> {
    let db = context.db();
    let switches = switches_out_of_service(context).await?;
    let ids = overview::doubtful_links(db, folders, &switches, MAX_DOUBTFUL_LINKS).await?;
    let stored = resources::by_id(resources::get_many(db, &ids).await?);
    let doubtful: Vec<_> = ids.iter().filter_map(|id| stored.get(id)).collect();
    let statuses = statuses(context, &doubtful).await?;
    let links = doubtful
        .into_iter()
        .filter_map(|resource| Some((resource.clone(), *statuses.get(&resource.id)?)))
        .filter(|(_, status)| *status != LinkStatus::Up);
    Ok(LinksNotUp {
        links: links.collect(),
        is_cut: ids.len() == MAX_DOUBTFUL_LINKS,
    })
}

/// Returns a trunk's own id, or the id of a connection's trunk.
fn trunk_id(resource: &Resource) -> Option<&ResourceId> {
    match resource.spec.connection() {
        Some(connection) => Some(&connection.trunk.0),
        None => resource.spec.trunk().map(|_| &resource.id),
    }
}

/// Returns the switches that are out of service themselves, or whose edges are.
async fn switches_out_of_service(context: &Context) -> Result<BTreeSet<DeviceName>> {
    let states = clusters::all(context.db()).await?;
    let devices: BTreeSet<_> = states
        .iter()
        .flat_map(|state| state.out_of_service())
        .collect();
    let mut switches = BTreeSet::new();
    if devices.is_empty() {
        return Ok(switches);
    }
    for cluster in context.require_inventory().await?.clusters() {
        let names = cluster.devices.iter().map(|device| &device.name);
        let affected = names.filter(|name| cluster.path(name).any(|hop| devices.contains(hop)));
        switches.extend(affected.cloned());
    }
    Ok(switches)
}
