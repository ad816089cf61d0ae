//! Merges each of a file's entries with the API's resource, and collects the conflicts.
//!
//! A *state* is a resource in the form in which its three versions are compared. It is
//! `comparable`, a connection's key is replaced by its digest, and a trunk's `billed_since` is the
//! date of its activation, whether a file or monapp caused that.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    Time,
    id::ResourceId,
    listed,
    peering::{HIDDEN, Sealed},
    resource::{Footprint, Resource, Spec},
};

use super::{
    Authority, Merged,
    base::Base,
    comparable::comparable,
    three_way::{Winner, merge_resource},
};
use crate::{
    Estate, LiveState, WantedState,
    describe::{FieldChange, ResourceState, differing_fields},
};

struct Merger<'a> {
    file: &'a WantedState,
    live: &'a LiveState,
    base: &'a Base,
    file_key_digests: &'a BTreeMap<String, String>,
    authority: Authority,
    /// The resources of both the API and the file, for naming them in messages.
    names: Estate,
    /// The result so far.
    merged: Merged,
    /// The file's entries that someone has deleted from the API, and that the file has not changed.
    deleted: BTreeSet<ResourceId>,
}

/// `file` must come from `with_api_ids`. `file_key_digests` has the digests of the file's BGP keys,
/// by connection id.
pub fn merge(
    file: &WantedState,
    live: &LiveState,
    base: &Base,
    file_key_digests: &BTreeMap<String, String>,
    authority: Authority,
) -> Merged {
    let prunable = if authority == Authority::Mirror {
        live.estate.resources.keys().cloned().collect()
    } else {
        base.own_entries().map(|entry| entry.id.clone()).collect()
    };
    let merged = Merged {
        wanted: file.clone(),
        new_keys: BTreeSet::new(),
        prunable,
        conflicts: Vec::new(),
        left_alone: Vec::new(),
        applied: Vec::new(),
        dropped: dropped_entries(file, live, base),
        new_folder_paths: None,
        revived: Vec::new(),
    };
    let mut merger = Merger {
        file,
        live,
        base,
        file_key_digests,
        authority,
        names: live.estate.overlaid_with(&file.estate),
        merged,
        deleted: BTreeSet::new(),
    };
    for entry in file.estate.resources.values() {
        if let Some(in_api) = live.estate.resources.get(&entry.id) {
            merger.merge_existing(entry, in_api);
        } else if let Some(in_base) = base.listed.resources.get(&entry.id) {
            merger.merge_deleted(entry, in_base);
        }
    }
    merger.revive_needed_parents();
    merger.leave_deleted();

    let mut merged = merger.merged;
    let was_deleted = |id: &&ResourceId| {
        base.listed.resources.contains_key(id) && !live.estate.resources.contains_key(id)
    };
    let wanted_ids = merged.wanted.estate.resources.keys();
    merged.revived = wanted_ids.filter(was_deleted).cloned().collect();
    merged
}

/// Returns the base's entries that neither the file nor the API has.
fn dropped_entries(file: &WantedState, live: &LiveState, base: &Base) -> Vec<ResourceId> {
    // Another file may have the same name, and so the same base. A file therefore drops entries
    // only from the folders that it lists.
    let listed_folders = file.estate.folder_paths();
    base.own_entries()
        .filter(|entry| {
            !file.estate.resources.contains_key(&entry.id)
                && !live.estate.resources.contains_key(&entry.id)
                && listed_folders.contains(&base.listed.folder_path_of(entry))
        })
        .map(|entry| entry.id.clone())
        .collect()
}

impl Merger<'_> {
    /// Merges an entry whose resource the API has.
    fn merge_existing(&mut self, entry: &Resource, in_api: &Resource) {
        let id = &entry.id;
        let listed_in_base = self.base.listed.resources.get(id);
        let live = self.live_state(in_api);
        let known_base = listed_in_base
            .or(self.base.unlisted.get(id))
            .map(|base| self.base_state(base, in_api));
        // With the API's state as the base, every difference counts as the file's change.
        let base = known_base
            .as_ref()
            .filter(|_| self.authority != Authority::Mirror)
            .unwrap_or(&live);
        let file = self.file_state(entry, base, &live);

        let label = self.names.label(id);
        let merged = merge_resource([base, &file, &live], Winner::File);
        if self.authority == Authority::Shared {
            // A field is in conflict if its merged value depends on which side wins.
            let if_api_wins = if self.base.uncertain.contains(id) {
                live.clone()
            } else {
                merge_resource([base, &file, &live], Winner::Api)
            };
            for FieldChange { field, old, new } in self.differences(&if_api_wins, &merged) {
                self.merged.conflicts.push(format!(
                    "{label}: {field} is now {new} in the file, and someone else has made it {old}. \
                     Give the file that value, or let the file win with `trunkline apply --overwrite`."
                ));
            }
        }
        let kept_from_api = self.differences(&merged, &file);
        if !kept_from_api.is_empty() {
            let fields = listed(kept_from_api.iter().map(|change| &change.field));
            self.merged.left_alone.push(format!("{label}: {fields}"));
        }
        // A resource that an operation holds does not count, since the operation may be rolled
        // back.
        let is_applied = merged == live && !self.live.held.contains_key(id);
        let is_own = listed_in_base.is_some() && !self.base.of_other_files.contains(id);
        let is_recorded = is_own && known_base.as_ref() == Some(&file);
        if is_applied && !is_recorded {
            self.merged.applied.push(file);
        }
        self.store_wanted(merged, &live);
    }

    /// Merges an entry that the base has, but whose resource someone has deleted from the API.
    fn merge_deleted(&mut self, entry: &Resource, in_base: &Resource) {
        // The resource's folder may be gone too. The entry was paired by that folder's name, so the
        // ids of the folder and the organization are not compared.
        let base = Resource {
            organization_id: entry.organization_id.clone(),
            folder_id: entry.folder_id.clone(),
            ..comparable(in_base)
        };
        let mut file = self.file_state(entry, &base, &base);
        // An export gives the date of a trunk's activation, which the API loses with the trunk.
        set_activation(&mut file, activation(&base));
        if key(&base) == Some(HIDDEN) && key(&file).is_some() {
            set_key(&mut file, Some(HIDDEN));
        }
        if file == base {
            self.deleted.insert(entry.id.clone());
            // To have the resource again, a user drops its entry and then adds it back. The base
            // forgets a dropped entry only if it is this file's own, so this file takes it over.
            if self.base.of_other_files.contains(&entry.id) {
                self.merged.applied.push(file);
            }
        } else if self.authority == Authority::Shared {
            self.merged.conflicts.push(format!(
                "{} has changed in the file, and someone else has deleted it. Take it out of the file, or create it \
                 again with `trunkline apply --overwrite`.",
                self.names.label(&entry.id)
            ));
        }
    }

    /// Takes out of `deleted` each resource that a remaining entry needs, directly or not. Unless
    /// the file may overwrite, each one is a conflict.
    fn revive_needed_parents(&mut self) {
        let resources = &self.merged.wanted.estate.resources;
        let mut dependents: Vec<_> = resources
            .values()
            .filter(|resource| !self.deleted.contains(&resource.id))
            .collect();
        while let Some(dependent) = dependents.pop() {
            for parent in Footprint::of(Some(dependent)).parents.into_keys() {
                if !self.deleted.remove(&parent.id) {
                    continue;
                }
                dependents.push(&resources[&parent.id]);
                if self.authority == Authority::Shared {
                    self.merged.conflicts.push(format!(
                        "{} needs {}, which someone else has deleted. Use another, or create it again with \
                         `trunkline apply --overwrite`.",
                        self.names.label(&dependent.id),
                        self.names.label(&parent.id),
                    ));
                }
            }
        }
    }

    /// Removes the entries in `deleted` from what is wanted, so that they stay deleted. A deleted
    /// folder that held only such entries stays deleted too.
    fn leave_deleted(&mut self) {
        let estate = &mut self.merged.wanted.estate;
        let mut deleted_folders = BTreeSet::new();
        for (id, resource) in estate
            .resources
            .extract_if(.., |id, _| self.deleted.contains(id))
        {
            let label = self.names.label(&id);
            self.merged.left_alone.push(format!("{label}: deleted"));
            if !self.live.estate.folders.contains_key(&resource.folder_id) {
                deleted_folders.insert(resource.folder_id);
            }
        }
        for resource in estate.resources.values() {
            deleted_folders.remove(&resource.folder_id);
        }
        estate.folders.retain(|id, _| !deleted_folders.contains(id));
    }

    fn live_state(&self, in_api: &Resource) -> Resource {
        let mut state = comparable(in_api);
        set_key(&mut state, self.live_key_digest(&in_api.id));
        set_activation(&mut state, self.live_activation(&in_api.id));
        state
    }

    fn base_state(&self, base: &Resource, in_api: &Resource) -> Resource {
        let mut state = comparable(base);
        if key(base) == Some(HIDDEN) {
            set_key(&mut state, self.live_key_digest(&base.id));
        }
        // If neither side has pinned a date, any activation is monapp's, and is nobody's edit.
        if activation(base).or(activation(in_api)).is_none() {
            set_activation(&mut state, self.live_activation(&base.id));
        }
        state
    }

    /// A value that the file leaves out is taken from the base, so that it counts as unchanged.
    fn file_state(&self, entry: &Resource, base: &Resource, live: &Resource) -> Resource {
        if self.file.implied.contains(&entry.id) {
            return base.clone();
        }
        let mut state = comparable(entry);
        if key(entry).is_some() {
            let digest = self
                .file_key_digests
                .get(entry.id.as_str())
                .map(String::as_str);
            set_key(
                &mut state,
                digest.or(key(base)).or(key(live)).or(key(entry)),
            );
        }
        if !self.file.dated.contains(&entry.id) {
            state.created_at = base.created_at;
        }
        set_activation(&mut state, activation(entry).or(activation(base)));
        state
    }

    fn live_key_digest(&self, id: &ResourceId) -> Option<&str> {
        self.live.key_digests.get(id).map(String::as_str)
    }

    fn live_activation(&self, id: &ResourceId) -> Option<Time> {
        self.live.estate.activated.get(id).copied()
    }

    /// Turns a merged state back into an ordinary resource, and stores it in the result.
    fn store_wanted(&mut self, mut merged: Resource, live: &Resource) {
        let id = merged.id.clone();
        if let Some(digest) = key(&merged) {
            if key(live) != Some(digest) {
                self.merged.new_keys.insert(id.clone());
            }
            set_key(&mut merged, Some(HIDDEN));
        }
        // To pin the date that the trunk has already would only replace the recorded reason for its
        // activation.
        let new_date = activation(&merged).filter(|date| Some(*date) != activation(live));
        set_activation(&mut merged, new_date);
        let estate = &mut self.merged.wanted.estate;
        match new_date {
            Some(date) => estate.activated.insert(id.clone(), date),
            None => estate.activated.remove(&id),
        };
        estate.resources.insert(id, merged);
    }

    /// Compares two states, by the file's names for the fields. The result shows no key or digest.
    fn differences(&self, old: &Resource, new: &Resource) -> Vec<FieldChange> {
        if old == new {
            return Vec::new();
        }
        let with_activation = |resource| ResourceState {
            resource,
            activated_at: activation(resource),
        };
        let mut changes = differing_fields(&self.names, with_activation(old), with_activation(new));
        if old.folder_id != new.folder_id {
            changes.push(FieldChange {
                field: "folder".to_owned(),
                old: self.names.folder_path_of(old),
                new: self.names.folder_path_of(new),
            });
        }
        if key(old).is_some() && key(new).is_some() && key(old) != key(new) {
            // These words complete the sentence that reports a conflict.
            changes.push(FieldChange {
                field: "key".to_owned(),
                old: "a different one".to_owned(),
                new: "one key".to_owned(),
            });
        }
        changes
    }
}

/// The text in a connection's key field, which is a digest or `HIDDEN`.
fn key(resource: &Resource) -> Option<&str> {
    Some(&resource.spec.connection()?.key.as_ref()?.0)
}

fn set_key(resource: &mut Resource, text: Option<&str>) {
    if let Spec::Connection(connection) = &mut resource.spec {
        connection.key = text.map(|text| Sealed(text.to_owned()));
    }
}

fn activation(resource: &Resource) -> Option<Time> {
    resource.spec.trunk()?.billed_since
}

fn set_activation(resource: &mut Resource, date: Option<Time>) {
    if let Spec::Trunk(trunk) = &mut resource.spec {
        trunk.billed_since = date;
    }
}
