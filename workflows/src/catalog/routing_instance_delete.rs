//! Deletes a routing instance, which detaches its members.

use trunkline_domain::resource::Change;

use crate::engine::{Version, Workflow};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("routing_instance.delete", Version(1))
        .deploy()
        .finish()
}
