//! Builds the base of the merge: a file's resources as they were when the file was last applied or
//! exported.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    id::ResourceId,
    resource::{Resource, Resources, Status},
};
use trunkline_wire::migration::Baseline;

use crate::{Estate, FolderPath, LiveState};

pub struct Base {
    /// The entries that the file had. Some of their resources may have been deleted since.
    pub listed: Estate,
    /// The resources that the file has never listed, as they were created. If the file starts to
    /// list one, this state serves as its base.
    pub unlisted: Resources,
    /// The resources of `unlisted` that the file may have had in some later state. Their base is
    /// unknown, so any change that the file makes to one is a conflict.
    pub uncertain: BTreeSet<ResourceId>,
    /// The entries that another file has applied last. This file does not delete them.
    pub of_other_files: BTreeSet<ResourceId>,
    /// The path that the file wrote for each folder, by the folder's id.
    pub folder_paths: BTreeMap<String, String>,
}

impl Base {
    /// `baseline` must be read after `live`, so that it knows of every change that `live` has.
    pub fn new(baseline: Baseline, live: &LiveState, is_export: bool) -> Self {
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
            // The baseline leaves out the resources that have not changed since the export. The
            // export had those just as the API has them today.
            let exported = live.estate.resources.iter();
            for (id, resource) in exported.filter(|(id, _)| !is_new(*id) && !dropped.contains(id)) {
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

    /// The listed entries, except those that another file has applied last.
    pub fn own_entries(&self) -> impl Iterator<Item = &Resource> {
        let entries = self.listed.resources.values();
        entries.filter(|entry| !self.of_other_files.contains(&entry.id))
    }
}
