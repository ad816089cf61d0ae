//! The routes for tickets, with which a tenant asks support for a trunk.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::resources::tickets;
use trunkline_wire::{
    operation::Operation,
    query::{Listing, MutationQuery},
    ticket::*,
};

use crate::{
    http::{Body, Call, Json, Reply, TaggedJson, TaggedReply},
    rest::Tag,
};

pub struct Tickets;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl Tickets {
    /// Ask support for a trunk
    ///
    /// A ticket that gets no answer expires after 30 days.
    #[oai(
        path = "/trunkConnectionTickets",
        method = "post",
        operation_id = "createTicket"
    )]
    async fn create(
        &self,
        call: Call<MutationQuery>,
        body: Body<TrunkConnectionTicket>,
    ) -> Reply<Operation> {
        Ok(Json(tickets::create(&call.into_order(), &body).await?))
    }

    /// List tickets, oldest first
    ///
    /// With a filter, such as `status="STATUS_PENDING_SUPPORT"`, a page may be short or empty and still have a next.
    #[oai(
        path = "/trunkConnectionTickets",
        method = "get",
        operation_id = "listTickets"
    )]
    async fn list(&self, call: Call<Listing>) -> Reply<TrunkConnectionTicketList> {
        Ok(Json(tickets::list(&call, &call.params).await?))
    }

    /// Get a ticket
    #[oai(
        path = "/trunkConnectionTickets/:id",
        method = "get",
        operation_id = "getTicket"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> TaggedReply<TrunkConnectionTicket> {
        Ok(TaggedJson(tickets::get(&call, &id).await?))
    }

    /// Take a ticket back
    #[oai(
        path = "/trunkConnectionTickets/:id/_verb/revoke",
        method = "post",
        operation_id = "revokeTicket"
    )]
    async fn revoke(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(tickets::revoke(&call.into_order(), &id).await?))
    }

    /// Reject a ticket
    #[oai(
        path = "/trunkConnectionTickets/:id/_verb/reject",
        method = "post",
        operation_id = "rejectTicket"
    )]
    async fn reject(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<RejectTicketRequest>,
    ) -> Reply<Operation> {
        Ok(Json(tickets::reject(&call.into_order(), &id, &body).await?))
    }

    /// Approve a ticket
    ///
    /// The operation creates the trunk. If it fails, the ticket is pending again.
    #[oai(
        path = "/trunkConnectionTickets/:id/_verb/approve",
        method = "post",
        operation_id = "approveTicket"
    )]
    async fn approve(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<ApproveTicketRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            tickets::approve(&call.into_order(), &id, &body).await?,
        ))
    }
}
