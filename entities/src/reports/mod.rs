//! Read-only queries that span several subjects.

pub mod capacity;
pub mod invariants;
pub mod overview;
pub mod review;
pub mod totals;
