//! Read-only queries that span several subjects.

pub mod invariants;
pub mod overview;
pub mod review;
pub mod totals;
