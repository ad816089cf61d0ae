//! Shows resources as the dashboard lists them, and one resource with what surrounds it.

use serde::Serialize;
use serde_json::Value;
use trunkline_domain::{
    id::{OperationId, ResourceId},
    resource::{Kind, Resource, Resources, Status},
};
use trunkline_entities::{
    db::page::PageRequest,
    reports::overview,
    resources::{self, Filter, StoredResource, relations},
};

use super::{
    ROWS_PER_PAGE, Rows,
    named::NamedResource,
    operations::{self, OperationSummary},
    path::{self, NetworkPath},
};
use crate::{
    Context, Result,
    messages::{
        any_kind::{display_name, show_any},
        collection::View,
    },
    visible,
};

const MAX_RELATED: usize = 20;
const HISTORY_LENGTH: u64 = 10;

/// What to list. A field that is empty or `None` narrows nothing.
pub struct ResourceQuery<'a> {
    pub kind: Kind,
    pub folder_id: &'a str,
    pub text: Option<&'a str>,
    /// Lists only the tickets that wait for an answer.
    pub pending_only: bool,
    pub after: Option<i64>,
}

#[derive(Serialize)]
pub struct ResourceRow {
    id: ResourceId,
    name: String,
    description: String,
    kind: Kind,
    status: Status,
    /// The operation that is changing the resource.
    held_by: Option<OperationId>,
    /// The name of the resource's folder.
    folder: Option<String>,
    /// A connection's trunk or a subnet's network, if the caller may see it.
    parent: Option<NamedResource>,
    /// Whether the link is up, if there is a reading.
    up: Option<bool>,
    /// The resource's message, as the API shows it.
    api: Value,
}

pub struct ResourceDetail {
    pub resource: Resource,
    pub status: Status,
    /// True if the resource is in a routing instance.
    pub is_attached: bool,
    pub row: Option<ResourceRow>,
    pub paths: Vec<NetworkPath>,
    /// The first few resources that this one uses or is used by.
    pub related: Vec<ResourceRow>,
    pub related_count: usize,
    pub history: Vec<OperationSummary>,
}

pub async fn list(context: &Context, query: ResourceQuery<'_>) -> Result<Rows<ResourceRow>> {
    let filter = Filter {
        folders: visible::folders(context, query.folder_id).await?,
        text: query.text,
        pending: query.pending_only,
        ..Filter::default()
    };
    let page = PageRequest {
        size: ROWS_PER_PAGE,
        after: query.after,
    };
    let page = resources::list(context.db(), &[query.kind], filter, page).await?;
    Ok(Rows {
        rows: rows(context, &page.items).await?,
        next: page.next,
    })
}

/// Returns a resource of any kind that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Resource> {
    Ok(visible::any_resource(context, id).await?.resource)
}

/// Returns those of the resources that exist and that the caller may see.
pub async fn get_many(context: &Context, ids: &[ResourceId]) -> Result<Resources> {
    let mut visible_resources = resources::by_id(resources::get_many(context.db(), ids).await?);
    visible_resources.retain(|_, resource| context.may_view(resource));
    Ok(visible_resources)
}

pub async fn detail(context: &Context, id: &str) -> Result<ResourceDetail> {
    let stored = visible::any_resource(context, id).await?;
    let db = context.db();
    let folders = visible::folders(context, "").await?;
    let (related, related_count) =
        relations::first_neighbours(db, &stored.resource.id, folders, MAX_RELATED).await?;
    let own_operations = trunkline_entities::operations::Filter {
        resource: Some(id),
        ..Default::default()
    };
    let newest = PageRequest {
        size: HISTORY_LENGTH,
        after: None,
    };
    Ok(ResourceDetail {
        is_attached: relations::routing_instance_of(db, &stored.resource.id)
            .await?
            .is_some(),
        row: rows(context, std::slice::from_ref(&stored)).await?.pop(),
        paths: path::through(context, &stored.resource, &related).await?,
        related: rows(context, &related).await?,
        related_count,
        history: operations::rows(context, own_operations, newest)
            .await?
            .rows,
        resource: stored.resource,
        status: stored.status,
    })
}

async fn rows(context: &Context, stored: &[StoredResource]) -> Result<Vec<ResourceRow>> {
    let db = context.db();
    let all = || stored.iter().map(|stored| &stored.resource);
    let folder_ids = all().map(|resource| &resource.folder_id);
    let folder_names = overview::folder_names(db, Some(folder_ids)).await?;
    let links = overview::links_up(db, all().map(|resource| &resource.id)).await?;
    let parent_ids: Vec<_> = all().filter_map(parent_id).collect();
    let parents = resources::by_id(resources::get_many(db, parent_ids).await?);
    let view = View::new(context.store()).await?;
    let row = |stored: &StoredResource| {
        let resource = &stored.resource;
        let parent = parent_id(resource)
            .and_then(|id| parents.get(id))
            .filter(|parent| context.may_view(parent));
        Ok(ResourceRow {
            id: resource.id.clone(),
            name: display_name(resource).to_owned(),
            description: resource.description.to_string(),
            kind: resource.kind(),
            status: stored.status,
            held_by: stored.held_by.clone(),
            folder: folder_names.get(resource.folder_id.as_str()).cloned(),
            parent: parent.map(NamedResource::from),
            up: links.get(resource.id.as_str()).copied().flatten(),
            api: show_any(&view, resource)?,
        })
    };
    stored.iter().map(row).collect()
}

fn parent_id(resource: &Resource) -> Option<&ResourceId> {
    let trunk = resource
        .spec
        .connection()
        .map(|connection| &connection.trunk.0);
    trunk.or(resource.spec.subnet().map(|subnet| &subnet.network.0))
}
