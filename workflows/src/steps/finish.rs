//! The last step of an operation. `finish` stores the new resource, and after a rollback `restore`
//! brings back the old one.

use trunkline_domain::{
    event::Event,
    id::{ResourceId, TrunkId},
    now,
    offer::OfferStatus,
    pool::PoolKind,
    resource::{Change, Footprint, Resource, Spec},
};
use trunkline_entities::{
    Error, Result,
    accounts::audit,
    billing::{activations, spans},
    clusters::versions,
    events::record,
    monitoring::readings,
    resources::{self, claims, drains, failover_reports, offers, quotas},
};

use super::{free_unpublished, quota};
use crate::{
    engine::{Batch, Direction, Step},
    events,
};

pub async fn finish(batch: Batch<'_, Change>) -> Result<()> {
    let dropped = batch.members.iter().map(|(_, change)| change.lost().usage);
    quotas::release(&batch.tx, &quota::sum(dropped)).await?;
    for (step, change) in batch.members {
        store_change(step, change).await?;
    }
    Ok(())
}

async fn store_change(step: &mut Step, change: &Change) -> Result<()> {
    if let Some(ticket) = change.approved_ticket() {
        approve(step, ticket, TrunkId(change.resource().id.clone())).await?;
    }
    store_outcome(step, change, change.after(), &change.lost()).await?;
    let billed_since = |resource: Option<&Resource>| resource?.spec.trunk()?.billed_since;
    if let Some(since) =
        billed_since(change.after()).filter(|since| Some(*since) != billed_since(change.before()))
    {
        activations::carry_over(&step.tx, &change.resource().id, since).await?;
    }
    if change.before().is_some_and(is_stopped) && change.after().is_some_and(|it| !is_stopped(it)) {
        // A reading from the stop would make the link look broken until monapp reads it again.
        readings::invalidate(&step.tx, &change.resource().id).await?;
    }
    record_tests_and_drains(step, change).await?;
    let events = own_events(step, change).await?;
    step.write(spans::update_for_change(change)?.and(record(&events)?));
    Ok(())
}

pub async fn restore(step: &mut Step, change: &mut Change) -> Result<()> {
    // A VLAN that the tenant chose was taken when the order was accepted, and not by a step.
    free_unpublished(step, change, &[PoolKind::TenantVlan]).await?;
    if let Some(offer) = change.accepted_offer() {
        offers::set_trunk(&step.tx, offer, None).await?;
    }
    store_outcome(step, change, change.before(), &change.gained()).await
}

/// Closes the offer that the change accepts. Returns the events that the change gives, apart from the
/// end of its operation.
async fn own_events(step: &Step, change: &Change) -> Result<Vec<Event>> {
    if change.resource().spec.maintenance().is_some() {
        let inventory = step.store.require_inventory(&step.tx).await?;
        return events::of_maintenance(&step.tx, &inventory, change).await;
    }
    let mut own = events::of_moved_trunk(&step.store, &step.tx, change).await?;
    if let Some(offer) = change.accepted_offer() {
        let offer = offers::answer(&step.tx, offer, OfferStatus::Accepted).await?;
        own.push(Event::of_offer(&offer));
    }
    own.extend(events::of_ticket(change));
    Ok(own)
}

/// Notes that a failover test has begun or ended, or that a drain has taken effect.
async fn record_tests_and_drains(step: &Step, change: &Change) -> Result<()> {
    // A trunk that leaves its cluster ends the tests of its connections.
    for part in change.all() {
        let id = &part.resource().id;
        let maintenance = part.after().and_then(|after| after.spec.maintenance());
        if part.starts_failover_test() {
            failover_reports::start(&step.tx, &step.operation, id).await?;
        } else if part.ends_failover_test() {
            failover_reports::end(&step.tx, id).await?;
        } else if maintenance.is_some_and(|maintenance| maintenance.drained) {
            drains::confirm_baseline(&step.tx, id).await?;
        }
    }
    Ok(())
}

/// Whether the resource is a suspended trunk, or a connection under a failover test.
fn is_stopped(resource: &Resource) -> bool {
    match &resource.spec {
        Spec::Trunk(trunk) => trunk.suspension.is_some(),
        Spec::Connection(connection) => connection.failover_until.is_some(),
        _ => false,
    }
}

/// Records `trunk` in the ticket that asked for it.
async fn approve(step: &Step, ticket: &ResourceId, trunk: TrunkId) -> Result<()> {
    let before = resources::get(&step.tx, ticket)
        .await?
        .ok_or_else(|| Error::internal("the ticket is gone"))?
        .resource;
    let mut after = before.clone();
    if let Spec::Ticket(ticket) = &mut after.spec {
        ticket.record_trunk(trunk, now());
    }
    let activation = resources::activate(&after)?;
    let change = Change::Update {
        before: before.into(),
        after: after.into(),
    };
    activation
        .and(audit::record_outcome(&step.operation, &change)?)
        .and(record(events::of_ticket(&change).as_slice())?)
        .run(&step.tx)
        .await
}

/// Stores `resource` as ACTIVE and releases its `unneeded` claims, or deletes the row if `resource`
/// is `None`. Also releases the other resources that the operation holds.
async fn store_outcome(
    step: &mut Step,
    change: &Change,
    resource: Option<&Resource>,
    unneeded: &Footprint,
) -> Result<()> {
    let tx = &step.tx;
    let id = &change.resource().id;
    // A moved connection's routing instance, or a trunk's ticket, comes first in the lock order.
    if change.may_move_attachments() || change.approved_ticket().is_some() {
        resources::release_others(tx, &step.operation, id).await?;
    }
    if step.direction == Direction::Forward {
        for follower in change.dependent_changes() {
            resources::activate(follower.resource())?
                .and(audit::record_outcome(&step.operation, follower)?)
                .run(tx)
                .await?;
        }
    }
    let writes = match resource {
        Some(resource) => resources::activate(resource)?.and(claims::release(id, unneeded)),
        None => resources::delete(id),
    };
    step.write(
        writes
            .and(versions::prune(&step.operation))
            .and(audit::record_outcome(&step.operation, change)?),
    );
    Ok(())
}
