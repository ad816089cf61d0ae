//! Records the periods in which a simulated link carried nothing. The link's counters are computed
//! from the clock, and stand still during these periods.

use serde::{Deserialize, Serialize};
use trunkline_domain::{Time, now};

/// The start and the end of each outage, oldest first. The last outage may have no end yet.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outages(Vec<(Time, Option<Time>)>);

impl Outages {
    /// Starts an outage if the link has gone down, and ends the open outage if the link is up
    /// again.
    pub fn record(&mut self, down: bool) {
        match self.0.last_mut() {
            Some((_, end @ None)) => *end = (!down).then(now),
            _ => self.0.extend(down.then(|| (now(), None))),
        }
    }

    /// Returns the union of both lists, with overlapping outages joined into one.
    pub fn merged_with(&self, others: Option<&Self>) -> Self {
        let mut all: Vec<_> = self
            .0
            .iter()
            .chain(others.iter().flat_map(|others| &others.0))
            .copied()
            .collect();
        all.sort();
        all.dedup_by(|(from, to), (_, end)| {
            let overlaps = end.is_none_or(|end| *from <= end);
            if overlaps {
                *end = end.zip(*to).map(|(end, to)| end.max(to));
            }
            overlaps
        });
        Self(all)
    }

    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn last_end(&self) -> Option<Time> {
        self.0.last()?.1
    }

    pub fn seconds_up_since(&self, start: Time) -> f64 {
        let now = now();
        let seconds = |from: Time, to: Time| (to - from).as_seconds_f64().max(0.0);
        let down: f64 = self
            .0
            .iter()
            .map(|(from, to)| seconds(start.max(*from), to.unwrap_or(now)))
            .sum();
        (seconds(start, now) - down).max(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_in_two_outages_at_once_counts_once() {
        let at = |second| Time::from_timestamp_secs(second).unwrap();
        let device = Outages(vec![(at(10), Some(at(30))), (at(50), None)]);
        let link = Outages(vec![
            (at(12), Some(at(15))),
            (at(20), Some(at(40))),
            (at(60), Some(at(70))),
        ]);
        assert_eq!(
            device.merged_with(Some(&link)).0,
            [(at(10), Some(at(40))), (at(50), None)]
        );
    }
}
