//! A partner's offer of a trunk to one organization. It holds its capacity on one joint until it is
//! answered or expires.

use chrono::TimeDelta;

use crate::{
    Reason, Refusal, Time,
    id::{DeviceName, OfferId, OrganizationId, PartnerId, PopId, ResourceId},
    label::Description,
    line::Capacity,
    net::InterfaceName,
    text::named_enum,
};

#[derive(Clone, Debug)]
pub struct Offer {
    pub id: OfferId,
    pub partner: PartnerId,
    pub organization: OrganizationId,
    pub pop: PopId,
    pub device: DeviceName,
    pub port: InterfaceName,
    pub capacity: Capacity,
    pub description: Description,
    pub created_at: Time,
    pub expires_at: Time,
    pub answer: Option<OfferStatus>,
    /// The trunk that its acceptance has created, or is creating.
    pub trunk: Option<ResourceId>,
}

named_enum!(OfferStatus, "a status of an offer" {
    Pending = "PENDING",
    Accepted = "ACCEPTED",
    Declined = "DECLINED",
    Withdrawn = "WITHDRAWN",
    Expired = "EXPIRED",
});

impl Offer {
    pub const DEFAULT_LIFETIME: TimeDelta = TimeDelta::days(14);
    pub const MAX_LIFETIME: TimeDelta = TimeDelta::days(90);

    /// An offer that was accepted in time stays pending until its trunk exists.
    pub fn status(&self, now: Time) -> OfferStatus {
        match self.answer {
            Some(answer) => answer,
            None if self.trunk.is_none() && now >= self.expires_at => OfferStatus::Expired,
            None => OfferStatus::Pending,
        }
    }

    /// Refuses an answer to an offer that cannot take one.
    pub fn require_open(&self, now: Time) -> Result<(), Refusal> {
        match self.status(now) {
            OfferStatus::Pending if self.trunk.is_none() => Ok(()),
            OfferStatus::Pending => Err(Refusal::new(
                Reason::ResourceBusy,
                "This offer is being accepted. Wait for its trunk.",
            )),
            status => Err(Refusal::new(
                Reason::OfferClosed,
                format!("This offer is {status}. The partner can make a new one."),
            )),
        }
    }
}
