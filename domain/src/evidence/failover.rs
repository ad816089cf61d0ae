//! Gathers, while a failover test runs, when another path took the traffic and whether it had all
//! the routes.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Observation, is_quiet};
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
    /// The tested connection's reading from just before the test.
    pub before: Option<LinkState>,
    pub outcome: FailoverOutcome,
    /// With `Moved`, the time by which the traffic had moved.
    pub moved_at: Option<Time>,
    pub moved_to: BTreeSet<ResourceId>,
    /// Whether another path was up with all the routes, each time that the readings could tell.
    pub had_all_routes: Option<bool>,
    /// The tenant's prefixes from before the test that at some time no other path reached.
    pub missing_prefixes: BTreeSet<AnyPrefix>,
}

impl FailoverFindings {
    pub fn new(before: Option<LinkState>) -> Self {
        Self {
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
            && self.outcome != FailoverOutcome::Moved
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
        // A rate is the mean since the reading before, so each pair gives a rate and its start.
        let rates = observation.current_rates().windows(2);
        let since_shut: Vec<_> = rates.filter(|pair| pair[0].0 >= shut_at).collect();
        if since_shut.is_empty() {
            return;
        }
        let newest_first = since_shut.iter().rev();
        let quiet = newest_first.take_while(|pair| is_quiet(tested, &pair[1].1));
        let Some(quiet_since) = quiet.last().map(|pair| pair[0].0) else {
            self.outcome = FailoverOutcome::Stayed;
            return;
        };
        let mut all_are_read = true;
        let mut taken_at = Vec::new();
        for other in others {
            let rates = other
                .observation
                .map_or(&[][..], Observation::current_rates);
            // A rate that began earlier may hold traffic from before the test.
            let rates = rates.windows(2).filter(|pair| pair[0].0 >= shut_at);
            all_are_read &= rates.clone().next().is_some();
            let is_busy = |rate: &(_, _)| !is_quiet(other.path.connection, &rate.1);
            let mut rates = rates;
            if let Some(pair) = rates.find(|pair| is_busy(&pair[1])) {
                // If the rate before was busy too, the path had the traffic by that reading.
                taken_at.push(if is_busy(&pair[0]) {
                    pair[0].0
                } else {
                    pair[1].0
                });
                self.moved_to.insert(other.id.clone());
            }
        }
        self.moved_at = taken_at.into_iter().min().map(|time| time.max(quiet_since));
        self.outcome = match self.moved_at {
            Some(_) => FailoverOutcome::Moved,
            None if all_are_read => FailoverOutcome::NoTraffic,
            None => FailoverOutcome::Unknown,
        };
    }

    /// Says in two sentences what the test has shown.
    pub fn summary(&self, shut_at: Time) -> String {
        let traffic = match self.outcome {
            FailoverOutcome::Moved => {
                let seconds = (self.moved_at.unwrap_or(shut_at) - shut_at).num_seconds() + 1;
                &format!("Another path had the traffic within {seconds} s.")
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
