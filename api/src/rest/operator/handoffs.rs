//! The route that tells the cloud's gateway how to serve each connection.

use poem_openapi::OpenApi;
use trunkline_service::clusters::handoffs;
use trunkline_wire::{query::Paging, router::HandoffList};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Handoffs;

#[OpenApi(tag = "Tag::Routing")]
impl Handoffs {
    /// List the hand-offs for the cloud's gateway
    ///
    /// `pageSize` counts connections. One that is being created has no hand-off yet, and one on an edge with two
    /// uplinks has two.
    #[oai(
        path = "/gateway/v1/handoffs",
        method = "get",
        operation_id = "listHandoffs"
    )]
    async fn list(&self, call: Call<Paging>) -> Reply<HandoffList> {
        Ok(Json(handoffs::list(&call, &call.params).await?))
    }
}
