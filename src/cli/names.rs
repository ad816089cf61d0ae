//! Resolves the names that a user types to the ids that the API takes.

use anyhow::bail;
use serde_json::Value;
use trunkline_client::{Client, Method};
use trunkline_domain::{label::Name, listed};
use trunkline_wire::admin::{FolderList, OrganizationList};

use super::catalog::{COLLECTIONS, Collection};

pub struct NameResolver<'a> {
    api: &'a Client,
    /// The id of `--folder`. If it is set, resources are looked up only in that folder.
    folder: Option<String>,
}

impl<'a> NameResolver<'a> {
    pub async fn new(api: &'a Client, folder: Option<&str>) -> anyhow::Result<Self> {
        let mut names = Self { api, folder: None };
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
            ("organization", _) if !is_id(text, "org") => self.organization_ids(text).await?,
            ("folder", _) if !is_id(text, "fld") => self.folder_ids(text).await?,
            ("resource" | "target", _) if !COLLECTIONS.iter().any(is_id_in) => {
                let mut ids = Vec::new();
                for collection in &COLLECTIONS {
                    ids.extend(
                        self.resource_ids(collection, text)
                            .await
                            .unwrap_or_default(),
                    );
                }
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
        let kind = kind.replace('-', " ");
        match &ids[..] {
            [id] => Ok(id.clone()),
            [] => bail!("there is no {kind} named {text:?} that you may see"),
            _ if kind != "folder" => bail!(
                "{text} names several: {}; give an id, or --folder",
                listed(ids)
            ),
            _ => bail!(
                "{text} names several: {}; give an id, or ORGANIZATION/{text}",
                listed(ids)
            ),
        }
    }

    async fn organization_ids(&self, name: &str) -> anyhow::Result<Vec<String>> {
        let all = self
            .api
            .list::<OrganizationList>("/admin/v1/organizations")
            .await?;
        Ok(all
            .into_iter()
            .filter(|organization| organization.name == name)
            .map(|organization| organization.id)
            .collect())
    }

    /// `text` is a folder's name, or `ORGANIZATION/NAME`.
    async fn folder_ids(&self, text: &str) -> anyhow::Result<Vec<String>> {
        let (organization_ids, name) = match text.split_once('/') {
            Some((organization, name)) => (Some(self.organization_ids(organization).await?), name),
            None => (None, text),
        };
        let folders = self.api.list::<FolderList>("/admin/v1/folders").await?;
        let matching = folders.into_iter().filter(|folder| {
            folder.name == name
                && organization_ids
                    .as_ref()
                    .is_none_or(|ids| ids.contains(&folder.organization_id))
        });
        Ok(matching.map(|folder| folder.id).collect())
    }

    async fn resource_ids(
        &self,
        collection: &Collection,
        name: &str,
    ) -> anyhow::Result<Vec<String>> {
        // The empty name would match every resource that has no name.
        if name.is_empty() || name.parse::<Name>().is_err() {
            return Ok(Vec::new());
        }
        let request = self
            .api
            .request(Method::GET, collection.path)
            .query("filter", format!("name=\"{name}\""));
        let page: serde_json::Map<_, _> = request
            .query("folderId", self.folder.as_deref().unwrap_or_default())
            .send()
            .await?;
        let items = page.values().filter_map(Value::as_array).flatten();
        Ok(items
            .filter_map(|item| Some(item["id"].as_str()?.to_owned()))
            .collect())
    }
}

fn is_id(text: &str, prefix: &str) -> bool {
    text.len() == 20
        && text.starts_with(prefix)
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
