//! Which agent may deploy a cluster. Each new lease has a higher epoch, which fences the holders before it.

use std::sync::Arc;

use trunkline_domain::{
    Reason, Refusal,
    id::{AgentId, ClusterId},
    inventory::Inventory,
    marker::{Epoch, Fence},
};
use trunkline_entities::{
    Db, Result, Tx,
    clusters::{self, ClusterState, inventory},
};

use crate::{Engine, rollout::found};

impl Engine {
    /// Renews the lease of epoch `held`, or takes a new one if it is free or the same agent's.
    pub async fn lease(
        &self,
        cluster: &ClusterId,
        agent: &AgentId,
        held: Option<Epoch>,
    ) -> Result<Fence> {
        let Some(epoch) = held else {
            return self.new_lease(cluster, agent).await;
        };
        let db = self.store.db();
        match clusters::renew(db, cluster, agent, epoch, self.settings.lease).await? {
            Some(head) => fence(db, &head).await,
            None => {
                Err(lease_lost(&found(cluster, clusters::get(db, cluster).await?)?, epoch).into())
            }
        }
    }

    async fn new_lease(&self, cluster: &ClusterId, agent: &AgentId) -> Result<Fence> {
        let (tx, mut head) = self.lock_head(cluster).await?;
        if let Some(holder) = head.lease_holder().filter(|holder| *holder != agent) {
            return Err(Refusal::new(
                Reason::LeaseHeld,
                format!("Agent {holder} holds the lease of {cluster}."),
            )
            .into());
        }
        head.epoch += 1;
        head.queue.attempt = None;
        head.lease = Some((agent.clone(), head.now + self.settings.lease));
        head.last_contact_at = Some(head.now);
        clusters::save(&tx, &head).await?;
        let fence = fence(&tx, &head).await?;
        tx.commit().await?;
        Ok(fence)
    }

    pub async fn release(&self, cluster: &ClusterId, epoch: Epoch) -> Result<()> {
        let (tx, mut head) = self.lock_head(cluster).await?;
        if head.epoch == epoch {
            head.lease = None;
            clusters::save(&tx, &head).await?;
        }
        Ok(tx.commit().await?)
    }

    pub(crate) async fn lock_head(&self, cluster: &ClusterId) -> Result<(Tx, ClusterState)> {
        let tx = self.store.begin().await?;
        let head = found(cluster, clusters::lock(&tx, cluster).await?)?;
        Ok((tx, head))
    }

    pub(crate) async fn lock_as_holder(
        &self,
        cluster: &ClusterId,
        epoch: Epoch,
    ) -> Result<(Tx, ClusterState, Arc<Inventory>)> {
        let (tx, mut head) = self.lock_head(cluster).await?;
        if head.epoch != epoch || head.lease.is_none() {
            return Err(lease_lost(&head, epoch).into());
        }
        head.last_contact_at = Some(head.now);
        let inventory = self.store.inventory_of(&tx, &head).await?;
        Ok((tx, head, inventory))
    }
}

async fn fence(db: &impl Db, head: &ClusterState) -> Result<Fence> {
    Ok(Fence {
        installation: inventory::marked_as(db).await?,
        epoch: head.epoch,
        adopt: head.adopted_installations(),
    })
}

fn lease_lost(head: &ClusterState, epoch: Epoch) -> Refusal {
    Refusal::new(
        Reason::LeaseLost,
        format!(
            "The lease of epoch {epoch} on {} has ended. Take a new one.",
            head.id
        ),
    )
}
