//! Turns a document into the domain's resources, and checks them by the API's own rules.

mod connection;
mod field_names;
mod keys;
mod names;
mod references;
mod resolver;
mod routing_instance;
mod rules;
mod trunk;
mod values;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

pub use field_names::{in_file_words, with_file_fields};
use names::Names;
pub use resolver::Context;
use resolver::{Entry, Resolver};
use trunkline_domain::{
    Faults, Invalid, Reason,
    id::{FolderId, OrganizationId},
    inventory::Inventory,
    label::Name,
    quoted,
    resource::{Kind, Resource},
};
use trunkline_wire::{migration::FileOrigin, yaml::tidy};

use crate::{
    Estate, FolderPath, WantedState,
    document::{Document, Folder},
    estate::{noun, placeholder_id},
};

/// A folder of the document whose name is valid.
struct ListedFolder<'a> {
    id: FolderId,
    document_path: String,
    contents: &'a Folder,
}

/// The result is complete only if `faults` stays empty. It is `None` if the document has no
/// `folders`.
pub fn resolve<'a>(
    document: &Document,
    inventory: &'a Inventory,
    context: Context<'a>,
    faults: &'a mut Faults,
) -> Option<WantedState> {
    let installation = document.installation.clone();
    let wanted = WantedState {
        estate: Estate::empty(installation.unwrap_or_else(|| placeholder_id(0))),
        keys: BTreeMap::new(),
        dated: BTreeSet::new(),
        implied: BTreeSet::new(),
        origin: origin(context.config_path, document, faults),
    };
    let mut resolver = Resolver {
        inventory,
        context,
        faults,
        wanted,
        folder_ids: BTreeMap::new(),
        names: Names::default(),
        document_paths: BTreeMap::new(),
        placeholder_count: 0,
    };
    let folders = resolver.read_folders(document.folders.as_ref()?);

    // Each kind refers only to the kinds that are read before it.
    resolver.read_section(
        &folders,
        Kind::Trunk,
        |folder| &folder.trunks,
        Resolver::trunk,
    );
    resolver.read_section(
        &folders,
        Kind::PrivateConnection,
        |folder| &folder.connections,
        Resolver::private_connection,
    );
    resolver.read_section(
        &folders,
        Kind::PublicConnection,
        |folder| &folder.public_connections,
        Resolver::public_connection,
    );
    resolver.read_section(
        &folders,
        Kind::Network,
        |folder| &folder.networks,
        Resolver::network_entry,
    );
    resolver.read_section(
        &folders,
        Kind::RoutingInstance,
        |folder| &folder.routing_instances,
        Resolver::routing_instance,
    );
    resolver.check_rules();
    Some(resolver.wanted)
}

fn origin(config_path: &Path, document: &Document, faults: &mut Faults) -> FileOrigin {
    // The time is from the server's clock, so it may lie in this machine's future.
    let parse_time = |text: &String| {
        let advice =
            "This is not the time that `trunkline export` wrote. Put that back, or export again.";
        trunkline_domain::parse_time(&tidy(text))
            .map_err(|_| Invalid::new(Reason::InvalidValue, advice))
    };
    let file_name = config_path.file_name().unwrap_or_default();
    FileOrigin {
        file_name: file_name.to_string_lossy().into_owned(),
        exported_at: document
            .exported_at
            .as_ref()
            .and_then(|text| faults.check("exported_at", parse_time(text))),
        exported_during: document
            .exported_during
            .iter()
            .filter_map(|id| faults.parse("exported_during", &tidy(id)))
            .collect(),
    }
}

impl Resolver<'_> {
    /// Gives ids to the folders and their organizations. A folder with a faulty name is left out.
    fn read_folders<'d>(&mut self, folders: &'d BTreeMap<String, Folder>) -> Vec<ListedFolder<'d>> {
        let mut organization_ids: BTreeMap<String, OrganizationId> = BTreeMap::new();
        let mut listed = Vec::new();
        for (key, contents) in folders {
            let document_path = format!("folders[{}]", quoted(key));
            let Some((organization, folder)) = self.split_folder_key(key, &document_path) else {
                continue;
            };
            let organization_id = organization_ids
                .entry(organization.clone())
                .or_insert_with(|| self.new_id())
                .clone();
            let path = FolderPath {
                organization_id,
                organization,
                folder,
            };
            let id: FolderId = self.new_id();
            let earlier = self.folder_ids.insert(path.to_string(), id.clone());
            if earlier.is_some() {
                self.faults.add(
                    &document_path,
                    Reason::Duplicate,
                    format!("{path} is given twice. Merge the two."),
                );
            }
            self.wanted.estate.folders.insert(id.clone(), path);
            listed.push(ListedFolder {
                id,
                document_path,
                contents,
            });
        }
        listed
    }

    /// Returns the two names in `ORGANIZATION/FOLDER`, or records a fault.
    fn split_folder_key(&mut self, key: &str, document_path: &str) -> Option<(String, String)> {
        let Some((organization, folder)) = key.split_once('/') else {
            self.faults.add(
                document_path,
                Reason::InvalidValue,
                format!("Write it as ORGANIZATION/FOLDER, such as {key}/default."),
            );
            return None;
        };
        let mut require = |name: &str| {
            self.faults
                .require::<Name>(document_path, name.trim(), "both names")
        };
        let organization = require(organization);
        let folder = require(folder);
        Some((organization?.to_string(), folder?.to_string()))
    }

    /// Reads the entries of one kind, in every folder.
    fn read_section<T>(
        &mut self,
        folders: &[ListedFolder],
        kind: Kind,
        entries_of: fn(&Folder) -> &BTreeMap<String, T>,
        read_entry: fn(&mut Self, &Entry, &T) -> Option<Resource>,
    ) {
        let section = format!("{}s", noun(kind).replace(' ', "_"));
        for folder in folders {
            for (name, given) in entries_of(folder.contents) {
                let path = format!("{}.{section}[{}]", folder.document_path, quoted(name));
                if let Some(entry) = self.register_entry(kind, &folder.id, name, path)
                    && let Some(resource) = read_entry(self, &entry, given)
                {
                    let resources = &mut self.wanted.estate.resources;
                    resources.insert(resource.id.clone(), resource);
                }
            }
        }
    }
}
