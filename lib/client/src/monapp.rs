//! The calls that monapp makes. Each of them is safe to send twice.

use std::time::Duration;

use trunkline_domain::{
    id::{DeviceName, ResourceId},
    telemetry::Watchlist,
};
use trunkline_wire::{billing::Activation, monapp::*, resource::Empty};

use crate::{Client, Method, Result};

impl Client {
    pub async fn monitored_devices(&self) -> Result<Vec<DeviceName>> {
        Ok(self
            .get::<MonitoredDevices>("/monapp/v1/devices")
            .await?
            .device_names)
    }

    pub async fn watchlist(&self, device: &DeviceName) -> Result<Watchlist> {
        self.get(&format!("/monapp/v1/devices/{device}")).await
    }

    /// Takes or renews the lease to report on a device. Returns false while another monapp holds
    /// it.
    pub async fn lease_device(
        &self,
        device: &DeviceName,
        request: &ReaderLeaseRequest,
    ) -> Result<bool> {
        Ok(self
            .post::<ReaderLease>(&format!("/monapp/v1/devices/{device}:lease"), request)
            .await?
            .held)
    }

    pub async fn report_readings(
        &self,
        device: &DeviceName,
        report: &ReadingsReport,
    ) -> Result<Empty> {
        self.post(&format!("/monapp/v1/devices/{device}:report"), report)
            .await
    }

    /// Takes the waiting looking glass requests. The call returns as soon as there is one, or else
    /// after `timeout`.
    pub async fn take_looks(
        &self,
        request: &TakeLooksRequest,
        timeout: Duration,
    ) -> Result<Vec<Look>> {
        let request = self
            .request(Method::POST, "/monapp/v1/looks:take")
            .json(request)
            .long_poll(timeout);
        Ok(request.send::<Looks>().await?.looks)
    }

    pub async fn answer_look(&self, answer: &LookAnswer) -> Result<Empty> {
        self.post("/monapp/v1/looks:answer", answer).await
    }

    /// Returns the trunks that are at least `min_age` old, and not yet activated for billing.
    pub async fn inactive_trunks(&self, min_age: Duration) -> Result<Vec<ResourceId>> {
        let request = self
            .request(Method::GET, "/monapp/v1/inactiveTrunks")
            .query("minAgeSeconds", min_age.as_secs());
        Ok(request.send::<InactiveTrunks>().await?.trunk_ids)
    }

    pub async fn activate(
        &self,
        trunk: &ResourceId,
        request: &ActivateRequest,
    ) -> Result<Activation> {
        self.post(
            &format!("/monapp/v1/trunkConnections/{trunk}:activate"),
            request,
        )
        .await
    }
}
