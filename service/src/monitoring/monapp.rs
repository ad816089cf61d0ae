//! The calls with which monapp learns what to read, reports its readings and activates trunks. Each
//! needs `Monitor`, unless its comment says otherwise.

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
    billing::{activations, egress},
    monitoring::readings,
    resources::{self, relations},
};
use trunkline_wire::{billing::Activation, monapp::*, resource::Empty};
use trunkline_workflows::{accept::require_active, events};

use crate::{
    Context, Result,
    billing::activations::activation_of,
    request::{Parsed, or_not_found, parse_id},
    visible,
};

/// Lists the devices to read, which needs `Inspect`.
pub async fn list_devices(context: &Context) -> Result<MonitoredDevices> {
    context.require(Permission::Inspect)?;
    let inventory = context.inventory().await?;
    let devices = inventory
        .iter()
        .flat_map(|inventory| inventory.clusters())
        .flat_map(|cluster| &cluster.devices);
    Ok(MonitoredDevices {
        device_names: devices.map(|device| device.name.clone()).collect(),
    })
}

/// Returns the links to read on a device.
pub async fn get_watchlist(context: &Context, id: &str) -> Result<Watchlist> {
    context.require(Permission::Monitor)?;
    let inventory = context.require_inventory().await?;
    let (cluster, device) = or_not_found("device", id, inventory.device(&parse_id("device", id)?))?;
    let is_edge = device.role == DeviceRole::Edge;
    let carried = resources::on_cluster(context.db(), &cluster.id, is_edge, None).await?;
    let carried = resources::by_id(carried);
    let mut list = Watchlist::new(
        cluster,
        &inventory.device_with_scope(cluster, device),
        &carried,
    );
    let is_private = |id: &ResourceId| carried[id].kind() == Kind::PrivateConnection;
    let private: Vec<_> = list
        .links
        .iter()
        .map(|link| &link.id)
        .filter(|id| is_private(id))
        .collect();
    let attached = relations::attached(context.db(), private).await?;
    for link in &mut list.links {
        link.is_detached = is_private(&link.id) && !attached.contains(&link.id);
    }
    Ok(list)
}

/// Takes or renews a device's lease, which lets one monapp report that device's readings.
pub async fn take_lease(
    context: &Context,
    id: &str,
    body: &Parsed<ReaderLeaseRequest>,
) -> Result<ReaderLease> {
    let device = require_monitored(context, id).await?;
    let request = body.strict()?;
    if !(1..=86_400_000).contains(&request.duration_ms) {
        return Err(Refusal::field("durationMs", Reason::OutOfRange, "Use 1 to 86400000.").into());
    }
    let duration = Duration::from_millis(request.duration_ms.unsigned_abs());
    let monapp = &request.monapp_id;
    let activate_after = request.activate_after_seconds;
    let held = readings::lease(context.db(), &device, monapp, duration, activate_after).await?;
    Ok(ReaderLease { held })
}

/// Stores a device's readings. A report without the lease, or a repeated one, changes nothing.
pub async fn report_readings(
    context: &Context,
    id: &str,
    body: &Parsed<ReadingsReport>,
) -> Result<Empty> {
    let device = require_monitored(context, id).await?;
    let report = body.strict()?;
    if (trunkline_domain::now() - report.read_at).num_hours().abs() >= 24 {
        return Err(Refusal::field(
            "readAt",
            Reason::OutOfRange,
            "This is over a day off. Set monapp's clock.",
        )
        .into());
    }
    let states = report
        .links
        .iter()
        .map(|link| (link.id.clone(), link.state.clone()))
        .collect();
    let counters = report
        .links
        .iter()
        .filter_map(|link| Some((link.id.clone(), link.egress.clone()?)));
    let counters = counters.collect();
    let links = report
        .links
        .into_iter()
        .map(|link| (link.id, link.state, link.traffic));
    if readings::store(
        context.db(),
        &device,
        &report.monapp_id,
        report.read_at,
        links,
    )
    .await?
    {
        events::record_readings(context.store(), &states).await?;
        egress::meter(context.store(), &device, report.read_at, &counters).await?;
    }
    Ok(Empty {})
}

/// Lists the trunks of at least the given age whose billing has not begun.
pub async fn list_inactive_trunks(
    context: &Context,
    params: &InactiveTrunksQuery,
) -> Result<InactiveTrunks> {
    context.require(Permission::Monitor)?;
    let age = Duration::from_secs(params.min_age_seconds.max(0).unsigned_abs());
    Ok(InactiveTrunks {
        trunk_ids: activations::unactivated_trunks(context.db(), age).await?,
    })
}

/// Starts billing a trunk. Only the first call counts, and a later one returns the first one's time
/// and reason. A suspended trunk is refused.
pub async fn activate_trunk(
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
    // The lock keeps a suspension from finishing between the check below and the activation.
    let mut locked = resources::lock_shared(&tx, [&stored.resource.id]).await?;
    let stored = or_not_found("trunk", id, locked.pop())?;
    if stored.status == Status::Creating {
        require_active(&stored)?;
    }
    let trunk = stored.resource;
    let named = resources::get_many(&tx, &connection_id).await?.pop();
    let connection = named
        .as_ref()
        .and_then(|stored| stored.resource.spec.connection());
    let is_on_trunk = connection.is_some_and(|connection| connection.trunk.0 == trunk.id);
    if reason == ActivationReason::Imported {
        return Err(Refusal::field(
            "reason",
            Reason::InvalidValue,
            "Use BGP_ESTABLISHED, TRAFFIC or AGE.",
        )
        .into());
    }
    let connection_fits_reason = if reason == ActivationReason::Age {
        connection_id.is_none()
    } else {
        is_on_trunk
    };
    if !connection_fits_reason {
        let advice = "Name one of this trunk's connections with BGP_ESTABLISHED or TRAFFIC, and none with AGE.";
        return Err(Refusal::field("connectionId", Reason::InvalidValue, advice).into());
    }
    let is_first = activations::insert(&tx, &trunk.id, reason, connection_id.as_ref()).await?;
    let activation = activation_of(&tx, &trunk.id).await?;
    let is_suspended = trunk
        .spec
        .trunk()
        .is_some_and(|trunk| trunk.suspension.is_some());
    if is_first && is_suspended {
        let message = format!(
            "The {trunk} is suspended, so its billing does not start. Try again once it is resumed."
        );
        return Err(Refusal::new(Reason::TrunkSuspended, message).into());
    }
    if is_first {
        let event =
            Event::on_resource("trunk.Activate", &trunk).changing(None, Some(&activation))?;
        audit::record(&tx, &context.caller.subject, event).await?;
    }
    tx.commit().await?;
    Ok(activation)
}

/// Requires `Monitor`, and returns the name of a device that is in the inventory.
async fn require_monitored(context: &Context, id: &str) -> Result<DeviceName> {
    context.require(Permission::Monitor)?;
    let inventory = context.require_inventory().await?;
    let name = parse_id("device", id)?;
    or_not_found("device", id, inventory.device(&name))?;
    Ok(name)
}
