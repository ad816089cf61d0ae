//! Trunkline's values and rules. Nothing here does I/O, so the agent can use all of it without a server.

pub mod access;
pub mod billing;
pub mod compile;
pub mod config;
pub mod customer_config;
pub mod diagnosis;
pub mod fault;
pub mod id;
pub mod inventory;
pub mod ipv6;
pub mod label;
pub mod line;
pub mod looking_glass;
pub mod marker;
pub mod net;
pub mod peering;
pub mod placement;
pub mod pool;
pub mod queue;
pub mod quota;
pub mod reason;
pub mod resource;
pub mod shape;
pub mod telemetry;
mod text;

pub use fault::{Fault, Faults, Invalid, Refusal};
pub use reason::{Code, Reason};
pub use text::{listed, nearest, quoted};

pub type Time = chrono::DateTime<chrono::Utc>;

/// The present, to the microsecond that Postgres keeps.
pub fn now() -> Time {
    chrono::SubsecRound::trunc_subsecs(chrono::Utc::now(), 6)
}
