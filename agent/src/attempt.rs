//! One attempt on a cluster: fence the devices, take a version, apply it or only compare it, and report.

use std::{collections::BTreeMap, time::Instant};

use futures::future::try_join_all;
use metrics::{counter, histogram};
use trunkline_device::{Commands, Deployed, Devices, Failure, FailureKind};
use trunkline_domain::{
    config::ClusterConfig,
    id::{ClusterId, DeviceName},
    inventory::{Device, OnDrift},
    listed,
    marker::{Fence, Version},
};
use trunkline_wire::agent::{DeviceFailure, DriftFound, Job, ReportRequest, TakeRequest};

use crate::Agent;

/// For all of a report's texts. A report that the API refused for its size would stop the cluster.
const REPORT_BYTES: usize = 400 * 1024;

#[derive(Default)]
pub struct Done {
    pub commands: Commands,
    pub drift: BTreeMap<DeviceName, DriftFound>,
}

/// What to put on fenced devices, whether it comes from the API or from a file.
pub(crate) struct Work<'a> {
    pub config: &'a ClusterConfig,
    pub version: Version,
    pub always_commit: bool,
    /// Set when the devices have had this config.
    pub drift_check: Option<OnDrift>,
}

/// For one device's error, which is shown with the cluster and stored in the row that every deploy writes.
const ERROR_BYTES: usize = 8 * 1024;

pub enum Ending {
    /// The devices have the version, or one of them has refused it.
    Answered,
    /// A device did not answer, or another agent has fenced it.
    CutOff,
    /// No device answered, so the fault may be this agent's.
    ReachedNone,
}

pub async fn run(
    agent: &Agent,
    cluster: &ClusterId,
    fence: &Fence,
    devices: &[Device],
) -> trunkline_client::Result<Ending> {
    let started = Instant::now();
    let mut report = ReportRequest {
        epoch: fence.epoch,
        ..ReportRequest::default()
    };
    let fenced = agent.devices.fence_each(devices, fence).await;
    report.unreachable = fenced
        .iter()
        .filter_map(|it| silence(it.as_ref().err()?))
        .collect();
    let reached_none = !devices.is_empty() && report.unreachable.len() == devices.len();
    let outcome = match fenced.into_iter().collect::<Result<Vec<_>, _>>() {
        Err(failure) => Err(failure),
        Ok(markers) => {
            let markers = markers
                .into_iter()
                .map(|(device, marker)| (device.to_string(), marker))
                .collect();
            let job = agent
                .api
                .take(
                    cluster,
                    &TakeRequest {
                        epoch: fence.epoch,
                        markers,
                        catch_up_device: None,
                    },
                )
                .await?;
            report.attempt_id = Some(job.attempt_id.clone());
            // The inventory may have changed since the poll, and the config's own topology is the one to render by.
            let in_service =
                |device: &&Device| devices.iter().any(|polled| polled.name == device.name);
            let devices: Vec<_> = job
                .config
                .topology
                .devices
                .iter()
                .filter(in_service)
                .cloned()
                .collect();
            let Job {
                version,
                always_commit,
                drift_check,
                ref config,
                ..
            } = job;
            carry_out(
                &agent.devices,
                &Work {
                    config,
                    version,
                    always_commit,
                    drift_check,
                },
                &devices,
                fence,
            )
            .await
            .inspect(|done| log(cluster, version, done))
        }
    };
    let ending = match &outcome {
        _ if reached_none => Ending::ReachedNone,
        Err(failure) if failure.kind != FailureKind::Rejected => Ending::CutOff,
        _ => Ending::Answered,
    };
    count(cluster, started, outcome.as_ref().err());
    match outcome {
        Ok(Done { commands, drift }) => {
            let share = REPORT_BYTES / (commands.len() + drift.len()).max(1);
            let clipped = |found: DriftFound| DriftFound {
                commands: clip(found.commands, share),
                ..found
            };
            report.drift = drift
                .into_iter()
                .map(|(device, found)| (device.to_string(), clipped(found)))
                .collect();
            report.commands = commands
                .into_iter()
                .map(|(device, text)| (device.to_string(), clip(text, share)))
                .collect();
        }
        Err(failure) => {
            report.unreachable.extend(silence(&failure));
            report.failure = Some(reported(failure));
        }
    }
    agent.api.report(cluster, &report).await?;
    Ok(ending)
}

/// Logs a failure, and gives it the form that the API takes.
pub(crate) fn reported(
    Failure {
        device,
        kind,
        message,
    }: Failure,
) -> DeviceFailure {
    tracing::warn!(%device, ?kind, "{message}");
    DeviceFailure {
        device,
        rejected: kind == FailureKind::Rejected,
        message: clip(message, ERROR_BYTES),
    }
}

/// The device's name and its error, if it did not answer.
fn silence(failure: &Failure) -> Option<(String, String)> {
    let is_silent = failure.kind == FailureKind::Unreachable;
    is_silent.then(|| {
        (
            failure.device.to_string(),
            clip(failure.message.clone(), ERROR_BYTES),
        )
    })
}

pub(crate) async fn carry_out(
    drivers: &Devices,
    work: &Work<'_>,
    devices: &[Device],
    fence: &Fence,
) -> Result<Done, Failure> {
    let deploy = async |devices| {
        drivers
            .deploy(
                devices,
                work.config,
                fence,
                work.version,
                work.always_commit,
            )
            .await
    };
    let repaired = |commands: Commands| {
        commands.into_iter().map(|(device, commands)| {
            (
                device,
                DriftFound {
                    commands,
                    repaired: true,
                },
            )
        })
    };
    match work.drift_check {
        None => {
            let Deployed { commands, drift } = deploy(devices).await?;
            Ok(Done {
                commands,
                drift: repaired(drift).collect(),
            })
        }
        Some(OnDrift::Repair) => Ok(Done {
            drift: repaired(deploy(devices).await?.commands).collect(),
            ..Done::default()
        }),
        Some(OnDrift::Report) => {
            let previews = try_join_all(
                devices
                    .iter()
                    .map(|device| drivers.plan(device, work.config)),
            )
            .await?;
            let mut done = Done::default();
            let mut wiped = Vec::new();
            for (device, preview) in devices
                .iter()
                .zip(previews)
                .filter(|(_, preview)| !preview.commands.is_empty())
            {
                done.drift.insert(
                    device.name.clone(),
                    DriftFound {
                        commands: preview.commands,
                        repaired: false,
                    },
                );
                // No person's work is lost with a device that has restarted, and its tenants are down.
                wiped.extend(preview.wiped.then(|| device.clone()));
            }
            done.drift.extend(repaired(deploy(&wiped).await?.commands));
            // A router that got its config from an older agent has saved none.
            drivers.save(devices, work.config, fence).await?;
            Ok(done)
        }
    }
}

pub(crate) fn count(cluster: &ClusterId, started: Instant, failure: Option<&Failure>) {
    let outcome = failure.map_or("deployed", |failure| outcome_name(failure.kind));
    let labels = [
        ("cluster", cluster.to_string()),
        ("outcome", outcome.to_owned()),
    ];
    counter!("trunkline_agent_attempts_total", &labels).increment(1);
    histogram!("trunkline_agent_attempt_seconds", "cluster" => cluster.to_string())
        .record(started.elapsed());
    if let Some(failure) = failure {
        let labels = [&labels[..], &[("device", failure.device.to_string())]].concat();
        counter!("trunkline_agent_device_failures_total", &labels).increment(1);
    }
}

pub(crate) fn log(cluster: &ClusterId, version: Version, done: &Done) {
    if !done.commands.is_empty() {
        tracing::info!(version, devices = listed(done.commands.keys()), "applied");
    }
    for (device, found) in &done.drift {
        tracing::warn!(%device, repaired = found.repaired, "the device differed from its config");
        counter!("trunkline_agent_drift_total", "cluster" => cluster.to_string(), "device" => device.to_string())
            .increment(1);
    }
}

fn outcome_name(kind: FailureKind) -> &'static str {
    match kind {
        FailureKind::Unreachable => "unreachable",
        FailureKind::Rejected => "rejected",
        FailureKind::Fenced => "fenced",
    }
}

/// The API would refuse a stray NUL from a device too.
pub(crate) fn clip(mut text: String, longest: usize) -> String {
    if text.len() > longest {
        text.truncate(text.floor_char_boundary(longest));
        text.push_str("\n[cut]");
    }
    text.replace('\0', "")
}
