//! Holds the state that is shared while a document's entries are turned into resources.

use std::{collections::BTreeMap, path::Path, str::FromStr};

use trunkline_domain::{
    Faults, Invalid,
    id::{FolderId, ResourceId},
    inventory::Inventory,
    label::{Name, check_labels},
    parse_past_time,
    resource::{Kind, Resource, Spec},
};

use super::names::Names;
use crate::{Sources, WantedState, document::About, estate::placeholder_id};

/// What the resolver needs to know besides the document and the inventory.
pub struct Context<'a> {
    pub config_path: &'a Path,
    /// Records the key files that are read.
    pub sources: &'a mut Sources,
    /// Whether the file is meant for an API, rather than straight for devices. A connection may
    /// then keep the key and the prefixes that the API has.
    pub has_api: bool,
}

pub struct Resolver<'a> {
    pub inventory: &'a Inventory,
    pub context: Context<'a>,
    pub faults: &'a mut Faults,
    /// The result so far.
    pub wanted: WantedState,
    /// The folders' ids, by `ORGANIZATION/FOLDER`.
    pub folder_ids: BTreeMap<String, FolderId>,
    /// Faulty entries are here too, so that a reference to one raises no further fault.
    pub names: Names,
    /// Each resource's path in the document.
    pub document_paths: BTreeMap<ResourceId, String>,
    pub placeholder_count: usize,
}

/// One named entry of a folder.
pub struct Entry {
    pub id: ResourceId,
    pub name: Name,
    pub folder: FolderId,
    document_path: String,
}

impl Resolver<'_> {
    pub fn new_id<Id: FromStr<Err = Invalid>>(&mut self) -> Id {
        self.placeholder_count += 1;
        placeholder_id(self.placeholder_count)
    }

    /// Gives an entry an id, so that others can refer to it. Returns `None` if its name is faulty.
    pub fn register_entry(
        &mut self,
        kind: Kind,
        folder: &FolderId,
        name: &str,
        document_path: String,
    ) -> Option<Entry> {
        let id: ResourceId = self.new_id();
        let full_name = format!("{}/{name}", self.wanted.estate.folders[folder]);
        self.names.insert(kind, full_name, id.clone());
        self.document_paths
            .insert(id.clone(), document_path.clone());
        Some(Entry {
            id,
            name: self.faults.require(&document_path, name, "a name")?,
            folder: folder.clone(),
            document_path,
        })
    }

    /// Adds the fields that all kinds share to a spec. Without a spec this returns `None`, but
    /// still reports the faults in those fields.
    pub fn resource(
        &mut self,
        entry: &Entry,
        about: &About,
        spec: Option<Spec>,
    ) -> Option<Resource> {
        let About {
            description,
            labels,
            created_at,
        } = about;
        check_labels(&entry.field("labels"), labels, self.faults);
        let description = self
            .faults
            .parse(&entry.field("description"), description)
            .unwrap_or_default();
        let created_at = self.parse_value(entry, "created_at", created_at, parse_past_time);
        if created_at.is_some() {
            self.wanted.dated.insert(entry.id.clone());
        }
        let folder = &self.wanted.estate.folders[&entry.folder];
        Some(Resource {
            id: entry.id.clone(),
            organization_id: folder.organization_id.clone(),
            folder_id: entry.folder.clone(),
            name: entry.name.clone(),
            description,
            labels: labels.clone(),
            deletion_protection: false,
            created_at: created_at.unwrap_or_default(),
            spec: spec?,
        })
    }
}

impl Entry {
    /// The path in the document of one of this entry's fields.
    pub fn field(&self, key: &str) -> String {
        format!("{}.{key}", self.document_path)
    }
}
