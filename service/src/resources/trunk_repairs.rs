//! What support and NetInfra do to a live trunk: relocate it, resize its LAG, and suspend or resume
//! it. Each needs `Repair` on the trunk.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::DeviceName,
    label::Description,
    listed,
    net::InterfaceName,
    resource::{Change, Joint, Kind, MAX_LAG_PORTS, Placement, Resource, Spec, Trunk},
};
use trunkline_wire::{cic::*, operation::Operation};
use trunkline_workflows::accept::rewiring;

use crate::{
    Error, OrderContext, Result,
    request::Parsed,
    resources::{changing, ordering},
};

const PORTS: &str = "portNames";

/// A trunk's resource, with copies of the parts that a repair changes.
struct WiredTrunk {
    before: Box<Resource>,
    trunk: Trunk,
    placement: Placement,
}

/// Orders a trunk's move to other ports in its PoP. The trunk keeps its id, connections and
/// billing. On another cluster it gets a new service VLAN, and its connections get new hand-off
/// VLANs.
pub async fn relocate(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RelocateRequest>,
) -> Result<Operation> {
    let plan = || async {
        let WiredTrunk {
            before,
            mut trunk,
            placement: old,
        } = load_for_rewiring(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let named = Some(&request.access_device_name).filter(|name| !name.is_empty());
        let switch: Option<DeviceName> =
            named.and_then(|name| faults.parse("accessDeviceName", name));
        let inventory = context.require_inventory().await?;
        let device = switch.clone().unwrap_or(old.device.clone());
        let clusters = inventory
            .pop(&trunk.pop)
            .into_iter()
            .flat_map(|pop| &pop.clusters);
        let switches: Vec<_> = clusters
            .flat_map(|cluster| {
                let switches = cluster
                    .devices
                    .iter()
                    .filter(|device| device.edge.is_some());
                switches.map(|switch| (&cluster.id, &switch.name))
            })
            .collect();
        let cluster = switches
            .iter()
            .find(|(_, name)| **name == device)
            .map(|(cluster, _)| (*cluster).clone());
        if cluster.is_none() {
            let known = listed(switches.iter().map(|(_, name)| name));
            let description = format!(
                "{device} is not a switch in {}. Use one of: {known}.",
                trunk.pop
            );
            faults.add("accessDeviceName", Reason::UnknownReference, description);
        }
        let ports = port_names(&request.port_names, &mut faults);
        if !ports.is_empty() && ports.len() != old.ports.len() {
            faults.add(
                PORTS,
                Reason::InvalidValue,
                format!("Give {}, as many as it has, or none.", old.ports.len()),
            );
        } else if device == old.device
            && !ports.is_empty()
            && ports.iter().all(|port| old.ports.contains(port))
        {
            faults.add(
                PORTS,
                Reason::InvalidValue,
                "The trunk is there already. Name other ports.",
            );
        }
        let cluster = faults.finish(cluster)?;
        if switch.is_some() || !ports.is_empty() {
            rewiring::require_reachable(context.store(), &cluster, &device).await?;
        }
        trunk.placement = Some(if ports.is_empty() {
            rewiring::destination(context.store(), &before, switch.as_ref()).await?
        } else {
            Placement {
                cluster,
                device,
                ports,
            }
        });
        let old_ports_broken = !request.old_ports_work;
        let change = rewiring::change(context.store(), before, trunk, old_ports_broken).await?;
        Ok((change, Faults::default()))
    };
    ordering::submit(context, "Relocate", &body.sent, plan)
        .await
        .map_err(rename_port_field)
}

/// Orders more ports of a LAG's switch added to the LAG.
pub async fn add_lag_members(
    context: &OrderContext,
    id: &str,
    body: &Parsed<AddLagMembersRequest>,
) -> Result<Operation> {
    let plan = || async {
        let WiredTrunk {
            before,
            trunk,
            mut placement,
        } = load_for_rewiring(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let named = port_names(&request.port_names, &mut faults);
        let (field, added) = if named.is_empty() {
            ("count", request.count.0)
        } else {
            (PORTS, named.len() as i64)
        };
        let room = i64::from(MAX_LAG_PORTS) - placement.ports.len() as i64;
        if !named.is_empty() && request.count.0 != 0 {
            faults.add(
                "count",
                Reason::InvalidValue,
                "Give either count or portNames.",
            );
        } else if !(1..=room).contains(&added) {
            faults.add(
                field,
                Reason::OutOfRange,
                format!("Add at least 1. There is room for {room} more."),
            );
        }
        let size = placement.ports.len() + added.clamp(0, room) as usize;
        placement.ports.extend(named);
        let trunk = resized(trunk, placement, size, faults)?;
        let change = rewiring::change(context.store(), before, trunk, false).await?;
        Ok((change, Faults::default()))
    };
    ordering::submit(context, "AddLagMembers", &body.sent, plan)
        .await
        .map_err(rename_port_field)
}

/// Orders ports removed from a LAG. The ports that stay must be enough for its capacity.
pub async fn remove_lag_members(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RemoveLagMembersRequest>,
) -> Result<Operation> {
    let plan = || async {
        let WiredTrunk {
            before,
            trunk,
            mut placement,
        } = load_for_rewiring(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let named = port_names(&request.port_names, &mut faults);
        let members = listed(&placement.ports);
        let known = !named.is_empty() && named.iter().all(|port| placement.ports.contains(port));
        placement.ports.retain(|port| !named.contains(port));
        if !known || placement.ports.is_empty() {
            faults.add(
                PORTS,
                Reason::InvalidValue,
                format!("Name some of its ports, but not all: {members}."),
            );
        }
        let size = placement.ports.len();
        let trunk = resized(trunk, placement, size, faults)?;
        let change = rewiring::change(context.store(), before, trunk, request.mark_broken).await?;
        Ok((change, Faults::default()))
    };
    ordering::submit(context, "RemoveLagMembers", &body.sent, plan)
        .await
        .map_err(rename_port_field)
}

/// Orders all traffic on a trunk stopped. Nothing is deleted, and billing goes on. The tenant
/// cannot move its connections to another trunk meanwhile.
pub async fn suspend(
    context: &OrderContext,
    id: &str,
    body: &Parsed<SuspendRequest>,
) -> Result<Operation> {
    ordering::submit(context, "Suspend", &body.sent, || async {
        let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
        let (request, mut faults) = body.parts()?;
        let expected = "the reason, for the tenant to read";
        let reason = faults.require("reason", &request.reason, expected);
        let earlier = before.spec.trunk().and_then(|trunk| trunk.suspension.as_ref());
        if let Some((earlier, new)) = earlier.zip(reason.as_ref())
            && earlier != new
            && !request.replace_reason
        {
            let advice = format!(
                "The trunk is suspended already, for this reason: {:?}. Set this to replace that reason.",
                earlier.as_str()
            );
            faults.add("replaceReason", Reason::TrunkSuspended, advice);
        }
        Ok((with_suspension(before, reason), faults))
    })
    .await
}

/// Orders a suspended trunk to carry traffic again.
pub async fn resume(context: &OrderContext, id: &str) -> Result<Operation> {
    ordering::submit(context, "Resume", &[], || async {
        let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
        Ok((with_suspension(before, None), Faults::default()))
    })
    .await
}

/// Loads an ACTIVE trunk whose ports are to change. All tenants share the ports, so this needs
/// `Repair` on the whole installation.
async fn load_for_rewiring(context: &OrderContext, id: &str) -> Result<WiredTrunk> {
    let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
    context.require(Permission::Repair)?;
    let parts = before
        .spec
        .trunk()
        .and_then(|trunk| Some((trunk.clone(), trunk.placement.clone()?)));
    let (trunk, placement) = parts.ok_or_else(|| Error::internal("an ACTIVE trunk has no port"))?;
    Ok(WiredTrunk {
        before,
        trunk,
        placement,
    })
}

/// Returns a LAG with its new ports and size. A trunk that is no LAG is refused before any of the
/// request's faults.
fn resized(trunk: Trunk, placement: Placement, size: usize, faults: Faults) -> Result<Trunk> {
    let Joint::Lag { transceiver, .. } = trunk.joint else {
        let message = "This trunk is not a LAG, and the tenant's router would not follow. Order a LAG, and move the connections to it.";
        return Err(Refusal::new(Reason::InvalidValue, message).into());
    };
    faults.into_result()?;
    Ok(Trunk {
        joint: Joint::Lag {
            transceiver,
            size: size as u8,
        },
        placement: Some(placement),
        ..trunk
    })
}

fn port_names(texts: &[String], faults: &mut Faults) -> Vec<InterfaceName> {
    texts
        .iter()
        .filter_map(|text| faults.parse(PORTS, text))
        .collect()
}

fn with_suspension(before: Box<Resource>, reason: Option<Description>) -> Change {
    let mut after = before.clone();
    if let Spec::Trunk(trunk) = &mut after.spec {
        trunk.suspension = reason;
    }
    Change::Update { before, after }
}

/// The domain's rules report ports that staff chose as `pinned.portNames`, while these requests
/// call them `portNames`.
fn rename_port_field(error: Error) -> Error {
    error.renaming_field("pinned.portNames", PORTS)
}
