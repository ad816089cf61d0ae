//! How links are doing, and what monapp reports.

pub mod diagnosis;
pub mod gauges;
pub mod health;
pub mod looking_glass;
mod looks;
pub mod monapp;
