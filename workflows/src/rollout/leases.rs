//! Decides which agent may deploy a cluster. Each new lease has a higher epoch, which fences all
//! earlier holders.

use std::time::Duration;

use trunkline_domain::{
    Reason, Refusal,
    id::{AgentId, ClusterId},
    marker::{Epoch, Fence},
};
use trunkline_entities::{
    Db, Result,
    clusters::{self, ClusterState, inventory},
};

use super::cluster::{lease_lost, lock_cluster, require_found};
use crate::engine::Engine;

/// Grants, renews and ends the agents' leases.
#[derive(Clone)]
pub struct Leases {
    pub(super) engine: Engine,
    /// How long a lease lasts without a renewal.
    pub duration: Duration,
}

impl Leases {
    /// Renews the lease of epoch `held`. Without `held`, it grants a new lease unless another agent
    /// holds one.
    pub async fn take_or_renew(
        &self,
        cluster: &ClusterId,
        agent: &AgentId,
        held: Option<Epoch>,
    ) -> Result<Fence> {
        let Some(epoch) = held else {
            return self.new_lease(cluster, agent).await;
        };
        let db = self.engine.store.db();
        match clusters::renew(db, cluster, agent, epoch, self.duration).await? {
            Some(state) => fence(db, &state).await,
            None => {
                let state = require_found(cluster, clusters::get(db, cluster).await?)?;
                Err(lease_lost(&state, epoch).into())
            }
        }
    }

    async fn new_lease(&self, cluster: &ClusterId, agent: &AgentId) -> Result<Fence> {
        let (tx, mut state) = lock_cluster(&self.engine.store, cluster).await?;
        if let Some(holder) = state.lease_holder().filter(|holder| *holder != agent) {
            return Err(Refusal::new(
                Reason::LeaseHeld,
                format!("Agent {holder} holds the lease of {cluster}."),
            )
            .into());
        }
        state.epoch += 1;
        state.queue.attempt = None;
        state.lease = Some((agent.clone(), state.now + self.duration));
        state.last_contact_at = Some(state.now);
        clusters::save(&tx, &state).await?;
        let fence = fence(&tx, &state).await?;
        tx.commit().await?;
        Ok(fence)
    }

    /// Ends the lease of `epoch`. A newer lease is left alone.
    pub async fn release(&self, cluster: &ClusterId, epoch: Epoch) -> Result<()> {
        let (tx, mut state) = lock_cluster(&self.engine.store, cluster).await?;
        if state.epoch == epoch {
            state.lease = None;
            clusters::save(&tx, &state).await?;
        }
        Ok(tx.commit().await?)
    }
}

async fn fence(db: &impl Db, state: &ClusterState) -> Result<Fence> {
    Ok(Fence {
        installation: inventory::marked_as(db).await?,
        epoch: state.epoch,
        adopt: state.adopted_installations(),
    })
}
