//! Who loses a link when devices go down, and what they have in its place.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::{FolderId, ResourceId},
    inventory::Inventory,
    paths::{self, Part, Parts, Path},
    resource::{Kind, OtherPath, Resource, Site},
    telemetry::LinkState,
};
use trunkline_entities::{
    Db, Result, clusters,
    monitoring::readings,
    resources::{self, Stored, drains},
};

/// All that decides whether other connections can carry the traffic of some.
struct Surroundings<'a> {
    inventory: &'a Inventory,
    /// The connections that may stand in, and their trunks.
    resources: BTreeMap<ResourceId, Stored>,
    /// For each connection: those of its routing instance, or the public ones of its organization.
    fellows: BTreeMap<ResourceId, Vec<ResourceId>>,
    readings: BTreeMap<ResourceId, LinkState>,
    /// The devices that are drained, or that deploys skip.
    disturbed: Parts,
}

/// The trunks and connections that pass through a site, in these folders or in all. A trunk has no other path of its own.
pub async fn impact(
    db: &impl Db,
    inventory: &Inventory,
    site: &Site,
    folders: Option<&[FolderId]>,
) -> Result<Vec<(Resource, Option<OtherPath>)>> {
    let carried = resources::by_id(resources::on_cluster(db, &site.cluster, true, folders).await?);
    let trunk_ids: BTreeSet<_> = carried.values().map(trunk_of).collect();
    // A connection's trunk may be in a folder that was not asked for.
    let mut trunks = resources::by_id(resources::get_many(db, trunk_ids).await?);
    trunks.retain(|_, trunk| {
        let placement = trunk
            .spec
            .trunk()
            .and_then(|trunk| trunk.placement.as_ref());
        placement.is_some_and(|placement| site.covers(inventory, placement))
    });
    let hit: Vec<_> = carried
        .into_values()
        .filter(|resource| trunks.contains_key(trunk_of(resource)))
        .collect();
    if hit.is_empty() {
        return Ok(Vec::new());
    }
    let surroundings = Surroundings::read(db, inventory, &hit).await?;
    let lost = site.parts(inventory);
    let with_other_path = |resource: Resource| {
        let other = surroundings.other_path(&resource, &lost);
        (resource, other)
    };
    let mut impact: Vec<_> = hit.into_iter().map(with_other_path).collect();
    // Those who will be cut off come first.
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

/// Says why, if nothing is known to carry the connection's traffic while its BGP is shut.
pub async fn lack(
    db: &impl Db,
    inventory: &Inventory,
    connection: &Resource,
) -> Result<Option<&'static str>> {
    let surroundings = Surroundings::read(db, inventory, std::slice::from_ref(connection)).await?;
    Ok(match surroundings.other_path(connection, &Parts::new()) {
        Some(OtherPath::Up) => None,
        Some(OtherPath::Down) => Some(
            "The other path is down, drained, being changed or short of prefixes, so the traffic may stop.",
        ),
        _ => Some(
            "There is no other path with the same address families, routes and services, so the traffic stops.",
        ),
    })
}

impl<'a> Surroundings<'a> {
    async fn read(db: &impl Db, inventory: &'a Inventory, of: &[Resource]) -> Result<Self> {
        let ids: Vec<_> = of
            .iter()
            .filter(|it| it.spec.connection().is_some())
            .map(|it| it.id.clone())
            .collect();
        let mut fellows = BTreeMap::new();
        for neighbour in resources::neighbours(db, &ids).await? {
            let members = neighbour
                .resource
                .spec
                .routing_instance()
                .into_iter()
                .flat_map(|it| &it.connections);
            let members: Vec<_> = members.map(|id| id.0.clone()).collect();
            fellows.extend(members.iter().map(|id| (id.clone(), members.clone())));
        }
        let mut connections = resources::get_many(db, Vec::from_iter(fellows.keys())).await?;

        let public: Vec<_> = of
            .iter()
            .filter(|it| it.kind() == Kind::PublicConnection)
            .collect();
        let owners: BTreeSet<_> = public.iter().map(|it| &it.organization_id).collect();
        let of_owners = resources::of_organizations(db, Kind::PublicConnection, owners).await?;
        for connection in public {
            let of_owner = of_owners
                .iter()
                .filter(|it| it.resource.organization_id == connection.organization_id);
            fellows.insert(
                connection.id.clone(),
                of_owner.map(|it| it.resource.id.clone()).collect(),
            );
        }
        connections.extend(of_owners);

        let trunk_ids: BTreeSet<_> = connections
            .iter()
            .map(|it| trunk_of(&it.resource))
            .collect();
        let trunks = resources::get_many(db, trunk_ids).await?;
        let resources: BTreeMap<_, _> = connections
            .into_iter()
            .chain(trunks)
            .map(|stored| (stored.resource.id.clone(), stored))
            .collect();
        let readings = readings::recent(db, Vec::from_iter(resources.keys())).await?;

        let absent = clusters::all(db)
            .await?
            .into_iter()
            .flat_map(|head| head.notes.absent.into_keys());
        let mut disturbed: Parts = absent.map(Part::Device).collect();
        disturbed.extend(
            drains::drained_sites(db)
                .await?
                .iter()
                .flat_map(|site| site.parts(inventory)),
        );
        Ok(Self {
            inventory,
            resources,
            fellows,
            readings,
            disturbed,
        })
    }

    /// `None` for what is not a connection.
    fn other_path(&self, resource: &Resource, lost: &Parts) -> Option<OtherPath> {
        let connection = resource.spec.connection()?;
        let fellows = self
            .fellows
            .get(&resource.id)
            .into_iter()
            .flatten()
            .filter(|id| **id != resource.id);
        let others: Vec<_> = fellows.filter_map(|id| self.path(id)).collect();
        Some(paths::other_path(
            connection,
            self.readings.get(&resource.id),
            &others,
            lost,
        ))
    }

    fn path(&self, id: &ResourceId) -> Option<Path<'_>> {
        let stored = self.resources.get(id)?;
        let connection = stored.resource.spec.connection()?;
        let trunk = self.resources.get(&connection.trunk.0)?;
        let parts = paths::parts(
            self.inventory,
            trunk.resource.spec.trunk()?.placement.as_ref()?,
        );
        // An operation that holds either may be about to shut it.
        let is_held = stored.held_by.is_some() || trunk.held_by.is_some();
        let is_suspended = trunk.resource.spec.trunk()?.suspension.is_some();
        Some(Path {
            connection,
            reading: self.readings.get(id),
            trunk_reading: self.readings.get(&connection.trunk.0),
            is_undisturbed: !is_held && !is_suspended && parts.is_disjoint(&self.disturbed),
            parts,
        })
    }
}

/// A connection's trunk, or a trunk's own id.
fn trunk_of(resource: &Resource) -> &ResourceId {
    resource
        .spec
        .connection()
        .map_or(&resource.id, |connection| &connection.trunk.0)
}
