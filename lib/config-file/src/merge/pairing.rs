//! Finds each of a file's entries among the API's resources.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    label::Name,
    resource::{Kind, Resource, Spec},
};

use crate::{Estate, FolderPath, Live, Wanted};

/// The file with the API's ids in place of its stand-ins, for all that the API has or had. `earlier` has the file's
/// entries as they were last applied or exported.
pub fn paired(file: &Wanted, live: &Live, earlier: Option<&Estate>) -> Wanted {
    let ids = pair(&file.estate, &live.estate, earlier);
    let id = |id: &ResourceId| ids.get(id).unwrap_or(id).clone();
    let by_path: BTreeMap<_, _> = live
        .estate
        .folders
        .iter()
        .map(|(id, path)| (path.to_string(), id))
        .collect();
    let folder = |id| {
        let path: &FolderPath = &file.estate.folders[id];
        let organization_id = live
            .organizations
            .get(&path.organization)
            .map_or(&path.organization_id, |(id, _)| id)
            .clone();
        (
            by_path
                .get(&path.to_string())
                .copied()
                .unwrap_or(id)
                .clone(),
            FolderPath {
                organization_id,
                ..path.clone()
            },
        )
    };
    let mut resources = BTreeMap::new();
    for entry in file.estate.resources.values() {
        let (
            folder_id,
            FolderPath {
                organization_id, ..
            },
        ) = folder(&entry.folder_id);
        let mut resource = Resource {
            id: id(&entry.id),
            organization_id,
            folder_id,
            ..entry.clone()
        };
        references(&mut resource.spec)
            .into_iter()
            .for_each(|reference| *reference = id(reference));
        if resource.name.as_str() == resource.id.as_str() {
            resource.name = Name::default();
        }
        resources.insert(resource.id.clone(), resource);
    }
    let estate = Estate {
        installation: file.estate.installation.clone(),
        folders: file.estate.folders.keys().map(folder).collect(),
        resources,
        activated: file
            .estate
            .activated
            .iter()
            .map(|(trunk, time)| (id(trunk), *time))
            .collect(),
    };
    let keys = file
        .keys
        .iter()
        .map(|(connection, key)| (id(connection), key.clone()))
        .collect();
    let [dated, implied] = [&file.dated, &file.implied].map(|ids| ids.iter().map(id).collect());
    Wanted {
        estate,
        keys,
        dated,
        implied,
        origin: file.origin.clone(),
    }
}

/// By name; or else by what it has on the devices, so that a new name or folder does not interrupt a link.
fn pair(
    file: &Estate,
    live: &Estate,
    earlier: Option<&Estate>,
) -> BTreeMap<ResourceId, ResourceId> {
    let mut ids = BTreeMap::new();
    let mut paired = BTreeSet::new();
    // The earlier names come first, since someone may have renamed or deleted the resource since.
    for known in earlier.into_iter().chain([live]) {
        let mut named: Vec<_> = known.resources.keys().collect();
        // Of two that had one name in turn, the one that still exists is meant.
        named.sort_by_key(|id| live.resources.contains_key(id));
        let by_name: BTreeMap<_, _> = named.into_iter().map(|id| (known.label(id), id)).collect();
        for entry in file.resources.keys() {
            if !ids.contains_key(entry)
                && let Some(&id) = by_name.get(&file.label(entry))
                && paired.insert(id.clone())
            {
                ids.insert(entry.clone(), id.clone());
            }
        }
    }

    // Only in the listed folders: a VLAN that clashes with a tenant's own order must not take that order over.
    let listed: BTreeSet<_> = file.folders.values().map(ToString::to_string).collect();
    let unpaired = live.resources.values().filter(|resource| {
        !paired.contains(&resource.id)
            && listed.contains(&live.folders[&resource.folder_id].to_string())
    });
    let by_mark: BTreeMap<_, _> = unpaired
        .flat_map(|resource| {
            marks(live, resource, &BTreeMap::new())
                .into_iter()
                .map(|mark| (mark, &resource.id))
        })
        .collect();
    // The file's ids put connections before routing instances.
    for resource in file.resources.values() {
        if !ids.contains_key(&resource.id)
            && let Some(id) = marks(file, resource, &ids)
                .iter()
                .filter_map(|mark| by_mark.get(mark))
                .find(|id| !paired.contains(id))
        {
            paired.insert((*id).clone());
            ids.insert(resource.id.clone(), (*id).clone());
        }
    }
    ids
}

/// What a resource is known by apart from its name. A routing instance is known by any of its connections.
fn marks(
    estate: &Estate,
    resource: &Resource,
    ids: &BTreeMap<ResourceId, ResourceId>,
) -> Vec<(String, Kind, String)> {
    let id = |id| ids.get(id).unwrap_or(id);
    let marks = match &resource.spec {
        Spec::Trunk(trunk) => vec![format!("{:?} {:?}", trunk.placement, trunk.service_vlan)],
        Spec::Connection(connection) => {
            vec![format!(
                "{} {:?} {:?}",
                id(&connection.trunk.0),
                connection.vlan,
                connection.handoff
            )]
        }
        Spec::RoutingInstance(instance) => instance
            .connections
            .iter()
            .map(|member| id(&member.0).to_string())
            .collect(),
        _ => Vec::new(),
    };
    let organization = &estate.folders[&resource.folder_id].organization;
    marks
        .into_iter()
        .map(|mark| (organization.clone(), resource.kind(), mark))
        .collect()
}

fn references(spec: &mut Spec) -> Vec<&mut ResourceId> {
    match spec {
        Spec::Connection(connection) => vec![&mut connection.trunk.0],
        Spec::RoutingInstance(instance) => {
            let networks = instance
                .networks
                .iter_mut()
                .map(|member| &mut member.network.0);
            instance
                .connections
                .iter_mut()
                .map(|member| &mut member.0)
                .chain(networks)
                .collect()
        }
        _ => Vec::new(),
    }
}
