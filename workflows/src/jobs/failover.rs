//! Ends each failover test when its time has come. The time is part of the stored connection, so no restart loses it.

use trunkline_domain::{
    Faults, Time,
    access::Caller,
    resource::{Change, Resource, Spec},
};
use trunkline_entities::{Result, resources};

use crate::{Engine, order::Order};

pub const STOP: &str = "StopFailoverTest";

pub async fn run(engine: &Engine) -> Result<()> {
    if !engine.store.is_up() {
        return Ok(());
    }
    let caller = Caller { subject: "failover-timer".parse()?, grants: Vec::new() };
    for stored in resources::failover_tests_due(engine.store.db(), STOP).await? {
        let (id, change) = (stored.resource.id.clone(), shut_until(stored.resource, None));
        let order = Order {
            caller: &caller,
            verb: STOP,
            change,
            faults: Faults::default(),
            idempotency_key: None,
            needs_other_path: false,
        };
        // Usually another server was first. If not, the next run tries again.
        if let Err(error) = engine.submit(order).await {
            tracing::info!(connection = %id, %error, "a failover test's end was not ordered here");
        }
    }
    Ok(())
}

/// Starts a connection's test, or with no time ends it.
pub fn shut_until(before: Resource, until: Option<Time>) -> Change {
    let mut after = before.clone();
    if let Spec::Connection(connection) = &mut after.spec {
        connection.failover_until = until;
    }
    Change::Update { before: before.into(), after: after.into() }
}
