//! Who loses a link when devices go down, and what they have in its place.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    inventory::Inventory,
    paths::Path,
    resource::{Kind, OtherPath, Resource, Site},
};
use trunkline_entities::{Db, Result, clusters, readings, resources};

/// The trunks and connections that pass through a site, of those that are `wanted`. A trunk has no other path of its own.
pub async fn impact(
    db: &impl Db,
    inventory: &Inventory,
    site: &Site,
    wanted: impl Fn(&Resource) -> bool,
) -> Result<Vec<(Resource, Option<OtherPath>)>> {
    let carried = resources::by_id(resources::on_cluster(db, &site.cluster, true).await?);
    let covered = |resource: &&Resource| {
        let trunk = resource.spec.connection().map_or(Some(*resource), |connection| carried.get(&connection.trunk.0));
        let placement = trunk.and_then(|trunk| trunk.spec.trunk()?.placement.as_ref());
        placement.is_some_and(|placement| site.covers(inventory, placement)) && wanted(resource)
    };
    let hit: Vec<_> = carried.values().filter(covered).collect();
    let others = other_paths(db, inventory, &hit, Some(site)).await?;
    let mut impact: Vec<_> =
        hit.into_iter().map(|resource| (resource.clone(), others.get(&resource.id).copied())).collect();
    // Those who will be cut off come first.
    impact.sort_by_key(|(resource, other)| (other.is_none(), *other, resource.folder_id.clone(), resource.created_at));
    Ok(impact)
}

/// Says why, if nothing is known to carry the connection's traffic in its place.
pub async fn lack(db: &impl Db, inventory: &Inventory, connection: &Resource) -> Result<Option<&'static str>> {
    Ok(match other_paths(db, inventory, &[connection], None).await?.get(&connection.id) {
        Some(OtherPath::Up) => None,
        Some(OtherPath::Down) => {
            Some("The other path is down, drained, being changed or without prefixes, so the traffic may stop.")
        }
        _ => Some("There is no other path with the same address families, routes and services, so the traffic stops."),
    })
}

/// Where maintenances have moved traffic away.
pub async fn drained(db: &impl Db) -> Result<Vec<Site>> {
    let maintenances = resources::maintenances(db).await?;
    let works = maintenances.iter().filter_map(|stored| stored.resource.spec.maintenance());
    Ok(works.filter(|work| work.drained).map(|work| work.site.clone()).collect())
}

/// A private connection's others are those of its routing instance. A public one's are its organization's, on other trunks.
/// One that passes through `shared` does not count at all.
async fn other_paths(
    db: &impl Db,
    inventory: &Inventory,
    of: &[&Resource],
    shared: Option<&Site>,
) -> Result<BTreeMap<ResourceId, OtherPath>> {
    let connections: Vec<_> = of.iter().filter_map(|resource| Some((*resource, resource.spec.connection()?))).collect();
    let ids: Vec<_> = connections.iter().map(|(resource, _)| resource.id.clone()).collect();
    let around = resources::neighbours(db, &ids).await?;
    let instances = around.iter().filter_map(|stored| stored.resource.spec.routing_instance());
    let fellows: BTreeMap<_, _> =
        instances.flat_map(|it| it.connections.iter().map(|id| (&id.0, &it.connections))).collect();
    let owners =
        connections.iter().filter(|(_, it)| it.public().is_some()).map(|(resource, _)| &resource.organization_id);
    let public = resources::of_organizations(db, Kind::PublicConnection, owners.collect::<BTreeSet<_>>()).await?;
    let private = resources::get_many(db, fellows.keys().copied().collect::<Vec<_>>()).await?;

    let all = || private.iter().chain(&public);
    let trunk_ids: BTreeSet<_> = all().filter_map(|stored| Some(&stored.resource.spec.connection()?.trunk.0)).collect();
    let trunks = resources::get_many(db, trunk_ids.clone()).await?;
    let trunks: BTreeMap<_, _> = trunks.iter().map(|stored| (&stored.resource.id, stored)).collect();
    let read: Vec<_> = all().map(|stored| &stored.resource.id).chain(trunk_ids).chain(&ids).collect();
    let readings = readings::recent(db, read).await?;
    let drains = drained(db).await?;
    let absent: BTreeSet<_> =
        clusters::all(db).await?.into_iter().flat_map(|head| head.notes.absent.into_keys()).collect();
    let mut paths = BTreeMap::new();
    for stored in all() {
        let Some(connection) = stored.resource.spec.connection() else { continue };
        let Some(carrier) = trunks.get(&connection.trunk.0) else { continue };
        let Some(trunk) = carrier.resource.spec.trunk() else { continue };
        let placement = trunk.placement.as_ref().filter(|it| shared.is_none_or(|site| !site.covers(inventory, it)));
        let Some(placement) = placement else { continue };
        // An operation that holds either may be about to shut it.
        let is_held = stored.held_by.is_some() || carrier.held_by.is_some();
        let is_drained = drains.iter().any(|site| site.covers(inventory, placement));
        let mut devices = inventory.cluster(&placement.cluster).into_iter().flat_map(|it| it.path(&placement.device));
        let misses_deploys = devices.any(|device| absent.contains(device));
        let path = Path {
            connection,
            reading: readings.get(&stored.resource.id),
            trunk_reading: readings.get(&connection.trunk.0),
            is_undisturbed: !is_held && !is_drained && !misses_deploys && trunk.suspension.is_none(),
        };
        paths.insert(&stored.resource.id, path);
    }

    let best = |(resource, connection): &(&Resource, &trunkline_domain::resource::Connection)| {
        let in_instance = fellows.get(&resource.id).into_iter().copied().flatten().map(|id| &id.0);
        let elsewhere = public.iter().map(|stored| &stored.resource).filter(|other| {
            let on_another_trunk = other.spec.connection().is_some_and(|other| other.trunk != connection.trunk);
            connection.public().is_some() && other.organization_id == resource.organization_id && on_another_trunk
        });
        let others = in_instance.chain(elsewhere.map(|other| &other.id)).filter(|id| **id != resource.id);
        let judge = |id| Some(paths.get(id)?.standing_in_for(connection, readings.get(&resource.id)));
        (resource.id.clone(), others.filter_map(judge).max().unwrap_or(OtherPath::None))
    };
    Ok(connections.iter().map(best).collect())
}
