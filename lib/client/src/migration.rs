//! The calls that move a network between a config file and the API. Each of them is safe to send
//! twice.

use trunkline_domain::{id::ClusterId, inventory::Inventory};
use trunkline_wire::{
    inventory::InventoryEdit,
    migration::{
        Baseline, CompareKeysRequest, ComparisonRequest, DifferingKeys, FileOrigin, MirrorRequest,
        RecordBaselineRequest, Snapshot, Switched, TakeOverRequest,
    },
    resource::Empty,
};

use crate::{Client, Method, Result};

impl Client {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        self.get("/inventory/v1/snapshot").await
    }

    /// Returns what this file said when it was last applied or exported.
    pub async fn baseline(&self, origin: &FileOrigin) -> Result<Baseline> {
        self.post("/inventory/v1/snapshot:baseline", origin).await
    }

    pub async fn record_baseline(&self, request: &RecordBaselineRequest) -> Result<Empty> {
        self.post("/inventory/v1/snapshot:recordBaseline", request)
            .await
    }

    /// With `mirror`, the file replaces the inventory whole, even if that interrupts connections.
    pub async fn push_inventory(&self, file: &Inventory, mirror: bool) -> Result<InventoryEdit> {
        self.request(Method::POST, "/inventory/v1/document:push")
            .query("mirror", mirror)
            .json(file)
            .send()
            .await
    }

    pub async fn compare_keys(&self, request: &CompareKeysRequest) -> Result<DifferingKeys> {
        self.post("/inventory/v1/snapshot:compareKeys", request)
            .await
    }

    /// Tells the API that a config file feeds this cluster's devices.
    pub async fn mirror(&self, cluster: &ClusterId, request: &MirrorRequest) -> Result<Switched> {
        self.post(&format!("/inventory/v1/clusters/{cluster}:mirror"), request)
            .await
    }

    pub async fn report_comparison(
        &self,
        cluster: &ClusterId,
        request: &ComparisonRequest,
    ) -> Result<Empty> {
        self.post(
            &format!("/agent/v1/clusters/{cluster}:reportComparison"),
            request,
        )
        .await
    }

    /// Asks the API to take a cluster over from the config file that feeds it.
    pub async fn take_over(
        &self,
        cluster: &ClusterId,
        request: &TakeOverRequest,
    ) -> Result<Switched> {
        self.post(&format!("/agent/v1/clusters/{cluster}:takeOver"), request)
            .await
    }
}
