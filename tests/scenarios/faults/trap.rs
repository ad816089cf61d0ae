//! Stops or fails the engine at a chosen point of a chosen step.

use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::oneshot;
use trunkline_domain::{Reason, Refusal, id::OperationId};
use trunkline_entities::{Error, Result, Store, operations::journal};
use trunkline_tests::{CloudBuilder, TestCloud, until};
use trunkline_workflows::engine::{Direction, Point, Probe};

/// The message of every error that a trap injects.
pub const INJECTED: &str = "an injected fault";
/// The reason of every refusal that a trap injects. No real step refuses for this reason.
pub const REFUSED: Reason = Reason::LastAdmin;

/// A probe of the engine, which reacts at the points that a test has chosen, and records commits.
#[derive(Default)]
pub struct Trap {
    rules: Mutex<Vec<Rule>>,
    commits: Mutex<Vec<Place>>,
    store: OnceLock<Store>,
}

/// A step's direction and its name.
pub type Place = (Direction, String);

/// Holds a delivery at its point until this value is dropped.
pub struct Pause {
    reached: oneshot::Receiver<OperationId>,
    _release: oneshot::Sender<()>,
}

struct Rule {
    point: Point,
    place: Place,
    reaction: Reaction,
}

enum Reaction {
    /// Fails the step until the journal has recorded the failure. In a shared commit that takes two
    /// tries.
    Fail {
        is_final: bool,
    },
    Block,
    Crash,
    Pause(oneshot::Sender<OperationId>, oneshot::Receiver<()>),
}

pub fn forward(step: &str) -> Place {
    (Direction::Forward, step.to_owned())
}

pub fn backward(step: &str) -> Place {
    (Direction::Backward, step.to_owned())
}

impl Trap {
    pub async fn start(mut builder: CloudBuilder) -> (TestCloud, Arc<Self>) {
        let trap = Arc::new(Self::default());
        builder.settings.engine.probe = Some(trap.clone());
        let cloud = builder.start().await;
        trap.store.get_or_init(|| cloud.engine().store.clone());
        (cloud, trap)
    }

    /// Fails the step once: with a refusal if `is_final`, and otherwise with an error that is
    /// retried.
    pub fn fail_once(&self, point: Point, place: Place, is_final: bool) {
        self.set(point, place, Reaction::Fail { is_final });
    }

    /// Keeps operations from starting a step until `clear` is called. They hold no locks meanwhile.
    pub fn block(&self, place: Place) {
        self.set(Point::BeforeEffect, place, Reaction::Block);
    }

    pub fn crash_after(&self, place: Place) {
        self.set(Point::AfterCommit, place, Reaction::Crash);
    }

    pub fn pause(&self, point: Point, place: Place) -> Pause {
        let (reach, reached) = oneshot::channel();
        let (_release, released) = oneshot::channel();
        self.set(point, place, Reaction::Pause(reach, released));
        Pause { reached, _release }
    }

    /// Whether a crash or a pause has yet to happen.
    pub fn is_pending(&self) -> bool {
        self.rules
            .lock()
            .unwrap()
            .iter()
            .any(|rule| rule.reaction.fires_once())
    }

    pub fn clear(&self) {
        self.rules.lock().unwrap().clear();
    }

    /// Returns the last step of each commit since the previous call.
    pub fn take_commits(&self) -> Vec<Place> {
        std::mem::take(&mut self.commits.lock().unwrap())
    }

    fn set(&self, point: Point, place: Place, reaction: Reaction) {
        self.rules.lock().unwrap().push(Rule {
            point,
            place,
            reaction,
        });
    }

    /// Returns the reaction of the first rule that matches, and removes a rule that fires once.
    fn take_reaction(&self, point: Point, place: &Place) -> Option<Reaction> {
        let mut rules = self.rules.lock().unwrap();
        let index = rules
            .iter()
            .position(|rule| rule.point == point && rule.place == *place)?;
        Some(match rules[index].reaction {
            Reaction::Fail { is_final } => Reaction::Fail { is_final },
            Reaction::Block => Reaction::Block,
            Reaction::Crash | Reaction::Pause(..) => rules.remove(index).reaction,
        })
    }
}

impl Reaction {
    fn fires_once(&self) -> bool {
        matches!(self, Self::Crash | Self::Pause(..))
    }
}

impl Pause {
    pub async fn reached(&mut self) -> OperationId {
        until("a delivery comes to the pause", async || {
            self.reached.try_recv().ok()
        })
        .await
    }
}

#[async_trait::async_trait]
impl Probe for Trap {
    async fn at(
        &self,
        point: Point,
        operation: &OperationId,
        direction: Direction,
        step: &str,
    ) -> Result<()> {
        let place = (direction, step.to_owned());
        if point == Point::AfterCommit {
            self.commits.lock().unwrap().push(place.clone());
        }
        match self.take_reaction(point, &place) {
            None => Ok(()),
            Some(Reaction::Block | Reaction::Crash) => Err(Error::internal(INJECTED)),
            Some(Reaction::Fail { is_final }) => {
                let failures = journal::failures(self.store.get().unwrap().db(), operation).await?;
                let has_failed = failures
                    .iter()
                    .any(|failure| failure.step == step && failure.message == INJECTED);
                if has_failed {
                    Ok(())
                } else if is_final {
                    Err(Refusal::new(REFUSED, INJECTED).into())
                } else {
                    Err(Error::internal(INJECTED))
                }
            }
            Some(Reaction::Pause(reach, released)) => {
                let _ = reach.send(operation.clone());
                let _ = released.await;
                Ok(())
            }
        }
    }
}
