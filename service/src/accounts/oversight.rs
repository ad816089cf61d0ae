//! Lets admins and staff check on the installation: its invariants, the findings that need review,
//! and the audit trail.

use serde::Deserialize;
use serde_json::Value;
use trunkline_domain::{
    Faults, Reason, Time,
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

use super::administration::require_admin_of;
use crate::{
    Context, Result,
    messages::{any_kind::show_any, collection::View},
    paging::{list_of, page_of, page_request},
    request::parse_id,
};

/// Checks the stored data against the invariants, which needs `Inspect`.
pub async fn check_invariants(context: &Context) -> Result<Invariants> {
    context.require(Permission::Inspect)?;
    let show = |violation: invariants::Violation| Violation {
        invariant: violation.invariant,
        message: violation.message,
    };
    let violations = invariants::check(context.store()).await?;
    Ok(Invariants {
        violations: violations.into_iter().map(show).collect(),
    })
}

/// Lists stored data that a person should review, which needs `Administer`. The findings are roles
/// across organizations, tokens that another organization may hold, and public prefixes that no
/// tenant can own.
pub async fn list_findings(context: &Context, params: &Paging) -> Result<FindingList> {
    context.require(Permission::Administer)?;
    let findings = review::findings(context.store()).await?;
    let page = page_of(findings.into_iter(), page_request(params)?);
    Ok(list_of(page, |review::Finding { target, message }| {
        Finding { target, message }
    }))
}

/// Lists the audit trail, newest first. An admin of an organization or a folder must name it, and
/// gets only its entries.
pub async fn list_audit_entries(
    context: &Context,
    params: &AuditListing,
) -> Result<AuditEntryList> {
    // An admin of the installation skips this lookup, and so can also read the entries of deleted
    // organizations and folders.
    if !context.may(Permission::Administer) {
        let scope = match (params.folder_id.as_str(), params.organization_id.as_str()) {
            ("", "") => Scope::Installation,
            ("", id) => Scope::Organization(parse_id("organization", id)?),
            (id, _) => Scope::Folder(parse_id("folder", id)?),
        };
        require_admin_of(context, &scope).await?;
    }
    let mut faults = Faults::default();
    let since = read_time("since", &params.since, &mut faults);
    let until = read_time("until", &params.until, &mut faults);
    if since
        .zip(until)
        .is_some_and(|(since, until)| until <= since)
    {
        faults.add(
            "until",
            Reason::OutOfRange,
            "Give a time after the start of the range.",
        );
    }
    faults.into_result()?;
    let filter = audit::Filter {
        name: &params.name,
        since,
        until,
        organization: &params.organization_id,
        folder: &params.folder_id,
        target: &params.target,
        subject: &params.subject,
    };
    let page = audit::list(context.db(), filter, page_request(&params.paging)?).await?;
    Ok(list_of(page.convert(show_entry).await?, |entry| entry))
}

/// Returns `None` for an empty text, and after noting a fault.
fn read_time(field: &str, text: &str, faults: &mut Faults) -> Option<Time> {
    if text.is_empty() {
        return None;
    }
    faults.check(field, trunkline_domain::parse_time(text))
}

fn show_entry(entry: audit::Entry) -> Result<AuditEntry> {
    let audit::Entry {
        time,
        subject,
        event,
    } = entry;
    // The trail stores a resource in the domain's form, and the reply shows it as its API message.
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
