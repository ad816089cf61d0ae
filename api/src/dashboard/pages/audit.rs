//! The audit trail, for admins.

use serde_json::{Value, json};
use trunkline_domain::access::{Permission, Role, Scope};
use trunkline_entities::resources;

use super::resources::name;
use crate::{
    dashboard::{Page, diff, params::query, visit::Visit},
    http::Result,
};

pub async fn list(visit: &Visit) -> Result<Page> {
    let asked = |name| visit.query.term(name).unwrap_or_default();
    let own = visit
        .caller
        .grants
        .iter()
        .filter(|grant| grant.role == Role::Admin && !visit.may(Permission::Administer));
    let scope = match own.map(|grant| &grant.scope).next() {
        Some(Scope::Organization(id)) if asked("folder").is_empty() => {
            ("organizationId", id.as_str())
        }
        Some(Scope::Folder(id)) if asked("folder").is_empty() => ("folderId", id.as_str()),
        _ => ("folderId", asked("folder")),
    };
    let terms = [
        scope,
        ("target", asked("target")),
        ("subject", asked("subject")),
        ("pageToken", asked("after")),
        ("pageSize", "50"),
    ];
    let mut page = visit
        .read(&format!("/admin/v1/audit?{}", query(&terms)))
        .await?;
    let mut entries: Vec<Value> =
        serde_json::from_value(page["entries"].take()).unwrap_or_default();
    let ids: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry["target"].as_str()?.parse().ok())
        .collect();
    let mut targets = resources::by_id(resources::get_many(visit.db(), &ids).await?);
    targets.retain(|_, target| visit.caller.may(Permission::View, target.target()));
    for entry in &mut entries {
        let present = entry["target"]
            .as_str()
            .and_then(|id| targets.get(&id.parse().ok()?))
            .map(name);
        entry["name"] = json!(
            entry["after"]["name"]
                .as_str()
                .or(entry["before"]["name"].as_str())
                .or(present)
        );
        entry["lines"] = json!(diff::lines(&entry["before"], &entry["after"]));
    }
    let next = visit.query.continued(page["nextPageToken"].as_str());
    let mut context =
        json!({"entries": entries, "next": next, "folders": visit.folder_choices().await?});
    if visit.may(Permission::Administer) {
        context["review"] = visit.read("/admin/v1/findings?pageSize=10").await?;
    }
    Ok(Page::new("audit.html", context))
}
