//! Gathers, while a failover test runs, when another path took the traffic and whether it had all
//! the routes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Observation, Rate, is_quiet};
use crate::{
    Time, any_prefix::AnyPrefix, id::ResourceId, paths::Path, resource::Connection,
    telemetry::LinkState, text::named_enum,
};

named_enum!(
    /// Where the traffic went during a failover test.
    FailoverOutcome, "an outcome" {
    /// The readings do not tell.
    Unknown = "UNKNOWN",
    /// The tested connection went on carrying traffic.
    Stayed = "STAYED",
    /// Neither the tested connection nor any other path carried traffic.
    NoTraffic = "NO_TRAFFIC",
    /// The traffic took another path before the test already.
    WasUnused = "WAS_UNUSED",
    /// The tested connection fell quiet, and another path carried traffic.
    Moved = "MOVED",
});

/// Another connection of the tested one's group.
pub struct Candidate<'a> {
    pub id: &'a ResourceId,
    pub path: Path<'a>,
    pub observation: Option<&'a Observation>,
}

/// This is stored with the test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailoverFindings {
    pub ordered_at: Time,
    /// The tested connection's reading from just before the test.
    pub before: Option<LinkState>,
    pub outcome: FailoverOutcome,
    /// With `Moved`, the time by which the traffic had moved.
    pub moved_at: Option<Time>,
    pub moved_to: BTreeSet<ResourceId>,
    /// Whether the paths in `moved_to` were all busy before the test too.
    pub were_busy_before: bool,
    /// Whether another path was up with all the routes, each time that the readings could tell.
    pub had_all_routes: Option<bool>,
    /// The tenant's prefixes from before the test that at some time no other path reached.
    pub missing_prefixes: BTreeSet<AnyPrefix>,
}

impl Candidate<'_> {
    fn rates_since(&self, start: Time) -> impl Iterator<Item = &[Rate; 2]> {
        let observation = self.observation.into_iter();
        observation.flat_map(move |observation| observation.rates_since(start))
    }

    /// Returns the time by which the path had traffic, if it has had any since `start`.
    fn busy_since(&self, start: Time) -> Option<Time> {
        let is_busy = |(_, traffic): &Rate| !is_quiet(self.path.connection, traffic);
        let [before, rate] = self.rates_since(start).find(|[_, rate]| is_busy(rate))?;
        Some(if is_busy(before) { before.0 } else { rate.0 })
    }
}

impl FailoverFindings {
    pub fn new(ordered_at: Time, before: Option<LinkState>) -> Self {
        Self {
            ordered_at,
            were_busy_before: false,
            before,
            outcome: FailoverOutcome::Unknown,
            moved_at: None,
            moved_to: BTreeSet::new(),
            had_all_routes: None,
            missing_prefixes: BTreeSet::new(),
        }
    }

    /// Takes in the present readings of a test whose BGP has been shut since `shut_at`.
    pub fn observe(
        &mut self,
        tested: &Connection,
        observation: Option<&Observation>,
        others: &[Candidate],
        shut_at: Time,
    ) {
        self.observe_routes(tested, others);
        if let Some(observation) = observation
            && ![FailoverOutcome::Moved, FailoverOutcome::WasUnused].contains(&self.outcome)
        {
            self.observe_traffic(tested, observation, others, shut_at);
        }
    }

    fn observe_routes(&mut self, tested: &Connection, others: &[Candidate]) {
        let paths = || others.iter().map(|other| &other.path);
        let before = self.before.as_ref();
        let answers = Vec::from_iter(paths().map(|path| path.has_all_routes_of(tested, before)));
        if answers.contains(&Some(true)) {
            self.had_all_routes.get_or_insert(true);
        } else if !answers.contains(&None) {
            self.had_all_routes = Some(false);
            let announced = before.and_then(|before| before.received.as_ref());
            let is_missing =
                |prefix: &&AnyPrefix| paths().all(|path| path.reaches(**prefix) == Some(false));
            let missing = announced.into_iter().flatten().filter(is_missing);
            self.missing_prefixes.extend(missing);
        }
    }

    fn observe_traffic(
        &mut self,
        tested: &Connection,
        observation: &Observation,
        others: &[Candidate],
        shut_at: Time,
    ) {
        let since_shut: Vec<_> = observation.rates_since(shut_at).collect();
        if since_shut.is_empty() {
            return;
        }
        let newest_first = since_shut.iter().rev();
        let quiet = newest_first.take_while(|[_, rate]| is_quiet(tested, &rate.1));
        let Some(quiet_since) = quiet.last().map(|[before, _]| before.0) else {
            self.outcome = FailoverOutcome::Stayed;
            return;
        };
        let busy_since = |other: &Candidate| other.busy_since(shut_at);
        let takers: Vec<_> = others
            .iter()
            .filter(|other| busy_since(other).is_some())
            .collect();
        let Some(taken_at) = others.iter().filter_map(busy_since).min() else {
            let is_read = |other: &Candidate| other.rates_since(shut_at).next().is_some();
            self.outcome = if others.iter().all(is_read) {
                FailoverOutcome::NoTraffic
            } else {
                FailoverOutcome::Unknown
            };
            return;
        };
        let was_quiet = |connection: &Connection, observation: Option<&Observation>| {
            let mut newest_first = observation?.traffic.iter().rev();
            let (_, traffic) = newest_first.find(|(time, _)| *time <= self.ordered_at)?;
            Some(is_quiet(connection, traffic))
        };
        let was_busy =
            |other: &&Candidate| was_quiet(other.path.connection, other.observation) == Some(false);
        let were_busy_before = takers.iter().all(was_busy);
        if were_busy_before && was_quiet(tested, Some(observation)) == Some(true) {
            self.outcome = FailoverOutcome::WasUnused;
            return;
        }
        self.outcome = FailoverOutcome::Moved;
        self.moved_at = Some(taken_at.max(quiet_since));
        self.moved_to = takers.iter().map(|other| other.id.clone()).collect();
        self.were_busy_before = were_busy_before;
    }

    /// Says in a few sentences what the test has shown.
    pub fn summary(&self, shut_at: Time) -> String {
        let traffic = match self.outcome {
            FailoverOutcome::Moved => {
                let seconds = (self.moved_at.unwrap_or(shut_at) - shut_at).num_seconds() + 1;
                let caveat = if self.were_busy_before {
                    " It was busy before too, so check that nothing was lost."
                } else {
                    ""
                };
                &format!("Another path had the traffic within {seconds} s.{caveat}")
            }
            FailoverOutcome::WasUnused => {
                "The traffic took another path before the test already, so nothing had to move."
            }
            FailoverOutcome::Stayed => {
                "The connection still carried traffic, so check your router's static routes."
            }
            FailoverOutcome::NoTraffic => {
                "No other path carried traffic. Either you sent none, or it was lost."
            }
            FailoverOutcome::Unknown => "The readings do not show where the traffic went.",
        };
        let routes = match self.had_all_routes {
            Some(true) => "Another path had all the routes.",
            Some(false) => "For some or all of the time, no other path was up with all the routes.",
            None => "The readings do not show whether another path had all the routes.",
        };
        format!("{traffic} {routes}")
    }
}
