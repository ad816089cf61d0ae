//! Changes a routing instance's networks, prefixes or connections, without touching any BGP
//! session.

use trunkline_domain::resource::Change;

use crate::{
    engine::{Version, Workflow},
    steps::quota,
};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("routing_instance.update", Version(1))
        .undoable("quota", quota::reserve, quota::release)
        .deploy()
        .finish()
}
