//! The calls that an agent makes. Each call about a cluster needs `Deploy` on that cluster. A
//! config holds BGP keys in the clear, so only an agent has that permission, or an admin who may
//! read keys.

use std::collections::BTreeMap;

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Role, Target},
    config::ClusterConfig,
    config_format::ConfigFormat,
    difference::MAX_DIFFERENCES_KEPT,
    id::{ClusterId, DeviceName},
};
use trunkline_entities::clusters::comparisons::Findings;
use trunkline_wire::{
    agent::*,
    migration::{ComparisonRequest, NewestConfigQuery, Switched, TakeOverRequest},
    query::WaitQuery,
    resource::Empty,
};
use trunkline_workflows::rollout::{
    deploys::{ConfigPreview, PollResult, Report, TakenVersion},
    hand_edits::HandEdits,
    mirror::DeviceComparison,
};

use crate::{
    Context, Result, key_reads,
    request::{Parsed, parse_id, timeout},
};

/// Lists the clusters that the caller may deploy.
pub async fn list_clusters(context: &Context) -> Result<AgentClusters> {
    let grants = &context.caller.grants;
    let is_agent = grants.iter().any(|grant| grant.role == Role::Agent);
    // An agent of a single cluster has no permission on the installation, and may still ask.
    if !is_agent {
        context.require(Permission::Deploy)?;
    }
    let inventory = context.inventory().await?;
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

/// Returns a cluster's newest config without marking it dirty, so that an agent can preview it.
pub async fn newest_config(
    context: &Context,
    params: &NewestConfigQuery,
    id: &str,
    agent_format: ConfigFormat,
) -> Result<NewestConfig> {
    let cluster = require_deployable(context, id)?;
    let ConfigPreview {
        cluster_state: state,
        config,
        has_waiting_orders,
    } = context
        .rollout()
        .deploys
        .newest_config(&cluster, params.without_waiting_orders)
        .await?;
    require_readable(&config, &cluster, agent_format)?;
    let paused = state.paused;
    let version = state.queue.last_new;
    let config = key_reads::reveal_config(context, &cluster, version, config).await?;
    let out_of_service_devices = state.out_of_service().into_iter().collect();
    Ok(NewestConfig {
        version,
        out_of_service_devices,
        paused,
        config,
        has_waiting_orders,
    })
}

/// Takes or renews a cluster's lease. `agent_format` is the newest config format that the agent
/// reads.
pub async fn take_lease(
    context: &Context,
    id: &str,
    body: &Parsed<LeaseRequest>,
    agent_format: ConfigFormat,
) -> Result<Lease> {
    let cluster = require_deployable(context, id)?;
    let request = body.strict()?;
    if agent_format < ConfigFormat::CURRENT {
        // An agent that could not deploy must leave the lease to one that can.
        let deploys = &context.rollout().deploys;
        let newest = deploys.newest_config(&cluster, false).await?;
        require_readable(&newest.config, &cluster, agent_format)?;
        let surveys = &newest.cluster_state.notes.surveys;
        let is_restricted = surveys.values().any(|survey| survey.restricts_deploys());
        if agent_format < ConfigFormat::SECOND && is_restricted {
            let message = format!(
                "{cluster} has hand-built config or an unsafe setting, which this agent would not \
                 respect. Upgrade the agent."
            );
            return Err(Refusal::new(Reason::AgentTooOld, message).into());
        }
    }
    let leases = &context.rollout().leases;
    let fence = leases
        .take_or_renew(&cluster, &request.agent_id, request.epoch)
        .await?;
    Ok(Lease {
        fence,
        duration_ms: leases.duration.as_millis() as u64,
    })
}

/// Gives up a cluster's lease.
pub async fn release_lease(
    context: &Context,
    id: &str,
    body: &Parsed<ReleaseRequest>,
) -> Result<Empty> {
    let cluster = require_deployable(context, id)?;
    let epoch = body.strict()?.epoch;
    context.rollout().leases.release(&cluster, epoch).await?;
    Ok(Empty {})
}

/// Returns a cluster's version pointers as soon as there is a version to apply, or else at the
/// timeout.
pub async fn poll(context: &Context, params: &WaitQuery, id: &str) -> Result<Pointers> {
    let cluster = require_deployable(context, id)?;
    let deploys = &context.rollout().deploys;
    let PollResult {
        cluster_state: state,
        devices,
        behind,
        ready,
        next,
    } = deploys.poll(&cluster, timeout(params)?).await?;
    let queue = state.queue;
    Ok(Pointers {
        last_new: queue.last_new,
        dirty: queue.dirty,
        deployed: queue.deployed,
        next,
        ready,
        mirrored: state.notes.mirror.is_some(),
        devices,
        behind_devices: behind,
    })
}

/// Returns the next version's config and marks that version dirty. With `catchUpDevice`, it returns
/// the config for a device that is behind.
pub async fn take_job(
    context: &Context,
    id: &str,
    body: &Parsed<TakeRequest>,
    agent_format: ConfigFormat,
) -> Result<Job> {
    let cluster = require_deployable(context, id)?;
    let request = body.strict()?;
    let markers = by_device("markers", request.markers)?;
    let rollout = context.rollout();
    let epoch = request.epoch;
    let TakenVersion {
        attempt,
        config,
        drift_check,
    } = match &request.catch_up_device {
        Some(device) => {
            rollout
                .catch_ups
                .take(&cluster, epoch, device, markers)
                .await?
        }
        None => rollout.deploys.take(&cluster, epoch, markers).await?,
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

/// Records how a deploy or a catch-up went. Sending the same report again changes nothing.
pub async fn report_attempt(
    context: &Context,
    id: &str,
    body: &Parsed<ReportRequest>,
) -> Result<Empty> {
    let cluster = require_deployable(context, id)?;
    let request = body.strict()?;
    if let Some(CatchUp { device, version }) = request.catch_up {
        let catch_ups = &context.rollout().catch_ups;
        let epoch = request.epoch;
        match request.failure {
            Some(failure) => {
                catch_ups
                    .report_still_behind(
                        &cluster,
                        epoch,
                        &device,
                        failure.rejected,
                        failure.message,
                    )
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
    let epoch = request.epoch;
    let report = read_report(request)?;
    context
        .rollout()
        .deploys
        .report(&cluster, epoch, report)
        .await?;
    Ok(Empty {})
}

/// Records how a version compares with what a config file has put on the devices.
pub async fn report_comparison(
    context: &Context,
    id: &str,
    body: &Parsed<ComparisonRequest>,
) -> Result<Empty> {
    let cluster = require_deployable(context, id)?;
    let ComparisonRequest {
        epoch,
        version,
        mut differences,
        unlisted,
        push_error,
    } = body.strict()?;
    let total = unlisted.max(0).saturating_add(differences.len() as i64);
    differences.truncate(MAX_DIFFERENCES_KEPT);
    let findings = Findings {
        version,
        total,
        differences,
        push_error,
    };
    let mirrors = &context.rollout().mirrors;
    mirrors.record_comparison(&cluster, epoch, findings).await?;
    Ok(Empty {})
}

/// Takes a cluster over from its config file. This succeeds only if the newest version would change
/// nothing on any device, apart from the orders that wait for the takeover.
pub async fn take_over(
    context: &Context,
    id: &str,
    body: &Parsed<TakeOverRequest>,
) -> Result<Switched> {
    let cluster = require_deployable(context, id)?;
    let TakeOverRequest {
        epoch,
        version,
        markers,
        commands,
        without_waiting_orders,
    } = body.strict()?;
    let survey = DeviceComparison {
        version,
        markers: by_device("markers", markers)?,
        commands: by_device("commands", commands)?,
        without_waiting_orders,
    };
    let by = &context.caller.subject;
    let mirrors = &context.rollout().mirrors;
    let changed = mirrors.take_over(&cluster, epoch, survey, by).await?;
    Ok(Switched { changed })
}

/// Parses a cluster's id, and requires `Deploy` on that cluster.
fn require_deployable(context: &Context, id: &str) -> Result<ClusterId> {
    let cluster = parse_id("cluster", id)?;
    context
        .caller
        .require(Permission::Deploy, Target::Cluster(&cluster))?;
    Ok(cluster)
}

fn read_report(mut request: ReportRequest) -> Result<Report> {
    if let Some(failure) = request.failure {
        let commands = request.commands.remove(failure.device.as_str());
        return Ok(Report::Failed {
            commands: commands.unwrap_or_default(),
            attempt: request.attempt_id,
            device: failure.device,
            rejected: failure.rejected,
            message: failure.message,
            unreachable: by_device("unreachable", request.unreachable)?,
        });
    }
    let Some(attempt) = request.attempt_id else {
        let advice = "Give the attempt that was deployed.";
        return Err(Refusal::field("attemptId", Reason::FieldRequired, advice).into());
    };
    let hand_edits = |drift: DriftFound| HandEdits {
        found: drift.found,
        undo: drift.commands,
        repaired: drift.repaired,
    };
    let drift = by_device("drift", request.drift)?
        .into_iter()
        .map(|(device, drift)| (device, hand_edits(drift)))
        .collect();
    Ok(Report::Deployed {
        attempt,
        commands: by_device("commands", request.commands)?,
        drift,
        surveys: by_device("surveys", request.surveys)?,
    })
}

/// Parses a map's keys as device names.
fn by_device<T>(field: &str, entries: BTreeMap<String, T>) -> Result<BTreeMap<DeviceName, T>> {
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
