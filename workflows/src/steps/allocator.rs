//! Takes pool values under their clusters' locks, which also keep the inventory's ranges from
//! changing.

use std::{collections::BTreeSet, sync::Arc};

use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, ResourceId},
    inventory::Inventory,
    paths,
    pool::{Pool, PoolState},
    resource::Placement,
};
use trunkline_entities::{
    Error, Result, Store, Tx,
    clusters::{self, ClusterState},
    resources::pools,
};

pub struct Allocator<'a> {
    tx: &'a Tx,
    pub inventory: Arc<Inventory>,
    cluster_states: Vec<ClusterState>,
}

impl<'a> Allocator<'a> {
    pub async fn lock(tx: &'a Tx, store: &Store, ids: BTreeSet<&ClusterId>) -> Result<Self> {
        let cluster_states = clusters::lock_many(tx, ids).await?;
        let any_cluster = cluster_states.first().ok_or_else(cluster_is_gone)?;
        Ok(Self {
            tx,
            inventory: store.inventory_of(tx, any_cluster).await?,
            cluster_states,
        })
    }

    /// Refuses a placement on which nothing new may be put.
    pub fn require_in_service(&self, placement: &Placement) -> Result<()> {
        let mut states = self.cluster_states.iter();
        let state = states.find(|state| state.id == placement.cluster);
        let state = state.ok_or_else(cluster_is_gone)?;
        Ok(require_in_service(&self.inventory, state, placement)?)
    }

    /// Takes one value of each pool for the owner beside it, or refuses if a pool has too few.
    pub async fn take(&self, wanted: &[(Pool, ResourceId)]) -> Result<Vec<String>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let hand_built = self
            .cluster_states
            .iter()
            .flat_map(|it| it.hand_built().into_keys());
        let hand_built = BTreeSet::from_iter(hand_built);
        let values = pools::take_any(self.tx, &self.inventory, wanted, &hand_built).await?;
        if let Some(index) = values.iter().position(Option::is_none) {
            let (pool, _) = &wanted[index];
            let barred = hand_built.iter().filter(|held| held.pool == *pool).count();
            return Err(self.exhausted(pool, barred).await?.into());
        }
        Ok(values.into_iter().flatten().collect())
    }

    async fn exhausted(&self, pool: &Pool, hand_built: usize) -> Result<Refusal> {
        let taken = pools::in_pool(self.tx, pool).await?;
        let limbo = taken
            .iter()
            .filter(|taken| taken.state == PoolState::Limbo)
            .count();
        let mut counts = format!("{} are Busy and {limbo} in Limbo", taken.len() - limbo);
        if hand_built > 0 {
            counts += &format!(", and hand-built config uses {hand_built}");
        }
        let advice = if limbo > 0 {
            "Try again when those are released."
        } else {
            "Ask support to widen it."
        };
        let message = format!(
            "The {} pool of {} has no Free value: {counts}. {advice}",
            pool.kind.noun(),
            pool.scope
        );
        Ok(Refusal::new(Reason::PoolExhausted, message))
    }
}

/// Refuses a placement whose path has a device that is behind, is out of service or has an unsafe
/// setting.
pub fn require_in_service(
    inventory: &Inventory,
    cluster_state: &ClusterState,
    placement: &Placement,
) -> Result<(), Refusal> {
    let skipped = cluster_state.skipped();
    let barred = &skipped | &cluster_state.unsafe_devices();
    let parts = paths::parts(inventory, placement);
    let Some(device) = paths::devices(&parts).find(|device| barred.contains(device)) else {
        return Ok(());
    };
    let state = if cluster_state.behind().contains(device) {
        "does not answer"
    } else if skipped.contains(device) {
        "is out of service"
    } else {
        "has a setting that NetInfra must correct"
    };
    let message = format!(
        "{device} {state}, so nothing new is placed on it. Use another trunk, or try later."
    );
    Err(Refusal::new(Reason::DeviceOutOfService, message))
}

fn cluster_is_gone() -> Error {
    Error::internal("the cluster is gone")
}
