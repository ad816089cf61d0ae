//! The routes for private and public connections.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    messages::connections::{PrivateConnections, PublicConnections},
    resources::{reading, static_routes},
};
use trunkline_wire::{cic::*, operation::Operation, query::MutationQuery};

use super::standard::standard_routes;
use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

standard_routes!(
    PrivateConnectionRoutes for PrivateConnections, "Tag::Connections",
    list: "/cic/v1/privateConnections" "listPrivateConnections", create: "createPrivateConnection",
    get: "/cic/v1/privateConnections/:id" "getPrivateConnection", update: "updatePrivateConnection", delete: "deletePrivateConnection",
    move: "/cic/v1/privateConnections/:id/_verb/move" "movePrivateConnection",
    operations: "/cic/v1/privateConnections/:id/operations" "listPrivateConnectionOperations",
);

standard_routes!(
    PublicConnectionRoutes for PublicConnections, "Tag::Connections",
    list: "/cic/v1/publicConnections" "listPublicConnections", create: "createPublicConnection",
    get: "/cic/v1/publicConnections/:id" "getPublicConnection", update: "updatePublicConnection", delete: "deletePublicConnection",
    move: "/cic/v1/publicConnections/:id/_verb/move" "movePublicConnection",
    operations: "/cic/v1/publicConnections/:id/operations" "listPublicConnectionOperations",
);

pub struct PrivateConnectionExtras;

#[OpenApi(tag = "Tag::Connections")]
impl PrivateConnectionExtras {
    /// Get several private connections
    #[oai(
        path = "/cic/v1/privateConnections/_verb/batchGet",
        method = "get",
        operation_id = "batchGetPrivateConnections"
    )]
    async fn batch_get(
        &self,
        call: Call<BatchGetPrivateConnections>,
    ) -> Reply<PrivateConnectionList> {
        Ok(Json(
            reading::batch_get::<PrivateConnections>(
                &call,
                "privateConnectionIds",
                &call.params.private_connection_ids,
                &call.params.paging,
            )
            .await?,
        ))
    }

    /// Add static routes
    ///
    /// Those that are there already stay as they are.
    #[oai(
        path = "/cic/v1/privateConnections/:id/_verb/upsertStaticRoutes",
        method = "post",
        operation_id = "upsertStaticRoutes"
    )]
    async fn upsert_static_routes(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<StaticRoutesRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            static_routes::upsert(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Remove static routes
    #[oai(
        path = "/cic/v1/privateConnections/:id/_verb/removeStaticRoutes",
        method = "post",
        operation_id = "removeStaticRoutes"
    )]
    async fn remove_static_routes(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<StaticRoutesRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            static_routes::remove(&call.into_order(), &id, &body).await?,
        ))
    }
}
