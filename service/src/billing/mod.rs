//! Activations, usage records, statements and prices.

pub mod activations;
pub mod csv_export;
mod month;
pub mod prices;
pub mod statements;

pub use month::read_month;
