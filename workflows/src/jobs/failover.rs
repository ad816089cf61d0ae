//! Ends each failover test when its time is up, or when the other path that it relies on fails. The
//! stored connection holds both conditions, so they survive a restart.

use trunkline_domain::{Faults, access::Caller, now, resource::Resource};
use trunkline_entities::{Result, Store, resources};

use crate::accept::{
    Order, Orders,
    failover::{STOP, stop},
    redundancy,
};

pub async fn run(store: &Store, orders: &Orders) -> Result<()> {
    if !store.is_up() {
        return Ok(());
    }
    let caller = Caller {
        subject: "failover-timer".parse()?,
        grants: Vec::new(),
    };
    for stored in resources::failover_tests(store.db(), STOP).await? {
        if !must_end(store, &stored.resource).await? {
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
        // An error usually means that another server ended the test first. If not, the next run
        // tries again.
        if let Err(error) = orders.submit(order).await {
            tracing::info!(connection = %id, %error, "a failover test's end was not ordered here");
        }
    }
    Ok(())
}

async fn must_end(store: &Store, resource: &Resource) -> Result<bool> {
    let Some(connection) = resource.spec.connection() else {
        return Ok(false);
    };
    let is_due = connection
        .failover_until
        .is_some_and(|until| until <= now());
    if is_due || !connection.failover_needs_other_path {
        return Ok(is_due);
    }
    let db = store.db();
    let inventory = store.require_inventory(db).await?;
    Ok(redundancy::why_no_other_path(db, &inventory, resource)
        .await?
        .is_some())
}
