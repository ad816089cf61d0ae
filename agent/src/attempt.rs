//! One attempt on a cluster: fence the devices, take a version from the API, apply it or only
//! compare it, and report the result.

use std::time::Instant;

use trunkline_client::Result;
use trunkline_device::{Failure, FailureKind};
use trunkline_domain::{id::ClusterId, inventory::Device, marker::Fence};
use trunkline_wire::agent::{Job, ReportRequest, TakeRequest};

use crate::{
    Agent,
    deploy::{Applied, Deployment},
    metrics, report,
};

pub enum Outcome {
    /// The devices have the version, or one of them has refused it.
    Answered,
    /// A device did not answer, or another agent has fenced it.
    Interrupted,
    /// No device answered, so the problem may be on this agent's side.
    AllUnreachable,
}

/// Makes one attempt on the devices in service. A device's failure is reported to the API and shows
/// in the outcome. An error means that a call to the API failed.
pub async fn run(
    agent: &Agent,
    cluster: &ClusterId,
    fence: &Fence,
    devices: &[Device],
) -> Result<Outcome> {
    let started = Instant::now();
    let mut report = ReportRequest {
        epoch: fence.epoch,
        ..ReportRequest::default()
    };
    let fenced = agent.devices.fence_each(devices, fence).await;
    report.unreachable = fenced
        .iter()
        .filter_map(|result| report::unreachable_entry(result.as_ref().err()?))
        .collect();
    let all_unreachable = !devices.is_empty() && report.unreachable.len() == devices.len();
    let markers = fenced
        .into_iter()
        .map(|result| result.map(|(device, marker)| (device.to_string(), marker)))
        .collect();
    let result = match markers {
        Err(failure) => Err(failure),
        Ok(markers) => {
            let request = TakeRequest {
                epoch: fence.epoch,
                markers,
                catch_up_device: None,
            };
            let job = agent.api.take(cluster, &request).await?;
            report.attempt_id = Some(job.attempt_id.clone());
            apply_job(agent, &job, devices, fence)
                .await
                .inspect(|applied| applied.record(cluster, job.version))
        }
    };
    let outcome = match &result {
        _ if all_unreachable => Outcome::AllUnreachable,
        Err(failure) if failure.kind != FailureKind::Rejected => Outcome::Interrupted,
        _ => Outcome::Answered,
    };
    metrics::record_attempt(cluster, started, result.as_ref().err());
    match result {
        Ok(applied) => report::add_changes(&mut report, applied),
        Err(failure) => report::add_failure(&mut report, failure),
    }
    agent.api.report(cluster, &report).await?;
    Ok(outcome)
}

async fn apply_job(
    agent: &Agent,
    job: &Job,
    fenced_devices: &[Device],
    fence: &Fence,
) -> std::result::Result<Applied, Failure> {
    // The inventory may have changed since the poll that listed the devices. The config must be
    // rendered with the devices as its own topology describes them.
    let mut devices = job.config.topology.devices.clone();
    devices.retain(|device| {
        fenced_devices
            .iter()
            .any(|fenced| fenced.name == device.name)
    });
    let deployment = Deployment {
        config: &job.config,
        version: job.version,
        always_commit: job.always_commit,
        drift_check: job.drift_check,
    };
    deployment.apply(&agent.devices, &devices, fence).await
}
