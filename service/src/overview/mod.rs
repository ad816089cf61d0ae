//! Builds what the dashboard and staff's search show: summaries that join several subjects. Like
//! every use case, each public function here shows only what its caller may see.
//!
//! The dashboard's templates read the serialized fields by name, and show nothing for a name that
//! is missing. So a field that is renamed here must be renamed in the templates too.

pub mod attention;
pub mod choices;
pub mod clusters;
pub mod customers;
pub mod home;
pub mod links;
pub mod named;
mod network_notices;
pub mod operations;
pub mod path;
pub mod pools;
pub mod resources;
pub mod search;
pub mod submitted_forms;
pub mod versions;
pub mod workers;

/// One page of a dashboard's list.
pub struct Rows<T> {
    pub rows: Vec<T>,
    /// The position after which the next page begins, if there is one.
    pub next: Option<i64>,
}

const ROWS_PER_PAGE: u64 = 50;
