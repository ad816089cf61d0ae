//! The routes for trunks.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    messages::trunks::Trunks,
    resources::{letter, reading, records, trunks},
};
use trunkline_wire::{
    cic::*,
    link::LetterOfAuthorization,
    operation::Operation,
    query::{Listing, MutationQuery},
    resource::Update,
};

use super::standard::standard_routes;
use crate::{
    http::{Body, Call, Json, Reply, TaggedJson, TaggedReply},
    rest::Tag,
};

standard_routes!(
    TrunkRoutes for Trunks, "Tag::Trunks",
    list: "/cic/v1/trunkConnections" "listTrunkConnections", create: "createTrunkConnection",
    get: "/cic/v1/trunkConnections/:id" "getTrunkConnection", update: "updateTrunkConnection", delete: "deleteTrunkConnection",
    move: "/cic/v1/trunkConnections/:id/_verb/move" "moveTrunkConnection",
    operations: "/cic/v1/trunkConnections/:id/operations" "listTrunkConnectionOperations",
);

pub struct TrunkExtras;

#[OpenApi(tag = "Tag::Trunks")]
impl TrunkExtras {
    /// Get several trunks
    #[oai(
        path = "/cic/v1/trunkConnections/_verb/batchGet",
        method = "get",
        operation_id = "batchGetTrunkConnections"
    )]
    async fn batch_get(&self, call: Call<BatchGetTrunkConnections>) -> Reply<TrunkConnectionList> {
        Ok(Json(
            reading::batch_get::<Trunks>(
                &call,
                "trunkConnectionIds",
                &call.params.trunk_connection_ids,
                &call.params.paging,
            )
            .await?,
        ))
    }

    /// List a trunk's private connections
    #[oai(
        path = "/cic/v1/trunkConnections/:id/privateConnections",
        method = "get",
        operation_id = "listTrunkPrivateConnections"
    )]
    async fn list_private_connections(
        &self,
        call: Call<Listing>,
        id: Path<String>,
    ) -> Reply<PrivateConnectionList> {
        Ok(Json(
            trunks::list_private_connections(&call, &call.params, &id).await?,
        ))
    }

    /// List a trunk's public connections
    #[oai(
        path = "/cic/v1/trunkConnections/:id/publicConnections",
        method = "get",
        operation_id = "listTrunkPublicConnections"
    )]
    async fn list_public_connections(
        &self,
        call: Call<Listing>,
        id: Path<String>,
    ) -> Reply<PublicConnectionList> {
        Ok(Json(
            trunks::list_public_connections(&call, &call.params, &id).await?,
        ))
    }

    /// Get what the partner must know to carry a partner trunk
    #[oai(
        path = "/cic/v1/trunkConnections/:id/partnerService",
        method = "get",
        operation_id = "getPartnerService"
    )]
    async fn partner_service(&self, call: Call, id: Path<String>) -> Reply<PartnerService> {
        Ok(Json(trunks::partner_service(&call, &id).await?))
    }

    /// Get a trunk's circuit id, cross-connect id and contacts, and for staff their notes
    #[oai(
        path = "/cic/v1/trunkConnections/:id/records",
        method = "get",
        operation_id = "getTrunkRecords"
    )]
    async fn get_records(&self, call: Call, id: Path<String>) -> TaggedReply<TrunkRecords> {
        Ok(TaggedJson(records::get(&call, &id).await?))
    }

    /// Change a trunk's records
    ///
    /// Changes the fields in `updateMask`, or without one the fields that are present.
    #[oai(
        path = "/cic/v1/trunkConnections/:id/records",
        method = "patch",
        operation_id = "updateTrunkRecords"
    )]
    async fn update_records(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<Update<TrunkRecords>>,
    ) -> Reply<Operation> {
        Ok(Json(records::update(&call.into_order(), &id, &body).await?))
    }

    /// Get the letter of authorization for a trunk's cross-connects
    #[oai(
        path = "/cic/v1/trunkConnections/:id/letterOfAuthorization",
        method = "get",
        operation_id = "getLetterOfAuthorization"
    )]
    async fn letter(&self, call: Call, id: Path<String>) -> Reply<LetterOfAuthorization> {
        Ok(Json(letter::get(&call, &id).await?))
    }
}
