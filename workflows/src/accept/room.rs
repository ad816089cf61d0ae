//! Refuses at once an order that an organization has no room for, so that it takes no worker from another.

use trunkline_domain::{
    Reason, Refusal,
    quota::{Measure, Meter},
    resource::{Change, Footprint, Spec},
};
use trunkline_entities::{Result, Tx, resources::quotas};

use super::failover;
use crate::steps::quota;

/// These must pass even when the tenant has filled its queue, since they stop a tenant or end an outage.
const NEVER_THROTTLED: [&str; 2] = ["Suspend", failover::STOP];

/// The quota with no counter that a new resource comes under. Such orders take turns within their organization.
pub fn counted_meter(change: &Change) -> Option<Meter> {
    let Change::Create { after } = change else {
        return None;
    };
    match &after.spec {
        Spec::Network => Some(Measure::Networks.on(&after.organization_id)),
        Spec::Subnet(subnet) => Some(Measure::SubnetsPerNetwork.on(&subnet.network)),
        Spec::Ticket(_) => Some(Measure::OpenTickets.on(&after.organization_id)),
        _ => None,
    }
}

/// It reserves nothing. Of two orders that both fit here, the `quota` step may still fail one.
pub async fn require_room(tx: &Tx, verb: &str, change: &Change, gained: &Footprint) -> Result<()> {
    let organization = &change.resource().organization_id;
    let wanted = quota::wanted(gained);
    let scopes = wanted.keys().map(|meter| meter.scope.clone()).collect();
    let Some(room) = quotas::room(tx, organization, scopes).await? else {
        return Ok(());
    };
    for (meter, amount) in wanted {
        let used = room.usage.get(&meter).copied().unwrap_or(0);
        let limit = room.limits[&meter.measure];
        if used + amount > limit {
            return Err(quota::exceeded(&meter, limit, used, amount).into());
        }
    }
    if let Some(meter) = counted_meter(change) {
        // The new resource is stored already, and so is among them.
        let count = quotas::counted(tx, organization)
            .await?
            .remove(&meter)
            .unwrap_or(0);
        let limit = room.limits[&meter.measure];
        if count > limit {
            return Err(quota::exceeded(&meter, limit, count - 1, 1).into());
        }
    }
    let most = room.limits[&Measure::UnfinishedOperations];
    if room.unfinished_operations >= most && !NEVER_THROTTLED.contains(&verb) {
        let message = format!(
            "The organization has reached its quota of {most} unfinished operations. Wait for some to end, or cancel them."
        );
        return Err(Refusal::new(Reason::RateLimited, message).into());
    }
    Ok(())
}
