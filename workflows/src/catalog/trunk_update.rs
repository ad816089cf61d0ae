//! Changes a trunk. The trunk keeps its ports and its service VLAN, unless staff pin others.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::schedule,
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("trunk.update", Version(1))
        .undoable(
            "schedule_port",
            schedule::schedule_port,
            schedule::free_port,
        )
        .deploy()
        .finish()
}
