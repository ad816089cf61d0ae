//! Follows the folders and organizations that someone has renamed in the API, while the file still
//! has their old names.

use std::collections::{BTreeMap, BTreeSet};

use super::base::Base;
use crate::{FolderPath, WantedState};

pub struct RenamedFile {
    /// The file, with the API's current names for its folders and organizations.
    pub file: WantedState,
    /// One message for each folder whose path has changed.
    pub messages: Vec<String>,
    /// The path that the file writes for each folder that the API has or had, by the API's id.
    pub folder_paths: BTreeMap<String, String>,
}

pub fn follow_renames(file: &WantedState, base: &Base) -> RenamedFile {
    let api_folders = &base.listed.folders;
    let written_paths = file.estate.folder_paths();
    let written_organizations: BTreeSet<_> = file
        .estate
        .folders
        .values()
        .map(|path| &path.organization)
        .collect();

    // These map an old name to the current one. If the file has the current name too, its author
    // knows of the rename and means something else by the old name, so that rename is left out.
    let mut folder_renames: BTreeMap<&str, &FolderPath> = BTreeMap::new();
    let mut organization_renames: BTreeMap<&str, &String> = BTreeMap::new();
    for (id, current) in api_folders {
        let Some(old_path) = base.folder_paths.get(id.as_str()) else {
            continue;
        };
        if !written_paths.contains(&current.to_string()) {
            folder_renames.insert(old_path, current);
        }
        if !written_organizations.contains(&current.organization)
            && let Some((old_organization, _)) = old_path.split_once('/')
        {
            organization_renames.insert(old_organization, &current.organization);
        }
    }

    let ids_by_path: BTreeMap<_, _> = api_folders
        .iter()
        .map(|(id, path)| (path.to_string(), id))
        .collect();
    let mut renamed = RenamedFile {
        file: file.clone(),
        messages: Vec::new(),
        folder_paths: BTreeMap::new(),
    };
    for path in renamed.file.estate.folders.values_mut() {
        let as_written = path.to_string();
        if let Some(current) = folder_renames.get(as_written.as_str()) {
            path.organization.clone_from(&current.organization);
            path.folder.clone_from(&current.folder);
        } else if let Some(current) = organization_renames.get(path.organization.as_str()) {
            path.organization.clone_from(current);
        }
        let current = path.to_string();
        if current != as_written {
            renamed
                .messages
                .push(format!("folder {as_written}: now {current}"));
        }
        if let Some(id) = ids_by_path.get(&current) {
            renamed.folder_paths.insert(id.to_string(), as_written);
        }
    }
    renamed
}
