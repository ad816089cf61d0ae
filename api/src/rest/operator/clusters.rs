//! The routes that report on clusters, and NetInfra's commands to them.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    clusters::{controls, status},
    cut_to_page,
};
use trunkline_wire::{
    inventory::*,
    query::{PageOf, PagedQuery},
};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Clusters;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl Clusters {
    /// List how all clusters stand
    #[oai(path = "/clusters", method = "get", operation_id = "listClusters")]
    async fn list(&self, call: Call<PagedQuery>) -> Reply<PageOf<ClusterStatusList>> {
        let whole = status::list(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.clusters, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Get a cluster's pointers, lease and last error
    #[oai(path = "/clusters/:id", method = "get", operation_id = "getCluster")]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(status::get(&call, &id).await?))
    }

    /// Count a cluster's Free, Busy and Limbo values
    #[oai(
        path = "/clusters/:id/pools",
        method = "get",
        operation_id = "getClusterPools"
    )]
    async fn pool_usage(&self, call: Call<PagedQuery>, id: Path<String>) -> Reply<PageOf<Pools>> {
        let whole = status::pool_usage(&call, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.pools, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Count the Free, Busy and Limbo public addresses
    #[oai(path = "/pools", method = "get", operation_id = "getPublicPoolUse")]
    async fn public_pool_usage(&self, call: Call<PagedQuery>) -> Reply<PageOf<Pools>> {
        let whole = status::public_pool_usage(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.pools, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Get what is kept about a config version
    #[oai(
        path = "/clusters/:id/versions/:version",
        method = "get",
        operation_id = "getConfigVersion"
    )]
    async fn get_version(
        &self,
        call: Call,
        id: Path<String>,
        version: Path<String>,
    ) -> Reply<ConfigVersion> {
        Ok(Json(status::get_version(&call, &id, &version).await?))
    }

    /// Get the hand edits that were last found on a cluster's devices
    #[oai(
        path = "/clusters/:id/drift",
        method = "get",
        operation_id = "getClusterDrift"
    )]
    async fn get_drift(&self, call: Call<PagedQuery>, id: Path<String>) -> Reply<PageOf<Drift>> {
        let whole = status::get_drift(&call, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.devices, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Stop deploys and drift repair
    ///
    /// Orders are still accepted, and wait. A deploy that has begun runs to its end.
    #[oai(
        path = "/clusters/:id/_verb/pause",
        method = "post",
        operation_id = "pauseCluster"
    )]
    async fn pause(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(controls::pause(&call, &id).await?))
    }

    /// Start deploys and drift repair again
    #[oai(
        path = "/clusters/:id/_verb/resume",
        method = "post",
        operation_id = "resumeCluster"
    )]
    async fn resume(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(controls::resume(&call, &id).await?))
    }

    /// Resume a cluster that strange markers paused
    ///
    /// Its devices are then overwritten with what this database has, which removes any tenant that it does not know.
    #[oai(
        path = "/clusters/:id/_verb/acceptMarkers",
        method = "post",
        operation_id = "acceptMarkers"
    )]
    async fn accept_markers(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(controls::accept_markers(&call, &id).await?))
    }

    /// Take a dead device out of service
    ///
    /// Deploys skip it, nothing new is placed on it, and values that it may still carry stay in Limbo.
    #[oai(
        path = "/devices/:id/_verb/takeOutOfService",
        method = "post",
        operation_id = "takeDeviceOutOfService"
    )]
    async fn take_out_of_service(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(controls::take_out_of_service(&call, &id).await?))
    }

    /// Return a device to service
    ///
    /// Once it has the newest config, the values that it kept in Limbo are Free.
    #[oai(
        path = "/devices/:id/_verb/returnToService",
        method = "post",
        operation_id = "returnDeviceToService"
    )]
    async fn return_to_service(&self, call: Call, id: Path<String>) -> Reply<ClusterStatus> {
        Ok(Json(controls::return_to_service(&call, &id).await?))
    }
}
