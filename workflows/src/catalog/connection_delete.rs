//! Deletes a connection. Its VLANs and addresses stay in Limbo until the edge has dropped them.

use trunkline_domain::resource::Change;

use crate::engine::{Version, Workflow};

pub fn workflow() -> Workflow<Change> {
    Workflow::of_resource("connection.delete", Version(1))
        .deploy()
        .finish()
        .in_batches()
}
