//! What support and NetInfra do to a live trunk: move it, resize its LAG, and turn it off and on.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::DeviceName,
    label::Description,
    listed,
    net::InterfaceName,
    resource::{Change, Joint, Kind, MOST_LAG_PORTS, Placement, Resource, Spec, Trunk},
};
use trunkline_wire::{cic::*, operation::Operation};
use trunkline_workflows::accept::rewiring;

use crate::{
    Error, OrderContext, Result,
    request::Parsed,
    resources::{changing, ordering},
};

const PORTS: &str = "portNames";

/// Move a trunk to other ports in its PoP.
///
/// It keeps its id, its connections and its billing. On another cluster it gets a new service VLAN, and its
/// connections new hand-off VLANs.
pub async fn relocate(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RelocateRequest>,
) -> Result<Operation> {
    let plan = || async {
        let (before, mut trunk, old) = wired(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let named = Some(&request.access_device_name).filter(|name| !name.is_empty());
        let switch: Option<DeviceName> =
            named.and_then(|name| faults.parse("accessDeviceName", name));
        let inventory = context.store().require_inventory(context.db()).await?;
        let device = switch.clone().unwrap_or(old.device.clone());
        let switches = inventory
            .pop(&trunk.pop)
            .into_iter()
            .flat_map(|pop| &pop.clusters);
        let switches: Vec<_> = switches
            .flat_map(|it| {
                it.devices
                    .iter()
                    .filter(|it| it.edge.is_some())
                    .map(|device| (&it.id, &device.name))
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
        trunk.placement = Some(match ports.is_empty() {
            true => rewiring::destination(context.store(), &before, switch.as_ref()).await?,
            false => Placement {
                cluster,
                device,
                ports,
            },
        });
        Ok((
            rewiring::change(context.store(), before, trunk, !request.old_ports_work).await?,
            Faults::default(),
        ))
    };
    ordering::mutate(context, "Relocate", &body.sent, plan)
        .await
        .map_err(in_own_words)
}

/// Add ports of its switch to a LAG.
pub async fn add_lag_members(
    context: &OrderContext,
    id: &str,
    body: &Parsed<AddLagMembersRequest>,
) -> Result<Operation> {
    let plan = || async {
        let (before, trunk, mut placement) = wired(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let named = port_names(&request.port_names, &mut faults);
        let (field, more) = if named.is_empty() {
            ("count", request.count.0)
        } else {
            (PORTS, named.len() as i64)
        };
        let room = i64::from(MOST_LAG_PORTS) - placement.ports.len() as i64;
        if !named.is_empty() && request.count.0 != 0 {
            faults.add(
                "count",
                Reason::InvalidValue,
                "Give either count or portNames.",
            );
        } else if !(1..=room).contains(&more) {
            faults.add(
                field,
                Reason::OutOfRange,
                format!("Add at least 1. There is room for {room} more."),
            );
        }
        let size = placement.ports.len() + more.clamp(0, room) as usize;
        placement.ports.extend(named);
        let trunk = resized(trunk, placement, size, faults)?;
        Ok((
            rewiring::change(context.store(), before, trunk, false).await?,
            Faults::default(),
        ))
    };
    ordering::mutate(context, "AddLagMembers", &body.sent, plan)
        .await
        .map_err(in_own_words)
}

/// Remove ports from a LAG.
///
/// Those that stay must be enough for its capacity.
pub async fn remove_lag_members(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RemoveLagMembersRequest>,
) -> Result<Operation> {
    let plan = || async {
        let (before, trunk, mut placement) = wired(context, id).await?;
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
        Ok((
            rewiring::change(context.store(), before, trunk, request.mark_broken).await?,
            Faults::default(),
        ))
    };
    ordering::mutate(context, "RemoveLagMembers", &body.sent, plan)
        .await
        .map_err(in_own_words)
}

/// Stop all traffic on a trunk.
///
/// Nothing is deleted, and billing goes on. The tenant cannot move its connections to another trunk.
pub async fn suspend(
    context: &OrderContext,
    id: &str,
    body: &Parsed<SuspendRequest>,
) -> Result<Operation> {
    ordering::mutate(context, "Suspend", &body.sent, || async {
        let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
        let (request, mut faults) = body.parts()?;
        Ok((
            with_suspension(
                before,
                faults.require(
                    "reason",
                    &request.reason,
                    "the reason, for the tenant to read",
                ),
            ),
            faults,
        ))
    })
    .await
}

/// Let a suspended trunk carry traffic again.
pub async fn resume(context: &OrderContext, id: &str) -> Result<Operation> {
    ordering::mutate(context, "Resume", &[], || async {
        Ok((
            with_suspension(
                changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?,
                None,
            ),
            Faults::default(),
        ))
    })
    .await
}

/// Ports are shared by all tenants, so support of one organization is not enough.
async fn wired(context: &OrderContext, id: &str) -> Result<(Box<Resource>, Trunk, Placement)> {
    let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
    context.require(Permission::Repair)?;
    let parts = before
        .spec
        .trunk()
        .and_then(|trunk| Some((trunk.clone(), trunk.placement.clone()?)));
    let (trunk, placement) = parts.ok_or_else(|| Error::internal("an ACTIVE trunk has no port"))?;
    Ok((before, trunk, placement))
}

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

/// The rules know ports that staff chose as pinned ones, and these requests name them directly.
fn in_own_words(error: Error) -> Error {
    error.renaming_field("pinned.portNames", PORTS)
}
