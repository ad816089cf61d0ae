//! The routes that start, stop and report on failover tests.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::resources::failover_tests;
use trunkline_wire::{
    link::{FailoverTestReport, FailoverTestRequest},
    operation::Operation,
    query::MutationQuery,
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct FailoverTests;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl FailoverTests {
    /// Shut a private connection's BGP for some minutes
    ///
    /// It comes back by itself. Unless another path is up, this takes `acceptOutage`.
    #[oai(
        path = "/privateConnections/:id/_verb/startFailoverTest",
        method = "post",
        operation_id = "startPrivateFailoverTest"
    )]
    async fn start_private(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<FailoverTestRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            failover_tests::start(&call.into_order(), Kind::PrivateConnection, &id, &body).await?,
        ))
    }

    /// Shut a public connection's BGP for some minutes
    ///
    /// It comes back by itself. Unless another path is up, this takes `acceptOutage`.
    #[oai(
        path = "/publicConnections/:id/_verb/startFailoverTest",
        method = "post",
        operation_id = "startPublicFailoverTest"
    )]
    async fn start_public(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<FailoverTestRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            failover_tests::start(&call.into_order(), Kind::PublicConnection, &id, &body).await?,
        ))
    }

    /// Get what a private connection's latest failover test has shown
    #[oai(
        path = "/privateConnections/:id/failoverTestReport",
        method = "get",
        operation_id = "getPrivateFailoverTestReport"
    )]
    async fn report_private(&self, call: Call, id: Path<String>) -> Reply<FailoverTestReport> {
        Ok(Json(
            failover_tests::report(&call, Kind::PrivateConnection, &id).await?,
        ))
    }

    /// Get what a public connection's latest failover test has shown
    #[oai(
        path = "/publicConnections/:id/failoverTestReport",
        method = "get",
        operation_id = "getPublicFailoverTestReport"
    )]
    async fn report_public(&self, call: Call, id: Path<String>) -> Reply<FailoverTestReport> {
        Ok(Json(
            failover_tests::report(&call, Kind::PublicConnection, &id).await?,
        ))
    }

    /// End a private connection's failover test now
    #[oai(
        path = "/privateConnections/:id/_verb/stopFailoverTest",
        method = "post",
        operation_id = "stopPrivateFailoverTest"
    )]
    async fn stop_private(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(
            failover_tests::stop(&call.into_order(), Kind::PrivateConnection, &id).await?,
        ))
    }

    /// End a public connection's failover test now
    #[oai(
        path = "/publicConnections/:id/_verb/stopFailoverTest",
        method = "post",
        operation_id = "stopPublicFailoverTest"
    )]
    async fn stop_public(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(
            failover_tests::stop(&call.into_order(), Kind::PublicConnection, &id).await?,
        ))
    }
}
