//! The sea-orm entities of accounts, access and the audit trail.

pub mod audit_entry;
pub mod folder;
pub mod organization;
pub mod role_binding;
pub mod session;
pub mod subject;
pub mod token;
