//! Resolves the names that a user types to the ids that the API takes.

use anyhow::bail;
use serde_json::Value;
use trunkline_client::{Client, Error, Method};
use trunkline_domain::{Reason, Refusal, label::Name, listed};
use trunkline_wire::{
    admin::{FolderList, OrganizationList},
    operation::Status,
    query::List,
};

use super::catalog::{COLLECTIONS, Collection};

pub const ORGANIZATION_PREFIX: &str = "org";
pub const FOLDER_PREFIX: &str = "fld";

pub struct NameResolver<'a> {
    api: &'a Client,
    /// The id of `--folder`. If it is set, resources are looked up only in that folder.
    folder: Option<String>,
    /// Whether a name may also be that of a deleted folder or organization.
    includes_deleted: bool,
}

/// The folders or organizations that have one name.
struct Namesakes {
    existing: Vec<String>,
    deleted: Vec<String>,
}

impl<'a> NameResolver<'a> {
    pub async fn new(
        api: &'a Client,
        folder: Option<&str>,
        includes_deleted: bool,
    ) -> anyhow::Result<Self> {
        let mut names = Self {
            api,
            folder: None,
            includes_deleted,
        };
        if let Some(folder) = folder {
            names.folder = Some(names.resolve("folder", folder).await?);
        }
        Ok(names)
    }

    /// Returns the id of `--folder`. If that flag is missing and a folder is `needed`, it returns
    /// the only folder that the caller can see, or `None` if there is not exactly one.
    pub async fn folder(&self, needed: bool) -> anyhow::Result<Option<String>> {
        if self.folder.is_some() || !needed {
            return Ok(self.folder.clone());
        }
        let page: FolderList = self.api.get("/admin/v1/folders?pageSize=2").await?;
        match &page.folders[..] {
            [only] => Ok(Some(only.id.clone())),
            _ => Ok(None),
        }
    }

    /// Returns the id that `text` stands for. `kind` is a noun such as `trunk` or `folder`, or else
    /// `resource` or `target` for a resource of any kind. For a kind that has no names, the text is
    /// returned as it is.
    ///
    /// Text that looks like an id is never looked up as a name. Otherwise a tenant could name a
    /// resource after another tenant's id, and catch a command that is meant for that one.
    pub async fn resolve(&self, kind: &str, text: &str) -> anyhow::Result<String> {
        let is_id_in = |collection: &Collection| is_id(text, collection.id_prefix);
        let ids = match (kind, Collection::of(kind)) {
            ("organization", _) if !is_id(text, ORGANIZATION_PREFIX) => {
                self.organizations_named(text).await?.preferred(kind)
            }
            ("folder", _) if !is_id(text, FOLDER_PREFIX) => {
                self.folders_named(text).await?.preferred(kind)
            }
            ("resource" | "target", _) if !COLLECTIONS.iter().any(is_id_in) => {
                let ids = self.ids_of_any_kind(text).await?;
                // The target of an audit entry may also be a cluster, a device or an account.
                if ids.is_empty() && kind == "target" {
                    return Ok(text.to_owned());
                }
                ids
            }
            (_, Some(collection)) if !is_id_in(collection) => {
                self.resource_ids(collection, text).await?
            }
            _ => return Ok(text.to_owned()),
        };
        let other_way = match kind {
            "organization" => String::new(),
            "folder" if text.contains('/') => String::new(),
            "folder" => format!(", or ORGANIZATION/{text}"),
            _ => ", or --folder".to_owned(),
        };
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => {
                let kind = kind.replace('-', " ");
                let message = format!("there is no {kind} named {text:?} that you may see");
                let refusal = Refusal::new(Reason::NotFound, message);
                Err(Error::Refused(Status::from(&refusal)).into())
            }
            _ => bail!(
                "{text} names several: {}; give an id{other_way}",
                listed(ids)
            ),
        }
    }

    async fn organizations_named(&self, name: &str) -> anyhow::Result<Namesakes> {
        self.namesakes::<OrganizationList>("/admin/v1/organizations", |organization| {
            (organization.name == name).then_some(organization.id)
        })
        .await
    }

    /// `text` is a folder's name, or `ORGANIZATION/NAME`.
    async fn folders_named(&self, text: &str) -> anyhow::Result<Namesakes> {
        let (owners, name) = match text.split_once('/') {
            Some((organization, name)) => {
                let Namesakes { existing, deleted } =
                    self.organizations_named(organization).await?;
                (Some([existing, deleted].concat()), name)
            }
            None => (None, text),
        };
        self.namesakes::<FolderList>("/admin/v1/folders", |folder| {
            let has_owner = owners
                .as_ref()
                .is_none_or(|ids| ids.contains(&folder.organization_id));
            (has_owner && folder.name == name).then_some(folder.id)
        })
        .await
    }

    /// `id_if_named` returns the id of an account that has the wanted name.
    async fn namesakes<L: List>(
        &self,
        path: &str,
        id_if_named: impl Fn(L::Item) -> Option<String>,
    ) -> anyhow::Result<Namesakes> {
        let existing = self.api.list::<L>(path).await?;
        let deleted = if self.includes_deleted {
            self.api.list::<L>(&format!("{path}?deleted=true")).await?
        } else {
            Vec::new()
        };
        Ok(Namesakes {
            existing: existing.into_iter().filter_map(&id_if_named).collect(),
            deleted: deleted.into_iter().filter_map(&id_if_named).collect(),
        })
    }

    async fn ids_of_any_kind(&self, text: &str) -> anyhow::Result<Vec<String>> {
        let mut ids = Vec::new();
        for collection in &COLLECTIONS {
            match self.resource_ids(collection, text).await {
                Ok(found) => ids.extend(found),
                // Only an outage is passed on. A refusal means that the caller may not list this
                // kind, and so has no resource of it.
                Err(error) if error.downcast_ref().is_some_and(Error::is_retryable) => {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        Ok(ids)
    }

    /// `text` is a resource's name, or `ORGANIZATION/FOLDER/NAME` as a table shows it.
    async fn resource_ids(
        &self,
        collection: &Collection,
        text: &str,
    ) -> anyhow::Result<Vec<String>> {
        let (folder_ids, name) = match text.rsplit_once('/') {
            Some((folder, name)) => (self.folders_named(folder).await?.existing, name),
            None => (vec![self.folder.clone().unwrap_or_default()], text),
        };
        // The empty name would match every resource that has no name.
        if name.is_empty() || name.parse::<Name>().is_err() {
            return Ok(Vec::new());
        }
        let mut ids = Vec::new();
        for folder_id in folder_ids {
            let request = self
                .api
                .request(Method::GET, collection.path)
                .query("filter", format!("name=\"{name}\""))
                .query("folderId", folder_id);
            let page: serde_json::Map<_, _> = request.send().await?;
            let items = page.values().filter_map(Value::as_array).flatten();
            ids.extend(items.filter_map(|item| Some(item["id"].as_str()?.to_owned())));
        }
        Ok(ids)
    }
}

impl Namesakes {
    /// Returns the existing accounts, or the deleted ones if there is none. A note says so if that
    /// hides a deleted one, whose statement may be the one that was meant.
    fn preferred(self, kind: &str) -> Vec<String> {
        if self.existing.is_empty() {
            return self.deleted;
        }
        if !self.deleted.is_empty() {
            let ids = listed(&self.deleted);
            eprintln!("A deleted {kind} had this name too. To ask for it, give its id: {ids}.");
        }
        self.existing
    }
}

pub fn is_id(text: &str, prefix: &str) -> bool {
    text.len() == 20
        && text.starts_with(prefix)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
