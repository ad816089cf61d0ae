//! What support and NetInfra do to a live trunk: move it, resize its LAG, and turn it off and on.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    id::DeviceName,
    label::Description,
    listed,
    net::InterfaceName,
    resource::{Change, Joint, Kind, MOST_LAG_PORTS, Placement, Resource, Spec, Trunk},
};
use trunkline_entities::Error;
use trunkline_wire::{cic::*, operation::Operation, query::Mutating};
use trunkline_workflows::accept::rewiring;

use crate::{
    Tag,
    http::{ApiError, Body, Call, Reply, Result},
};

const PORTS: &str = "portNames";

pub struct TrunkRepairs;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl TrunkRepairs {
    /// Move a trunk to other ports in its PoP
    ///
    /// It keeps its id, its connections and its billing. On another cluster it gets a new service VLAN, and its
    /// connections new hand-off VLANs.
    #[oai(
        path = "/trunkConnections/:id/_verb/relocate",
        method = "post",
        operation_id = "relocateTrunk"
    )]
    async fn relocate(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<RelocateRequest>,
    ) -> Reply<Operation> {
        let plan = || async {
            let (before, mut trunk, old) = wired(&call, &id).await?;
            let (request, mut faults) = body.parts()?;
            let named = Some(&request.access_device_name).filter(|name| !name.is_empty());
            let switch: Option<DeviceName> =
                named.and_then(|name| faults.parse("accessDeviceName", name));
            let inventory = call.store().require_inventory(call.db()).await?;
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
                true => rewiring::destination(call.store(), &before, switch.as_ref()).await?,
                false => Placement {
                    cluster,
                    device,
                    ports,
                },
            });
            Ok((
                rewiring::change(call.store(), before, trunk, !request.old_ports_work).await?,
                Faults::default(),
            ))
        };
        call.mutate("Relocate", &body.sent, plan)
            .await
            .map_err(in_own_words)
    }

    /// Add ports of its switch to a LAG
    #[oai(
        path = "/trunkConnections/:id/_verb/addLagMembers",
        method = "post",
        operation_id = "addLagMembers"
    )]
    async fn add(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<AddLagMembersRequest>,
    ) -> Reply<Operation> {
        let plan = || async {
            let (before, trunk, mut placement) = wired(&call, &id).await?;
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
                rewiring::change(call.store(), before, trunk, false).await?,
                Faults::default(),
            ))
        };
        call.mutate("AddLagMembers", &body.sent, plan)
            .await
            .map_err(in_own_words)
    }

    /// Remove ports from a LAG
    ///
    /// Those that stay must be enough for its capacity.
    #[oai(
        path = "/trunkConnections/:id/_verb/removeLagMembers",
        method = "post",
        operation_id = "removeLagMembers"
    )]
    async fn remove(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<RemoveLagMembersRequest>,
    ) -> Reply<Operation> {
        let plan = || async {
            let (before, trunk, mut placement) = wired(&call, &id).await?;
            let (request, mut faults) = body.parts()?;
            let named = port_names(&request.port_names, &mut faults);
            let members = listed(&placement.ports);
            let known =
                !named.is_empty() && named.iter().all(|port| placement.ports.contains(port));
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
                rewiring::change(call.store(), before, trunk, request.mark_broken).await?,
                Faults::default(),
            ))
        };
        call.mutate("RemoveLagMembers", &body.sent, plan)
            .await
            .map_err(in_own_words)
    }

    /// Stop all traffic on a trunk
    ///
    /// Nothing is deleted, and billing goes on. The tenant cannot move its connections to another trunk.
    #[oai(
        path = "/trunkConnections/:id/_verb/suspend",
        method = "post",
        operation_id = "suspendTrunk"
    )]
    async fn suspend(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<SuspendRequest>,
    ) -> Reply<Operation> {
        call.mutate("Suspend", &body.sent, || async {
            let before = call
                .changeable(Kind::Trunk, &id, Permission::Repair)
                .await?;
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

    /// Let a suspended trunk carry traffic again
    #[oai(
        path = "/trunkConnections/:id/_verb/resume",
        method = "post",
        operation_id = "resumeTrunk"
    )]
    async fn resume(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        call.mutate("Resume", &[], || async {
            Ok((
                with_suspension(
                    call.changeable(Kind::Trunk, &id, Permission::Repair)
                        .await?,
                    None,
                ),
                Faults::default(),
            ))
        })
        .await
    }
}

/// Ports are shared by all tenants, so support of one organization is not enough.
async fn wired(call: &Call<Mutating>, id: &str) -> Result<(Box<Resource>, Trunk, Placement)> {
    let before = call.changeable(Kind::Trunk, id, Permission::Repair).await?;
    call.require(Permission::Repair)?;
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
fn in_own_words(error: ApiError) -> ApiError {
    error.renaming_field("pinned.portNames", PORTS)
}
