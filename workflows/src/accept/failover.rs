//! The changes that start and stop a failover test, in which a connection's BGP session is shut.

use trunkline_domain::{
    Time,
    resource::{Change, Resource, Spec},
};

/// The verb of an order that ends a failover test.
pub const STOP: &str = "StopFailoverTest";

pub fn start(before: Resource, until: Time, needs_other_path: bool) -> Change {
    shut_until(before, Some(until), needs_other_path)
}

pub fn stop(before: Resource) -> Change {
    shut_until(before, None, false)
}

fn shut_until(before: Resource, until: Option<Time>, needs_other_path: bool) -> Change {
    let mut after = before.clone();
    if let Spec::Connection(connection) = &mut after.spec {
        connection.failover_until = until;
        connection.failover_needs_other_path = needs_other_path;
    }
    Change::Update {
        before: before.into(),
        after: after.into(),
    }
}
