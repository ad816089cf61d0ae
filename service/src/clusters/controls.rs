//! NetInfra's commands to a cluster or a device. Each needs `Operate`, and returns the cluster's
//! new status.

use trunkline_domain::{access::Permission, id::DeviceName};
use trunkline_wire::inventory::ClusterStatus;
use trunkline_workflows::rollout::commands::ClusterCommand;

use super::status::show_status;
use crate::{
    Context, Result,
    request::{or_not_found, parse_id},
};

/// Stops a cluster's deploys and drift repair. Orders are still accepted, and wait. A deploy that
/// has begun runs to its end.
pub async fn pause(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::Pause).await
}

/// Starts a paused cluster's deploys and drift repair again.
pub async fn resume(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::Resume).await
}

/// Resumes a cluster that was paused because its devices carry unknown markers. The devices are
/// then overwritten with this database's config, which removes any tenant that the database does
/// not know.
pub async fn accept_markers(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::AcceptMarkers).await
}

/// Takes a dead device out of service. Deploys skip it, nothing new is placed on it, and the values
/// that it may still carry stay in Limbo.
pub async fn take_out_of_service(context: &Context, id: &str) -> Result<ClusterStatus> {
    run_on_device(context, id, ClusterCommand::TakeOutOfService).await
}

/// Returns a device to service. Once it has the newest config, the values that it kept in Limbo
/// become Free.
pub async fn return_to_service(context: &Context, id: &str) -> Result<ClusterStatus> {
    run_on_device(context, id, ClusterCommand::ReturnToService).await
}

async fn run(context: &Context, id: &str, command: ClusterCommand) -> Result<ClusterStatus> {
    context.require(Permission::Operate)?;
    let cluster = parse_id("cluster", id)?;
    let by = &context.caller.subject;
    let state = context
        .rollout()
        .controls
        .run(&cluster, command, by)
        .await?;
    Ok(show_status(state))
}

async fn run_on_device(
    context: &Context,
    name: &str,
    command_for: fn(DeviceName) -> ClusterCommand,
) -> Result<ClusterStatus> {
    context.require(Permission::Operate)?;
    let inventory = context.require_inventory().await?;
    let (cluster, device) =
        or_not_found("device", name, inventory.device(&parse_id("device", name)?))?;
    let command = command_for(device.name.clone());
    run(context, cluster.id.as_str(), command).await
}
