//! The agent's calls. Each is safe to send twice.

use std::time::Duration;

use trunkline_domain::{id::ClusterId, marker::Epoch};
use trunkline_wire::{
    agent::{
        AgentClusters, Job, Lease, LeaseRequest, NewestConfig, Pointers, ReleaseRequest,
        ReportRequest, TakeRequest,
    },
    resource::Empty,
};

use crate::{Client, Method, Result};

impl Client {
    pub async fn agent_clusters(&self) -> Result<Vec<ClusterId>> {
        Ok(self
            .get::<AgentClusters>("/agent/v1/clusters")
            .await?
            .cluster_ids)
    }

    pub async fn newest_config(
        &self,
        cluster: &ClusterId,
        without_waiting_orders: bool,
    ) -> Result<NewestConfig> {
        let request = self.request(Method::GET, format!("/agent/v1/clusters/{cluster}/config"));
        request
            .query("withoutWaitingOrders", without_waiting_orders)
            .send()
            .await
    }

    pub async fn lease(&self, cluster: &ClusterId, request: &LeaseRequest) -> Result<Lease> {
        self.post(&format!("/agent/v1/clusters/{cluster}:lease"), request)
            .await
    }

    pub async fn release(&self, cluster: &ClusterId, epoch: Epoch) -> Result<Empty> {
        self.post(
            &format!("/agent/v1/clusters/{cluster}:release"),
            &ReleaseRequest { epoch },
        )
        .await
    }

    /// Returns as soon as there is something to apply, or else after `timeout`.
    pub async fn pointers(&self, cluster: &ClusterId, timeout: Duration) -> Result<Pointers> {
        self.request(
            Method::GET,
            format!("/agent/v1/clusters/{cluster}/pointers"),
        )
        .held_for(timeout)
        .send()
        .await
    }

    pub async fn take(&self, cluster: &ClusterId, request: &TakeRequest) -> Result<Job> {
        self.post(&format!("/agent/v1/clusters/{cluster}:take"), request)
            .await
    }

    pub async fn report(&self, cluster: &ClusterId, request: &ReportRequest) -> Result<Empty> {
        self.post(&format!("/agent/v1/clusters/{cluster}:report"), request)
            .await
    }
}
