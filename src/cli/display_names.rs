//! Puts names in place of the ids in a table or a message. Each name has a form that the command
//! line takes back.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use trunkline_client::{Client, Method, Result};
use trunkline_wire::admin::{FolderList, OrganizationList};

use super::{
    catalog::{COLLECTIONS, Collection},
    names::{FOLDER_PREFIX, ORGANIZATION_PREFIX, is_id},
};

/// This many ids fit in any proxy's limit for a URL, and their resources on a page of the default
/// size.
const IDS_PER_REQUEST: usize = 100;

#[derive(Default)]
pub struct DisplayNames {
    /// The name of each organization, and the `ORGANIZATION/NAME` of each folder, by id.
    accounts: BTreeMap<String, String>,
    resources: BTreeMap<String, NamedResource>,
    /// Whether the caller can see several folders, so that a name alone may be ambiguous.
    sees_several_folders: bool,
}

struct NamedResource {
    name: String,
    folder_id: String,
}

impl DisplayNames {
    /// Looks up the ids that occur in the texts. An id whose name cannot be had stays an id,
    /// because that must not keep a result or an error from being shown.
    pub async fn look_up<'a>(api: &Client, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let ids: BTreeSet<_> = texts
            .into_iter()
            .flat_map(|text| text.split(is_separator))
            .filter(|word| may_have_name(word))
            .collect();
        let mut names = Self::default();
        if ids.is_empty() || names.read_accounts(api).await.is_err() {
            return names;
        }
        for collection in &COLLECTIONS {
            let is_in_collection = |id: &&str| is_id(id, collection.id_prefix);
            let own_ids: Vec<_> = ids.iter().copied().filter(is_in_collection).collect();
            for chunk in own_ids.chunks(IDS_PER_REQUEST) {
                if names.read_resources(api, collection, chunk).await.is_err() {
                    break;
                }
            }
        }
        names
    }

    /// Replaces the ids in a cell or in one line of a message. A resource outside `home_folder` gets
    /// its folder before its name.
    pub fn apply(&self, text: &str, home_folder: Option<&str>) -> String {
        let replace = |piece: &str| {
            let word = piece.trim_end_matches(is_separator);
            let name = self.accounts.get(word).cloned();
            match name.or_else(|| self.resource_name(word, text, home_folder)) {
                Some(name) => name + &piece[word.len()..],
                None => piece.to_owned(),
            }
        };
        text.split_inclusive(is_separator).map(replace).collect()
    }

    fn resource_name(&self, id: &str, text: &str, home_folder: Option<&str>) -> Option<String> {
        let NamedResource { name, folder_id } = self.resources.get(id)?;
        // A message that has the name as well gives the id in order to tell namesakes apart.
        if text.split(is_separator).any(|word| word == name) {
            return None;
        }
        let is_at_home = !self.sees_several_folders || home_folder == Some(folder_id.as_str());
        match self.accounts.get(folder_id) {
            Some(folder) if !is_at_home => Some(format!("{folder}/{name}")),
            _ => Some(name.clone()),
        }
    }

    async fn read_accounts(&mut self, api: &Client) -> Result<()> {
        let organizations = api.list::<OrganizationList>("/admin/v1/organizations");
        for organization in organizations.await? {
            if is_safe_to_show(&organization.name) {
                self.accounts.insert(organization.id, organization.name);
            }
        }
        let folders = api.list::<FolderList>("/admin/v1/folders").await?;
        self.sees_several_folders = folders.len() > 1;
        for folder in folders {
            if let Some(organization) = self.accounts.get(&folder.organization_id) {
                let path = format!("{organization}/{}", folder.name);
                self.accounts.insert(folder.id, path);
            }
        }
        Ok(())
    }

    /// Reads the names from a list, because reading a single connection may reveal its BGP key, and
    /// would be audited as that.
    async fn read_resources(
        &mut self,
        api: &Client,
        collection: &Collection,
        ids: &[&str],
    ) -> Result<()> {
        let request = api
            .request(Method::GET, collection.path)
            .query("filter", format!("id=\"{}\"", ids.join(",")));
        let page: serde_json::Map<_, _> = request.send().await?;
        for item in page.values().filter_map(Value::as_array).flatten() {
            let text = |field: &str| item[field].as_str().unwrap_or_default().to_owned();
            let resource = NamedResource {
                name: text("name"),
                folder_id: text("folderId"),
            };
            if is_safe_to_show(&resource.name) {
                self.resources.insert(text("id"), resource);
            }
        }
        Ok(())
    }
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !matches!(character, '-' | '_')
}

/// Whether a word is the id of an organization, a folder or a resource.
fn may_have_name(word: &str) -> bool {
    let resource_prefixes = COLLECTIONS.iter().map(|collection| collection.id_prefix);
    let mut prefixes = resource_prefixes.chain([ORGANIZATION_PREFIX, FOLDER_PREFIX]);
    prefixes.any(|prefix| is_id(word, prefix))
}

/// A name that looks like an id would make its resource pose as another.
fn is_safe_to_show(name: &str) -> bool {
    !name.is_empty() && !may_have_name(name)
}
