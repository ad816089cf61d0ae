//! An agent that a test drives one call at a time.

use trunkline_client::{Client, Result};
use trunkline_device::{Devices, Failure, FailureKind};
use trunkline_domain::{id::ClusterId, inventory::Device, marker::Fence};
use trunkline_tests::{TestCloud, until};
use trunkline_wire::agent::{DeviceFailure, Job, LeaseRequest, ReportRequest, TakeRequest};

use super::AMS;

/// An agent that holds, or once held, the lease of Amsterdam's cluster.
pub struct ManualAgent {
    pub fence: Fence,
    pub cluster: ClusterId,
    pub devices: Vec<Device>,
    pub drivers: Devices,
    api: Client,
}

impl ManualAgent {
    /// Stops the real agent, and waits for the lease.
    pub async fn lease(cloud: &TestCloud, name: &str) -> Self {
        cloud.pause_agent().await;
        let api = cloud.agent.clone();
        let cluster = AMS.parse().unwrap();
        let request = LeaseRequest {
            agent_id: name.parse().unwrap(),
            epoch: None,
        };
        let fence = until("the lease is free", async || {
            api.lease(&cluster, &request).await.ok()
        })
        .await
        .fence;
        let devices = api
            .pointers(&cluster, std::time::Duration::ZERO)
            .await
            .unwrap()
            .devices;
        Self {
            fence,
            cluster,
            devices,
            drivers: cloud.devices(),
            api,
        }
    }

    pub async fn take(&self) -> Result<Job> {
        let markers = self
            .drivers
            .fence(&self.devices, &self.fence)
            .await
            .unwrap();
        let markers = markers
            .into_iter()
            .map(|(device, marker)| (device.to_string(), marker))
            .collect();
        self.api
            .take(
                &self.cluster,
                &TakeRequest {
                    epoch: self.fence.epoch,
                    markers,
                    catch_up_device: None,
                },
            )
            .await
    }

    pub async fn apply(&self, job: &Job) -> Option<Failure> {
        self.drivers
            .deploy(
                &self.devices,
                &job.config,
                &self.fence,
                job.version,
                job.always_commit,
            )
            .await
            .err()
    }

    pub async fn report(&self, job: &Job, failure: Option<Failure>) -> Result<()> {
        let failure = failure.map(
            |Failure {
                 device,
                 kind,
                 message,
                 commands: _,
             }| DeviceFailure {
                device,
                rejected: kind == FailureKind::Rejected,
                message,
            },
        );
        let epoch = self.fence.epoch;
        let attempt_id = Some(job.attempt_id.clone());
        let report = ReportRequest {
            epoch,
            attempt_id,
            failure,
            ..ReportRequest::default()
        };
        self.api.report(&self.cluster, &report).await.map(drop)
    }

    /// Takes a version, applies it and reports the result. Returns the job, and whether the devices
    /// accepted it.
    pub async fn attempt(&self) -> (Job, bool) {
        let job = self.take().await.unwrap();
        let failure = self.apply(&job).await;
        let deployed = failure.is_none();
        self.report(&job, failure).await.unwrap();
        (job, deployed)
    }

    pub async fn release(self) {
        self.api
            .release(&self.cluster, self.fence.epoch)
            .await
            .unwrap();
    }
}

/// Returns a cluster's `deployed`, `dirty` and `last_new`, in that order.
pub async fn pointers(cloud: &TestCloud, cluster: &str) -> [i64; 3] {
    let status = cloud.cluster(cluster).await;
    [
        status.deployed_version.0,
        status.dirty_version.0,
        status.last_new_version.0,
    ]
}
