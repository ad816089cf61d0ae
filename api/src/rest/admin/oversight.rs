//! The audit trail and the invariants.

use poem_openapi::OpenApi;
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

use crate::{
    Tag,
    http::{self, Call, Json, Reply, Result, page_of, page_request, reply_list},
    rest::tenant::View,
};

pub struct Oversight;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Oversight {
    /// Check the invariants
    #[oai(path = "/invariants", method = "get", operation_id = "checkInvariants")]
    async fn invariants(&self, call: Call) -> Reply<Invariants> {
        call.require(Permission::Inspect)?;
        let show = |violation: invariants::Violation| Violation {
            invariant: violation.invariant,
            message: violation.message,
        };
        Ok(Json(Invariants {
            violations: invariants::check(call.store())
                .await?
                .into_iter()
                .map(show)
                .collect(),
        }))
    }

    /// List what is stored and needs a person's review
    ///
    /// These are roles across organizations, tokens that another organization may hold, and public prefixes that no
    /// tenant can own.
    #[oai(path = "/findings", method = "get", operation_id = "listFindings")]
    async fn findings(&self, call: Call<Paging>) -> Reply<FindingList> {
        call.require(Permission::Administer)?;
        let page = page_of(
            review::findings(call.store()).await?.into_iter(),
            page_request(&call.params)?,
        );
        Ok(reply_list(page, |review::Finding { target, message }| {
            Finding { target, message }
        }))
    }

    /// Read the audit trail, newest first
    ///
    /// An admin of an organization or a folder names it, and reads its part.
    #[oai(path = "/audit", method = "get", operation_id = "listAuditEntries")]
    async fn audit(&self, call: Call<AuditListing>) -> Reply<AuditEntryList> {
        let params = &call.params;
        // An admin of the installation also reads of organizations and folders that are gone.
        if call.require(Permission::Administer).is_err() {
            let scope = match (params.folder_id.as_str(), params.organization_id.as_str()) {
                ("", "") => Scope::Installation,
                ("", id) => Scope::Organization(http::id("organization", id)?),
                (id, _) => Scope::Folder(http::id("folder", id)?),
            };
            call.administer(&scope).await?;
        }
        let filter = audit::Filter {
            organization: &params.organization_id,
            folder: &params.folder_id,
            target: &params.target,
            subject: &params.subject,
        };
        let page = audit::list(call.db(), filter, page_request(&params.paging)?).await?;
        Ok(reply_list(page.convert(show).await?, |entry| entry))
    }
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
            .map_or(Ok(state), |resource| View::default().show_any(&resource))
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
