//! A tenant's request for a trunk, or for a pair of them. The ticket's description, labels and deletion protection are
//! meant for the trunk.

use serde::{Deserialize, Serialize};

use crate::{
    Invalid, Reason, Refusal, Time,
    id::{PopId, Subject, TrunkId},
    label::{Description, Name},
    line::Capacity,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub asked_by: Subject,
    pub trunk_name: Name,
    pub pop: PopId,
    pub capacity: Capacity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diversity_group: Option<Name>,
    /// The ticket asks for two trunks of one diversity group. Each takes an approval of its own, so
    /// that they can have different joints.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pair: bool,
    /// The trunk from a pair's first approval. The second approval answers the ticket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_of_pair: Option<TrunkId>,
    pub message: String,
    pub expires_at: Time,
    /// The answer and when it was given, or `None` if there is none yet.
    pub answer: Option<(Answer, Time)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Approved(TrunkId),
    Rejected(Description),
    Revoked,
}

impl Ticket {
    pub const LIFETIME: chrono::TimeDelta = chrono::TimeDelta::days(30);

    /// The status as the API names it. Expiry follows from `now`, so no job has to expire tickets.
    pub fn status(&self, now: Time) -> &'static str {
        match &self.answer {
            Some((Answer::Approved(_), _)) => "STATUS_APPROVED",
            Some((Answer::Rejected(_), _)) => "STATUS_REJECTED",
            Some((Answer::Revoked, _)) => "STATUS_REVOKED",
            None if now >= self.expires_at => "STATUS_EXPIRED",
            None => "STATUS_PENDING_SUPPORT",
        }
    }

    /// The name of the trunk that the next approval creates. A pair's names end in `-1` and `-2`.
    pub fn next_trunk_name(&self) -> Result<Name, Invalid> {
        if !self.is_pair || self.trunk_name.as_str().is_empty() {
            return Ok(self.trunk_name.clone());
        }
        let number = if self.first_of_pair.is_some() { 2 } else { 1 };
        format!("{}-{number}", self.trunk_name).parse()
    }

    /// Records a trunk that an approval has created.
    pub fn record_trunk(&mut self, trunk: TrunkId, now: Time) {
        if self.is_pair && self.first_of_pair.is_none() {
            self.first_of_pair = Some(trunk);
        } else {
            self.answer = Some((Answer::Approved(trunk), now));
        }
    }

    /// The trunks that approvals have created, oldest first.
    pub fn trunks(&self) -> impl Iterator<Item = &TrunkId> {
        let last = match &self.answer {
            Some((Answer::Approved(trunk), _)) => Some(trunk),
            _ => None,
        };
        self.first_of_pair.iter().chain(last)
    }

    pub fn require_pending(&self, now: Time) -> Result<(), Refusal> {
        if self.answer.is_none() && now < self.expires_at {
            return Ok(());
        }
        Err(Refusal::new(
            Reason::TicketClosed,
            format!("This ticket is {}. File a new one.", self.status(now)),
        ))
    }
}
