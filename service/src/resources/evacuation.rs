//! Moves all of a device's trunks elsewhere in their PoP, with one operation for each.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::DeviceName,
    resource::{Change, Kind, Placement, Resource, Resources, Spec, Trunk},
};
use trunkline_entities::resources;
use trunkline_wire::capacity::{EvacuateRequest, Evacuation, TrunkMove};
use trunkline_workflows::accept::rewiring::{self, Wishes};

use crate::{
    OrderContext, Result,
    request::{Parsed, or_not_found, parse_id},
    resources::{changing, ordering},
};

/// Orders the moves, or with `validateOnly` returns their plan. A trunk that cannot move does not hold
/// up the others, and calling again moves only what is left. This needs `Repair`.
pub async fn evacuate(
    context: &OrderContext,
    name: &str,
    body: &Parsed<EvacuateRequest>,
) -> Result<Evacuation> {
    context.require(Permission::Repair)?;
    let inventory = context.require_inventory().await?;
    let name: DeviceName = parse_id("device", name)?;
    let (cluster, _) = or_not_found("device", name.as_str(), inventory.device(&name))?;
    let request = body.strict()?;
    context.patience()?;
    // An idempotency key stands for one operation, and an entity tag for one resource.
    let context = &OrderContext {
        context: context.context.clone().with_if_match(None),
        idempotency_key: None,
        ..context.clone()
    };
    // A trunk of any cluster in the PoP may hold ports on the device.
    let mut in_pop = Resources::new();
    let pop = inventory
        .pop_of_device(&name)
        .and_then(|id| inventory.pop(id));
    for other in pop.iter().flat_map(|pop| &pop.clusters) {
        let carried = resources::on_cluster(context.db(), &other.id, false, None).await?;
        in_pop.extend(resources::by_id(carried));
    }
    let sold = resources::offers::committed_capacity(context.db()).await?;
    let mut trunks: Vec<_> = in_pop.values().collect();
    // The widest LAGs are the hardest to place, so they choose first.
    trunks.sort_by_key(|trunk| std::cmp::Reverse(placement(trunk).map(|it| it.ports.len())));
    let mut planned = Vec::new();
    let mut moves = Vec::new();
    for trunk in trunks {
        let passes = |old: &&Placement| cluster.path(&old.device).any(|hop| *hop == name);
        let mut places = trunk.spec.trunk().into_iter().flat_map(Trunk::placements);
        let Some(old) = places.find(passes) else {
            continue;
        };
        let mut entry = TrunkMove {
            trunk_connection_id: trunk.id.to_string(),
            name: trunk.name.to_string(),
            folder_id: trunk.folder_id.to_string(),
            from_device_name: old.device.to_string(),
            from_port_names: old.ports.iter().map(ToString::to_string).collect(),
            ..TrunkMove::default()
        };
        let wishes = Wishes {
            leaving: Some(&name),
            planned: &planned,
            sold_before_plan: Some(&sold),
            ..Wishes::default()
        };
        match order(
            context,
            trunk,
            wishes,
            request.make_before_break,
            &mut entry,
        )
        .await
        {
            Ok(moved) => planned.push(moved),
            Err(error) if error.is_refusal() => entry.error = error.into_refusal().message,
            Err(error) => return Err(error),
        }
        moves.push(entry);
    }
    Ok(Evacuation { moves })
}

/// Orders one trunk's move and fills in its entry. Returns the trunk at its new place.
async fn order(
    context: &OrderContext,
    resource: &Resource,
    wishes: Wishes<'_>,
    make_before_break: bool,
    entry: &mut TrunkMove,
) -> Result<Resource> {
    let trunk = or_not_found("trunk", resource.id.as_str(), resource.spec.trunk())?;
    rewiring::require_settled(trunk)?;
    let new = rewiring::destination(context.store(), resource, &trunk.joint, wishes).await?;
    let plan = || async {
        let before = changing::changeable(
            context,
            Kind::Trunk,
            resource.id.as_str(),
            Permission::Repair,
        )
        .await?;
        if before.spec != resource.spec {
            let message = "The trunk has changed meanwhile. Evacuate the device again.";
            return Err(Refusal::new(Reason::TooLate, message).into());
        }
        let moved = rewiring::moved(trunk, trunk.joint.clone(), new.clone(), make_before_break)?;
        let change: Change = rewiring::change(context.store(), before, moved, false).await?;
        Ok((change, Faults::default()))
    };
    let operation = ordering::submit(context, "Relocate", &[], plan).await?;
    if let Some(status) = operation.error {
        let reason = status.reason().unwrap_or(Reason::Internal);
        return Err(Refusal::new(reason, status.message).into());
    }
    if !context.validate_only {
        entry.operation_id = operation.id;
    }
    entry.to_device_name = new.device.to_string();
    entry.to_port_names = new.ports.iter().map(ToString::to_string).collect();
    let moved = rewiring::moved(trunk, trunk.joint.clone(), new, false)?;
    Ok(Resource {
        spec: Spec::Trunk(moved),
        ..resource.clone()
    })
}

fn placement(trunk: &Resource) -> Option<&Placement> {
    trunk.spec.trunk()?.placement.as_ref()
}
