//! What support and NetInfra do to a live trunk: relocate it, resize its LAG, and suspend or resume
//! it. Each needs `Repair` on the trunk.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::DeviceName,
    label::Description,
    line::Transceiver,
    listed,
    net::InterfaceName,
    resource::{Change, Joint, Kind, MAX_LAG_PORTS, Placement, Resource, Spec, Trunk},
};
use trunkline_wire::{Int64, cic::*, operation::Operation};
use trunkline_workflows::accept::rewiring::{self, Wishes};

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
            trunk,
            placement: old,
        } = load_for_rewiring(context, id).await?;
        let (request, mut faults) = body.parts()?;
        let joint = wanted_joint(&trunk.joint, &request, &mut faults);
        let port_count = joint.ports().map_or(1, |(_, count)| usize::from(count));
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
                    .filter(|device| device.takes_trunks());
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
        let is_kept = |port| device == old.device && old.ports.contains(port);
        if !ports.is_empty() && ports.len() != port_count {
            faults.add(
                PORTS,
                Reason::InvalidValue,
                format!("Give {port_count}, as many as it is to have, or none."),
            );
        } else if request.make_before_break && ports.iter().any(is_kept) {
            let advice =
                "Its present ports go on working until the cut-over. Name only other ports.";
            faults.add(PORTS, Reason::InvalidValue, advice);
        } else if joint == trunk.joint && !ports.is_empty() && ports.iter().all(is_kept) {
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
        let placement = if ports.is_empty() {
            let wishes = Wishes {
                device: switch.as_ref(),
                ..Wishes::default()
            };
            let mut chosen =
                rewiring::destination(context.store(), &before, &joint, wishes).await?;
            // The `schedule_port` step chooses the ports of a plain move, because it does so under a lock.
            if joint.ports().is_some() && !request.make_before_break {
                chosen.ports.clear();
            }
            chosen
        } else {
            Placement {
                cluster,
                device,
                ports,
            }
        };
        let is_repair = joint == trunk.joint && !request.make_before_break;
        let old_ports_broken = is_repair && !request.old_ports_work;
        let trunk = rewiring::moved(&trunk, joint, placement, request.make_before_break)?;
        let change = rewiring::change(context.store(), before, trunk, old_ports_broken).await?;
        Ok((change, Faults::default()))
    };
    ordering::submit(context, "Relocate", &body.sent, plan)
        .await
        .map_err(rename_port_field)
}

/// Orders a trunk onto the ports that it holds for its move. It gives up its old ones.
pub async fn cut_over(context: &OrderContext, id: &str) -> Result<Operation> {
    end_relocation(context, "CutOver", id, Trunk::after_cut_over).await
}

/// Orders the ports that a trunk holds for its move given back.
pub async fn abandon_relocation(context: &OrderContext, id: &str) -> Result<Operation> {
    let without_move = |trunk: &Trunk| {
        let mut trunk = trunk.clone();
        trunk.relocation.take().map(|_| trunk)
    };
    end_relocation(context, "AbandonRelocation", id, without_move).await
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

/// `outcome` returns the trunk after the order, or `None` if it holds no ports for a move.
async fn end_relocation(
    context: &OrderContext,
    verb: &str,
    id: &str,
    outcome: fn(&Trunk) -> Option<Trunk>,
) -> Result<Operation> {
    let plan = || async {
        let before = changing::changeable(context, Kind::Trunk, id, Permission::Repair).await?;
        context.require(Permission::Repair)?;
        let trunk = before.spec.trunk().and_then(outcome).ok_or_else(|| {
            let message =
                "The trunk holds no ports for a move. Use :relocate with makeBeforeBreak first.";
            Refusal::new(Reason::NoRelocation, message)
        })?;
        let is_moving =
            trunk.placement.as_ref() != before.spec.trunk().and_then(|it| it.placement.as_ref());
        if let Some(new) = trunk.placement.as_ref().filter(|_| is_moving) {
            rewiring::require_reachable(context.store(), &new.cluster, &new.device).await?;
            rewiring::require_usable(context.store(), &before, new).await?;
        }
        let change = rewiring::change(context.store(), before, trunk, false).await?;
        Ok((change, Faults::default()))
    };
    ordering::submit(context, verb, &[], plan).await
}

/// Returns the joint that a trunk is to have after its move.
fn wanted_joint(old: &Joint, request: &RelocateRequest, faults: &mut Faults) -> Joint {
    let Some((old_transceiver, old_count)) = old.ports() else {
        let given = [
            (!request.transceiver_type.is_empty()).then_some("transceiverType"),
            request.lag_size.map(|_| "lagSize"),
        ];
        for field in given.into_iter().flatten() {
            let advice = "A partner's trunk has no ports of its own. Leave this out.";
            faults.add(field, Reason::InvalidValue, advice);
        }
        return old.clone();
    };
    let named = Some(&request.transceiver_type).filter(|name| !name.is_empty());
    let transceiver = named
        .and_then(|name| faults.check("transceiverType", Transceiver::from_api_name(name)))
        .unwrap_or(old_transceiver);
    let old_size = if matches!(old, Joint::Lag { .. }) {
        old_count
    } else {
        0
    };
    let Int64(size) = request.lag_size.unwrap_or(Int64(old_size.into()));
    match u8::try_from(size) {
        Ok(0) => Joint::SinglePort { transceiver },
        Ok(size @ ..=MAX_LAG_PORTS) => Joint::Lag { transceiver, size },
        _ => {
            let advice = format!("Use 1 to {MAX_LAG_PORTS} for a LAG, or 0 for a single port.");
            faults.add("lagSize", Reason::OutOfRange, advice);
            old.clone()
        }
    }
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
    rewiring::require_settled(&trunk)?;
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
        let message = "This trunk is not a LAG, and the tenant's router would not follow. Use :relocate with lagSize.";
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
