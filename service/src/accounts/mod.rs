//! Organizations, folders, tokens, roles and the audit trail. These changes take effect at once,
//! without an operation.

pub(crate) mod administration;
pub mod folders;
pub mod organizations;
pub mod oversight;
pub mod quotas;
pub mod role_bindings;
pub mod service_accounts;
pub mod sign_in;
pub mod tokens;
