//! Resources with the names that people know them by, from a file or from the API.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    Time,
    compile::compile,
    config::ClusterConfig,
    id::{ClusterId, FolderId, InstallationId, OperationId, OrganizationId, ResourceId},
    inventory::Inventory,
    peering::BgpKey,
    quota::Measure,
    resource::{Kind, Resource, Resources, Status},
};
use trunkline_wire::migration::{FileOrigin, Snapshot};

/// Starts each id that stands in for one that the API has yet to give. No id of the API's has a dash.
const STAND_IN: &str = "file-";
const STAND_IN_DIGITS: usize = 8;

/// No key is in here: a connection that has one holds the text that reads show in its place.
#[derive(Clone)]
pub struct Estate {
    pub installation: InstallationId,
    pub folders: BTreeMap<FolderId, FolderPath>,
    pub resources: Resources,
    /// Since when each trunk is billed.
    pub activated: BTreeMap<ResourceId, Time>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FolderPath {
    pub organization_id: OrganizationId,
    pub organization: String,
    pub folder: String,
}

/// What a valid file asks for.
#[derive(Clone)]
pub struct Wanted {
    pub estate: Estate,
    /// A connection that has a key, but none in here, keeps the API's.
    pub keys: BTreeMap<ResourceId, BgpKey>,
    /// Those whose creation date the file gives.
    pub dated: BTreeSet<ResourceId>,
    /// Networks that are only named, so the file says nothing of their description or labels.
    pub implied: BTreeSet<ResourceId>,
    pub origin: FileOrigin,
}

/// What the API has.
pub struct Live {
    pub estate: Estate,
    /// By name, with their quotas.
    pub organizations: BTreeMap<String, (OrganizationId, BTreeMap<Measure, i64>)>,
    /// The resources that an operation holds.
    pub held: BTreeMap<ResourceId, (Status, OperationId)>,
    /// Of the connections that have a key.
    pub key_digests: BTreeMap<ResourceId, String>,
    pub taken_at: Time,
}

impl Estate {
    /// Such as `trunk example-corp/default/office`. A resource that is not here goes by its id.
    pub fn label(&self, id: &ResourceId) -> String {
        self.resources.get(id).map_or_else(
            || id.to_string(),
            |resource| format!("{} {}", noun(resource.kind()), self.path(resource)),
        )
    }

    /// These resources and the file's, with the file's names for what it renames.
    pub(crate) fn with(&self, file: &Self) -> Self {
        let mut both = self.clone();
        both.folders.extend(file.folders.clone());
        both.resources.extend(file.resources.clone());
        both
    }

    pub(crate) fn path(&self, resource: &Resource) -> String {
        format!("{}/{}", self.folders[&resource.folder_id], name(resource))
    }

    /// How a resource in the folder `from` refers to this one.
    pub(crate) fn reference(&self, from: &FolderId, id: &ResourceId) -> String {
        match self.resources.get(id) {
            Some(resource) if resource.folder_id == *from => name(resource).to_owned(),
            Some(resource) => format!(
                "{}/{}",
                self.folders[&resource.folder_id].folder,
                name(resource)
            ),
            None => id.to_string(),
        }
    }

    /// Puts names in place of the stand-in ids in one of the domain's messages.
    pub(crate) fn with_names(&self, message: &str) -> String {
        let name = |(start, _): (usize, &str)| {
            let id = message.get(start..start + STAND_IN.len() + STAND_IN_DIGITS)?;
            Some((id, self.path(self.resources.get(&id.parse().ok()?)?)))
        };
        message
            .match_indices(STAND_IN)
            .filter_map(name)
            .fold(message.to_owned(), |text, (id, name)| {
                text.replace(id, &name)
            })
    }
}

impl Wanted {
    /// Each cluster's config, also of those that carry nothing. `None` if the file leaves a key to the API.
    pub(crate) fn configs(
        &self,
        inventory: &Inventory,
    ) -> Option<BTreeMap<ClusterId, ClusterConfig>> {
        let mut pieces: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for ((cluster, _), piece) in compile(&self.estate.resources) {
            let owner = piece.owner().clone();
            pieces.entry(cluster).or_default().push(
                piece
                    .map_key(|_| self.keys.get(&owner).cloned().ok_or(()))
                    .ok()?,
            );
        }
        let config = |cluster: &trunkline_domain::inventory::Cluster| {
            (
                cluster.id.clone(),
                ClusterConfig::new(
                    inventory.topology(cluster),
                    pieces.remove(&cluster.id).unwrap_or_default(),
                ),
            )
        };
        Some(inventory.clusters().map(config).collect())
    }
}

impl From<Snapshot> for Live {
    fn from(snapshot: Snapshot) -> Self {
        let (folders, resources, activated, organizations, held) = Default::default();
        let estate = Estate {
            installation: snapshot.installation_id,
            folders,
            resources,
            activated,
        };
        let mut live = Self {
            estate,
            organizations,
            held,
            key_digests: BTreeMap::new(),
            taken_at: snapshot.taken_at,
        };
        for organization in snapshot.organizations {
            for (folder, id) in organization.folders {
                let organization_id = organization.id.clone();
                let organization = organization.name.clone();
                live.estate.folders.insert(
                    id,
                    FolderPath {
                        organization_id,
                        organization,
                        folder,
                    },
                );
            }
            live.organizations
                .insert(organization.name, (organization.id, organization.quotas));
        }
        for entry in snapshot.resources {
            let id = entry.resource.id.clone();
            live.estate
                .activated
                .extend(entry.activated_at.map(|time| (id.clone(), time)));
            live.held.extend(
                entry
                    .operation_id
                    .map(|operation| (id.clone(), (entry.status, operation))),
            );
            live.key_digests
                .extend(entry.key_digest.map(|digest| (id.clone(), digest)));
            live.estate.resources.insert(id, entry.resource);
        }
        live
    }
}

impl std::fmt::Display for FolderPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.organization, self.folder)
    }
}

/// One that has no name goes by its id, which has the form of a name.
pub(crate) fn name(resource: &Resource) -> &str {
    if resource.name.as_str().is_empty() {
        resource.id.as_str()
    } else {
        resource.name.as_str()
    }
}

/// As the file calls it.
pub(crate) fn noun(kind: Kind) -> String {
    if kind == Kind::PrivateConnection {
        "connection".to_owned()
    } else {
        kind.noun()
    }
}

pub(crate) fn stand_in<Id: std::str::FromStr<Err = trunkline_domain::Invalid>>(
    number: usize,
) -> Id {
    format!("{STAND_IN}{number:0STAND_IN_DIGITS$}")
        .parse()
        .expect("it has the form of an id")
}

pub(crate) fn is_stand_in(id: &str) -> bool {
    id.starts_with(STAND_IN)
}
