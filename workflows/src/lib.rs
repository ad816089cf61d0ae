//! Everything that changes Trunkline's state: the engine, the workflows that it runs, and the server's side of a deploy.

mod absence;
pub mod catalog;
pub mod engine;
pub mod hints;
pub mod inventory_edit;
pub mod jobs;
pub mod leases;
mod looks;
pub mod mirror;
pub mod netinfra;
pub mod order;
pub mod progress;
pub mod redundancy;
pub mod rewiring;
pub mod rollout;
pub mod signals;
mod steps;
pub mod turns;

pub use engine::{Engine, Settings};
