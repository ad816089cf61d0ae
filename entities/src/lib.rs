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

pub mod accounts;
pub mod billing;
pub mod clusters;
pub mod db;
pub mod monitoring;
pub mod operations;
pub mod reports;
pub mod resources;
mod tables;

pub use db::{
    error::{Error, Result},
    migration::migrate,
    pool::{Connections, Tx},
    store::Store,
    writes::Writes,
};
pub use sea_orm::ConnectionTrait as Db;
