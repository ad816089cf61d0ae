//! Changes a trunk's ports: it grows or shrinks a LAG, or moves the trunk to new ports anywhere in
//! its PoP. A trunk that moves to another cluster gets a new service VLAN, and its connections and
//! their attachments move with it.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::{allocate, schedule},
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("trunk.rewire", Version(1))
        .undoable(
            "schedule_port",
            schedule::schedule_port,
            schedule::free_port,
        )
        .undoable("allocate_vlan", allocate::service_vlan, allocate::free)
        .deploy()
        .finish()
}
