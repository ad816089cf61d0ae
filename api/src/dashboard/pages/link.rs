//! The pages for a link's tools: its letter of authorization, its looking glass, and the config for
//! the tenant's router.

use serde::Serialize;
use serde_json::json;
use trunkline_domain::resource::{Kind, Resource};
use trunkline_service::{
    Result,
    messages::any_kind::display_name,
    monitoring::looking_glass,
    overview::resources,
    resources::{customer_config, letter},
};
use trunkline_wire::link::CustomerConfigRequest;

use crate::dashboard::{page::Page, visit::Visit};

pub async fn letter(visit: &Visit, id: &str) -> Result<Page> {
    let resource = resources::get(visit, id).await?;
    Ok(page("letter.html", &resource, letter::get(visit, id).await))
}

pub async fn routes(visit: &Visit, id: &str) -> Result<Page> {
    let resource = resources::get(visit, id).await?;
    let routes = looking_glass::get_routes(visit, connection_kind(&resource), id).await;
    Ok(page("routes.html", &resource, routes))
}

pub async fn config(visit: &Visit, id: &str) -> Result<Page> {
    let query = &visit.query;
    let list = |name| {
        let items = query
            .get(name)
            .split([',', ' '])
            .filter(|item| !item.is_empty());
        items.map(str::to_owned).collect()
    };
    let request = CustomerConfigRequest {
        platform: query.term("platform").unwrap_or("FRR").to_owned(),
        interface: query.get("interface").trim().to_owned(),
        members: list("members"),
        prefixes: list("prefixes"),
    };
    let resource = resources::get(visit, id).await?;
    let config = customer_config::get(visit, &request, connection_kind(&resource), id).await;
    Ok(page("config.html", &resource, config))
}

/// Returns the kind to ask the service for. A resource that is not a connection is asked for as a
/// private connection, and so is not found.
fn connection_kind(resource: &Resource) -> Kind {
    match resource.kind() {
        Kind::PublicConnection => Kind::PublicConnection,
        _ => Kind::PrivateConnection,
    }
}

/// A refusal is shown on the tool's own page, where the visitor can correct the request or try
/// again.
fn page(template: &'static str, resource: &Resource, answer: Result<impl Serialize>) -> Page {
    let mut context = json!({
        "resource": {"id": resource.id, "name": display_name(resource)},
        "kind": resource.kind(),
    });
    match answer {
        Ok(answer) => context["answer"] = json!(answer),
        Err(error) => context["refusal"] = error.into_refusal().message.into(),
    }
    Page::new(template, context)
}
