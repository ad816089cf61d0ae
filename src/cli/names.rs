//! Finds the id that a name stands for.

use anyhow::bail;
use serde_json::Value;
use trunkline_client::{Client, Method};
use trunkline_domain::{label::Name, listed};
use trunkline_wire::admin::{FolderList, OrganizationList};

use super::catalog::COLLECTIONS;

pub struct Names<'a> {
    api: &'a Client,
    folder: Option<String>,
}

impl<'a> Names<'a> {
    pub async fn new(api: &'a Client, folder: Option<&str>) -> anyhow::Result<Self> {
        let mut names = Self { api, folder: None };
        if let Some(folder) = folder {
            names.folder = Some(names.resolve("folder", folder).await?);
        }
        Ok(names)
    }

    /// The one that was asked for, or else, if one is `needed`, the only one that the caller can see.
    pub async fn folder(&self, needed: bool) -> anyhow::Result<Option<String>> {
        if self.folder.is_some() || !needed {
            return Ok(self.folder.clone());
        }
        let mut folders = self
            .api
            .get::<FolderList>("/admin/v1/folders?pageSize=2")
            .await?
            .folders;
        Ok(folders
            .pop()
            .filter(|_| folders.is_empty())
            .map(|folder| folder.id))
    }

    /// What looks like an id is never a name, or a tenant could catch a command that is meant for another's resource.
    pub async fn resolve(&self, kind: &str, text: &str) -> anyhow::Result<String> {
        let collection = COLLECTIONS.iter().find(|(noun, ..)| *noun == kind);
        let found = match (kind, collection) {
            ("organization", _) if !is_id(text, "org") => self.organizations(text).await?,
            ("folder", _) if !is_id(text, "fld") => self.folders(text).await?,
            ("resource" | "target", _)
                if !COLLECTIONS.iter().any(|(.., prefix)| is_id(text, prefix)) =>
            {
                let mut found = Vec::new();
                for (_, path, _) in COLLECTIONS {
                    found.extend(self.resources(path, text).await.unwrap_or_default());
                }
                // The audit trail also tells of clusters, devices and accounts.
                if found.is_empty() && kind == "target" {
                    vec![text.to_owned()]
                } else {
                    found
                }
            }
            (_, Some((_, path, prefix))) if !is_id(text, prefix) => {
                self.resources(path, text).await?
            }
            _ => return Ok(text.to_owned()),
        };
        let kind = kind.replace('-', " ");
        match &found[..] {
            [id] => Ok(id.clone()),
            [] => bail!("there is no {kind} named {text:?} that you may see"),
            _ if kind != "folder" => bail!(
                "{text} names several: {}; give an id, or --folder",
                listed(found)
            ),
            _ => bail!(
                "{text} names several: {}; give an id, or ORGANIZATION/{text}",
                listed(found)
            ),
        }
    }

    async fn organizations(&self, name: &str) -> anyhow::Result<Vec<String>> {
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

    async fn folders(&self, text: &str) -> anyhow::Result<Vec<String>> {
        let (owners, name) = match text.split_once('/') {
            Some((organization, name)) => (Some(self.organizations(organization).await?), name),
            None => (None, text),
        };
        let all = self
            .api
            .list::<FolderList>("/admin/v1/folders")
            .await?
            .into_iter();
        let named = all.filter(|folder| {
            folder.name == name
                && owners
                    .as_ref()
                    .is_none_or(|ids| ids.contains(&folder.organization_id))
        });
        Ok(named.map(|folder| folder.id).collect())
    }

    async fn resources(&self, path: &str, name: &str) -> anyhow::Result<Vec<String>> {
        // The empty name is that of every resource that has none.
        if name.is_empty() || name.parse::<Name>().is_err() {
            return Ok(Vec::new());
        }
        let request = self
            .api
            .request(Method::GET, path)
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
