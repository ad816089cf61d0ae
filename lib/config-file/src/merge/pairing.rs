//! Pairs each of a file's entries with the API's resource that it describes.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::{FolderId, ResourceId},
    label::Name,
    resource::{Kind, Resource, Spec},
};

use crate::{Estate, FolderPath, LiveState, WantedState};

/// Maps a placeholder id of the file to the API's id.
type ApiIds = BTreeMap<ResourceId, ResourceId>;

/// Identifies a resource without its name or its folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fingerprint {
    organization: String,
    kind: Kind,
    values: String,
}

/// Replaces the file's placeholder ids with the API's ids, for all that the API has or once had.
/// `base` has the file's entries as they were last applied or exported.
pub fn with_api_ids(file: &WantedState, live: &LiveState, base: Option<&Estate>) -> WantedState {
    let api_ids = pair(&file.estate, &live.estate, base);
    let api_id = |id: &ResourceId| api_ids.get(id).unwrap_or(id).clone();
    let folders = pair_folders(&file.estate, live);

    let mut resources = BTreeMap::new();
    for entry in file.estate.resources.values() {
        let (folder_id, folder_path) = &folders[&entry.folder_id];
        let mut resource = Resource {
            id: api_id(&entry.id),
            organization_id: folder_path.organization_id.clone(),
            folder_id: folder_id.clone(),
            ..entry.clone()
        };
        for reference in references(&mut resource.spec) {
            *reference = api_id(reference);
        }
        // An export lists a resource that has no name under its id.
        if resource.name.as_str() == resource.id.as_str() {
            resource.name = Name::default();
        }
        resources.insert(resource.id.clone(), resource);
    }
    let activated = file.estate.activated.iter();
    let estate = Estate {
        installation: file.estate.installation.clone(),
        folders: folders.into_values().collect(),
        resources,
        activated: activated.map(|(id, time)| (api_id(id), *time)).collect(),
    };
    let keys = file.keys.iter();
    WantedState {
        estate,
        keys: keys.map(|(id, key)| (api_id(id), key.clone())).collect(),
        dated: file.dated.iter().map(api_id).collect(),
        implied: file.implied.iter().map(api_id).collect(),
        origin: file.origin.clone(),
    }
}

/// Maps each placeholder id of a folder to the folder's id and path in the API. A folder or an
/// organization that the API lacks keeps its placeholder.
fn pair_folders(file: &Estate, live: &LiveState) -> BTreeMap<FolderId, (FolderId, FolderPath)> {
    let ids_by_path: BTreeMap<_, _> = live
        .estate
        .folders
        .iter()
        .map(|(id, path)| (path.to_string(), id))
        .collect();
    let mut folders = BTreeMap::new();
    for (placeholder, path) in &file.folders {
        let id = ids_by_path
            .get(&path.to_string())
            .copied()
            .unwrap_or(placeholder);
        let mut path = path.clone();
        if let Some(organization) = live.organizations.get(&path.organization) {
            path.organization_id = organization.id.clone();
        }
        folders.insert(placeholder.clone(), (id.clone(), path));
    }
    folders
}

/// Pairs entries by name, and the rest by what they have on the devices. So an entry that gets a
/// new name or folder keeps its resource, and its link is not interrupted.
fn pair(file: &Estate, live: &Estate, base: Option<&Estate>) -> ApiIds {
    let mut api_ids = ApiIds::new();
    let mut paired = BTreeSet::new();
    // The base's names come first, since someone may have renamed or deleted a resource since.
    for known in base.into_iter().chain([live]) {
        let mut known_ids: Vec<_> = known.resources.keys().collect();
        // If two resources had the same name in turn, the one that still exists sorts last, and
        // wins.
        known_ids.sort_by_key(|id| live.resources.contains_key(id));
        let by_name: BTreeMap<_, _> = known_ids
            .into_iter()
            .map(|id| (known.label(id), id))
            .collect();
        for entry in file.resources.keys() {
            if !api_ids.contains_key(entry)
                && let Some(&id) = by_name.get(&file.label(entry))
                && paired.insert(id.clone())
            {
                api_ids.insert(entry.clone(), id.clone());
            }
        }
    }

    // Only the resources in the file's folders are candidates. An entry whose VLAN clashes with a
    // tenant's own order elsewhere must not take that order over.
    let listed_folders = file.folder_paths();
    let mut by_fingerprint = BTreeMap::new();
    for resource in live.resources.values() {
        if !paired.contains(&resource.id) && listed_folders.contains(&live.folder_path_of(resource))
        {
            for fingerprint in fingerprints(live, resource, &ApiIds::new()) {
                by_fingerprint.insert(fingerprint, &resource.id);
            }
        }
    }
    // A fingerprint needs the API's ids of the resources that it mentions. The placeholder ids sort
    // trunks before connections, and connections before routing instances, so those are known.
    for entry in file.resources.values() {
        if !api_ids.contains_key(&entry.id)
            && let Some(&id) = fingerprints(file, entry, &api_ids)
                .iter()
                .filter_map(|fingerprint| by_fingerprint.get(fingerprint))
                .find(|id| !paired.contains(id))
        {
            paired.insert(id.clone());
            api_ids.insert(entry.id.clone(), id.clone());
        }
    }
    api_ids
}

/// A trunk is known by its ports and its service VLAN, and a connection by its trunk and its VLANs.
/// A routing instance is known by any one of its connections, so it has several fingerprints.
fn fingerprints(estate: &Estate, resource: &Resource, api_ids: &ApiIds) -> Vec<Fingerprint> {
    let api_id = |id| api_ids.get(id).unwrap_or(id);
    let values = match &resource.spec {
        Spec::Trunk(trunk) => vec![format!("{:?} {:?}", trunk.placement, trunk.service_vlan)],
        Spec::Connection(connection) => {
            let trunk = api_id(&connection.trunk.0);
            vec![format!(
                "{trunk} {:?} {:?}",
                connection.vlan, connection.handoff
            )]
        }
        Spec::RoutingInstance(instance) => instance
            .connections
            .iter()
            .map(|member| api_id(&member.0).to_string())
            .collect(),
        _ => Vec::new(),
    };
    let organization = &estate.folders[&resource.folder_id].organization;
    values
        .into_iter()
        .map(|values| Fingerprint {
            organization: organization.clone(),
            kind: resource.kind(),
            values,
        })
        .collect()
}

/// Returns the ids of the other resources that a spec refers to.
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
