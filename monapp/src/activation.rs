//! Starts the billing of a trunk when it is first used, or else when it is old enough. Every monapp does this, and the
//! API counts only the first.

use std::{collections::HashMap, time::Duration};

use trunkline_client::Result;
use trunkline_domain::{billing::ActivationReason, id::ResourceId};
use trunkline_wire::monapp::ActivateRequest;

use crate::{Running, board::Link};

/// A router that tries in vain to bring its session up sends less than this, with ARP, BGP and BFD together.
const IDLE_BITS_PER_SECOND: f64 = 10_000.0;

pub async fn run(running: &Running) {
    loop {
        if let Err(error) = pass(running).await {
            tracing::warn!("cannot list the inactive trunks: {error}");
        }
        tokio::time::sleep(running.monapp.settings.interval).await;
    }
}

async fn pass(running: &Running) -> Result<()> {
    let Running { monapp, board } = running;
    let inactive = monapp.api.inactive_trunks(Duration::ZERO).await?;
    if inactive.is_empty() {
        return Ok(());
    }
    let links = board.links();
    let mut witnesses = HashMap::new();
    for (link, _) in &links {
        let Some(reason) = sign_of_use(link) else {
            continue;
        };
        if reason == ActivationReason::BgpEstablished
            || !witnesses.contains_key(&link.watched.trunk_id)
        {
            witnesses.insert(&link.watched.trunk_id, (reason, &link.watched.id));
        }
    }
    for trunk in &inactive {
        if let Some(&(reason, connection)) = witnesses.get(trunk) {
            activate(running, trunk, reason, Some(connection.clone())).await;
        }
    }
    for trunk in monapp
        .api
        .inactive_trunks(monapp.settings.activate_after)
        .await?
    {
        activate(running, &trunk, ActivationReason::Age, None).await;
    }
    Ok(())
}

/// Only a connection can show it. A trunk's own counters also have what a bare router sends, such as LLDP.
fn sign_of_use(link: &Link) -> Option<ActivationReason> {
    if link.reading.is_established() {
        return Some(ActivationReason::BgpEstablished);
    }
    // A connection with static routes works as soon as the tenant's router answers.
    let idle = if link.watched.has_static_routes {
        0.0
    } else {
        IDLE_BITS_PER_SECOND
    };
    let is_connection = link.watched.id != link.watched.trunk_id;
    (is_connection && link.traffic?.to_cloud_bits_per_second > idle)
        .then_some(ActivationReason::Traffic)
}

/// A failure, such as a trunk that has just been deleted, must not keep the others waiting.
async fn activate(
    running: &Running,
    trunk: &ResourceId,
    reason: ActivationReason,
    connection_id: Option<ResourceId>,
) {
    match running
        .monapp
        .api
        .activate(
            trunk,
            &ActivateRequest {
                reason,
                connection_id,
            },
        )
        .await
    {
        Ok(activation) => tracing::info!(%trunk, reason = activation.reason, "activated"),
        Err(error) => tracing::warn!(%trunk, "cannot activate: {error}"),
    }
}
