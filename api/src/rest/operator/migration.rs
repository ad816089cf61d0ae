//! The routes that `apply`, `export` and an agent with a config file need beyond the tenants'
//! routes.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    clusters::{baselines, mirrors, snapshot},
    cut_to_page,
};
use trunkline_wire::{
    migration::*,
    query::{PageOf, PagedQuery},
    resource::Empty,
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct Migration;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl Migration {
    /// Get every trunk, connection, network and routing instance, with their ports and VLANs
    #[oai(path = "/snapshot", method = "get", operation_id = "getSnapshot")]
    async fn snapshot(&self, call: Call) -> Reply<Snapshot> {
        Ok(Json(snapshot::get(&call).await?))
    }

    /// Get what a config file said when it was last applied or exported
    #[oai(
        path = "/snapshot/_verb/baseline",
        method = "post",
        operation_id = "getBaseline"
    )]
    async fn baseline(&self, call: Call, body: Body<FileOrigin>) -> Reply<Baseline> {
        Ok(Json(baselines::get(&call, &body).await?))
    }

    /// Record the entries of a config file that have been applied
    #[oai(
        path = "/snapshot/_verb/recordBaseline",
        method = "post",
        operation_id = "recordBaseline"
    )]
    async fn record_baseline(&self, call: Call, body: Body<RecordBaselineRequest>) -> Reply<Empty> {
        Ok(Json(baselines::record(&call, &body).await?))
    }

    /// Say which connections have other BGP keys than these
    ///
    /// It tells no more than an Update with `validateOnly` does.
    #[oai(
        path = "/snapshot/_verb/compareKeys",
        method = "post",
        operation_id = "compareKeys"
    )]
    async fn compare_keys(
        &self,
        call: Call,
        body: Body<CompareKeysRequest>,
    ) -> Reply<DifferingKeys> {
        Ok(Json(snapshot::compare_keys(&call, &body).await?))
    }

    /// Say that a config file feeds a cluster's devices
    ///
    /// The server then deploys nothing there, and the caller's own orders finish without a deploy. It ends when an agent
    /// with the source `api` or `import` finds the devices equal to the newest version.
    #[oai(
        path = "/clusters/:id/_verb/mirror",
        method = "post",
        operation_id = "mirrorCluster"
    )]
    async fn start_mirror(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<MirrorRequest>,
    ) -> Reply<Switched> {
        Ok(Json(mirrors::start(&call, &id, &body).await?))
    }

    /// List how the API differs from the config file, on each cluster that one feeds
    #[oai(
        path = "/differences",
        method = "get",
        operation_id = "listDifferences"
    )]
    async fn list_differences(&self, call: Call<PagedQuery>) -> Reply<PageOf<Comparisons>> {
        let whole = mirrors::list_differences(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.clusters, &call.params.paging)?;
        Ok(Json(page))
    }
}
