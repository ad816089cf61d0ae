//! The calls that an agent makes. Each of them is safe to send twice.

use std::time::Duration;

use trunkline_domain::{config_format::ConfigFormat, id::ClusterId, marker::Epoch};
use trunkline_wire::{
    agent::{
        AgentClusters, CONFIG_FORMAT_HEADER, Job, Lease, LeaseRequest, NewestConfig, Pointers,
        ReleaseRequest, ReportRequest, TakeRequest,
    },
    resource::Empty,
};

use crate::{Client, Method, Request, Result};

impl Client {
    /// Returns the clusters that this agent's token may deploy.
    pub async fn agent_clusters(&self) -> Result<Vec<ClusterId>> {
        Ok(self
            .get::<AgentClusters>("/agent/v1/clusters")
            .await?
            .cluster_ids)
    }

    /// Reads a cluster's newest config, without taking it for a deploy.
    pub async fn newest_config(
        &self,
        cluster: &ClusterId,
        without_waiting_orders: bool,
    ) -> Result<NewestConfig> {
        self.request_config(Method::GET, format!("/agent/v1/clusters/{cluster}/config"))
            .query("withoutWaitingOrders", without_waiting_orders)
            .send()
            .await
    }

    /// Takes or renews the lease on a cluster.
    pub async fn lease(&self, cluster: &ClusterId, request: &LeaseRequest) -> Result<Lease> {
        self.request_config(Method::POST, format!("/agent/v1/clusters/{cluster}:lease"))
            .json(request)
            .send()
            .await
    }

    /// Gives up the lease that has this epoch.
    pub async fn release(&self, cluster: &ClusterId, epoch: Epoch) -> Result<Empty> {
        self.post(
            &format!("/agent/v1/clusters/{cluster}:release"),
            &ReleaseRequest { epoch },
        )
        .await
    }

    /// Reads a cluster's version pointers. The call returns as soon as there is a version to apply,
    /// or else after `timeout`.
    pub async fn pointers(&self, cluster: &ClusterId, timeout: Duration) -> Result<Pointers> {
        self.request(
            Method::GET,
            format!("/agent/v1/clusters/{cluster}/pointers"),
        )
        .long_poll(timeout)
        .send()
        .await
    }

    /// Takes the version to apply next, which the API marks as dirty.
    pub async fn take(&self, cluster: &ClusterId, request: &TakeRequest) -> Result<Job> {
        self.request_config(Method::POST, format!("/agent/v1/clusters/{cluster}:take"))
            .json(request)
            .send()
            .await
    }

    /// Reports the outcome of an attempt to deploy.
    pub async fn report(&self, cluster: &ClusterId, request: &ReportRequest) -> Result<Empty> {
        self.post(&format!("/agent/v1/clusters/{cluster}:report"), request)
            .await
    }

    /// Starts a call that leads to a config, and so must state which formats this release reads.
    fn request_config(&self, method: Method, path: String) -> Request<'_> {
        self.request(method, path)
            .header(CONFIG_FORMAT_HEADER, ConfigFormat::CURRENT)
    }
}
