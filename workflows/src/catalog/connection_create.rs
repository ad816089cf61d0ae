//! Creates a private or a public connection on a trunk.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::{allocate, quota},
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("connection.create", Version(1))
        .undoable("quota", quota::reserve, quota::release)
        .undoable("allocate_vlan", allocate::connection_values, allocate::free)
        .deploy()
        .finish()
        .in_batches()
}
