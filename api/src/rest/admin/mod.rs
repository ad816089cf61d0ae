//! The routes for accounts, quotas, the audit trail and the invariants. Their changes take effect
//! at once, without an operation.

mod access;
mod oversight;

mod tenancy;

pub fn routes() -> impl poem_openapi::OpenApi {
    (tenancy::Tenancy, access::Access, oversight::Oversight)
}
