//! The routes with which the cloud's gateway follows the hand-offs, and says which it has built.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::gateway;
use trunkline_wire::{
    resource::Empty,
    router::{AcknowledgeRequest, HandoffList, HandoffQuery},
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct Gateway;

#[OpenApi(prefix_path = "/gateway/v1", tag = "Tag::Routing")]
impl Gateway {
    /// List the hand-offs for the cloud's gateway, or follow their changes
    ///
    /// A connection that is being created has no hand-off yet, and one on an edge with two uplinks has two.
    #[oai(path = "/handoffs", method = "get", operation_id = "listHandoffs")]
    async fn list(&self, call: Call<HandoffQuery>) -> Reply<HandoffList> {
        Ok(Json(gateway::list(&call, &call.params).await?))
    }

    /// Say that one revision of a connection's hand-off is built, or taken down
    ///
    /// From the first acknowledgement on, a hand-off VLAN stays in Limbo until the gateway has acknowledged its removal.
    /// The reply has the connection's hand-offs as they are now.
    #[oai(
        path = "/handoffs/:connectionId/_verb/acknowledge",
        method = "post",
        operation_id = "acknowledgeHandoff"
    )]
    async fn acknowledge(
        &self,
        call: Call,
        #[oai(name = "connectionId")] id: Path<String>,
        body: Body<AcknowledgeRequest>,
    ) -> Reply<HandoffList> {
        Ok(Json(gateway::acknowledge(&call, &id, &body).await?))
    }

    /// Stop waiting for a gateway that is gone for good
    ///
    /// The VLANs that wait only for it become Free. Its next acknowledgement starts the waiting again.
    #[oai(
        path = "/acknowledgements",
        method = "delete",
        operation_id = "deleteAcknowledgements"
    )]
    async fn stop_waiting(&self, call: Call) -> Reply<Empty> {
        Ok(Json(gateway::stop_waiting(&call).await?))
    }
}
