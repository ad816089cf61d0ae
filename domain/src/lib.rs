//! Trunkline's values and rules. Nothing here does I/O, so the agent can use all of it without a
//! server.

pub mod access;
pub mod any_prefix;
pub mod billing;
pub mod compile;
pub mod config;
pub mod config_format;
pub mod customer_config;
pub mod diagnosis;
pub mod difference;
pub mod event;
pub mod evidence;
pub mod fault;
pub mod handoff;
pub mod id;
pub mod inventory;
mod inventory_impact;
pub mod ipv6;
pub mod label;
pub mod line;
pub mod link_status;
pub mod looking_glass;
pub mod marker;
pub mod net;
pub mod offer;
pub mod paths;
pub mod peering;
pub mod piece_locations;
pub mod placement;
pub mod pool;
pub mod queue;
pub mod quota;
pub mod reason;
pub mod resource;
pub mod search;
pub mod shape;
pub mod survey;
pub mod telemetry;
mod text;
mod time;
mod wording;

pub use fault::{Fault, Faults, Invalid, Refusal, cut_notice};
pub use reason::{Code, Reason};
pub use time::{Time, now, parse_past_time, parse_time, truncate_to_second};
pub use wording::{listed, nearest, quoted};
