//! The sea-orm entities of monitoring. Their tables are unlogged, so a crash of Postgres empties
//! them.

pub mod looking_glass_request;
pub mod reader_lease;
pub mod reading;
