//! Reads all that decides whether one connection can take over from another.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    inventory::Inventory,
    paths::{self, Part, Parts, Path},
    resource::{Change, Kind, OtherPath, Resource, Site},
    telemetry::LinkState,
};
use trunkline_entities::{
    Db, Result, clusters,
    monitoring::readings,
    operations,
    resources::{self, StoredResource, relations, sites::trunk_of},
};

/// Everything that decides whether some connections have another path.
pub struct PathFinder<'a> {
    inventory: &'a Inventory,
    /// The connections that could take over, and their trunks.
    resources: BTreeMap<ResourceId, StoredResource>,
    /// Each connection's group, which includes the connection itself. A group is the members of a
    /// routing instance, or the public connections of an organization.
    groups: BTreeMap<ResourceId, Vec<ResourceId>>,
    readings: BTreeMap<ResourceId, LinkState>,
    /// The devices that are drained, or that deploys skip.
    disturbed: Parts,
}

impl<'a> PathFinder<'a> {
    pub async fn read(
        db: &impl Db,
        inventory: &'a Inventory,
        subjects: &[Resource],
    ) -> Result<Self> {
        let ids: Vec<_> = subjects
            .iter()
            .filter(|resource| resource.spec.connection().is_some())
            .map(|connection| connection.id.clone())
            .collect();
        let mut groups = BTreeMap::new();
        for neighbour in relations::neighbours(db, &ids).await? {
            let members = neighbour
                .resource
                .spec
                .routing_instance()
                .into_iter()
                .flat_map(|instance| &instance.connections);
            let members: Vec<_> = members.map(|id| id.0.clone()).collect();
            groups.extend(members.iter().map(|id| (id.clone(), members.clone())));
        }
        let mut connections = resources::get_many(db, Vec::from_iter(groups.keys())).await?;

        let public: Vec<_> = subjects
            .iter()
            .filter(|resource| resource.kind() == Kind::PublicConnection)
            .collect();
        let owners: BTreeSet<_> = public
            .iter()
            .map(|connection| &connection.organization_id)
            .collect();
        let of_owners = resources::of_organizations(db, Kind::PublicConnection, owners).await?;
        for connection in public {
            let of_owner = of_owners
                .iter()
                .filter(|stored| stored.resource.organization_id == connection.organization_id);
            groups.insert(
                connection.id.clone(),
                of_owner.map(|stored| stored.resource.id.clone()).collect(),
            );
        }
        connections.extend(of_owners);

        let trunk_ids: BTreeSet<_> = connections
            .iter()
            .map(|stored| trunk_of(&stored.resource))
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
            .flat_map(|cluster_state| cluster_state.notes.absent.into_keys());
        let mut disturbed: Parts = absent.map(Part::Device).collect();
        disturbed.extend(
            drained_or_draining(db)
                .await?
                .iter()
                .flat_map(|site| site.parts(inventory)),
        );
        Ok(Self {
            inventory,
            resources,
            groups,
            readings,
            disturbed,
        })
    }

    /// Returns the state of a connection's other path once the `lost` parts are gone, or `None` if
    /// the resource is not a connection.
    pub fn other_path(&self, resource: &Resource, lost: &Parts) -> Option<OtherPath> {
        let connection = resource.spec.connection()?;
        let others: Vec<_> = self.others(&resource.id).map(|(_, path)| path).collect();
        Some(paths::other_path(
            connection,
            self.readings.get(&resource.id),
            &others,
            lost,
        ))
    }

    /// Returns the other paths of a connection's group.
    pub fn others(&self, connection: &ResourceId) -> impl Iterator<Item = (&ResourceId, Path<'_>)> {
        let group = self.groups.get(connection).into_iter().flatten();
        let others = group.filter(move |id| *id != connection);
        others.filter_map(|id| Some((id, self.path(id)?)))
    }

    /// Whether an operation holds the connection or its trunk.
    pub fn is_held(&self, id: &ResourceId) -> bool {
        let connection = self.resources.get(id);
        let trunk = connection.and_then(|it| self.resources.get(trunk_of(&it.resource)));
        connection
            .into_iter()
            .chain(trunk)
            .any(|it| it.held_by.is_some())
    }

    pub fn path(&self, id: &ResourceId) -> Option<Path<'_>> {
        let stored = self.resources.get(id)?;
        let connection = stored.resource.spec.connection()?;
        let trunk = self.resources.get(&connection.trunk.0)?;
        let parts = paths::parts(
            self.inventory,
            trunk.resource.spec.trunk()?.placement.as_ref()?,
        );
        // An operation that holds the connection or its trunk may be about to shut this path.
        let is_held = self.is_held(id);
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

/// Returns the sites that are drained, and those that an unfinished operation is about to drain.
async fn drained_or_draining(db: &impl Db) -> Result<Vec<Site>> {
    let mut versions = Vec::new();
    for stored in resources::maintenances(db).await? {
        if let Some(holder) = &stored.held_by
            && let Some(operation) = operations::get(db, holder).await?
        {
            let change: Change = serde_json::from_value(operation.state)?;
            versions.extend(change.after().cloned());
        }
        versions.push(stored.resource);
    }
    let maintenances = versions
        .iter()
        .filter_map(|version| version.spec.maintenance());
    let drained = maintenances.filter(|maintenance| maintenance.drained);
    Ok(drained
        .map(|maintenance| maintenance.site.clone())
        .collect())
}
