//! The page that shows the audit trail to admins.

use serde_json::{Value, json};
use trunkline_domain::access::{Permission, Role, Scope};
use trunkline_service::{
    Result,
    accounts::oversight,
    messages::any_kind::display_name,
    overview::{choices, resources},
};
use trunkline_wire::{admin::AuditListing, diff, query::Paging};

use crate::dashboard::{page::Page, visit::Visit};

pub async fn list(visit: &Visit) -> Result<Page> {
    let term = |name| visit.query.term(name).unwrap_or_default();
    let tenant_admin_grants = visit
        .caller()
        .grants
        .iter()
        .filter(|grant| grant.role == Role::Admin && !visit.may(Permission::Administer));
    let mut listing = AuditListing {
        folder_id: term("folder").to_owned(),
        target: term("target").to_owned(),
        subject: term("subject").to_owned(),
        paging: Paging {
            page_size: 50,
            page_token: term("after").to_owned(),
        },
        ..AuditListing::default()
    };
    // An admin of one organization or folder may read only that part of the trail.
    let scope = tenant_admin_grants.map(|grant| &grant.scope).next();
    match scope.filter(|_| listing.folder_id.is_empty()) {
        Some(Scope::Organization(id)) => listing.organization_id = id.to_string(),
        Some(Scope::Folder(id)) => listing.folder_id = id.to_string(),
        _ => {}
    }
    let page = oversight::list_audit_entries(visit, &listing).await?;
    let ids: Vec<_> = page
        .entries
        .iter()
        .filter_map(|entry| entry.target.parse().ok())
        .collect();
    let targets = resources::get_many(visit, &ids).await?;
    let mut entries: Vec<Value> = page.entries.iter().map(|entry| json!(entry)).collect();
    for entry in &mut entries {
        let current_name = entry["target"]
            .as_str()
            .and_then(|id| targets.get(&id.parse().ok()?))
            .map(display_name);
        entry["name"] = json!(
            entry["after"]["name"]
                .as_str()
                .or(entry["before"]["name"].as_str())
                .or(current_name)
        );
        entry["lines"] = json!(diff::lines(&entry["before"], &entry["after"]));
    }
    let next = visit
        .query
        .next_page_link(Some(&page.next_page_token).filter(|token| !token.is_empty()));
    let mut context =
        json!({"entries": entries, "next": next, "folders": choices::folders(visit).await?});
    if visit.may(Permission::Administer) {
        let first_few = Paging {
            page_size: 10,
            ..Paging::default()
        };
        context["review"] = json!(oversight::list_findings(visit, &first_few).await?);
    }
    Ok(Page::new("audit.html", context))
}
