//! The routes with which staff relocate a live trunk, resize its LAG, and suspend or resume it.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::resources::trunk_repairs;
use trunkline_wire::{cic::*, operation::Operation, query::MutationQuery};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct TrunkRepairs;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl TrunkRepairs {
    /// Move a trunk to other ports in its PoP
    ///
    /// It keeps its id, its connections and its billing. On another cluster it gets a new service VLAN, and its
    /// connections new hand-off VLANs.
    #[oai(
        path = "/trunkConnections/:id/_verb/relocate",
        method = "post",
        operation_id = "relocateTrunk"
    )]
    async fn relocate(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<RelocateRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::relocate(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Put a trunk on the ports that it holds after `makeBeforeBreak`
    #[oai(
        path = "/trunkConnections/:id/_verb/cutOver",
        method = "post",
        operation_id = "cutOverTrunk"
    )]
    async fn cut_over(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::cut_over(&call.into_order(), &id).await?,
        ))
    }

    /// Give back the ports that a trunk holds after `makeBeforeBreak`
    #[oai(
        path = "/trunkConnections/:id/_verb/abandonRelocation",
        method = "post",
        operation_id = "abandonTrunkRelocation"
    )]
    async fn abandon_relocation(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
    ) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::abandon_relocation(&call.into_order(), &id).await?,
        ))
    }

    /// Add ports of its switch to a LAG
    #[oai(
        path = "/trunkConnections/:id/_verb/addLagMembers",
        method = "post",
        operation_id = "addLagMembers"
    )]
    async fn add_lag_members(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<AddLagMembersRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::add_lag_members(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Remove ports from a LAG
    ///
    /// Those that stay must be enough for its capacity.
    #[oai(
        path = "/trunkConnections/:id/_verb/removeLagMembers",
        method = "post",
        operation_id = "removeLagMembers"
    )]
    async fn remove_lag_members(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<RemoveLagMembersRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::remove_lag_members(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Stop all traffic on a trunk
    ///
    /// Nothing is deleted, and billing goes on. The tenant cannot move its connections to another trunk.
    #[oai(
        path = "/trunkConnections/:id/_verb/suspend",
        method = "post",
        operation_id = "suspendTrunk"
    )]
    async fn suspend(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<SuspendRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            trunk_repairs::suspend(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Let a suspended trunk carry traffic again
    #[oai(
        path = "/trunkConnections/:id/_verb/resume",
        method = "post",
        operation_id = "resumeTrunk"
    )]
    async fn resume(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(trunk_repairs::resume(&call.into_order(), &id).await?))
    }
}
