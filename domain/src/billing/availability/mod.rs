//! Outages and availability. Time in which nothing is known about a link is neither up nor down.

mod judge;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use chrono::TimeDelta;
pub use judge::Network;
use rust_decimal::Decimal;
use serde::Serialize;

use crate::{
    Time,
    billing::{Percent, Tariff},
    paths::Resiliency,
    text::named_enum,
};

named_enum!(
    /// Why something was down. Of several causes, the first one here counts.
    Cause, "a cause" {
    Operator = "OPERATOR",
    /// Such as a dark fibre or a silent peer, which either side may have caused.
    Unknown = "UNKNOWN",
    /// It was within an announced window.
    Maintenance = "MAINTENANCE",
    /// A failover test, a suspension, a wrong ASN or too many prefixes.
    Tenant = "TENANT",
});

/// What is known about a trunk, a connection or a routing instance at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Condition {
    pub organization_id: String,
    pub folder_id: String,
    /// `None` if it is up.
    pub cause: Option<Cause>,
    /// A routing instance's level as it was ordered.
    pub level: Option<Resiliency>,
    /// A routing instance's connections, and their trunks.
    pub links: Vec<String>,
}

/// A time in which one condition held.
#[derive(Clone, Debug)]
pub struct Period {
    pub time: Range<Time>,
    /// It has not ended yet.
    pub lasts: bool,
    pub condition: Condition,
}

/// One routing instance's month.
#[derive(Default)]
pub struct Availability {
    up: TimeDelta,
    down: BTreeMap<Cause, TimeDelta>,
    /// The part of the month that is yet to come.
    remaining: TimeDelta,
    /// The level that it had longest.
    pub level: Option<Resiliency>,
    pub links: BTreeSet<String>,
}

/// Joins the periods that follow each other without a gap, and that have the same cause or are both up.
pub fn joined(periods: Vec<Period>) -> Vec<Period> {
    let mut joined: Vec<Period> = Vec::new();
    for period in periods {
        match joined.last_mut() {
            Some(last)
                if last.time.end == period.time.start
                    && last.condition.cause == period.condition.cause =>
            {
                last.time.end = period.time.end;
                last.lasts = period.lasts;
            }
            _ => joined.push(period),
        }
    }
    joined
}

impl Availability {
    pub fn of(periods: &[Period], month: Range<Time>, now: Time) -> Self {
        let mut total = Self {
            remaining: month.end - now.clamp(month.start, month.end),
            ..Self::default()
        };
        let mut levels = BTreeMap::<_, TimeDelta>::new();
        for Period {
            time, condition, ..
        } in periods
        {
            let length = time.end.min(month.end) - time.start.max(month.start);
            match condition.cause {
                Some(cause) => *total.down.entry(cause).or_default() += length,
                None => total.up += length,
            }
            *levels.entry(condition.level).or_default() += length;
            total.links.extend(condition.links.iter().cloned());
        }
        total.level = levels
            .into_iter()
            .max_by_key(|(_, length)| *length)
            .and_then(|(level, _)| level);
        total
    }

    pub fn measured(&self) -> TimeDelta {
        self.up + self.down.values().sum::<TimeDelta>()
    }

    /// The time of the outages that count against the operator.
    pub fn down(&self, tariff: &Tariff) -> TimeDelta {
        let terms = self.level.and_then(|level| tariff.service_level(level));
        let counts_unknown = !terms.is_some_and(|terms| terms.excuse_unknown);
        let counts =
            |cause: Cause| cause == Cause::Operator || cause == Cause::Unknown && counts_unknown;
        self.down
            .iter()
            .filter(|(cause, _)| counts(**cause))
            .map(|(_, length)| length)
            .sum()
    }

    /// The time of the other outages.
    pub fn excused(&self, tariff: &Tariff) -> TimeDelta {
        self.measured() - self.up - self.down(tariff)
    }

    /// Leaves out the unknown and the excused time. Returns `None` if no other time is left.
    pub fn percent(&self, tariff: &Tariff) -> Option<Decimal> {
        share(self.up, self.down(tariff))
    }

    /// Returns the credit that is owed even if the rest of the month is flawless.
    pub fn credit(&self, tariff: &Tariff) -> Option<Percent> {
        let terms = tariff.service_level(self.level?)?;
        let at_best = share(self.up + self.remaining, self.down(tariff))?;
        let earned = terms
            .credits
            .iter()
            .filter(|credit| at_best < credit.below.unwrap_or(terms.target).0);
        earned
            .map(|credit| credit.percent)
            .max_by_key(|percent| percent.0)
    }
}

fn share(up: TimeDelta, down: TimeDelta) -> Option<Decimal> {
    let [up, down] = [up, down].map(|length| Decimal::from(length.num_milliseconds()));
    (up * Decimal::ONE_HUNDRED).checked_div(up + down)
}
