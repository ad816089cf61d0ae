//! Works out what a file asks for, when others change the API too.
//!
//! Three states of each resource are compared: the file's, the API's, and the base, which is what the file said when it
//! was last applied or exported. Only what the file has changed since then is asked for.

mod base;
mod entry;
mod pairing;
mod renames;

use std::collections::{BTreeMap, BTreeSet};

pub use base::Base;
use entry::Winner;
pub use entry::comparable;
pub use pairing::paired;
pub use renames::follow_renames;
use trunkline_domain::{
    Time,
    id::ResourceId,
    listed,
    peering::{HIDDEN, Sealed},
    resource::{Footprint, Resource, Spec},
};

use crate::{Estate, Live, Wanted, describe::differing_fields};

/// How far the file's word goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Authority {
    /// A field that both the file and someone else have changed is a conflict.
    Shared,
    /// The file wins those conflicts.
    Overwrite,
    /// The devices have the file, and the API is only its copy.
    Mirror,
}

pub struct Merged {
    /// The file, with the API's values wherever only the API has changed.
    pub wanted: Wanted,
    /// The connections that get the file's key in place of another.
    pub new_keys: BTreeSet<ResourceId>,
    /// The resources that may be deleted if the file lacks them, because it once listed them.
    pub prunable: BTreeSet<ResourceId>,
    pub conflicts: Vec<String>,
    /// Where the API stays unlike the file, because only the API has changed.
    pub left_alone: Vec<String>,
    /// The entries that have nothing left to apply, and that the base lacks or has in an older form.
    pub applied: Vec<Resource>,
    /// The resources of the base that both the file and the API no longer have.
    pub dropped: Vec<ResourceId>,
    /// The resources of the base that someone has deleted, and that the file asks for again.
    pub revived: Vec<ResourceId>,
    /// How the file writes its folders, if the base has that otherwise.
    pub new_folder_paths: Option<BTreeMap<String, String>>,
}

struct Merger<'a> {
    file: &'a Wanted,
    live: &'a Live,
    base: &'a Base,
    file_key_digests: &'a BTreeMap<String, String>,
    authority: Authority,
    names: Estate,
    merged: Merged,
    /// The file's entries that someone has deleted, and that the file has not changed.
    deleted: BTreeSet<ResourceId>,
}

/// `file` has been `paired`, and `file_key_digests` are those of its keys, by connection.
pub fn merge(
    file: &Wanted,
    live: &Live,
    base: &Base,
    file_key_digests: &BTreeMap<String, String>,
    authority: Authority,
) -> Merged {
    let own_entries = || {
        base.listed
            .resources
            .values()
            .filter(|it| !base.of_other_files.contains(&it.id))
    };
    let prunable = match authority {
        Authority::Mirror => live.estate.resources.keys().cloned().collect(),
        _ => own_entries().map(|entry| entry.id.clone()).collect(),
    };
    // Another file may have this one's name, so a file speaks only for its own folders.
    let folders: BTreeSet<_> = file
        .estate
        .folders
        .values()
        .map(ToString::to_string)
        .collect();
    let is_dropped = |entry: &&Resource| {
        let is_gone = !file.estate.resources.contains_key(&entry.id)
            && !live.estate.resources.contains_key(&entry.id);
        is_gone && folders.contains(&base.listed.folders[&entry.folder_id].to_string())
    };
    let merged = Merged {
        wanted: file.clone(),
        new_keys: BTreeSet::new(),
        prunable,
        conflicts: Vec::new(),
        left_alone: Vec::new(),
        applied: Vec::new(),
        dropped: own_entries()
            .filter(is_dropped)
            .map(|entry| entry.id.clone())
            .collect(),
        new_folder_paths: None,
        revived: Vec::new(),
    };
    let names = live.estate.with(&file.estate);
    let mut merger = Merger {
        file,
        live,
        base,
        file_key_digests,
        authority,
        names,
        merged,
        deleted: BTreeSet::new(),
    };
    for entry in file.estate.resources.values() {
        match (
            live.estate.resources.get(&entry.id),
            base.listed.resources.get(&entry.id),
        ) {
            (Some(live), _) => merger.existing(entry, live),
            (None, Some(base)) => merger.deleted_since(entry, base),
            (None, None) => {}
        }
    }
    merger.leave_deleted();
    let was_deleted = |id: &&ResourceId| {
        base.listed.resources.contains_key(id) && !live.estate.resources.contains_key(id)
    };
    merger.merged.revived = merger
        .merged
        .wanted
        .estate
        .resources
        .keys()
        .filter(was_deleted)
        .cloned()
        .collect();
    merger.merged
}

impl Merger<'_> {
    fn existing(&mut self, entry: &Resource, stored: &Resource) {
        let id = &entry.id;
        let listed_as = self.base.listed.resources.get(id);
        let live = self.live_state(stored);
        let known_base = listed_as
            .or(self.base.unlisted.get(id))
            .map(|base| self.base_state(base, stored));
        let base = known_base
            .as_ref()
            .filter(|_| self.authority != Authority::Mirror)
            .unwrap_or(&live);
        let file = self.file_state(entry, base, &live);

        let label = self.names.label(id);
        let merged = entry::merge([base, &file, &live], Winner::File);
        let unchallenged = match self.base.uncertain.contains(id) {
            true => live.clone(),
            false => entry::merge([base, &file, &live], Winner::Api),
        };
        if self.authority == Authority::Shared {
            for (field, [in_api, in_file]) in self.differences(&unchallenged, &merged) {
                self.merged.conflicts.push(format!(
                    "{label}: {field} is now {in_file} in the file, and someone else has made it {in_api}. \
                     Give the file that value, or let the file win with `trunkline apply --overwrite`."
                ));
            }
        }
        let kept = self.differences(&merged, &file);
        if !kept.is_empty() {
            self.merged.left_alone.push(format!(
                "{label}: {}",
                listed(kept.iter().map(|(field, _)| field))
            ));
        }
        // An operation that holds it may still be rolled back.
        let is_applied = merged == live && !self.live.held.contains_key(id);
        let is_own = listed_as.is_some() && !self.base.of_other_files.contains(id);
        if is_applied && !(is_own && known_base.as_ref() == Some(&file)) {
            self.merged.applied.push(file);
        }
        self.want(merged, &live);
    }

    fn deleted_since(&mut self, entry: &Resource, base: &Resource) {
        // Its folder may be gone too, and the entry was found by that folder's name.
        let base = Resource {
            organization_id: entry.organization_id.clone(),
            folder_id: entry.folder_id.clone(),
            ..comparable(base)
        };
        let mut file = self.file_state(entry, &base, &base);
        // An export gives the date of an activation, which a deleted trunk no longer has.
        set_activation(&mut file, activation(&base));
        if key(&base) == Some(HIDDEN) && key(&file).is_some() {
            set_key(&mut file, Some(HIDDEN));
        }
        if file == base {
            self.deleted.insert(entry.id.clone());
            // Only a file's own entry is forgotten when the file drops it, which is the way to have it again.
            self.merged
                .applied
                .extend(self.base.of_other_files.contains(&entry.id).then_some(file));
        } else if self.authority == Authority::Shared {
            self.merged.conflicts.push(format!(
                "{} has changed in the file, and someone else has deleted it. Take it out of the file, or create it \
                 again with `trunkline apply --overwrite`.",
                self.names.label(&entry.id)
            ));
        }
    }

    /// What someone has deleted stays deleted, unless the file's changes need it.
    fn leave_deleted(&mut self) {
        let estate = &mut self.merged.wanted.estate;
        let mut users: Vec<_> = estate
            .resources
            .values()
            .filter(|it| !self.deleted.contains(&it.id))
            .collect();
        while let Some(user) = users.pop() {
            for parent in Footprint::of(Some(user))
                .parents
                .into_keys()
                .filter(|it| self.deleted.remove(&it.id))
            {
                users.push(&estate.resources[&parent.id]);
                if self.authority == Authority::Shared {
                    self.merged.conflicts.push(format!(
                        "{} needs {}, which someone else has deleted. Use another, or create it again with \
                         `trunkline apply --overwrite`.",
                        self.names.label(&user.id),
                        self.names.label(&parent.id),
                    ));
                }
            }
        }
        let mut emptied = BTreeSet::new();
        for (id, resource) in estate
            .resources
            .extract_if(.., |id, _| self.deleted.contains(id))
        {
            self.merged
                .left_alone
                .push(format!("{}: deleted", self.names.label(&id)));
            emptied.insert(resource.folder_id);
        }
        emptied.retain(|folder| !self.live.estate.folders.contains_key(folder));
        estate.folders.retain(|id, _| {
            !emptied.contains(id) || estate.resources.values().any(|it| it.folder_id == *id)
        });
    }

    /// In the three states, a key is its digest, and a trunk's `billed_since` is its activation, however that came about.
    fn live_state(&self, stored: &Resource) -> Resource {
        let mut state = comparable(stored);
        set_key(
            &mut state,
            self.live.key_digests.get(&stored.id).map(String::as_str),
        );
        set_activation(
            &mut state,
            self.live.estate.activated.get(&stored.id).copied(),
        );
        state
    }

    fn base_state(&self, base: &Resource, stored: &Resource) -> Resource {
        let mut state = comparable(base);
        if key(base) == Some(HIDDEN) {
            set_key(
                &mut state,
                self.live.key_digests.get(&base.id).map(String::as_str),
            );
        }
        // Monapp's activation is nobody's edit.
        if activation(base).or(activation(stored)).is_none() {
            set_activation(
                &mut state,
                self.live.estate.activated.get(&base.id).copied(),
            );
        }
        state
    }

    /// Where the file says nothing, it says what it said before.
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

    /// Turns a merged state back into an entry.
    fn want(&mut self, mut merged: Resource, live: &Resource) {
        let id = merged.id.clone();
        if let Some(digest) = key(&merged) {
            if key(live) != Some(digest) {
                self.merged.new_keys.insert(id.clone());
            }
            set_key(&mut merged, Some(HIDDEN));
        }
        // Pinning the date that it has would only replace the reason for its activation.
        let new_date = activation(&merged).filter(|date| Some(*date) != activation(live));
        set_activation(&mut merged, new_date);
        let estate = &mut self.merged.wanted.estate;
        estate.activated.remove(&id);
        estate
            .activated
            .extend(new_date.map(|date| (id.clone(), date)));
        estate.resources.insert(id, merged);
    }

    /// By the file's names for the fields. No value is a key.
    fn differences(&self, one: &Resource, other: &Resource) -> Vec<(String, [String; 2])> {
        if one == other {
            return Vec::new();
        }
        let dates = [one, other].map(activation);
        let mut found = differing_fields(
            &self.names,
            [(one, dates[0].as_ref()), (other, dates[1].as_ref())],
        );
        if one.folder_id != other.folder_id {
            found.push((
                "folder".to_owned(),
                [one, other].map(|it| self.names.folders[&it.folder_id].to_string()),
            ));
        }
        if key(one)
            .zip(key(other))
            .is_some_and(|(one, other)| one != other)
        {
            found.push((
                "key".to_owned(),
                ["a different one".to_owned(), "one key".to_owned()],
            ));
        }
        found
    }
}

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
