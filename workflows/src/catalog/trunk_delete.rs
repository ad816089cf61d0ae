//! Deletes a trunk. Its ports and service VLAN stay in Limbo until the devices have dropped them.

use trunkline_domain::resource::Change;

use crate::engine::{Version, Workflow};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("trunk.delete", Version(1))
        .deploy()
        .finish()
}
