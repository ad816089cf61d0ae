//! The page that shows the audit trail to admins.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Reason,
    access::{Permission, Role, Scope, Target},
};
use trunkline_service::{
    Result,
    accounts::oversight,
    overview::{choices, named::Names, resources},
};
use trunkline_wire::{
    admin::{AuditEntry, AuditListing},
    diff,
    query::Paging,
};

use crate::dashboard::{page::Page, visit::Visit};

/// How many lines of one entry's change are shown.
const MAX_LINES: usize = 200;

pub async fn list(visit: &Visit) -> Result<Page> {
    let folders = choices::folders(visit).await?;
    let organizations = choices::organizations(visit).await?;
    let accounts: BTreeMap<_, _> = folders.iter().cloned().chain(organizations).collect();
    let mut context = json!({"folders": folders, "accounts": accounts});
    let page = match oversight::list_audit_entries(visit, &listing(visit).await).await {
        Ok(page) => page,
        Err(error) => {
            let refusal = error.into_refusal();
            if !matches!(refusal.reason, Reason::InvalidValue | Reason::OutOfRange) {
                return Err(refusal.into());
            }
            // The visitor can correct a mistyped filter on the page itself.
            context["refusal"] = refusal.message.as_str().into();
            return Ok(Page::new("audit.html", context).refused(&refusal));
        }
    };
    let targets = page.entries.iter().map(|entry| &entry.target);
    let names = Names::in_messages(visit, targets.collect::<Vec<_>>()).await?;
    context["entries"] = page
        .entries
        .iter()
        .map(|entry| row(entry, &names))
        .collect();
    let next_page_token = Some(page.next_page_token).filter(|token| !token.is_empty());
    context["next"] = json!(visit.query.next_page_link(next_page_token));
    if visit.may(Permission::Administer) {
        let first_few = Paging {
            page_size: 10,
            ..Paging::default()
        };
        context["review"] = json!(oversight::list_findings(visit, &first_few).await?);
    }
    Ok(Page::new("audit.html", context))
}

async fn listing(visit: &Visit) -> AuditListing {
    let term = |name| visit.query.term(name).unwrap_or_default().to_owned();
    let utc_time = |name| visit.query.term(name).map(|time| format!("{time}Z"));
    let mut listing = AuditListing {
        organization_id: term("organization"),
        folder_id: term("folder"),
        target: term("target"),
        subject: term("subject"),
        name: term("name"),
        since: utc_time("since").unwrap_or_default(),
        until: utc_time("until").unwrap_or_default(),
        paging: Paging {
            page_size: 50,
            page_token: term("after"),
        },
    };
    let has_scope = !listing.organization_id.is_empty() || !listing.folder_id.is_empty();
    if !has_scope && !visit.may(Permission::Administer) {
        match own_scope(visit, &listing.target).await {
            Some(Scope::Organization(id)) => listing.organization_id = id.to_string(),
            Some(Scope::Folder(id)) => listing.folder_id = id.to_string(),
            _ => {}
        }
    }
    listing
}

/// Returns the part of the trail to show to a tenant's admin, who may not read all of it. That is
/// where the target lies, or else the first scope that the admin has.
async fn own_scope(visit: &Visit, target: &str) -> Option<Scope> {
    let caller = visit.caller();
    let Ok(resource) = resources::get(visit, target).await else {
        let grant = caller
            .grants
            .iter()
            .find(|grant| grant.role == Role::Admin)?;
        return Some(grant.scope.clone());
    };
    if caller.may(
        Permission::Administer,
        Target::Organization(&resource.organization_id),
    ) {
        Some(Scope::Organization(resource.organization_id))
    } else {
        Some(Scope::Folder(resource.folder_id))
    }
}

fn row(entry: &AuditEntry, names: &Names) -> Value {
    let mut row = json!(entry);
    let mut lines = diff::lines(&row["before"], &row["after"]);
    let current_name = entry.target.parse().map(|id| names.get(&id).name);
    let name_then = [("after", "name"), ("before", "name"), ("after", "subject")]
        .into_iter()
        .find_map(|(state, field)| row[state][field].as_str().map(str::to_owned));
    row["name"] = json!(name_then.or(current_name.ok()));
    row["line_count"] = lines.len().into();
    lines.truncate(MAX_LINES);
    row["lines"] = json!(lines);
    row
}
