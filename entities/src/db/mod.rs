//! Connects to Postgres, migrates it, and provides the building blocks of queries.
//! These modules import none of the areas, such as `clusters`.

pub(crate) mod advisory;
pub mod cipher;
pub(crate) mod database_url;
pub(crate) mod error;
pub(crate) mod expr;
pub mod heavy;
pub(crate) mod maintenance;
pub(crate) mod migration;
pub mod page;
pub(crate) mod pool;
pub(crate) mod prelude;
pub(crate) mod primary;
pub(crate) mod sql;
pub(crate) mod writes;
