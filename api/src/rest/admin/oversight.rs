//! The routes with which admins and staff check on the installation: invariants, findings, the
//! audit trail and search.

use poem_openapi::OpenApi;
use trunkline_service::{accounts::oversight, cut_to_page, overview::search};
use trunkline_wire::{
    admin::{AuditEntryList, AuditListing, FindingList, Invariants, SearchQuery, SearchResults},
    query::{PageOf, PagedQuery, Paging},
};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Oversight;

#[OpenApi(prefix_path = "/admin/v1", tag = "Tag::Admin")]
impl Oversight {
    /// Check the invariants
    #[oai(path = "/invariants", method = "get", operation_id = "checkInvariants")]
    async fn check_invariants(&self, call: Call<PagedQuery>) -> Reply<PageOf<Invariants>> {
        let whole = oversight::check_invariants(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.violations, &call.params.paging)?;
        Ok(Json(page))
    }

    /// List what is stored and needs a person's review
    ///
    /// These are roles across organizations, tokens that another organization may hold, and public prefixes that no
    /// tenant can own.
    #[oai(path = "/findings", method = "get", operation_id = "listFindings")]
    async fn list_findings(&self, call: Call<Paging>) -> Reply<FindingList> {
        Ok(Json(oversight::list_findings(&call, &call.params).await?))
    }

    /// Read the audit trail, newest first
    ///
    /// An admin of an organization or a folder names it, and reads its part.
    #[oai(path = "/audit", method = "get", operation_id = "listAuditEntries")]
    async fn list_audit_entries(&self, call: Call<AuditListing>) -> Reply<AuditEntryList> {
        Ok(Json(
            oversight::list_audit_entries(&call, &call.params).await?,
        ))
    }

    /// Find the tenant and the resource that something belongs to
    #[oai(path = "/search", method = "get", operation_id = "search")]
    async fn search(&self, call: Call<PagedQuery<SearchQuery>>) -> Reply<PageOf<SearchResults>> {
        let whole = search::find(&call, &call.params.query).await?;
        let page = cut_to_page(whole, |list| &mut list.results, &call.params.paging)?;
        Ok(Json(page))
    }
}
