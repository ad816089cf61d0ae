//! The agent's calls. A config holds BGP keys in the clear, so only an agent, or an admin who may
//! read keys, gets one.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Role, Target},
    config::ClusterConfig,
    config_format::ConfigFormat,
    difference::MOST_KEPT,
    id::{ClusterId, DeviceName},
};
use trunkline_entities::clusters::comparisons::Findings;
use trunkline_wire::{
    agent::*,
    migration::{ComparisonRequest, ConfigChoice, Switched, TakeOverRequest},
    query::Waiting,
    resource::Empty,
};
use trunkline_workflows::rollout::{
    deploys::{Newest, PollResult, Report, Taken},
    mirror::Survey,
};

use crate::{
    Context, Result, key_reads,
    request::{Parsed, parse_id, timeout},
};

/// List the clusters that this agent may deploy.
pub async fn clusters(context: &Context) -> Result<AgentClusters> {
    if context
        .caller
        .grants
        .iter()
        .all(|grant| grant.role != Role::Agent)
    {
        context.require(Permission::Deploy)?;
    }
    let inventory = context.store().inventory(context.db()).await?;
    let ids = inventory
        .iter()
        .flat_map(|inventory| inventory.clusters())
        .map(|cluster| cluster.id.clone());
    Ok(AgentClusters {
        cluster_ids: ids
            .filter(|id| context.caller.may(Permission::Deploy, Target::Cluster(id)))
            .collect(),
    })
}

/// Get the newest config, for a preview.
pub async fn config(
    context: &Context,
    params: &ConfigChoice,
    id: &str,
    agent_format: ConfigFormat,
) -> Result<NewestConfig> {
    let cluster = deployable(context, id)?;
    let Newest {
        head,
        config,
        has_waiting_orders,
    } = context
        .workflows()
        .rollout
        .deploys
        .newest_config(&cluster, params.without_waiting_orders)
        .await?;
    require_readable(&config, &cluster, agent_format)?;
    let version = head.queue.last_new;
    let config = key_reads::reveal_config(context, &cluster, version, config).await?;
    let out_of_service_devices = head.out_of_service().into_iter().collect();
    Ok(NewestConfig {
        version,
        out_of_service_devices,
        config,
        has_waiting_orders,
    })
}

/// Take or renew a cluster's lease.
pub async fn lease(
    context: &Context,
    id: &str,
    body: &Parsed<LeaseRequest>,
    agent_format: ConfigFormat,
) -> Result<Lease> {
    let cluster = deployable(context, id)?;
    let request = body.strict()?;
    if agent_format < ConfigFormat::CURRENT {
        // An agent that could not deploy must leave the lease to one that can.
        let deploys = &context.workflows().rollout.deploys;
        let newest = deploys.newest_config(&cluster, false).await?;
        require_readable(&newest.config, &cluster, agent_format)?;
    }
    let fence = context
        .workflows()
        .rollout
        .leases
        .take_or_renew(&cluster, &request.agent_id, request.epoch)
        .await?;
    Ok(Lease {
        fence,
        duration_ms: context.workflows().rollout.leases.duration.as_millis() as u64,
    })
}

/// Give up a lease.
pub async fn release(context: &Context, id: &str, body: &Parsed<ReleaseRequest>) -> Result<Empty> {
    context
        .workflows()
        .rollout
        .leases
        .release(&deployable(context, id)?, body.strict()?.epoch)
        .await?;
    Ok(Empty {})
}

/// Read the pointers.
///
/// Returns as soon as there is a version to apply, or else at the time-out.
pub async fn pointers(context: &Context, params: &Waiting, id: &str) -> Result<Pointers> {
    let PollResult {
        head,
        devices,
        behind,
        ready,
        next,
    } = context
        .workflows()
        .rollout
        .deploys
        .poll(&deployable(context, id)?, timeout(params)?)
        .await?;
    let queue = head.queue;
    Ok(Pointers {
        last_new: queue.last_new,
        dirty: queue.dirty,
        deployed: queue.deployed,
        next,
        ready,
        mirrored: head.notes.mirror.is_some(),
        devices,
        behind_devices: behind,
    })
}

/// Get the next version's config, and mark it dirty.
pub async fn take(
    context: &Context,
    id: &str,
    body: &Parsed<TakeRequest>,
    agent_format: ConfigFormat,
) -> Result<Job> {
    let cluster = deployable(context, id)?;
    let request = body.strict()?;
    let markers = by_device("markers", request.markers)?;
    let Taken {
        attempt,
        config,
        drift_check,
    } = match &request.catch_up_device {
        Some(device) => {
            context
                .workflows()
                .rollout
                .catch_ups
                .take(&cluster, request.epoch, device, markers)
                .await?
        }
        None => {
            context
                .workflows()
                .rollout
                .deploys
                .take(&cluster, request.epoch, markers)
                .await?
        }
    };
    require_readable(&config, &cluster, agent_format)?;
    let config = key_reads::reveal_config(context, &cluster, attempt.version, config).await?;
    Ok(Job {
        attempt_id: attempt.id,
        version: attempt.version,
        always_commit: attempt.probe,
        drift_check,
        config,
    })
}

/// Report an attempt.
///
/// Sending a report again changes nothing.
pub async fn report(context: &Context, id: &str, body: &Parsed<ReportRequest>) -> Result<Empty> {
    let cluster = deployable(context, id)?;
    let request = body.strict()?;
    if let Some(CatchUp { device, version }) = request.catch_up {
        let catch_ups = &context.workflows().rollout.catch_ups;
        let epoch = request.epoch;
        match request.failure {
            Some(it) => {
                catch_ups
                    .report_still_behind(&cluster, epoch, &device, it.rejected, it.message)
                    .await?
            }
            None => {
                catch_ups
                    .report_caught_up(&cluster, epoch, &device, version)
                    .await?
            }
        }
        return Ok(Empty {});
    }
    let report = match (request.attempt_id, request.failure) {
        (
            attempt,
            Some(DeviceFailure {
                device,
                rejected,
                message,
            }),
        ) => {
            let unreachable = by_device("unreachable", request.unreachable)?;
            Report::Failed {
                attempt,
                device,
                rejected,
                message,
                unreachable,
            }
        }
        (Some(attempt), None) => {
            let drift = by_device("drift", request.drift)?.into_iter();
            let drift = drift
                .map(|(device, found)| (device, (found.commands, found.repaired)))
                .collect();
            Report::Deployed {
                attempt,
                commands: by_device("commands", request.commands)?,
                drift,
            }
        }
        (None, None) => {
            return Err(Refusal::field(
                "attemptId",
                Reason::FieldRequired,
                "Give the attempt that was deployed.",
            )
            .into());
        }
    };
    context
        .workflows()
        .rollout
        .deploys
        .report(&cluster, request.epoch, report)
        .await?;
    Ok(Empty {})
}

/// Report how a version compares with what a config file has put on the devices.
pub async fn report_comparison(
    context: &Context,
    id: &str,
    body: &Parsed<ComparisonRequest>,
) -> Result<Empty> {
    let cluster = deployable(context, id)?;
    let ComparisonRequest {
        epoch,
        version,
        mut differences,
        unlisted,
        push_error,
    } = body.strict()?;
    let total = unlisted.max(0).saturating_add(differences.len() as i64);
    differences.truncate(MOST_KEPT);
    context
        .workflows()
        .rollout
        .mirrors
        .record_comparison(
            &cluster,
            epoch,
            Findings {
                version,
                total,
                differences,
                push_error,
            },
        )
        .await?;
    Ok(Empty {})
}

/// Take a cluster over from its config file.
///
/// It happens only if the newest version changes nothing on any device, apart from the orders that wait for this.
pub async fn take_over(
    context: &Context,
    id: &str,
    body: &Parsed<TakeOverRequest>,
) -> Result<Switched> {
    let cluster = deployable(context, id)?;
    let TakeOverRequest {
        epoch,
        version,
        markers,
        commands,
        without_waiting_orders,
    } = body.strict()?;
    let survey = Survey {
        version,
        markers: by_device("markers", markers)?,
        commands: by_device("commands", commands)?,
        without_waiting_orders,
    };
    Ok(Switched {
        changed: context
            .workflows()
            .rollout
            .mirrors
            .take_over(&cluster, epoch, survey, &context.caller.subject)
            .await?,
    })
}

fn deployable(context: &Context, id: &str) -> Result<ClusterId> {
    let cluster = parse_id("cluster", id)?;
    context
        .caller
        .require(Permission::Deploy, Target::Cluster(&cluster))?;
    Ok(cluster)
}

fn by_device<T>(
    field: &str,
    entries: std::collections::BTreeMap<String, T>,
) -> Result<std::collections::BTreeMap<DeviceName, T>> {
    let mut faults = Faults::default();
    let parsed = entries
        .into_iter()
        .map(|(device, value)| Some((faults.parse(field, &device)?, value)))
        .collect();
    Ok(faults.finish(parsed)?)
}

/// Refuses to give an agent a config with a field that the agent would silently ignore.
fn require_readable(
    config: &ClusterConfig,
    cluster: &ClusterId,
    agent_format: ConfigFormat,
) -> Result<()> {
    let needed = ConfigFormat::needed_for(config);
    if needed <= agent_format {
        return Ok(());
    }
    let message = format!(
        "The config of {cluster} needs format {needed}, and this agent reads up to format \
         {agent_format}. Upgrade the agent."
    );
    Err(Refusal::new(Reason::AgentTooOld, message).into())
}
