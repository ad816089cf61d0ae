//! Activations, usage records, statements, prices, contracts and availability.

pub mod activations;
pub mod availability;
pub mod contracts;
pub mod csv_export;
pub(crate) mod estimates;
pub mod focus_export;
mod month;
pub mod prices;
pub mod statements;

pub use month::read_month;
