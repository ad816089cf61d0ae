//! Gives resources the names that people know them by.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use trunkline_domain::{
    id::ResourceId,
    resource::{Kind, Resource},
};
use trunkline_entities::{accounts::audit, resources};

use crate::{Context, Result, messages::any_kind::display_name};

/// A resource that a page links to.
#[derive(Clone, Serialize)]
pub struct NamedResource {
    pub id: ResourceId,
    pub name: String,
}

/// The names of some resources, by id.
#[derive(Serialize)]
pub struct Names(BTreeMap<ResourceId, String>);

impl From<&Resource> for NamedResource {
    fn from(resource: &Resource) -> Self {
        Self {
            id: resource.id.clone(),
            name: display_name(resource).to_owned(),
        }
    }
}

impl Names {
    /// Looks up those of the resources that the caller may see. One that is gone has the name that
    /// it last had.
    pub async fn of(context: &Context, mut ids: Vec<ResourceId>) -> Result<Self> {
        let mut found = Vec::new();
        if !ids.is_empty() {
            let stored = resources::get_many(context.db(), &ids).await?;
            found.extend(stored.into_iter().map(|stored| stored.resource));
            ids.retain(|id| found.iter().all(|resource| resource.id != *id));
        }
        if !ids.is_empty() {
            let entries = audit::last_changes(context.db(), &ids).await?;
            found.extend(entries.iter().filter_map(last_state));
        }
        let names = found
            .iter()
            .filter(|resource| context.may_view(resource))
            .map(|resource| (resource.id.clone(), display_name(resource).to_owned()));
        Ok(Self(names.collect()))
    }

    /// Looks up the resources whose ids appear in these messages.
    pub async fn in_messages<'a>(
        context: &Context,
        messages: impl IntoIterator<Item = &'a String>,
    ) -> Result<Self> {
        let ids = messages.into_iter().flat_map(|message| ids_in(message));
        Self::of(context, ids.collect()).await
    }

    pub fn get(&self, id: &ResourceId) -> NamedResource {
        NamedResource {
            id: id.clone(),
            name: self.0.get(id).cloned().unwrap_or_default(),
        }
    }

    /// Puts each known name before its id in a message, as in `office (trk…)`.
    pub fn insert_into(&self, message: &str) -> String {
        let named = self.0.iter().filter(|(_, name)| !name.is_empty());
        named.fold(message.to_owned(), |message, (id, name)| {
            message.replace(id.as_str(), &format!("{name} ({id})"))
        })
    }
}

/// Returns the resource that an entry of the audit trail describes.
pub(super) fn last_state(entry: &audit::Entry) -> Option<Resource> {
    let state = entry.event.before.as_ref().or(entry.event.after.as_ref())?;
    Resource::deserialize(state).ok()
}

fn ids_in(message: &str) -> impl Iterator<Item = ResourceId> {
    message
        .split(|character: char| !character.is_ascii_alphanumeric())
        .filter(|word| Kind::of_id(word).is_some())
        .filter_map(|word| word.parse().ok())
}
