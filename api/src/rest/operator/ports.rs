//! The routes for a switch's ports, and for the marks that keep them from being allocated.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{clusters::ports, cut_to_page};
use trunkline_wire::{
    inventory::{MarkPortsRequest, PortList},
    query::{PageOf, PagedQuery},
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct Ports;

#[OpenApi(prefix_path = "/inventory/v1", tag = "Tag::Inventory")]
impl Ports {
    /// List a switch's ports, with their holders and marks
    #[oai(
        path = "/devices/:id/ports",
        method = "get",
        operation_id = "listPorts"
    )]
    async fn list(&self, call: Call<PagedQuery>, id: Path<String>) -> Reply<PageOf<PortList>> {
        let whole = ports::list(&call, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.ports, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Keep ports from being handed out
    ///
    /// A trunk that has one keeps it. Staff may still pin a RESERVED port.
    #[oai(
        path = "/devices/:id/_verb/markPorts",
        method = "post",
        operation_id = "markPorts"
    )]
    async fn mark(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<MarkPortsRequest>,
    ) -> Reply<PortList> {
        Ok(Json(ports::mark(&call, &id, &body).await?))
    }

    /// Clear a mark
    ///
    /// Clearing CABLED confirms that the last tenant's fibre is gone.
    #[oai(
        path = "/devices/:id/_verb/unmarkPorts",
        method = "post",
        operation_id = "unmarkPorts"
    )]
    async fn unmark(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<MarkPortsRequest>,
    ) -> Reply<PortList> {
        Ok(Json(ports::unmark(&call, &id, &body).await?))
    }
}
