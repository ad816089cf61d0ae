//! The benchmarks. Each one checks its own results, and then checks the invariants.

mod cost;
mod dashboard;
pub mod growth;
mod history;
mod load;
pub mod neighbours;
pub mod peers;
pub mod real;
mod site;
pub mod statements;

pub use load::{Figures, median};
