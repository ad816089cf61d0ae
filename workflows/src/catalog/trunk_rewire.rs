//! Gives a trunk other ports: more or fewer of a LAG, or new ones anywhere in its PoP. On another cluster it gets a new
//! service VLAN, and takes its connections and their attachments along.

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
