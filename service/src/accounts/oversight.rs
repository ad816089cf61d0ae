//! The audit trail and the invariants.

use serde::Deserialize;
use serde_json::Value;
use trunkline_domain::{
    access::{Permission, Scope},
    resource::Resource,
};
use trunkline_entities::{
    accounts::audit,
    reports::{invariants, review},
};
use trunkline_wire::{
    admin::{
        AuditEntry, AuditEntryList, AuditListing, Finding, FindingList, Invariants, Violation,
    },
    query::Paging,
};

use super::scopes;
use crate::{
    Context, Result,
    messages::{any_kind::show_any, collection::View},
    paging::{list_of, page_of, page_request},
    request::parse_id,
};

/// Check the invariants.
pub async fn invariants(context: &Context) -> Result<Invariants> {
    context.require(Permission::Inspect)?;
    let show = |violation: invariants::Violation| Violation {
        invariant: violation.invariant,
        message: violation.message,
    };
    Ok(Invariants {
        violations: invariants::check(context.store())
            .await?
            .into_iter()
            .map(show)
            .collect(),
    })
}

/// List what is stored and needs a person's review.
///
/// These are roles across organizations, tokens that another organization may hold, and public prefixes that no
/// tenant can own.
pub async fn findings(context: &Context, params: &Paging) -> Result<FindingList> {
    context.require(Permission::Administer)?;
    let page = page_of(
        review::findings(context.store()).await?.into_iter(),
        page_request(params)?,
    );
    Ok(list_of(page, |review::Finding { target, message }| {
        Finding { target, message }
    }))
}

/// Read the audit trail, newest first.
///
/// An admin of an organization or a folder names it, and reads its part.
pub async fn audit(context: &Context, params: &AuditListing) -> Result<AuditEntryList> {
    // An admin of the installation also reads of organizations and folders that are gone.
    if context.require(Permission::Administer).is_err() {
        let scope = match (params.folder_id.as_str(), params.organization_id.as_str()) {
            ("", "") => Scope::Installation,
            ("", id) => Scope::Organization(parse_id("organization", id)?),
            (id, _) => Scope::Folder(parse_id("folder", id)?),
        };
        scopes::administer(context, &scope).await?;
    }
    let filter = audit::Filter {
        organization: &params.organization_id,
        folder: &params.folder_id,
        target: &params.target,
        subject: &params.subject,
    };
    let page = audit::list(context.db(), filter, page_request(&params.paging)?).await?;
    Ok(list_of(page.convert(show).await?, |entry| entry))
}

fn show(
    audit::Entry {
        time,
        subject,
        event,
    }: audit::Entry,
) -> Result<AuditEntry> {
    // A resource is stored in its own form, and shown in the API's.
    let state = |state: Value| {
        Resource::deserialize(&state)
            .map_or(Ok(state), |resource| show_any(&View::default(), &resource))
    };
    Ok(AuditEntry {
        time: Some(time),
        subject,
        action: event.action,
        target: event.target,
        organization_id: event.organization.unwrap_or_default(),
        folder_id: event.folder.unwrap_or_default(),
        operation_id: event.operation.unwrap_or_default(),
        error: event.error.unwrap_or_default(),
        before: event.before.map(state).transpose()?,
        after: event.after.map(state).transpose()?,
    })
}
