//! Decides which changes of a link's state become events.
//!
//! A change for the worse is told at once. A change for the better must fit a budget, so a link that
//! flaps stays known as down, and gives a bounded number of events.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::Time;

/// So many recoveries are told without delay. After that, one is told in each `PACE`.
const BURST: i32 = 3;
const PACE: TimeDelta = TimeDelta::minutes(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Link,
    Bgp,
    Ipv6Bgp,
    RoomForPrefixes,
    Resiliency,
}

/// What events have last said about each aspect of one resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conditions(BTreeMap<Aspect, Told>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Told {
    /// Higher is better.
    level: u8,
    /// When the budget for recoveries is whole again.
    rested_at: Time,
}

impl Conditions {
    /// Takes in an aspect's present level, and returns whether an event is to tell of it.
    pub fn observe(&mut self, aspect: Aspect, level: u8, now: Time) -> bool {
        // A link that has never been up has not gone down.
        let untold = Told {
            level: u8::from(aspect == Aspect::RoomForPrefixes),
            rested_at: now,
        };
        let mut told = self.0.get(&aspect).copied().unwrap_or(untold);
        let is_recovery = level > told.level;
        if level == told.level || is_recovery && self.is_flapping(aspect, now) {
            return false;
        }
        if is_recovery {
            told.rested_at = told.rested_at.max(now) + PACE;
        }
        told.level = level;
        self.0.insert(aspect, told);
        true
    }

    /// Whether the next recovery would be told late.
    pub fn is_flapping(&self, aspect: Aspect, now: Time) -> bool {
        let told = self.0.get(&aspect);
        told.is_some_and(|told| told.rested_at - now > PACE * (BURST - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_flaps_for_an_hour_gives_few_events_and_its_last_state_is_told() {
        let start = crate::now();
        let mut conditions = Conditions::default();
        let mut observe = |second: i64, level| {
            conditions.observe(Aspect::Link, level, start + TimeDelta::seconds(second))
        };
        let told: Vec<_> = (0..3600)
            .map(|second| (second, (second % 2) as u8))
            .filter(|(second, level)| observe(*second, *level))
            .map(|(_, level)| level)
            .collect();
        assert_eq!(told, [1, 0].repeat(8));
        let recoveries = (3600..7200).filter(|second| observe(*second, 1));
        assert_eq!(Vec::from_iter(recoveries), [3601]);
    }
}
