//! A file's resources as they were when it was last applied or exported.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    resource::{Resource, Resources, Status},
};
use trunkline_wire::migration::Baseline;

use crate::{Estate, FolderPath, Live};

pub struct Base {
    /// The entries that the file had. Some may have been deleted since.
    pub listed: Estate,
    /// Other resources, as they were created. A file that starts to list one is compared with that.
    pub unlisted: Resources,
    /// Of those, the ones that the file may have in some later state. Any change to them is a conflict.
    pub uncertain: BTreeSet<ResourceId>,
    /// The entries that another file has applied last. This file does not delete them.
    pub of_other_files: BTreeSet<ResourceId>,
    /// How the file wrote each folder, by its id.
    pub folder_paths: BTreeMap<String, String>,
}

impl Base {
    /// The baseline was read after `live`, so it knows every change that `live` has.
    pub fn new(baseline: Baseline, live: &Live, is_export: bool) -> Self {
        let by_id = |resources: Vec<_>| -> Resources {
            resources
                .into_iter()
                .map(|resource: Resource| (resource.id.clone(), resource))
                .collect()
        };
        let unlisted = by_id(baseline.unlisted);
        let mut listed = Estate {
            resources: by_id(baseline.listed),
            ..live.estate.clone()
        };
        for folder in baseline.deleted_folders {
            let path = FolderPath {
                organization_id: folder.organization_id,
                organization: folder.organization,
                folder: folder.name,
            };
            listed.folders.insert(folder.id, path);
        }
        listed
            .resources
            .retain(|_, resource| listed.folders.contains_key(&resource.folder_id));
        if is_export {
            let dropped: BTreeSet<ResourceId> = baseline.dropped.into_iter().collect();
            let is_new = |id| {
                unlisted.contains_key(id)
                    || matches!(live.held.get(id), Some((Status::Creating, _)))
            };
            // What has not changed since the export is as the export had it.
            for (id, resource) in live
                .estate
                .resources
                .iter()
                .filter(|(id, _)| !is_new(*id) && !dropped.contains(id))
            {
                listed
                    .resources
                    .entry(id.clone())
                    .or_insert_with(|| resource.clone());
            }
        }
        let of_other_files = baseline.of_other_files.into_iter().collect();
        let uncertain = baseline.uncertain.into_iter().collect();
        Self {
            listed,
            unlisted,
            uncertain,
            of_other_files,
            folder_paths: baseline.folder_paths,
        }
    }
}
