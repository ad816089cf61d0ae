//! All of Trunkline's state: the tables, the migrations, every query and the invariant checker.
//!
//! # Lock order
//!
//! A transaction takes row locks in this order, and several of one kind in the order of their keys:
//!
//! - A request: an organization's turn, installation, routing instance, connection or subnet, trunk or network, claims and pool values.
//! - A change of access: its organization or folder, subjects, role bindings, tokens.
//! - A step: its operation, quotas, clusters, partner joints, pool values, the resources that it holds, their spans.
//! - An agent's call: its cluster, pool values. It never locks an operation.
//! - An inventory edit, or the start of a mirror: installation, clusters, pool values.

mod sql;

pub mod accounts;
pub mod audit;
pub mod baselines;
pub mod billing;
pub mod cipher;
pub mod claims;
pub mod clusters;
pub mod comparisons;
mod connections;
mod database_url;
pub mod drift;
mod error;
pub mod figures;
pub mod heavy;
pub mod idempotency;
pub mod invariants;
pub mod inventory;
pub mod journal;
pub mod looks;
mod migration;
pub mod missed_changes;
pub mod operations;
pub mod overview;
pub mod page;
pub mod pools;
pub mod port_marks;
mod primary;
pub mod quotas;
pub mod readings;
pub mod resources;
pub mod review;
pub mod rotation;
mod store;
mod tables;
pub mod versions;
mod writes;

pub use connections::{Connections, Tx};
pub use error::{Error, Result};
pub use migration::migrate;
pub use sea_orm::ConnectionTrait as Db;
pub use store::Store;
pub use writes::Writes;
