//! The sea-orm entities of accounts, access and the audit trail.

pub mod audit_entry;
pub mod folder;
pub mod organization;
pub mod person;
pub mod role_binding;
pub mod service_account;
pub mod session;
pub mod subject;
pub mod token;
