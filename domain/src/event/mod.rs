//! Events, which tell tenants, partners and staff what has happened.

mod condition;
mod subscription;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use condition::{Aspect, Conditions};
pub use subscription::{Attempt, Receiver, read_type_pattern, retry_delay};

use crate::{
    Time,
    id::{EventId, FolderId, OrganizationId, PartnerId},
    now,
    offer::Offer,
    text::named_enum,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub id: EventId,
    /// Such as `operation.succeeded` or `link.down`. Later releases add more.
    #[serde(rename = "type")]
    pub event_type: String,
    pub time: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub organization_id: Option<OrganizationId>,
    /// Absent if the event concerns its whole organization.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<FolderId>,
    /// The partner that sees the event too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partner_id: Option<PartnerId>,
    pub resource_id: String,
    /// Its fields depend on the type.
    pub data: Value,
}

named_enum!(EventType, "a type of event" {
    OperationSucceeded = "operation.succeeded",
    OperationFailed = "operation.failed",
    LinkDown = "link.down",
    LinkUp = "link.up",
    BgpDown = "bgp.down",
    BgpUp = "bgp.up",
    PrefixesNearLimit = "prefixes.near_limit",
    PrefixesBelowLimit = "prefixes.below_limit",
    ResiliencyChanged = "resiliency.changed",
    MaintenancePlanned = "maintenance.planned",
    MaintenanceChanged = "maintenance.changed",
    MaintenanceCancelled = "maintenance.cancelled",
    TicketAnswered = "ticket.answered",
    OfferMade = "offer.made",
    OfferAnswered = "offer.answered",
    SubscriptionTested = "subscription.tested",
});

impl Event {
    /// An event that only the installation's staff see, until it is given a folder.
    pub fn new(event_type: EventType, resource: impl ToString, data: Value) -> Self {
        Self {
            id: EventId::generate(),
            event_type: event_type.to_string(),
            time: now(),
            organization_id: None,
            folder_id: None,
            partner_id: None,
            resource_id: resource.to_string(),
            data,
        }
    }

    pub fn in_folder(self, organization: &OrganizationId, folder: &FolderId) -> Self {
        if *folder == FolderId::operator() {
            return self;
        }
        Self {
            organization_id: Some(organization.clone()),
            folder_id: Some(folder.clone()),
            ..self
        }
    }

    /// Tells both the partner and the tenant of an offer's present status.
    pub fn of_offer(offer: &Offer) -> Self {
        let event_type = match offer.answer {
            Some(_) => EventType::OfferAnswered,
            None => EventType::OfferMade,
        };
        let mut data = json!({
            "status": offer.status(now()), "pointOfPresenceId": offer.pop,
            "capacity": offer.capacity, "expiresAt": offer.expires_at,
        });
        if let Some(trunk) = &offer.trunk {
            data["trunkConnectionId"] = json!(trunk);
        }
        Self {
            organization_id: Some(offer.organization.clone()),
            partner_id: Some(offer.partner.clone()),
            ..Self::new(event_type, &offer.id, data)
        }
    }
}
