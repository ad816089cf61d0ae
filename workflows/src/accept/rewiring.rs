//! Works out the change that gives a trunk other ports.

use trunkline_domain::{
    Reason, Refusal,
    id::{ClusterId, DeviceName},
    paths, placement,
    pool::{PoolKind, PoolValue},
    quota::Usage,
    resource::{Change, Footprint, Joint, Placement, Relocation, Resource, Spec, Trunk},
};
use trunkline_entities::{
    Error, Result, Store, clusters,
    resources::{offers, relations},
};

use super::holding::require_active;
use crate::steps::{pins, schedule};

/// What limits the choice of a trunk's new place.
#[derive(Clone, Copy, Default)]
pub struct Wishes<'a> {
    /// The only device that counts.
    pub device: Option<&'a DeviceName>,
    /// A device that the trunk must not pass through.
    pub leaving: Option<&'a DeviceName>,
    /// Other trunks at places that they are about to get.
    pub planned: &'a [Resource],
    /// What partners' joints had sold before any of those was ordered.
    pub sold_before_plan: Option<&'a Usage>,
}

/// Refuses a cut-over to ports that have been marked, or configured by hand, since the trunk took them.
pub async fn require_usable(store: &Store, trunk: &Resource, place: &Placement) -> Result<()> {
    let tx = store.snapshot().await?;
    for port in &place.ports {
        let port = PoolValue::port(&place.cluster, &place.device, port);
        if let Some(message) = pins::why_unusable(&tx, &port, &trunk.organization_id).await? {
            return Err(Refusal::new(Reason::PinTaken, message).into());
        }
    }
    Ok(())
}

/// Refuses other ports for a trunk that already holds some for a move.
pub fn require_settled(trunk: &Trunk) -> Result<(), Refusal> {
    let Some(relocation) = &trunk.relocation else {
        return Ok(());
    };
    let message = format!(
        "The trunk holds ports of {} for a move. Use :cutOver or :abandonRelocation first.",
        relocation.placement.device
    );
    Err(Refusal::new(Reason::ResourceInUse, message))
}

/// Returns the trunk at a new place or, with `make_before_break`, holding that place for later.
pub fn moved(
    trunk: &Trunk,
    joint: Joint,
    placement: Placement,
    make_before_break: bool,
) -> Result<Trunk, Refusal> {
    let mut trunk = trunk.clone();
    if !make_before_break {
        trunk.joint = joint;
        trunk.placement = Some(placement);
    } else if joint.ports().is_some() {
        trunk.relocation = Some(Box::new(Relocation { joint, placement }));
    } else {
        let advice = "A partner's trunk has no ports to hold. Move it without this.";
        return Err(Refusal::field(
            "makeBeforeBreak",
            Reason::InvalidValue,
            advice,
        ));
    }
    Ok(trunk)
}

/// Refuses a move to a switch that does not answer, or whose edge does not. The tenant's link would
/// be taken down at its old place, and would not come up at the new one.
pub async fn require_reachable(
    store: &Store,
    cluster: &ClusterId,
    switch: &DeviceName,
) -> Result<()> {
    let inventory = store.require_inventory(store.db()).await?;
    let state = clusters::get(store.db(), cluster).await?;
    let unreachable = state.map(|state| state.unreachable()).unwrap_or_default();
    let listed_cluster = inventory.cluster(cluster);
    let mut path = listed_cluster
        .into_iter()
        .flat_map(|cluster| cluster.path(switch));
    let Some(device) = path.find(|device| unreachable.contains(device)) else {
        return Ok(());
    };
    let message = format!(
        "{device} does not answer, so no trunk is moved onto it. Name another switch, or try later."
    );
    Err(Refusal::new(Reason::DeviceOutOfService, message).into())
}

/// Chooses free ports for `joint` on a device that answers, and prefers one that is not drained. It
/// takes no lock, so another order may get the ports first.
pub async fn destination(
    store: &Store,
    resource: &Resource,
    joint: &Joint,
    wishes: Wishes<'_>,
) -> Result<Placement> {
    let tx = store.snapshot().await?;
    let trunk = resource
        .spec
        .trunk()
        .ok_or_else(|| Error::internal("not a trunk"))?;
    let trunk = &Trunk {
        joint: joint.clone(),
        ..trunk.clone()
    };
    let inventory = store.require_inventory(&tx).await?;
    let cluster_states = clusters::all(&tx).await?;
    let mut candidates =
        schedule::candidates(&tx, &inventory, &cluster_states, trunk, resource).await?;
    let mut sold = match wishes.sold_before_plan {
        Some(sold) => sold.clone(),
        None => offers::committed_capacity(&tx).await?,
    };
    let planned: Vec<_> = wishes
        .planned
        .iter()
        .map(|it| Footprint::of(Some(it)))
        .collect();
    for (meter, amount) in planned.iter().flat_map(|footprint| &footprint.usage) {
        *sold.entry(meter.clone()).or_default() += amount;
    }
    let planned_group = paths::devices_of_group(&inventory, resource, wishes.planned);
    for candidate in &mut candidates {
        let unreachable = cluster_states.iter().flat_map(|state| state.unreachable());
        candidate
            .out_of_service
            .extend(unreachable.chain(wishes.leaving.cloned()));
        let values = planned.iter().flat_map(|footprint| &footprint.values);
        candidate
            .taken
            .extend(values.filter(|it| it.pool.kind == PoolKind::Port).cloned());
        let group_devices = planned_group.iter().map(|(device, _)| device.clone());
        candidate.devices_of_group.extend(group_devices);
    }
    Ok(placement::relocate(
        trunk,
        wishes.device,
        &inventory,
        candidates,
        &sold,
    )?)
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
