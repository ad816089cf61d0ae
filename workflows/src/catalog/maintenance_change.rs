//! Plans, changes or ends a maintenance. Only draining and restoring reach the devices.

use trunkline_domain::resource::Change;

use crate::engine::{Version, Workflow};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("maintenance.change", Version(1))
        .deploy()
        .finish()
}
