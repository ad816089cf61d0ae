//! A cluster's config queue: which version goes to the devices next, and which one is to blame for
//! a rejection.

use serde::{Deserialize, Serialize};

use crate::{id::AttemptId, marker::Version};

/// `deployed <= dirty <= last_new`, and none ever goes back.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Queue {
    /// The newest version published.
    pub last_new: Version,
    /// The highest version that an agent has taken, and that may have reached a device.
    pub dirty: Version,
    /// The newest version that every device in service confirmed.
    pub deployed: Version,
    /// The search for the version to blame, while a rejection is unexplained.
    pub search: Option<Search>,
    pub attempt: Option<Attempt>,
}

/// The bisection between `deployed` and the lowest version known to be rejected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    pub rejected: Version,
    pub stage: Stage,
}

/// How far the search has come. Blaming version N takes three attempts in a row with `deployed` at
/// N − 1: a device rejects N, the devices commit N − 1, and a device rejects N again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The three attempts have not begun, or must begin again.
    Narrowing,
    /// A device rejected N. The next attempt is a probe with N − 1.
    RejectedOnce,
    /// The devices committed the probe. The next attempt tries N again.
    DevicesWork,
    /// A device rejected N again.
    Blamed,
}

/// The deploy that the lease holder is attempting. Only the first report of it counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub version: Version,
    /// Whether the agent must commit `config(deployed)` even with no diff, so that a device that
    /// refuses everything does not look healthy.
    pub probe: bool,
    /// Whether a change was withdrawn during the attempt. A rejection then says nothing about what
    /// the version contains afterwards.
    pub void: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Deployed,
    Rejected,
    Unreachable,
}

/// Whether the next attempt may follow a report at once, or must wait.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Continue,
    BackOff,
}

impl Queue {
    /// The version to apply next, or `None` when there is nothing to do but check for drift.
    pub fn next(&self) -> Option<Version> {
        match self.search {
            Some(Search {
                stage: Stage::RejectedOnce,
                ..
            }) => Some(self.deployed),
            Some(Search { rejected, .. }) => Some((self.deployed + rejected + 1) / 2),
            None => [self.dirty, self.last_new]
                .into_iter()
                .find(|version| *version > self.deployed),
        }
    }

    /// Starts an attempt at the next version and marks that version dirty. With nothing to deploy,
    /// the attempt applies `deployed` again. It replaces any attempt that is still open.
    pub fn take(&mut self, id: AttemptId) -> Attempt {
        let version = self.next().unwrap_or(self.deployed);
        let probe = self
            .search
            .is_some_and(|search| search.stage == Stage::RejectedOnce);
        self.dirty = self.dirty.max(version);
        self.attempt
            .insert(Attempt {
                id,
                version,
                probe,
                void: false,
            })
            .clone()
    }

    /// Ends the current attempt and returns it. Returns `None` if the report is a repeat, or
    /// belongs to an attempt that was replaced.
    pub fn report(&mut self, id: &AttemptId, outcome: Outcome) -> Option<(Attempt, Pace)> {
        let attempt = self.attempt.take_if(|attempt| attempt.id == *id)?;
        let pace = match outcome {
            Outcome::Deployed => self.confirm(&attempt),
            Outcome::Rejected if attempt.void => Pace::Continue,
            Outcome::Rejected => self.reject(attempt.version),
            Outcome::Unreachable => Pace::BackOff,
        };
        Some((attempt, pace))
    }

    /// The version that the search has proved to be at fault, if any.
    pub fn blamed(&self) -> Option<Version> {
        self.search
            .filter(|search| search.stage == Stage::Blamed)
            .map(|search| search.rejected)
    }

    /// Whether withdrawing this version's changes alters a config that is under test. If it does
    /// not, the search goes on, so that one cancel after another cannot keep a refused change from
    /// being blamed.
    pub fn is_under_test(&self, version: Version) -> bool {
        version <= self.search.map_or(self.dirty, |search| search.rejected)
    }

    /// Ends the search and voids the attempt in flight. Call this when the content of the versions
    /// under test has changed, which makes the earlier rejections meaningless.
    pub fn forget_rejections(&mut self) {
        self.search = None;
        if let Some(attempt) = &mut self.attempt {
            attempt.void = true;
        }
    }

    fn confirm(&mut self, attempt: &Attempt) -> Pace {
        self.deployed = self.deployed.max(attempt.version);
        self.search = self.search.filter(|search| search.rejected > self.deployed);
        self.set_stage(if attempt.probe {
            Stage::DevicesWork
        } else {
            Stage::Narrowing
        });
        Pace::Continue
    }

    fn reject(&mut self, version: Version) -> Pace {
        if version <= self.deployed {
            self.set_stage(Stage::Narrowing);
            return Pace::BackOff;
        }
        let stage = match self.search.map(|search| search.stage) {
            _ if version > self.deployed + 1 => Stage::Narrowing,
            Some(Stage::DevicesWork | Stage::Blamed) => Stage::Blamed,
            _ => Stage::RejectedOnce,
        };
        self.search = Some(Search {
            rejected: version,
            stage,
        });
        if stage == Stage::Blamed {
            Pace::BackOff
        } else {
            Pace::Continue
        }
    }

    fn set_stage(&mut self, stage: Stage) {
        if let Some(search) = &mut self.search {
            search.stage = stage;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};

    fn attempt(queue: &mut Queue, device: impl FnOnce(&Attempt) -> Outcome) -> Version {
        let attempt = queue.take(AttemptId::generate());
        queue.report(&attempt.id, device(&attempt)).unwrap();
        assert!(queue.deployed <= queue.dirty && queue.dirty <= queue.last_new);
        attempt.version
    }

    fn queue(last_new: Version) -> Queue {
        Queue {
            last_new,
            ..Queue::default()
        }
    }

    #[test]
    fn bisection_blames_the_one_bad_version_in_few_attempts() {
        for bad in 1..=50 {
            let mut queue = queue(50);
            let mut tried = Vec::new();
            while queue.blamed().is_none() && tried.len() < 10 {
                tried.push(attempt(&mut queue, |attempt| {
                    if attempt.version >= bad {
                        Rejected
                    } else {
                        Deployed
                    }
                }));
            }
            assert_eq!((queue.blamed(), queue.deployed), (Some(bad), bad - 1));
            assert!(tried.ends_with(&[bad, bad - 1, bad]), "{tried:?}");
        }
    }

    #[test]
    fn a_device_that_refuses_every_commit_gets_nothing_blamed() {
        let mut queue = queue(9);
        for _ in 0..50 {
            // With no diff and no probe there is no commit to refuse.
            attempt(&mut queue, |attempt| {
                if attempt.version > 0 || attempt.probe {
                    Rejected
                } else {
                    Deployed
                }
            });
            assert_eq!(queue.blamed(), None);
        }
    }

    #[test]
    fn unreachable_changes_nothing_and_a_report_counts_once() {
        let mut queue = queue(1);
        attempt(&mut queue, |_| Rejected);
        attempt(&mut queue, |_| Unreachable);
        let probe = queue.take(AttemptId::generate());
        assert!(probe.probe && queue.report(&probe.id, Deployed).is_some());
        assert!(queue.report(&probe.id, Rejected).is_none());
        assert_eq!(queue.blamed(), None);
        attempt(&mut queue, |_| Rejected);
        assert_eq!(queue.blamed(), Some(1));
    }

    #[test]
    fn a_withdrawal_voids_the_rejection_in_flight() {
        let mut queue = queue(1);
        attempt(&mut queue, |_| Rejected);
        attempt(&mut queue, |_| Deployed);
        let last = queue.take(AttemptId::generate());
        queue.forget_rejections();
        queue.report(&last.id, Rejected);
        assert_eq!((queue.search, queue.next()), (None, Some(1)));
    }

    #[test]
    fn an_unconfirmed_version_goes_before_newer_ones() {
        let mut queue = queue(3);
        attempt(&mut queue, |_| Unreachable);
        queue.last_new = 100;
        assert_eq!(
            [(); 3].map(|()| attempt(&mut queue, |_| Deployed)),
            [3, 100, 100]
        );
        assert_eq!(queue.next(), None);
    }
}
