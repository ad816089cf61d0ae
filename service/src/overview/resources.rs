//! Resources as the dashboard lists them, and one resource with what surrounds it.

use serde_json::{Value, json};
use trunkline_domain::{
    access::Permission,
    id::ResourceId,
    resource::{Kind, Resource, Resources, Status},
};
use trunkline_entities::{
    db::page::PageRequest,
    reports::overview,
    resources::{self, Filter, Stored},
};

use super::{
    ROWS_PER_PAGE, Rows,
    operations::{self, OperationSummary},
    path,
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

pub struct ResourceDetail {
    pub resource: Resource,
    pub status: Status,
    /// True if the resource is in a routing instance.
    pub is_attached: bool,
    pub row: Option<Value>,
    pub paths: Vec<Value>,
    /// The first few resources that this one uses or is used by.
    pub related: Vec<Value>,
    pub related_count: usize,
    pub history: Vec<OperationSummary>,
}

pub async fn list(context: &Context, query: ResourceQuery<'_>) -> Result<Rows<Value>> {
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

/// Returns a resource of any kind.
pub async fn get(context: &Context, id: &str) -> Result<Resource> {
    Ok(visible::any_resource(context, id).await?.resource)
}

/// Returns those of the resources that exist and that the caller may see.
pub async fn get_many(context: &Context, ids: &[ResourceId]) -> Result<Resources> {
    let mut found = resources::by_id(resources::get_many(context.db(), ids).await?);
    found.retain(|_, resource| context.caller.may(Permission::View, resource.target()));
    Ok(found)
}

pub async fn detail(context: &Context, id: &str) -> Result<ResourceDetail> {
    let stored = visible::any_resource(context, id).await?;
    let db = context.db();
    let folders = visible::folders(context, "").await?;
    let (related, related_count) =
        resources::first_neighbours(db, &stored.resource.id, folders, MAX_RELATED).await?;
    let own_operations = trunkline_entities::operations::Filter {
        resource: Some(id),
        ..Default::default()
    };
    let newest = PageRequest {
        size: HISTORY_LENGTH,
        after: None,
    };
    Ok(ResourceDetail {
        is_attached: resources::routing_instance_of(db, &stored.resource.id)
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

/// Each as the API shows it, with its folder's name, its parent and its link's state.
async fn rows(context: &Context, stored: &[Stored]) -> Result<Vec<Value>> {
    let all = || stored.iter().map(|stored| &stored.resource);
    let folders = overview::folder_names(
        context.db(),
        Some(all().map(|resource| &resource.folder_id)),
    )
    .await?;
    let links = overview::links_up(context.db(), all().map(|resource| &resource.id)).await?;
    let parents = resources::by_id(
        resources::get_many(context.db(), all().filter_map(parent).collect::<Vec<_>>()).await?,
    );
    let view = View::new(context.store()).await?;
    let row = |Stored {
                   resource,
                   status,
                   held_by,
               }: &Stored| {
        let parent = parent(resource).and_then(|id| parents.get(id));
        let parent = parent.filter(|parent| context.caller.may(Permission::View, parent.target()));
        Ok(json!({
            "id": resource.id,
            "name": display_name(resource),
            "description": resource.description,
            "kind": resource.kind(),
            "status": status,
            "held_by": held_by,
            "folder": folders.get(resource.folder_id.as_str()),
            "parent": parent.map(|parent| json!({"id": parent.id, "name": parent.name})),
            "up": links.get(resource.id.as_str()),
            "api": show_any(&view, resource)?,
        }))
    };
    stored.iter().map(row).collect()
}

fn parent(resource: &Resource) -> Option<&trunkline_domain::id::ResourceId> {
    let trunk = resource
        .spec
        .connection()
        .map(|connection| &connection.trunk.0);
    trunk.or(resource.spec.subnet().map(|subnet| &subnet.network.0))
}
