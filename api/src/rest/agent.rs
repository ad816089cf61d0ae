//! The agent's routes. A config holds BGP keys in the clear, so only an agent, or an admin who may read keys, gets one.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Role, Target},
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
    Tag,
    http::{self, Body, Call, Json, Reply, Result},
};

pub struct Agents;

#[OpenApi(prefix_path = "/agent/v1", tag = "Tag::Agent")]
impl Agents {
    /// List the clusters that this agent may deploy
    #[oai(path = "/clusters", method = "get", operation_id = "listAgentClusters")]
    async fn clusters(&self, call: Call) -> Reply<AgentClusters> {
        if call
            .caller
            .grants
            .iter()
            .all(|grant| grant.role != Role::Agent)
        {
            call.require(Permission::Deploy)?;
        }
        let inventory = call.store().inventory(call.db()).await?;
        let ids = inventory
            .iter()
            .flat_map(|inventory| inventory.clusters())
            .map(|cluster| cluster.id.clone());
        Ok(Json(AgentClusters {
            cluster_ids: ids
                .filter(|id| call.caller.may(Permission::Deploy, Target::Cluster(id)))
                .collect(),
        }))
    }

    /// Get the newest config, for a preview
    #[oai(
        path = "/clusters/:id/config",
        method = "get",
        operation_id = "getNewestConfig"
    )]
    async fn config(&self, call: Call<ConfigChoice>, id: Path<String>) -> Reply<NewestConfig> {
        let cluster = deployable(&call, &id)?;
        let Newest {
            head,
            config,
            has_waiting_orders,
        } = call
            .workflows()
            .rollout
            .deploys
            .newest_config(&cluster, call.params.without_waiting_orders)
            .await?;
        let version = head.queue.last_new;
        let config = call.reveal_config(&cluster, version, config).await?;
        let out_of_service_devices = head.out_of_service().into_iter().collect();
        Ok(Json(NewestConfig {
            version,
            out_of_service_devices,
            config,
            has_waiting_orders,
        }))
    }

    /// Take or renew a cluster's lease
    #[oai(
        path = "/clusters/:id/_verb/lease",
        method = "post",
        operation_id = "leaseCluster"
    )]
    async fn lease(&self, call: Call, id: Path<String>, body: Body<LeaseRequest>) -> Reply<Lease> {
        let cluster = deployable(&call, &id)?;
        let request = body.strict()?;
        let fence = call
            .workflows()
            .rollout
            .leases
            .take_or_renew(&cluster, &request.agent_id, request.epoch)
            .await?;
        Ok(Json(Lease {
            fence,
            duration_ms: call.workflows().rollout.leases.duration.as_millis() as u64,
        }))
    }

    /// Give up a lease
    #[oai(
        path = "/clusters/:id/_verb/release",
        method = "post",
        operation_id = "releaseCluster"
    )]
    async fn release(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReleaseRequest>,
    ) -> Reply<Empty> {
        call.workflows()
            .rollout
            .leases
            .release(&deployable(&call, &id)?, body.strict()?.epoch)
            .await?;
        Ok(Json(Empty {}))
    }

    /// Read the pointers
    ///
    /// Returns as soon as there is a version to apply, or else at the time-out.
    #[oai(
        path = "/clusters/:id/pointers",
        method = "get",
        operation_id = "pollCluster"
    )]
    async fn pointers(&self, call: Call<Waiting>, id: Path<String>) -> Reply<Pointers> {
        let PollResult {
            head,
            devices,
            behind,
            ready,
            next,
        } = call
            .workflows()
            .rollout
            .deploys
            .poll(&deployable(&call, &id)?, http::timeout(&call.params)?)
            .await?;
        let queue = head.queue;
        Ok(Json(Pointers {
            last_new: queue.last_new,
            dirty: queue.dirty,
            deployed: queue.deployed,
            next,
            ready,
            mirrored: head.notes.mirror.is_some(),
            devices,
            behind_devices: behind,
        }))
    }

    /// Get the next version's config, and mark it dirty
    #[oai(
        path = "/clusters/:id/_verb/take",
        method = "post",
        operation_id = "takeVersion"
    )]
    async fn take(&self, call: Call, id: Path<String>, body: Body<TakeRequest>) -> Reply<Job> {
        let cluster = deployable(&call, &id)?;
        let request = body.strict()?;
        let markers = by_device("markers", request.markers)?;
        let Taken {
            attempt,
            config,
            drift_check,
        } = match &request.catch_up_device {
            Some(device) => {
                call.workflows()
                    .rollout
                    .catch_ups
                    .take(&cluster, request.epoch, device, markers)
                    .await?
            }
            None => {
                call.workflows()
                    .rollout
                    .deploys
                    .take(&cluster, request.epoch, markers)
                    .await?
            }
        };
        let config = call
            .reveal_config(&cluster, attempt.version, config)
            .await?;
        Ok(Json(Job {
            attempt_id: attempt.id,
            version: attempt.version,
            always_commit: attempt.probe,
            drift_check,
            config,
        }))
    }

    /// Report an attempt
    ///
    /// Sending a report again changes nothing.
    #[oai(
        path = "/clusters/:id/_verb/report",
        method = "post",
        operation_id = "reportAttempt"
    )]
    async fn report(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReportRequest>,
    ) -> Reply<Empty> {
        let cluster = deployable(&call, &id)?;
        let request = body.strict()?;
        if let Some(CatchUp { device, version }) = request.catch_up {
            let catch_ups = &call.workflows().rollout.catch_ups;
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
            return Ok(Json(Empty {}));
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
        call.workflows()
            .rollout
            .deploys
            .report(&cluster, request.epoch, report)
            .await?;
        Ok(Json(Empty {}))
    }

    /// Report how a version compares with what a config file has put on the devices
    #[oai(
        path = "/clusters/:id/_verb/reportComparison",
        method = "post",
        operation_id = "reportComparison"
    )]
    async fn report_comparison(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ComparisonRequest>,
    ) -> Reply<Empty> {
        let cluster = deployable(&call, &id)?;
        let ComparisonRequest {
            epoch,
            version,
            mut differences,
            unlisted,
            push_error,
        } = body.strict()?;
        let total = unlisted.max(0).saturating_add(differences.len() as i64);
        differences.truncate(MOST_KEPT);
        call.workflows()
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
        Ok(Json(Empty {}))
    }

    /// Take a cluster over from its config file
    ///
    /// It happens only if the newest version changes nothing on any device, apart from the orders that wait for this.
    #[oai(
        path = "/clusters/:id/_verb/takeOver",
        method = "post",
        operation_id = "takeOverCluster"
    )]
    async fn take_over(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<TakeOverRequest>,
    ) -> Reply<Switched> {
        let cluster = deployable(&call, &id)?;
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
        Ok(Json(Switched {
            changed: call
                .workflows()
                .rollout
                .mirrors
                .take_over(&cluster, epoch, survey, &call.caller.subject)
                .await?,
        }))
    }
}

fn deployable<Params>(call: &Call<Params>, id: &str) -> Result<ClusterId> {
    let cluster = http::id("cluster", id)?;
    call.caller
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
