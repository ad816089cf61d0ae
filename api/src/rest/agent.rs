//! The routes that an agent calls.

use poem::Request;
use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{Faults, config_format::ConfigFormat};
use trunkline_service::{clusters::agent, cut_to_page};
use trunkline_wire::{
    agent::*,
    migration::{ComparisonRequest, NewestConfigQuery, Switched, TakeOverRequest},
    query::{PageOf, PagedQuery, WaitQuery},
    resource::Empty,
};

use crate::{
    http::{Body, Call, Json, Reply, Result},
    rest::Tag,
};

pub struct AgentRoutes;

#[OpenApi(prefix_path = "/agent/v1", tag = "Tag::Agent")]
impl AgentRoutes {
    /// List the clusters that this agent may deploy
    #[oai(path = "/clusters", method = "get", operation_id = "listAgentClusters")]
    async fn list_clusters(&self, call: Call<PagedQuery>) -> Reply<PageOf<AgentClusters>> {
        let whole = agent::list_clusters(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.cluster_ids, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Get the newest config, for a preview
    #[oai(
        path = "/clusters/:id/config",
        method = "get",
        operation_id = "getNewestConfig"
    )]
    async fn newest_config(
        &self,
        call: Call<NewestConfigQuery>,
        id: Path<String>,
        request: &Request,
    ) -> Reply<NewestConfig> {
        let format = stated_format(request)?;
        Ok(Json(
            agent::newest_config(&call, &call.params, &id, format).await?,
        ))
    }

    /// Take or renew a cluster's lease
    #[oai(
        path = "/clusters/:id/_verb/lease",
        method = "post",
        operation_id = "leaseCluster"
    )]
    async fn take_lease(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<LeaseRequest>,
        request: &Request,
    ) -> Reply<Lease> {
        let format = stated_format(request)?;
        Ok(Json(agent::take_lease(&call, &id, &body, format).await?))
    }

    /// Give up a lease
    #[oai(
        path = "/clusters/:id/_verb/release",
        method = "post",
        operation_id = "releaseCluster"
    )]
    async fn release_lease(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReleaseRequest>,
    ) -> Reply<Empty> {
        Ok(Json(agent::release_lease(&call, &id, &body).await?))
    }

    /// Read the pointers
    ///
    /// Returns as soon as there is a version to apply, or else at the time-out.
    #[oai(
        path = "/clusters/:id/pointers",
        method = "get",
        operation_id = "pollCluster"
    )]
    async fn poll(&self, call: Call<WaitQuery>, id: Path<String>) -> Reply<Pointers> {
        Ok(Json(agent::poll(&call, &call.params, &id).await?))
    }

    /// Get the next version's config, and mark it dirty
    #[oai(
        path = "/clusters/:id/_verb/take",
        method = "post",
        operation_id = "takeVersion"
    )]
    async fn take_job(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<TakeRequest>,
        request: &Request,
    ) -> Reply<Job> {
        let format = stated_format(request)?;
        Ok(Json(agent::take_job(&call, &id, &body, format).await?))
    }

    /// Report an attempt
    ///
    /// Sending a report again changes nothing.
    #[oai(
        path = "/clusters/:id/_verb/report",
        method = "post",
        operation_id = "reportAttempt"
    )]
    async fn report_attempt(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReportRequest>,
    ) -> Reply<Empty> {
        Ok(Json(agent::report_attempt(&call, &id, &body).await?))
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
        Ok(Json(agent::report_comparison(&call, &id, &body).await?))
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
        Ok(Json(agent::take_over(&call, &id, &body).await?))
    }
}

/// Returns the newest config format that the calling agent reads.
fn stated_format(request: &Request) -> Result<ConfigFormat> {
    let Some(text) = request.header(CONFIG_FORMAT_HEADER) else {
        return Ok(ConfigFormat::FIRST);
    };
    let mut faults = Faults::default();
    let format = faults.parse(CONFIG_FORMAT_HEADER, text);
    Ok(faults.finish(format)?)
}
