//! Organizations, folders, tokens, roles and the audit trail. These changes take effect at once,
//! without an operation.

pub mod access;
pub mod oversight;
mod scopes;
pub mod sign_in;
pub mod tenancy;
