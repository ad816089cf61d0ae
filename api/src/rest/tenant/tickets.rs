//! Tickets. Approving one orders its trunk, and the ticket counts as approved only when that has succeeded.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    line::Capacity,
    now,
    resource::{Answer, Change, Kind, Resource, Spec, Ticket, Trunk},
};
use trunkline_entities::{Error, resources};
use trunkline_wire::{
    cic::TrunkConnection,
    operation::Operation,
    query::{Listing, Mutating},
    ticket::*,
};

use super::{collection::read_id, trunks::read_joint};
use crate::{
    Tag,
    http::{Body, Call, Filter, Json, Reply, Result, reply_list},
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
        call: Call<Mutating>,
        body: Body<TrunkConnectionTicket>,
    ) -> Reply<Operation> {
        call.mutate("Create", &body.sent, || async {
            let (request, mut faults) = body.parts()?;
            if request.spec.is_none() {
                faults.missing("spec", "at least pointOfPresenceId and capacity");
            }
            let spec = request.spec.unwrap_or_default();
            if spec.user_message.chars().count() > 2000 {
                faults.add(
                    "spec.userMessage",
                    Reason::TooLarge,
                    "Use at most 2000 characters.",
                );
            }
            trunkline_domain::label::check_labels("spec.labels", &spec.labels, &mut faults);
            let description = faults
                .parse("spec.description", &spec.description)
                .unwrap_or_default();
            let ticket = Ticket {
                asked_by: call.caller.subject.clone(),
                trunk_name: faults.parse("spec.name", &spec.name).unwrap_or_default(),
                pop: read_id(
                    "spec.pointOfPresenceId",
                    &spec.point_of_presence_id,
                    "an id from /cic/v1/pointOfPresences",
                    &mut faults,
                ),
                capacity: faults
                    .require(
                        "spec.capacity",
                        &spec.capacity,
                        "a capacity such as CAPACITY_1_GBPS",
                    )
                    .unwrap_or(Capacity::SMALLEST),
                message: spec.user_message,
                expires_at: now() + Ticket::LIFETIME,
                answer: None,
            };
            let (blank, faults) = call
                .new_resource(&body.value, Spec::Ticket(ticket), faults)
                .await?;
            call.caller.require(Permission::Edit, blank.target())?;
            let after = Resource {
                description,
                labels: spec.labels,
                deletion_protection: spec.deletion_protection,
                ..blank
            };
            Ok((
                Change::Create {
                    after: Box::new(after),
                },
                faults,
            ))
        })
        .await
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
        let (terms, page) = Filter::with_page(
            &call.params.filter,
            &["name", "status"],
            &call.params.paging,
        )?;
        let filter = resources::Filter {
            folders: call.folders(&call.params.folder_id).await?,
            ..Default::default()
        };
        let wanted = |ticket: &TrunkConnectionTicket| {
            terms
                .text("status")
                .is_none_or(|status| ticket.status == status)
                && terms
                    .text("name")
                    .is_none_or(|name| ticket.spec.as_ref().is_some_and(|spec| spec.name == name))
        };
        let page = resources::list(call.db(), &[Kind::Ticket], filter, page).await?;
        Ok(reply_list(
            page.filter_map(|stored| Some(show(&stored.resource)).filter(wanted)),
            |ticket| ticket,
        ))
    }

    /// Get a ticket
    #[oai(
        path = "/trunkConnectionTickets/:id",
        method = "get",
        operation_id = "getTicket"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<TrunkConnectionTicket> {
        Ok(Json(show(&call.load(Kind::Ticket, &id).await?.resource)))
    }

    /// Take a ticket back
    #[oai(
        path = "/trunkConnectionTickets/:id/_verb/revoke",
        method = "post",
        operation_id = "revokeTicket"
    )]
    async fn revoke(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
        call.mutate("Revoke", &[], || async {
            let (before, ticket) = pending(&call, &id, Permission::Edit).await?;
            Ok((answered(before, ticket, Answer::Revoked), Faults::default()))
        })
        .await
    }

    /// Reject a ticket
    #[oai(
        path = "/trunkConnectionTickets/:id/_verb/reject",
        method = "post",
        operation_id = "rejectTicket"
    )]
    async fn reject(
        &self,
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<RejectTicketRequest>,
    ) -> Reply<Operation> {
        call.mutate("Reject", &body.sent, || async {
            let (before, ticket) = pending(&call, &id, Permission::Provision).await?;
            let (request, mut faults) = body.parts()?;
            let reason = faults.parse("reason", &request.reason).unwrap_or_default();
            Ok((answered(before, ticket, Answer::Rejected(reason)), faults))
        })
        .await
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
        call: Call<Mutating>,
        id: Path<String>,
        body: Body<ApproveTicketRequest>,
    ) -> Reply<Operation> {
        call.mutate("Approve", &body.sent, || async {
            let (asked, ticket) = pending(&call, &id, Permission::Provision).await?;
            let (request, mut faults) = body.parts()?;
            let ApproveTicketRequest {
                single_port_direct_joint,
                lag_direct_joint,
                partner_joint_info,
                name,
            } = request;
            let joints = TrunkConnection {
                single_port_direct_joint,
                lag_direct_joint,
                partner_joint_info,
                ..Default::default()
            };
            let trunk = Trunk {
                ticket: Some(asked.id),
                ..Trunk::new(
                    ticket.pop,
                    ticket.capacity,
                    read_joint(&joints, &mut faults),
                )
            };
            let after = Resource {
                name: if name.is_empty() {
                    ticket.trunk_name
                } else {
                    faults.parse("name", &name).unwrap_or_default()
                },
                description: asked.description,
                labels: asked.labels,
                deletion_protection: asked.deletion_protection,
                ..Resource::new(asked.organization_id, asked.folder_id, Spec::Trunk(trunk))
            };
            Ok((
                Change::Create {
                    after: Box::new(after),
                },
                faults,
            ))
        })
        .await
    }
}

pub fn show(resource: &Resource) -> TrunkConnectionTicket {
    let Some(ticket) = resource.spec.ticket() else {
        return TrunkConnectionTicket::default();
    };
    let answer = ticket.answer.as_ref().map(|(answer, _)| answer);
    TrunkConnectionTicket {
        id: resource.id.to_string(),
        status: ticket.status(now()).to_owned(),
        folder_id: resource.folder_id.to_string(),
        subject_id: ticket.asked_by.to_string(),
        trunk_connection_id: if let Some(Answer::Approved(trunk)) = answer {
            trunk.to_string()
        } else {
            String::new()
        },
        rejection_reason: if let Some(Answer::Rejected(reason)) = answer {
            reason.to_string()
        } else {
            String::new()
        },
        spec: Some(TicketSpec {
            name: ticket.trunk_name.to_string(),
            description: resource.description.to_string(),
            capacity: ticket.capacity.to_string(),
            point_of_presence_id: ticket.pop.to_string(),
            user_message: ticket.message.clone(),
            labels: resource.labels.clone(),
            deletion_protection: resource.deletion_protection,
        }),
        created_at: Some(resource.created_at),
        updated_at: Some(
            ticket
                .answer
                .as_ref()
                .map_or(resource.created_at, |(_, at)| *at),
        ),
        expired_at: answer.is_none().then_some(ticket.expires_at),
    }
}

async fn pending(
    call: &Call<Mutating>,
    id: &str,
    permission: Permission,
) -> Result<(Box<Resource>, Ticket)> {
    let resource = call.editable(Kind::Ticket, id).await?;
    call.caller.require(permission, resource.target())?;
    let ticket = resource
        .spec
        .ticket()
        .ok_or_else(|| Error::internal("not a ticket"))?
        .clone();
    ticket.require_pending(now())?;
    Ok((resource, ticket))
}

fn answered(before: Box<Resource>, ticket: Ticket, answer: Answer) -> Change {
    let after = Resource {
        spec: Spec::Ticket(Ticket {
            answer: Some((answer, now())),
            ..ticket
        }),
        ..*before.clone()
    };
    Change::Update {
        before,
        after: Box::new(after),
    }
}
