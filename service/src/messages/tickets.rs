//! Converts a ticket to its message.

use trunkline_domain::{
    now,
    resource::{Answer, Resource},
};
use trunkline_wire::ticket::*;

pub fn show(resource: &Resource) -> TrunkConnectionTicket {
    let Some(ticket) = resource.spec.ticket() else {
        return TrunkConnectionTicket::default();
    };
    let answer = ticket.answer.as_ref().map(|(answer, _)| answer);
    let mut trunks = ticket.trunks().map(ToString::to_string);
    TrunkConnectionTicket {
        id: resource.id.to_string(),
        status: ticket.status(now()).to_owned(),
        folder_id: resource.folder_id.to_string(),
        subject_id: ticket.asked_by.to_string(),
        trunk_connection_id: trunks.next().unwrap_or_default(),
        second_trunk_connection_id: trunks.next().unwrap_or_default(),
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
            diversity_group: ticket
                .diversity_group
                .clone()
                .unwrap_or_default()
                .to_string(),
            redundant_pair: ticket.is_pair,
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
