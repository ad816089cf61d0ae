//! Stops or fails the engine at a chosen point of a chosen step.

use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::oneshot;
use trunkline_domain::{Reason, Refusal, id::OperationId};
use trunkline_entities::{Error, Result, Store, operations::journal};
use trunkline_tests::{Builder, TestCloud, until};
use trunkline_workflows::engine::{Direction, Point, Probe};

/// The message of every error that a trap makes.
pub const INJECTED: &str = "an injected fault";
/// The reason of its refusals. No step has this one of its own.
pub const REFUSED: Reason = Reason::LastAdmin;

#[derive(Default)]
pub struct Trap {
    rules: Mutex<Vec<(Point, Place, Reaction)>>,
    commits: Mutex<Vec<Place>>,
    store: OnceLock<Store>,
}

pub type Place = (Direction, String);

/// A delivery stops at its point for as long as this lives.
pub struct Pause {
    reached: oneshot::Receiver<OperationId>,
    _release: oneshot::Sender<()>,
}

enum Reaction {
    /// Fails until a failure of the step is on record. In a shared commit that takes two tries.
    Fail {
        finally: bool,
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
    pub async fn start(mut builder: Builder) -> (TestCloud, Arc<Self>) {
        let trap = Arc::new(Self::default());
        builder.settings.engine.probe = Some(trap.clone());
        let cloud = builder.start().await;
        trap.store.get_or_init(|| cloud.engine().store.clone());
        (cloud, trap)
    }

    pub fn fail_once(&self, point: Point, place: Place, finally: bool) {
        self.set(point, place, Reaction::Fail { finally });
    }

    /// Keeps operations in front of a step, with their locks free, until `clear`.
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
            .any(|(.., reaction)| reaction.is_single())
    }

    pub fn clear(&self) {
        self.rules.lock().unwrap().clear();
    }

    /// The steps that have been the last of a commit since this was last asked.
    pub fn take_commits(&self) -> Vec<Place> {
        std::mem::take(&mut self.commits.lock().unwrap())
    }

    fn set(&self, point: Point, place: Place, reaction: Reaction) {
        self.rules.lock().unwrap().push((point, place, reaction));
    }

    fn spring(&self, point: Point, place: &Place) -> Option<Reaction> {
        let mut rules = self.rules.lock().unwrap();
        let index = rules
            .iter()
            .position(|rule| rule.0 == point && rule.1 == *place)?;
        Some(match rules[index].2 {
            Reaction::Fail { finally } => Reaction::Fail { finally },
            Reaction::Block => Reaction::Block,
            Reaction::Crash | Reaction::Pause(..) => rules.remove(index).2,
        })
    }
}

impl Reaction {
    fn is_single(&self) -> bool {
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
        match self.spring(point, &place) {
            None => Ok(()),
            Some(Reaction::Block | Reaction::Crash) => Err(Error::internal(INJECTED)),
            Some(Reaction::Fail { finally }) => {
                let failures = journal::failures(self.store.get().unwrap().db(), operation).await?;
                match failures
                    .iter()
                    .any(|failure| failure.step == step && failure.message == INJECTED)
                {
                    true => Ok(()),
                    false if finally => Err(Refusal::new(REFUSED, INJECTED).into()),
                    false => Err(Error::internal(INJECTED)),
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
