//! Works out the change that gives a trunk other ports.

use trunkline_domain::{
    id::DeviceName,
    placement,
    resource::{Change, Placement, Resource, Spec, Trunk},
};
use trunkline_entities::{Error, Result, Store, clusters, resources::relations};

use super::holding::require_active;
use crate::steps::schedule;

/// Chooses a switch that has enough free ports, and prefers one that is not drained. The
/// `schedule_port` step chooses the ports later, because it takes them under a lock.
pub async fn destination(
    store: &Store,
    resource: &Resource,
    switch: Option<&DeviceName>,
) -> Result<Placement> {
    let tx = store.snapshot().await?;
    let trunk = resource
        .spec
        .trunk()
        .ok_or_else(|| Error::internal("not a trunk"))?;
    let inventory = store.require_inventory(&tx).await?;
    let cluster_states = clusters::all(&tx).await?;
    let candidates = schedule::candidates(
        &tx,
        &inventory,
        &cluster_states,
        trunk,
        &resource.organization_id,
    )
    .await?;
    let sold = schedule::sold(&tx, &inventory).await?;
    let mut chosen = placement::relocate(trunk, switch, &inventory, candidates, &sold)?;
    if trunk.joint.ports().is_some() {
        chosen.ports.clear();
    }
    Ok(chosen)
}

/// Builds the change that turns `before` into `trunk`. If the trunk moves to another cluster, this
/// clears its service VLAN and its connections' hand-offs, so that the steps allocate new ones
/// there.
pub async fn change(
    store: &Store,
    before: Box<Resource>,
    mut trunk: Trunk,
    old_ports_broken: bool,
) -> Result<Change> {
    let cluster = |trunk: &Trunk| {
        trunk
            .placement
            .as_ref()
            .map(|placement| placement.cluster.clone())
    };
    let mut connections = Vec::new();
    if before.spec.trunk().and_then(cluster) != cluster(&trunk) {
        trunk.service_vlan = None;
        let mut carried =
            relations::neighbours(store.db(), std::slice::from_ref(&before.id)).await?;
        carried.sort_by_key(|stored| stored.resource.id.clone());
        for stored in carried {
            require_active(&stored)?;
            let mut after = stored.resource.clone();
            if let Spec::Connection(connection) = &mut after.spec {
                // End any failover test too, because nobody could stop it while this operation
                // holds the connection.
                connection.handoff = None;
                connection.failover_until = None;
                connection.failover_needs_other_path = false;
            }
            connections.push(Change::Update {
                before: stored.resource.into(),
                after: after.into(),
            });
        }
    }
    let after = Resource {
        spec: Spec::Trunk(trunk),
        ..*before.clone()
    };
    Ok(Change::Rewire {
        before,
        after: after.into(),
        connections,
        old_ports_broken,
    })
}
