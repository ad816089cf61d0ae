//! Lists of resources, one kind at a time.

use serde_json::{Value, json};
use trunkline_domain::{
    access::Permission,
    resource::{Kind, Resource},
};
use trunkline_entities::{
    reports::overview,
    resources::{self, Filter, Stored},
};

use crate::{
    dashboard::{Page, forms, visit::Visit},
    http::Result,
    rest::tenant::View,
};

pub async fn list(visit: &Visit) -> Result<Page> {
    let query = &visit.query;
    let kind = query.get("kind").parse().unwrap_or(Kind::Trunk);
    let filter = Filter {
        folders: visit.folders(query.get("folder")).await?,
        text: query.term("q"),
        pending: kind == Kind::Ticket && query.get("status") == "pending",
        ..Filter::default()
    };
    let page = resources::list(visit.db(), &[kind], filter, query.page()).await?;
    Ok(Page::new(
        "resources.html",
        json!({
            "kind": kind,
            "rows": rows(visit, &page.items).await?,
            "next": query.continued(page.next),
            "folders": visit.folder_choices().await?,
            "forms": forms::to_create(visit, kind),
        }),
    ))
}

/// Each as the API shows it, with its folder's name, its parent and its link's state.
pub async fn rows(visit: &Visit, stored: &[Stored]) -> Result<Vec<Value>> {
    let all = || stored.iter().map(|stored| &stored.resource);
    let folders =
        overview::folder_names(visit.db(), Some(all().map(|resource| &resource.folder_id))).await?;
    let links = overview::links_up(visit.db(), all().map(|resource| &resource.id)).await?;
    let parents = resources::by_id(
        resources::get_many(visit.db(), all().filter_map(parent).collect::<Vec<_>>()).await?,
    );
    let view = View::new(visit.store()).await?;
    let row = |Stored {
                   resource,
                   status,
                   held_by,
               }: &Stored| {
        let parent = parent(resource).and_then(|id| parents.get(id));
        let parent = parent.filter(|parent| visit.caller.may(Permission::View, parent.target()));
        Ok(json!({
            "id": resource.id,
            "name": name(resource),
            "description": resource.description,
            "kind": resource.kind(),
            "status": status,
            "held_by": held_by,
            "folder": folders.get(resource.folder_id.as_str()),
            "parent": parent.map(|parent| json!({"id": parent.id, "name": parent.name})),
            "up": links.get(resource.id.as_str()),
            "api": view.show_any(resource)?,
        }))
    };
    stored.iter().map(row).collect()
}

/// A ticket goes by the name of the trunk that it asks for.
pub fn name(resource: &Resource) -> &str {
    resource
        .spec
        .ticket()
        .map_or(&resource.name, |ticket| &ticket.trunk_name)
        .as_str()
}

fn parent(resource: &Resource) -> Option<&trunkline_domain::id::ResourceId> {
    let trunk = resource
        .spec
        .connection()
        .map(|connection| &connection.trunk.0);
    trunk.or(resource.spec.subnet().map(|subnet| &subnet.network.0))
}
