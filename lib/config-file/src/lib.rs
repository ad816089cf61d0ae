//! `config.yaml`: a network's trunks, connections and routing instances, by name.
//!
//! A file and the API's snapshot both become an [`Estate`] of the domain's own resources, so the domain's rules check
//! both, and its compiler gives both their config. Only `push` talks to the API.

mod clashes;
pub mod compare;
mod describe;
pub mod document;
mod estate;
mod load;
pub mod merge;
pub mod plan;
pub mod push;
mod requests;
mod resolve;
pub mod schema;
mod sources;

pub use describe::export;
pub use estate::{Estate, FolderPath, Live, Wanted};
pub use load::{Loaded, Problems, load, load_against};
pub use sources::Sources;
