//! A link's own tools: its letter of authorization, its looking glass, and the config for the tenant's router.

use serde_json::json;

use super::resources::name;
use crate::{
    dashboard::{
        Page,
        params::query,
        visit::{Visit, route},
    },
    http::Result,
};

pub async fn letter(visit: &Visit, id: &str) -> Result<Page> {
    tool(visit, id, "letter.html", "letterOfAuthorization").await
}

pub async fn routes(visit: &Visit, id: &str) -> Result<Page> {
    visit.step_aside();
    tool(visit, id, "routes.html", "lookingGlass").await
}

pub async fn config(visit: &Visit, id: &str) -> Result<Page> {
    let asked = &visit.query;
    let list = |name| {
        asked
            .get(name)
            .split([',', ' '])
            .filter(|item| !item.is_empty())
            .map(move |item| (name, item))
    };
    let single = [
        ("platform", asked.term("platform").unwrap_or("FRR")),
        ("interface", asked.get("interface").trim()),
    ];
    let terms: Vec<_> = single
        .into_iter()
        .chain(list("members"))
        .chain(list("prefixes"))
        .collect();
    tool(
        visit,
        id,
        "config.html",
        &format!("customerConfig?{}", query(&terms)),
    )
    .await
}

/// A refusal is shown on the tool's own page, where it can be mended or tried again.
async fn tool(visit: &Visit, id: &str, template: &'static str, sub_route: &str) -> Result<Page> {
    let resource = visit.resource(id).await?.resource;
    let mut context =
        json!({"resource": {"id": resource.id, "name": name(&resource)}, "kind": resource.kind()});
    match visit
        .read(&format!("{}/{sub_route}", route(&resource)))
        .await
    {
        Ok(answer) => context["answer"] = answer,
        Err(error) => context["refusal"] = error.into_refusal().message.into(),
    }
    Ok(Page::new(template, context))
}
