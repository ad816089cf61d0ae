//! Everything that changes Trunkline's state: the engine, the workflows that it runs, and the server's side of a deploy.

pub mod accept;
pub mod catalog;
pub mod dispatch;
pub mod engine;
pub mod jobs;
mod looks;
pub mod rollout;
mod steps;

pub use engine::{Engine, Settings};
