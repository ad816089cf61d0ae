//! Changes a connection. When the connection moves to a trunk on another cluster, the workflow
//! publishes a version on both clusters, and moves the connection's attachment too.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::{allocate, quota},
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("connection.update", Version(1))
        .undoable("quota", quota::reserve, quota::release)
        .undoable("allocate_vlan", allocate::connection_values, allocate::free)
        .deploy()
        .finish()
}
