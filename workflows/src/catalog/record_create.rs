//! Registers a network, a subnet or a ticket. These are only records, so nothing is deployed.

use trunkline_domain::resource::Change;

use crate::engine::{Version, Workflow};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("record.create", Version(1)).finish()
}
