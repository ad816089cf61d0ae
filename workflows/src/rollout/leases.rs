//! Which agent may deploy a cluster. Each new lease has a higher epoch, which fences the holders before it.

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

use super::cluster::{found, lease_lost, lock_cluster};
use crate::engine::Engine;

/// Grants, renews and ends the agents' leases.
#[derive(Clone)]
pub struct Leases {
    pub(super) engine: Engine,
    /// How long a lease lasts without a renewal.
    pub duration: Duration,
}

impl Leases {
    /// Renews the lease of epoch `held`, or takes a new one if it is free or the same agent's.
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
            Some(head) => fence(db, &head).await,
            None => {
                Err(lease_lost(&found(cluster, clusters::get(db, cluster).await?)?, epoch).into())
            }
        }
    }

    async fn new_lease(&self, cluster: &ClusterId, agent: &AgentId) -> Result<Fence> {
        let (tx, mut head) = lock_cluster(&self.engine.store, cluster).await?;
        if let Some(holder) = head.lease_holder().filter(|holder| *holder != agent) {
            return Err(Refusal::new(
                Reason::LeaseHeld,
                format!("Agent {holder} holds the lease of {cluster}."),
            )
            .into());
        }
        head.epoch += 1;
        head.queue.attempt = None;
        head.lease = Some((agent.clone(), head.now + self.duration));
        head.last_contact_at = Some(head.now);
        clusters::save(&tx, &head).await?;
        let fence = fence(&tx, &head).await?;
        tx.commit().await?;
        Ok(fence)
    }

    pub async fn release(&self, cluster: &ClusterId, epoch: Epoch) -> Result<()> {
        let (tx, mut head) = lock_cluster(&self.engine.store, cluster).await?;
        if head.epoch == epoch {
            head.lease = None;
            clusters::save(&tx, &head).await?;
        }
        Ok(tx.commit().await?)
    }
}

async fn fence(db: &impl Db, head: &ClusterState) -> Result<Fence> {
    Ok(Fence {
        installation: inventory::marked_as(db).await?,
        epoch: head.epoch,
        adopt: head.adopted_installations(),
    })
}
