//! How Trunkline reaches Postgres. These modules know no particular table.

pub mod cipher;
pub(crate) mod database_url;
pub(crate) mod error;
pub mod heavy;
pub(crate) mod migration;
pub mod page;
pub(crate) mod pool;
pub(crate) mod primary;
pub mod rotation;
pub(crate) mod sql;
pub(crate) mod store;
pub(crate) mod writes;
