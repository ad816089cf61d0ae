//! Reads, compares and applies `config.yaml`, which lists a network's trunks, connections and
//! routing instances by name.
//!
//! A file and the API's snapshot both become an [`Estate`], which is a set of the domain's own
//! resources. So the same rules check both, and the same compiler gives both their device config.
//!
//! A file goes through these modules in turn:
//!
//! 1. `load` parses the file into a `document`, and `resolve` turns that into resources.
//! 2. `merge` combines those resources with what others have changed in the API.
//! 3. `plan` lists the steps that bring the API to the merged state.
//! 4. `preflight` finds the steps that the API would refuse.
//! 5. `push` sends the steps' `requests`. Only these last two modules talk to the API.
//!
//! `describe` goes the other way, from resources to a document.

mod clashes;
pub mod compare;
mod describe;
pub mod document;
mod estate;
mod load;
pub mod merge;
pub mod plan;
mod preflight;
pub mod push;
mod requests;
mod resolve;
pub mod schema;
mod sources;

pub use describe::export;
pub use estate::{Estate, FolderPath, LiveState, WantedState};
pub use load::{LoadedConfig, Problems, load, load_against};
pub use sources::Sources;
