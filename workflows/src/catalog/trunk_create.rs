//! Creates a trunk on free ports, or on a partner's joint.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::{allocate, quota, schedule},
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("trunk.create", Version(1))
        .undoable("quota", quota::reserve, quota::release)
        .undoable(
            "schedule_port",
            schedule::schedule_port,
            schedule::free_port,
        )
        .undoable("allocate_vlan", allocate::service_vlan, allocate::free)
        .deploy()
        .finish()
}
