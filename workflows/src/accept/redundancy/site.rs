//! Finds whom the work on a site's devices affects.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::{FolderId, ResourceId},
    inventory::Inventory,
    now,
    paths::Part,
    resource::{OtherPath, Resource, Site},
};
use trunkline_entities::{
    Db, Result,
    resources::{self, sites::links_through},
};

use super::finder::PathFinder;

/// Returns what `links_through` does. Each connection comes with the state of its other path, and
/// each trunk with `None`.
pub async fn impact(
    db: &impl Db,
    inventory: &Inventory,
    site: &Site,
    folders: Option<&[FolderId]>,
) -> Result<Vec<(Resource, Option<OtherPath>)>> {
    let affected = links_through(db, inventory, site, folders).await?;
    if affected.is_empty() {
        return Ok(Vec::new());
    }
    let finder = PathFinder::read(db, inventory, &affected).await?;
    let lost = site.parts(inventory);
    let with_other_path = |resource: Resource| {
        let other = finder.other_path(&resource, &lost);
        (resource, other)
    };
    let mut impact: Vec<_> = affected.into_iter().map(with_other_path).collect();
    // The connections that will be cut off come first.
    impact.sort_by_key(|(resource, other)| {
        (
            other.is_none(),
            *other,
            resource.folder_id.clone(),
            resource.created_at,
        )
    });
    Ok(impact)
}

/// Returns the connections through a site that were ordered with a second path, and that have none
/// that works without the site.
pub async fn stranded(db: &impl Db, inventory: &Inventory, site: &Site) -> Result<Vec<Resource>> {
    let mut links = links_through(db, inventory, site, None).await?;
    let finder = PathFinder::read(db, inventory, &links).await?;
    let lost = site.parts(inventory);
    // Two paths that share a device were never safe from work on it.
    let has_diverse_path = |link: &Resource| {
        let mut own = finder
            .path(&link.id)
            .map(|path| path.parts)
            .unwrap_or_default();
        own.retain(|part| matches!(part, Part::Device(_)));
        finder.other_path(link, &own) != Some(OtherPath::None)
    };
    links.retain(|link| match finder.other_path(link, &lost) {
        Some(OtherPath::Down) => true,
        Some(OtherPath::None) => has_diverse_path(link),
        Some(OtherPath::Up) | None => false,
    });
    Ok(links)
}

/// Returns each other maintenance that takes a second path away during this one, with the connections
/// that would then have no path. It goes by how the paths were ordered, and not by their present state.
pub async fn overlaps(
    db: &impl Db,
    inventory: &Inventory,
    resource: &Resource,
) -> Result<BTreeMap<ResourceId, Vec<ResourceId>>> {
    let now = now();
    let mut overlaps = BTreeMap::<_, Vec<_>>::new();
    let Some(own) = resource
        .spec
        .maintenance()
        .filter(|own| own.is_current(now))
    else {
        return Ok(overlaps);
    };
    let own_time = own.time_left(now);
    let all = resources::by_id(resources::maintenances(db).await?);
    let at_the_same_time = all.values().filter_map(|other| {
        let work = other
            .spec
            .maintenance()
            .filter(|_| other.id != resource.id)?;
        let time = work.time_left(now);
        let shared = time.start.max(own_time.start)..time.end.min(own_time.end);
        (!shared.is_empty()).then(|| (&other.id, shared, work.site.parts(inventory)))
    });
    let others: Vec<_> = at_the_same_time.collect();
    if others.is_empty() {
        return Ok(overlaps);
    }
    let links = links_through(db, inventory, &own.site, None).await?;
    let finder = PathFinder::read(db, inventory, &links).await?;
    let own_parts = own.site.parts(inventory);
    let has_none = |link, lost: &_| finder.other_path(link, lost) == Some(OtherPath::None);
    // The most parts are away at a moment when one of the maintenances begins.
    let mut pairs = BTreeSet::new();
    for moment in others.iter().map(|(_, time, _)| time.start) {
        let under_way = others.iter().filter(|(_, time, _)| time.contains(&moment));
        let their_parts = under_way.clone().flat_map(|(.., parts)| parts);
        let lost = their_parts.chain(&own_parts).cloned().collect();
        let cut_off = links
            .iter()
            .filter(|link| has_none(link, &lost) && !has_none(link, &own_parts));
        for link in cut_off {
            let spared = finder.others(&link.id).map(|(_, path)| path.parts);
            let spared: Vec<_> = spared
                .filter(|parts| parts.is_disjoint(&own_parts))
                .collect();
            let causes = under_way
                .clone()
                .filter(|(.., parts)| spared.iter().any(|path| !path.is_disjoint(parts)));
            pairs.extend(causes.map(|(id, ..)| (*id, &link.id)));
        }
    }
    for (other, connection) in pairs {
        overlaps
            .entry(other.clone())
            .or_default()
            .push(connection.clone());
    }
    Ok(overlaps)
}
