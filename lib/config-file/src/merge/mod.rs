//! Works out what a file asks for, given that other people change the API too.
//!
//! Three states of each resource are compared: the file's, the API's (`live`), and the base, which
//! is what the file said when it was last applied or exported. The file asks only for what it has
//! changed since then.

mod base;
mod comparable;
mod merger;
mod pairing;
mod renames;
mod three_way;

use std::collections::{BTreeMap, BTreeSet};

pub use base::Base;
pub use comparable::comparable;
pub use merger::merge;
pub use pairing::with_api_ids;
pub use renames::follow_renames;
use trunkline_domain::{id::ResourceId, resource::Resource};

use crate::WantedState;

/// Says who wins where the file and the API disagree.
#[derive(Clone, Copy, PartialEq)]
pub enum Authority {
    /// A field that both the file and someone else have changed is a conflict.
    Shared,
    /// The file wins where both have changed a field.
    Overwrite,
    /// The file wins everywhere, because the devices are deployed from it and the API is only a
    /// copy.
    Mirror,
}

pub struct Merged {
    /// The file, with the API's values wherever only the API has changed.
    pub wanted: WantedState,
    /// The existing connections that must be sent the file's BGP key.
    pub new_keys: BTreeSet<ResourceId>,
    /// The resources that may be deleted if the file lacks them. They are the ones that the file
    /// once listed, or all of them for a mirror.
    pub prunable: BTreeSet<ResourceId>,
    /// One message for each conflict. A file with conflicts is not applied.
    pub conflicts: Vec<String>,
    /// One message for each place where the API stays unlike the file, because only the API has
    /// changed.
    pub left_alone: Vec<String>,
    /// The entries to record in the base. They have nothing left to apply, and the base lacks them
    /// or has them in an older form.
    pub applied: Vec<Resource>,
    /// The resources to remove from the base, because neither the file nor the API has them.
    pub dropped: Vec<ResourceId>,
    /// The resources of the base that someone has deleted, and that the file asks for again.
    pub revived: Vec<ResourceId>,
    /// The path that the file writes for each folder, by the folder's id. It is `None` if the base
    /// has the same paths.
    pub new_folder_paths: Option<BTreeMap<String, String>>,
}
