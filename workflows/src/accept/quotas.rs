//! Refuses an order at once if it exceeds its organization's quotas, so that it does not occupy a
//! worker that other organizations need.

use trunkline_domain::{
    Reason, Refusal,
    quota::{Measure, Meter},
    resource::{Change, Footprint, Resource, Spec},
};
use trunkline_entities::{Result, Tx, resources::quotas};

use super::failover;
use crate::steps::quota;

/// These verbs pass even when the organization has too many unfinished operations, because they
/// stop a tenant or end an outage.
const NEVER_THROTTLED: [&str; 2] = ["Suspend", failover::STOP];

/// Returns the new resource's quota, if that quota has no usage counter and is checked by counting
/// rows. An organization's orders under such quotas are accepted one at a time.
pub fn counted_meter(change: &Change) -> Option<Meter> {
    let Change::Create { after } = change else {
        return None;
    };
    match &after.spec {
        Spec::Network(_) => Some(Measure::Networks.on(&after.organization_id)),
        Spec::Subnet(subnet) => Some(Measure::SubnetsPerNetwork.on(&subnet.network)),
        Spec::Ticket(_) => Some(Measure::OpenTickets.on(&after.organization_id)),
        _ => None,
    }
}

/// Refuses a change that exceeds a quota. This reserves nothing, so the `quota` step may still
/// refuse one of two orders that both passed here.
pub async fn require_within_quotas(
    tx: &Tx,
    verb: &str,
    change: &Change,
    gained: &Footprint,
) -> Result<()> {
    let organization = &change.resource().organization_id;
    let wanted = quota::wanted(gained);
    let scopes = wanted.keys().map(|meter| meter.scope.clone()).collect();
    let Some(quota_state) = quotas::status(tx, organization, scopes).await? else {
        return Ok(());
    };
    for (meter, amount) in wanted {
        let used = quota_state.usage.get(&meter).copied().unwrap_or(0);
        let limit = quota_state.limits[&meter.measure];
        if used + amount > limit {
            return Err(quota::exceeded(&meter, limit, used, amount).into());
        }
    }
    if let Some(meter) = counted_meter(change) {
        // The new resource is already stored, so the count includes it.
        let count = quotas::usage_without_counters(tx, organization)
            .await?
            .remove(&meter)
            .unwrap_or(0);
        let limit = quota_state.limits[&meter.measure];
        if count > limit {
            return Err(quota::exceeded(&meter, limit, count - 1, 1).into());
        }
    }
    require_prefix_limit_within(
        change,
        quota_state.limits[&Measure::ReceivedPrefixesPerConnection],
    )?;
    let limit = quota_state.limits[&Measure::UnfinishedOperations];
    if quota_state.unfinished_operations >= limit && !NEVER_THROTTLED.contains(&verb) {
        let message = format!(
            "The organization has reached its quota of {limit} unfinished operations. Wait for some to end, or cancel them."
        );
        return Err(Refusal::new(Reason::RateLimited, message).into());
    }
    Ok(())
}

/// Refuses a connection whose prefix limit is new or rises, and exceeds the quota.
fn require_prefix_limit_within(change: &Change, quota: i64) -> Result<(), Refusal> {
    let limit_of =
        |resource: &Resource| Some(resource.spec.connection()?.bgp_options.max_prefixes());
    let before = change.before().and_then(limit_of);
    match change.after().and_then(limit_of) {
        Some(limit) if Some(limit) > before && i64::from(limit) > quota => {
            let description = format!(
                "The connection's prefix limit of {limit} exceeds the quota {} of {quota}. Set this to {quota} or less, or ask support to raise it.",
                Measure::ReceivedPrefixesPerConnection
            );
            Err(Refusal::field(
                "bgpOptions.prefixLimit",
                Reason::QuotaExceeded,
                description,
            ))
        }
        _ => Ok(()),
    }
}
