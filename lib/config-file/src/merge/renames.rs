//! Follows the folders and organizations that someone has renamed, while the file still has their old names.

use std::collections::{BTreeMap, BTreeSet};

use super::Base;
use crate::{FolderPath, Wanted};

pub struct Followed {
    /// The file, with today's names.
    pub file: Wanted,
    /// One line for each folder that has a new name.
    pub renamed: Vec<String>,
    /// How the file writes each folder that the API has or had, by the API's id.
    pub folder_paths: BTreeMap<String, String>,
}

pub fn follow_renames(file: &Wanted, base: &Base) -> Followed {
    let known = &base.listed.folders;
    let written: BTreeSet<_> = file
        .estate
        .folders
        .values()
        .map(ToString::to_string)
        .collect();
    let written_organizations: BTreeSet<_> = file
        .estate
        .folders
        .values()
        .map(|path| &path.organization)
        .collect();

    // A file that has the new name knows of the rename, and means something else by the old one.
    let mut folders: BTreeMap<&str, &FolderPath> = BTreeMap::new();
    let mut organizations: BTreeMap<&str, &String> = BTreeMap::new();
    for (id, today) in known {
        let Some(before) = base.folder_paths.get(id.as_str()) else {
            continue;
        };
        if !written.contains(&today.to_string()) {
            folders.insert(before, today);
        }
        if !written_organizations.contains(&today.organization) {
            organizations.extend(
                before
                    .split_once('/')
                    .map(|(organization, _)| (organization, &today.organization)),
            );
        }
    }

    let ids: BTreeMap<_, _> = known
        .iter()
        .map(|(id, path)| (path.to_string(), id))
        .collect();
    let mut followed = Followed {
        file: file.clone(),
        renamed: Vec::new(),
        folder_paths: BTreeMap::new(),
    };
    for path in followed.file.estate.folders.values_mut() {
        let as_written = path.to_string();
        if let Some(today) = folders.get(as_written.as_str()) {
            path.organization.clone_from(&today.organization);
            path.folder.clone_from(&today.folder);
        } else if let Some(today) = organizations.get(path.organization.as_str()) {
            path.organization.clone_from(today);
        }
        let today = path.to_string();
        if today != as_written {
            followed
                .renamed
                .push(format!("folder {as_written}: now {today}"));
        }
        followed
            .folder_paths
            .extend(ids.get(&today).map(|id| (id.to_string(), as_written)));
    }
    followed
}
