//! The routes that show how full the network is, and that empty a device.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{clusters::capacity, resources::evacuation};
use trunkline_wire::{capacity::*, query::MutationQuery};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct CapacityRoutes;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl CapacityRoutes {
    /// Get the free ports, when they run out, and what is sold against each uplink
    #[oai(path = "/capacity", method = "get", operation_id = "getCapacity")]
    async fn get(&self, call: Call) -> Reply<CapacityReport> {
        Ok(Json(capacity::get(&call).await?))
    }

    /// Move all of a device's trunks elsewhere in their PoP
    ///
    /// With `validateOnly` it returns the plan. Each trunk gets an operation of its own, or an error that says why it
    /// stays. Calling it again moves only what is left, so it needs no idempotency key.
    #[oai(
        path = "/devices/:id/_verb/evacuate",
        method = "post",
        operation_id = "evacuateDevice"
    )]
    async fn evacuate(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<EvacuateRequest>,
    ) -> Reply<Evacuation> {
        Ok(Json(
            evacuation::evacuate(&call.into_order(), &id, &body).await?,
        ))
    }
}
