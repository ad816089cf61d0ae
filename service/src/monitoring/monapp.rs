//! What monapp asks for and reports: devices, readings, looking glass requests and activations.

use std::time::Duration;

use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    billing::ActivationReason,
    id::{DeviceName, ResourceId},
    inventory::DeviceRole,
    resource::{Kind, Status},
    telemetry::Watchlist,
};
use trunkline_entities::{
    accounts::audit::{self, Event},
    billing::activations,
    monitoring::readings,
    resources,
};
use trunkline_wire::{billing::Activation, monapp::*, query::Waiting, resource::Empty};

use super::looks;
use crate::{
    Context, Result,
    billing::activation_of,
    request::{Parsed, found, parse_id, timeout},
    visible,
};

/// List the devices to read.
pub async fn devices(context: &Context) -> Result<MonitoredDevices> {
    context.require(Permission::Inspect)?;
    let inventory = context.store().inventory(context.db()).await?;
    let devices = inventory
        .iter()
        .flat_map(|inventory| inventory.clusters())
        .flat_map(|cluster| &cluster.devices);
    Ok(MonitoredDevices {
        device_names: devices.map(|device| device.name.clone()).collect(),
    })
}

/// Get the links to read on a device.
pub async fn watchlist(context: &Context, id: &str) -> Result<Watchlist> {
    context.require(Permission::Monitor)?;
    let inventory = context.store().require_inventory(context.db()).await?;
    let (cluster, device) = found("device", id, inventory.device(&parse_id("device", id)?))?;
    let carried = resources::on_cluster(
        context.db(),
        &cluster.id,
        device.role == DeviceRole::Edge,
        None,
    )
    .await?;
    let carried = resources::by_id(carried);
    let mut list = Watchlist::new(cluster, device, &carried);
    let is_private = |id: &ResourceId| carried[id].kind() == Kind::PrivateConnection;
    let private: Vec<_> = list
        .links
        .iter()
        .map(|link| &link.id)
        .filter(|id| is_private(id))
        .collect();
    let attached = resources::attached(context.db(), private).await?;
    for link in &mut list.links {
        link.is_detached = is_private(&link.id) && !attached.contains(&link.id);
    }
    Ok(list)
}

/// Take or renew the right to speak for a device.
pub async fn lease(
    context: &Context,
    id: &str,
    body: &Parsed<ReaderLeaseRequest>,
) -> Result<ReaderLease> {
    let device = monitored(context, id).await?;
    let request = body.strict()?;
    if !(1..=86_400_000).contains(&request.duration_ms) {
        return Err(Refusal::field("durationMs", Reason::OutOfRange, "Use 1 to 86400000.").into());
    }
    let duration = Duration::from_millis(request.duration_ms.unsigned_abs());
    Ok(ReaderLease {
        held: readings::lease(context.db(), &device, &request.monapp_id, duration).await?,
    })
}

/// Report a device's readings.
///
/// Without the lease, or sent again, it changes nothing.
pub async fn report(context: &Context, id: &str, body: &Parsed<ReadingsReport>) -> Result<Empty> {
    let device = monitored(context, id).await?;
    let report = body.strict()?;
    if (trunkline_domain::now() - report.read_at).num_hours().abs() >= 24 {
        return Err(Refusal::field(
            "readAt",
            Reason::OutOfRange,
            "This is over a day off. Set monapp's clock.",
        )
        .into());
    }
    let links = report
        .links
        .into_iter()
        .map(|link| (link.id, link.state, link.traffic));
    readings::store(
        context.db(),
        &device,
        &report.monapp_id,
        report.read_at,
        links,
    )
    .await?;
    Ok(Empty {})
}

/// Take the looking glass's requests for the devices that a monapp speaks for.
///
/// Returns as soon as there are any, or else at the time-out.
pub async fn take_looks(
    context: &Context,
    params: &Waiting,
    body: &Parsed<TakeLooksRequest>,
) -> Result<Looks> {
    context.require(Permission::Monitor)?;
    let taken = looks::take_looks(
        context.engine(),
        &body.strict()?.monapp_id,
        timeout(params)?,
    )
    .await?;
    let inventory = context.store().inventory(context.db()).await?;
    let look = |(device, connection)| {
        Some(Look {
            edge: inventory.as_ref()?.device(&device)?.1.clone(),
            connection,
        })
    };
    Ok(Looks {
        looks: taken.into_iter().filter_map(look).collect(),
    })
}

/// Answer one of those requests.
pub async fn answer_look(context: &Context, body: &Parsed<LookAnswer>) -> Result<Empty> {
    context.require(Permission::Monitor)?;
    let LookAnswer { connection, seen } = body.strict()?;
    looks::answer_look(context.engine(), &connection, seen.as_ref()).await?;
    Ok(Empty {})
}

/// List the trunks that are not activated yet.
pub async fn inactive(context: &Context, params: &TrunkAge) -> Result<InactiveTrunks> {
    context.require(Permission::Monitor)?;
    let age = Duration::from_secs(params.min_age_seconds.max(0).unsigned_abs());
    Ok(InactiveTrunks {
        trunk_ids: activations::awaited(context.db(), age).await?,
    })
}

/// Start billing a trunk.
///
/// Only the first call counts. A later one gets the first one's time and reason. A suspended trunk is not activated.
pub async fn activate(
    context: &Context,
    id: &str,
    body: &Parsed<ActivateRequest>,
) -> Result<Activation> {
    context.require(Permission::Monitor)?;
    let stored = visible::resource(context, Kind::Trunk, id).await?;
    let ActivateRequest {
        reason,
        connection_id,
    } = body.strict()?;
    let tx = context.store().begin().await?;
    // The lock keeps a suspension from finishing between the look at it and the activation.
    let stored = found(
        "trunk",
        id,
        resources::lock_shared(&tx, [&stored.resource.id])
            .await?
            .pop(),
    )?;
    if stored.status == Status::Creating {
        trunkline_workflows::accept::require_active(&stored)?;
    }
    let trunk = stored.resource;
    let witness = resources::get_many(&tx, &connection_id).await?.pop();
    let on_trunk = witness.is_some_and(|stored| {
        stored
            .resource
            .spec
            .connection()
            .is_some_and(|c| c.trunk.0 == trunk.id)
    });
    if reason == ActivationReason::Imported {
        return Err(Refusal::field(
            "reason",
            Reason::InvalidValue,
            "Use BGP_ESTABLISHED, TRAFFIC or AGE.",
        )
        .into());
    }
    if !(if reason == ActivationReason::Age {
        connection_id.is_none()
    } else {
        on_trunk
    }) {
        let advice = "Name one of this trunk's connections with BGP_ESTABLISHED or TRAFFIC, and none with AGE.";
        return Err(Refusal::field("connectionId", Reason::InvalidValue, advice).into());
    }
    let first = activations::insert(&tx, &trunk.id, reason, connection_id.as_ref()).await?;
    let activation = activation_of(&tx, &trunk.id).await?;
    if first
        && trunk
            .spec
            .trunk()
            .is_some_and(|trunk| trunk.suspension.is_some())
    {
        let message = format!(
            "The {trunk} is suspended, so its billing does not start. Try again once it is resumed."
        );
        return Err(Refusal::new(Reason::TrunkSuspended, message).into());
    }
    if first {
        let event =
            Event::on_resource("trunk.Activate", &trunk).changing(None, Some(&activation))?;
        audit::record(&tx, &context.caller.subject, event).await?;
    }
    tx.commit().await?;
    Ok(activation)
}

async fn monitored(context: &Context, id: &str) -> Result<DeviceName> {
    context.require(Permission::Monitor)?;
    let inventory = context.store().require_inventory(context.db()).await?;
    let device = parse_id("device", id)?;
    found(
        "device",
        id,
        inventory
            .device(&device)
            .map(|(_, device)| device.name.clone()),
    )
}
