//! Records what each running failover test shows. Ends a test when its time is up, or when the other
//! path that it relies on fails. The stored connection holds both conditions, so they survive a
//! restart.

use trunkline_domain::{Faults, access::Caller, now, resource::Resource};
use trunkline_entities::{
    Result, Store,
    resources::{self, failover_reports},
};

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
    for stored in resources::under_failover_test(store.db(), STOP).await? {
        let must_end = must_end(store, &stored.resource).await?;
        // This comes second, so that the report has the readings for which the test ends. A report
        // that cannot be written must not keep BGP shut.
        if let Err(error) = record_findings(store, &stored.resource).await {
            tracing::warn!(connection = %stored.resource.id, %error, "a failover test's findings were not recorded");
        }
        if !must_end {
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
            accepts_outage: false,
        };
        // An error usually means that another server ended the test first. If not, the next run
        // tries again.
        if let Err(error) = orders.submit(order).await {
            tracing::info!(connection = %id, %error, "a failover test's end was not ordered here");
        }
    }
    Ok(())
}

async fn record_findings(store: &Store, connection: &Resource) -> Result<()> {
    let db = store.db();
    let Some(test) = failover_reports::latest(db, &connection.id).await? else {
        return Ok(());
    };
    let inventory = store.require_inventory(db).await?;
    let findings = redundancy::observe_test(db, &inventory, connection, &test).await?;
    if findings != test.findings {
        failover_reports::update(db, &test, &findings).await?;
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
