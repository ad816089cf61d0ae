//! All of Trunkline's state: the tables, the migrations, every query and the invariant checker.
//!
//! # Layout
//!
//! Each area, such as `clusters` or `billing`, is a module of queries. Its `tables` module holds
//! one sea-orm entity for each of its tables. Entities name each other across areas, as foreign
//! keys do, and a query may use any entity. The queries of two areas never import each other in a
//! circle, and `db` imports no area.
//!
//! Plain reads and writes use the entities. Raw SQL is for reports, for locks that the query
//! builder cannot express plainly, and for statements that combine several writes or rows in one
//! round trip.
//!
//! # Lock order
//!
//! To avoid deadlocks, a transaction takes its locks in the order below. It locks several rows of
//! one kind in the order of their keys.
//!
//! - A request: the organization's advisory lock, installation, routing instance, connection or
//!   subnet, trunk or network, claims and pool values.
//! - A change of access: the organization or folder, subjects, role bindings, tokens.
//! - A step: its operation, quotas, clusters, partner joints, the public pools' advisory lock,
//!   pool values, the resources that the operation holds, their spans. A batch locks the rows that
//!   its operations own one operation at a time, and gives way if it must wait for any.
//! - An agent's call: its cluster, pool values. An agent's call never locks an operation.
//! - A report of readings or resiliency: its resources, of which it skips the locked ones, and their
//!   conditions.
//! - The gateway's feed: installation, the feed's counter, pool values.
//! - An inventory edit, or the start of a mirror: installation, clusters, pool values.

pub mod accounts;
pub mod billing;
pub mod clusters;
pub mod db;
pub mod events;
mod installation;
pub mod monitoring;
pub mod operations;
pub mod reports;
pub mod resources;
pub mod rotation;
pub mod schema;
mod store;

pub use db::{
    error::{Error, Result},
    migration::migrate,
    pool::{Connections, Tx},
    writes::Writes,
};
pub use sea_orm::ConnectionTrait as Db;
pub use store::Store;
