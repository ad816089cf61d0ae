//! What the dashboard and staff's search show: summaries that join several subjects. Like every use
//! case, each public function here shows only what its caller may see.

pub mod attention;
pub mod choices;
pub mod clusters;
pub mod home;
pub mod operations;
mod path;
mod pools;
pub mod resources;
pub mod search;
pub mod workers;

/// One page of a dashboard's list.
pub struct Rows<T> {
    pub rows: Vec<T>,
    /// The position after which the next page begins, if there is one.
    pub next: Option<i64>,
}

const ROWS_PER_PAGE: u64 = 50;
