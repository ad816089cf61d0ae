//! Ends each failover test when its time has come, or when the path that it counted on fails. Both are part of the stored
//! connection, so no restart loses them.

use trunkline_domain::{
    Faults, Time,
    access::Caller,
    now,
    resource::{Change, Resource, Spec},
};
use trunkline_entities::{Result, resources};

use crate::{
    Engine,
    accept::{Order, redundancy},
};

pub const STOP: &str = "StopFailoverTest";

pub async fn run(engine: &Engine) -> Result<()> {
    if !engine.store.is_up() {
        return Ok(());
    }
    let caller = Caller {
        subject: "failover-timer".parse()?,
        grants: Vec::new(),
    };
    for stored in resources::failover_tests(engine.store.db(), STOP).await? {
        if !must_end(engine, &stored.resource).await? {
            continue;
        }
        let id = stored.resource.id.clone();
        let change = stop(stored.resource);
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

async fn must_end(engine: &Engine, resource: &Resource) -> Result<bool> {
    let Some(connection) = resource.spec.connection() else {
        return Ok(false);
    };
    let is_due = connection
        .failover_until
        .is_some_and(|until| until <= now());
    if is_due || !connection.failover_needs_other_path {
        return Ok(is_due);
    }
    let db = engine.store.db();
    let inventory = engine.store.require_inventory(db).await?;
    Ok(redundancy::lack(db, &inventory, resource).await?.is_some())
}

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
