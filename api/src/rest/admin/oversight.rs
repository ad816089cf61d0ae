//! The audit trail and the invariants.

use poem_openapi::OpenApi;
use trunkline_service::accounts::oversight;
use trunkline_wire::{
    admin::{AuditEntryList, AuditListing, FindingList, Invariants},
    query::Paging,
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
    async fn invariants(&self, call: Call) -> Reply<Invariants> {
        Ok(Json(oversight::invariants(&call).await?))
    }

    /// List what is stored and needs a person's review
    ///
    /// These are roles across organizations, tokens that another organization may hold, and public prefixes that no
    /// tenant can own.
    #[oai(path = "/findings", method = "get", operation_id = "listFindings")]
    async fn findings(&self, call: Call<Paging>) -> Reply<FindingList> {
        Ok(Json(oversight::findings(&call, &call.params).await?))
    }

    /// Read the audit trail, newest first
    ///
    /// An admin of an organization or a folder names it, and reads its part.
    #[oai(path = "/audit", method = "get", operation_id = "listAuditEntries")]
    async fn audit(&self, call: Call<AuditListing>) -> Reply<AuditEntryList> {
        Ok(Json(oversight::audit(&call, &call.params).await?))
    }
}
