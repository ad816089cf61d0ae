//! Starts the billing of a trunk when the trunk is first used, or else when it is old enough. Every
//! monapp does this, and the API counts only the first request.

use std::{collections::HashMap, time::Duration};

use trunkline_client::Result;
use trunkline_domain::{billing::ActivationReason, id::ResourceId};
use trunkline_wire::monapp::ActivateRequest;

use crate::{Shared, cache::Link};

/// A router that keeps failing to bring its session up sends less than this, counting ARP, BGP and
/// BFD together.
const IDLE_BITS_PER_SECOND: f64 = 10_000.0;

pub async fn run(shared: &Shared) {
    loop {
        if let Err(error) = activate_due_trunks(shared).await {
            tracing::warn!("cannot list the inactive trunks: {error}");
        }
        tokio::time::sleep(shared.monapp.settings.interval).await;
    }
}

async fn activate_due_trunks(shared: &Shared) -> Result<()> {
    let Shared { monapp, cache } = shared;
    let inactive = monapp.api.inactive_trunks(Duration::ZERO).await?;
    if inactive.is_empty() {
        return Ok(());
    }
    let links = cache.links();
    // For each trunk, a connection that shows it is in use. A BGP session is preferred to traffic.
    let mut evidence = HashMap::new();
    for (link, _) in &links {
        let Some(reason) = sign_of_use(link) else {
            continue;
        };
        if reason == ActivationReason::BgpEstablished
            || !evidence.contains_key(&link.watched.trunk_id)
        {
            evidence.insert(&link.watched.trunk_id, (reason, &link.watched.id));
        }
    }
    for trunk in &inactive {
        if let Some(&(reason, connection)) = evidence.get(trunk) {
            activate(shared, trunk, reason, Some(connection.clone())).await;
        }
    }
    let max_age = monapp.settings.activate_after;
    for trunk in monapp.api.inactive_trunks(max_age).await? {
        activate(shared, &trunk, ActivationReason::Age, None).await;
    }
    Ok(())
}

/// Returns how the link shows that its trunk is in use, if it does. Only a connection can show
/// that, because a trunk's own counters include what an unconfigured router sends, such as LLDP.
fn sign_of_use(link: &Link) -> Option<ActivationReason> {
    if link.reading.is_established() {
        return Some(ActivationReason::BgpEstablished);
    }
    // A connection with static routes works as soon as the tenant's router answers.
    let idle_rate = if link.watched.has_static_routes {
        0.0
    } else {
        IDLE_BITS_PER_SECOND
    };
    let is_connection = link.watched.id != link.watched.trunk_id;
    (is_connection && link.traffic?.to_cloud_bits_per_second > idle_rate)
        .then_some(ActivationReason::Traffic)
}

/// A failure, such as on a trunk that has just been deleted, is only logged, so that the other
/// trunks need not wait.
async fn activate(
    shared: &Shared,
    trunk: &ResourceId,
    reason: ActivationReason,
    connection_id: Option<ResourceId>,
) {
    let request = ActivateRequest {
        reason,
        connection_id,
    };
    match shared.monapp.api.activate(trunk, &request).await {
        Ok(activation) => tracing::info!(%trunk, reason = activation.reason, "activated"),
        Err(error) => tracing::warn!(%trunk, "cannot activate: {error}"),
    }
}
