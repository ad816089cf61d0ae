//! Handles tickets, with which a tenant asks support for a trunk. Approving a ticket orders its
//! trunk, and the ticket counts as approved only when that order has succeeded.

use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    label::Name,
    line::Capacity,
    now,
    resource::{Answer, Change, Kind, Resource, Spec, Ticket, Trunk},
};
use trunkline_entities::resources;
use trunkline_wire::{cic::TrunkConnection, operation::Operation, query::Listing, ticket::*};

use crate::{
    Context, Error, OrderContext, Result,
    etag::{self, Tagged},
    messages::{collection::read_id, tickets::show, trunks::read_joint},
    paging::list_of,
    request::Parsed,
    resources::{changing, filtering::ResourceQuery, ordering},
    visible,
};

/// Orders a new ticket, which needs `Edit` on its folder. A ticket that gets no answer expires
/// after 30 days.
pub async fn create(
    context: &OrderContext,
    body: &Parsed<TrunkConnectionTicket>,
) -> Result<Operation> {
    ordering::submit(context, "Create", &body.sent, || async {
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
            asked_by: context.caller.subject.clone(),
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
            diversity_group: Name::optional(
                "spec.diversityGroup",
                &spec.diversity_group,
                &mut faults,
            ),
            is_pair: spec.redundant_pair,
            first_of_pair: None,
            message: spec.user_message,
            expires_at: now() + Ticket::LIFETIME,
            answer: None,
        };
        if ticket.next_trunk_name().is_err() {
            let advice = "A pair's names end in -1 and -2, so use at most 61 characters.";
            faults.add("spec.name", Reason::TooLarge, advice);
        }
        let (blank, faults) =
            changing::new_resource(context, &body.value, Spec::Ticket(ticket), faults).await?;
        context.caller.require(Permission::Edit, blank.target())?;
        let after = Resource {
            description,
            labels: spec.labels,
            deletion_protection: spec.deletion_protection,
            ..blank
        };
        let after = Box::new(after);
        Ok((Change::Create { after }, faults))
    })
    .await
}

/// Lists the tickets that the caller may see, oldest first. The terms `name` and `status` apply
/// after paging, so a page may be short or empty and still have a next one.
pub async fn list(context: &Context, params: &Listing) -> Result<TrunkConnectionTicketList> {
    let query = ResourceQuery::read(context, Kind::Ticket, params).await?;
    let terms = &query.terms;
    let wanted = |ticket: &TrunkConnectionTicket| {
        terms
            .text("status")
            .is_none_or(|status| ticket.status == status)
            && terms
                .text("name")
                .is_none_or(|name| ticket.spec.as_ref().is_some_and(|spec| spec.name == name))
    };
    let filter = query.shared_filter();
    let page = resources::list(context.db(), &[Kind::Ticket], filter, query.page).await?;
    let page = page.filter_map(|stored| Some(show(&stored.resource)).filter(wanted));
    Ok(list_of(page, |ticket| ticket))
}

/// Returns a ticket that the caller may see.
pub async fn get(context: &Context, id: &str) -> Result<Tagged<TrunkConnectionTicket>> {
    let stored = visible::resource(context, Kind::Ticket, id).await?;
    Ok(Tagged {
        message: show(&stored.resource),
        etag: etag::of(context, &stored.resource)?,
    })
}

/// Withdraws a pending ticket, which needs `Edit` on it.
pub async fn revoke(context: &OrderContext, id: &str) -> Result<Operation> {
    ordering::submit(context, "Revoke", &[], || async {
        let (before, ticket) = pending(context, id, Permission::Edit).await?;
        Ok((answered(before, ticket, Answer::Revoked), Faults::default()))
    })
    .await
}

/// Rejects a pending ticket, which needs `Edit` and `Provision` on it.
pub async fn reject(
    context: &OrderContext,
    id: &str,
    body: &Parsed<RejectTicketRequest>,
) -> Result<Operation> {
    ordering::submit(context, "Reject", &body.sent, || async {
        let (before, ticket) = pending(context, id, Permission::Provision).await?;
        let (request, mut faults) = body.parts()?;
        let reason = faults.parse("reason", &request.reason).unwrap_or_default();
        Ok((answered(before, ticket, Answer::Rejected(reason)), faults))
    })
    .await
}

/// Orders the trunk that a pending ticket asks for, which needs `Edit` and `Provision` on the
/// ticket. If that order fails, the ticket is pending again. A pair takes two approvals.
pub async fn approve(
    context: &OrderContext,
    id: &str,
    body: &Parsed<ApproveTicketRequest>,
) -> Result<Operation> {
    ordering::submit(context, "Approve", &body.sent, || async {
        let (ticket_resource, ticket) = pending(context, id, Permission::Provision).await?;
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
        let asked_name = ticket.next_trunk_name()?;
        // A pair that names no group gets one of its own, which is named after the ticket.
        let own_group = ticket.is_pair.then(|| ticket_resource.id.as_str().parse());
        let trunk = Trunk {
            diversity_group: ticket.diversity_group.or(own_group.transpose()?),
            ticket: Some(ticket_resource.id),
            ..Trunk::new(
                ticket.pop,
                ticket.capacity,
                read_joint(&joints, &mut faults),
            )
        };
        let after = Resource {
            name: if name.is_empty() {
                asked_name
            } else {
                faults.parse("name", &name).unwrap_or_default()
            },
            description: ticket_resource.description,
            labels: ticket_resource.labels,
            deletion_protection: ticket_resource.deletion_protection,
            ..Resource::new(
                ticket_resource.organization_id,
                ticket_resource.folder_id,
                Spec::Trunk(trunk),
            )
        };
        let after = Box::new(after);
        Ok((Change::Create { after }, faults))
    })
    .await
}

/// Returns a ticket that waits for an answer, and requires `Edit` and `permission` on it.
async fn pending(
    context: &OrderContext,
    id: &str,
    permission: Permission,
) -> Result<(Box<Resource>, Ticket)> {
    let resource = changing::editable(context, Kind::Ticket, id).await?;
    context.caller.require(permission, resource.target())?;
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
