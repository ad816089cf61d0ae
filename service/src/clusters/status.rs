//! How clusters stand, and the switches on them.

use trunkline_domain::{
    access::Permission,
    id::DeviceName,
    pool::{Pool, PoolKind},
};
use trunkline_entities::{
    clusters::{self, ClusterState, drift, versions},
    reports::totals,
};
use trunkline_wire::{
    Int64,
    inventory::{ClusterStatus, *},
};
use trunkline_workflows::rollout::commands::ClusterCommand;

use crate::{
    Context, Result,
    request::{found, parse_id},
};

/// List how all clusters stand.
pub async fn list(context: &Context) -> Result<ClusterStatusList> {
    context.require(Permission::Inspect)?;
    Ok(ClusterStatusList {
        clusters: clusters::all(context.db())
            .await?
            .into_iter()
            .map(show)
            .collect(),
    })
}

/// Get a cluster's pointers, lease and last error.
pub async fn get(context: &Context, id: &str) -> Result<ClusterStatus> {
    Ok(show(inspect(context, id).await?))
}

/// Count a cluster's Free, Busy and Limbo values.
pub async fn pools(context: &Context, id: &str) -> Result<Pools> {
    let cluster = inspect(context, id).await?.id;
    count(
        context,
        &Pool::CLUSTER_KINDS.map(|kind| Pool::of_cluster(kind, &cluster)),
    )
    .await
}

/// Count the Free, Busy and Limbo public addresses.
pub async fn public_pools(context: &Context) -> Result<Pools> {
    context.require(Permission::Inspect)?;
    count(
        context,
        &[PoolKind::PublicSubnet, PoolKind::NatAddress].map(Pool::public),
    )
    .await
}

/// Get what is kept about a config version.
pub async fn version(context: &Context, id: &str, version: &str) -> Result<ConfigVersion> {
    let cluster = inspect(context, id).await?.id;
    let number = parse_id("version", version)?;
    let record = found(
        "version",
        version,
        versions::get(context.db(), &cluster, number).await?,
    )?;
    Ok(ConfigVersion {
        version: Int64(number),
        operation_id: record
            .operation
            .map(|id| id.to_string())
            .unwrap_or_default(),
        created_at: Some(record.created_at),
        rejection: record.rejection.unwrap_or_default(),
        commands: record
            .commands
            .into_iter()
            .map(|(device, text)| (device.to_string(), text))
            .collect(),
    })
}

/// Get the hand edits that were last found on a cluster's devices.
pub async fn drift(context: &Context, id: &str) -> Result<Drift> {
    let findings = drift::of_cluster(context.db(), &inspect(context, id).await?.id).await?;
    let show = |drift::Finding {
                    device,
                    commands,
                    found_at,
                    ended_at,
                }| DeviceDrift {
        device,
        commands,
        found_at: Some(found_at),
        ended_at,
    };
    Ok(Drift {
        devices: findings.into_iter().map(show).collect(),
    })
}

/// Stop deploys and drift repair.
///
/// Orders are still accepted, and wait. A deploy that has begun runs to its end.
pub async fn pause(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::Pause).await
}

/// Start deploys and drift repair again.
pub async fn resume(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::Resume).await
}

/// Resume a cluster that strange markers paused.
///
/// Its devices are then overwritten with what this database has, which removes any tenant that it does not know.
pub async fn accept_markers(context: &Context, id: &str) -> Result<ClusterStatus> {
    run(context, id, ClusterCommand::AcceptMarkers).await
}

/// Take a dead device out of service.
///
/// Deploys skip it, nothing new is placed on it, and values that it may still carry stay in Limbo.
pub async fn take_out(context: &Context, id: &str) -> Result<ClusterStatus> {
    run_on_device(context, id, ClusterCommand::TakeOutOfService).await
}

/// Return a device to service.
///
/// Once it has the newest config, the values that it kept in Limbo are Free.
pub async fn put_back(context: &Context, id: &str) -> Result<ClusterStatus> {
    run_on_device(context, id, ClusterCommand::ReturnToService).await
}

pub(crate) async fn inspect(context: &Context, id: &str) -> Result<ClusterState> {
    context.require(Permission::Inspect)?;
    found(
        "cluster",
        id,
        clusters::get(context.db(), &parse_id("cluster", id)?).await?,
    )
}

async fn count(context: &Context, pools: &[Pool]) -> Result<Pools> {
    let inventory = context.store().require_inventory(context.db()).await?;
    let taken = totals::taken_values(context.db(), None).await?;
    let usage = |pool: &Pool| {
        let [free, busy, limbo] = taken.of(pool, &inventory);
        PoolUse {
            kind: pool.kind.to_string(),
            free,
            busy,
            limbo,
            marked: taken.marked(pool, &inventory),
        }
    };
    Ok(Pools {
        pools: pools.iter().map(usage).collect(),
    })
}

async fn run(context: &Context, id: &str, command: ClusterCommand) -> Result<ClusterStatus> {
    context.require(Permission::Operate)?;
    Ok(show(
        context
            .workflows()
            .rollout
            .controls
            .run(&parse_id("cluster", id)?, command, &context.caller.subject)
            .await?,
    ))
}

pub async fn run_on_device(
    context: &Context,
    name: &str,
    make: fn(DeviceName) -> ClusterCommand,
) -> Result<ClusterStatus> {
    context.require(Permission::Operate)?;
    let inventory = context.store().require_inventory(context.db()).await?;
    let (cluster, device) = found("device", name, inventory.device(&parse_id("device", name)?))?;
    run(context, cluster.id.as_str(), make(device.name.clone())).await
}

fn show_trouble(trouble: trunkline_entities::clusters::Trouble) -> DeployError {
    DeployError {
        device: trouble.device.to_string(),
        outcome: if trouble.rejected {
            "REJECTED"
        } else {
            "UNREACHABLE"
        }
        .to_owned(),
        message: trouble.message,
        since: Some(trouble.since),
    }
}

pub(crate) fn show(head: ClusterState) -> ClusterStatus {
    let queue = &head.queue;
    let details = ClusterDetails {
        epoch: Int64(head.epoch),
        agent_id: head
            .lease_holder()
            .map(ToString::to_string)
            .unwrap_or_default(),
        last_contact_at: head.last_contact_at,
        rejected_version: Int64(queue.search.map_or(0, |search| search.rejected)),
        blamed_version: Int64(queue.blamed().unwrap_or(0)),
        out_of_service_devices: head
            .out_of_service()
            .iter()
            .map(ToString::to_string)
            .collect(),
        behind_devices: head.behind().iter().map(ToString::to_string).collect(),
        behind_errors: head
            .notes
            .absent
            .values()
            .filter_map(|absence| absence.behind.clone())
            .map(show_trouble)
            .collect(),
        drifted_devices: head.notes.drifted.iter().map(ToString::to_string).collect(),
        strange_markers: head
            .notes
            .strange_markers
            .into_iter()
            .map(|(device, marker)| (device.to_string(), marker))
            .collect(),
        last_error: head.notes.trouble.map(show_trouble),
    };
    ClusterStatus {
        id: head.id.to_string(),
        last_new_version: Int64(queue.last_new),
        dirty_version: Int64(queue.dirty),
        deployed_version: Int64(queue.deployed),
        paused: head.paused,
        details,
    }
}
