//! Accounts, quotas, the audit trail and the invariants. These changes take effect at once, without an operation.

mod access;
mod oversight;
mod search;
mod tenancy;

pub fn routes() -> impl poem_openapi::OpenApi {
    (
        tenancy::Tenancy,
        access::Access,
        oversight::Oversight,
        search::Search,
    )
}
