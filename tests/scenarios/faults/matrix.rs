//! The fault matrix injects every fault at every step of every workflow. It runs once with one step
//! to a commit, and once with production's shared commits. The cases come from the registry, so no
//! workflow can skip them.

use std::{
    panic::{AssertUnwindSafe, resume_unwind},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::FutureExt;
use trunkline_domain::Reason;
use trunkline_entities::{
    clusters::versions,
    operations::{
        self,
        journal::{self, StepOutcome},
    },
};
use trunkline_tests::{Order, TestCloud, eventually};
use trunkline_workflows::{
    Settings, catalog,
    engine::{Direction, Plan, Point},
};

use super::{
    example::Example,
    snapshot::{Snapshot, a_lock_is_awaited, assert_invariants},
    trap::{INJECTED, Place, REFUSED, Trap, backward, forward},
};

#[test]
fn every_step_survives_every_fault_when_it_commits_alone() {
    check(1);
}

#[test]
fn every_step_survives_every_fault_when_steps_share_commits() {
    check(Settings::default().engine.steps_per_commit);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// A second delivery arrives while the first is inside the step.
    DeliveredTwiceAtOnce,
    /// A second delivery arrives after the step's commit, and overtakes the first.
    DeliveredAgainLate,
    /// The step fails with an error that is retried.
    Fails(Point),
    /// The step fails with a final error. It is retried only if the operation cannot roll back from
    /// there.
    Refused(Point),
    DiesAfterCommit,
    Cancelled,
}

/// One workflow on a cloud of its own, with the results that the workflow has when nothing goes
/// wrong.
struct Fixture<'a> {
    plan: &'a Plan,
    cloud: TestCloud,
    trap: Arc<Trap>,
    example: Example,
    after: Snapshot,
    versions: usize,
    /// The steps that end a commit.
    commits: Vec<Place>,
}

fn check(steps_per_commit: usize) {
    let registry = catalog::registry();
    let plans = Mutex::new(registry.plans().collect::<Vec<_>>());
    let work = || {
        let plans = std::iter::from_fn(|| plans.lock().unwrap().pop());
        let runtime = || {
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .unwrap()
        };
        plans
            .map(|plan| runtime().block_on(check_workflow(plan, steps_per_commit)))
            .sum::<usize>()
    };
    // After a simulated crash an operation waits for the sweeper, so three workflows run at once to
    // keep the cores busy.
    let cases: usize = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(work))
            .map(|done| done.join().unwrap())
            .iter()
            .sum()
    });
    println!("{cases} cases in {} workflows", registry.plans().count());
}

async fn check_workflow(plan: &Plan, steps_per_commit: usize) -> usize {
    let mut fixture = Fixture::start(plan, steps_per_commit).await;
    let cases = cases(plan, steps_per_commit == 1, &fixture.commits);
    for (place, fault) in &cases {
        if let Err(panic) = AssertUnwindSafe(fixture.check(place, *fault))
            .catch_unwind()
            .await
        {
            eprintln!("The case that failed: {}, {place:?}, {fault:?}", plan.name);
            resume_unwind(panic);
        }
    }
    cases.len()
}

fn cases(plan: &Plan, commits_alone: bool, commits: &[Place]) -> Vec<(Place, Fault)> {
    use {Fault::*, Point::*};
    let places = plan.forward.iter().map(|step| forward(&step.name));
    let mut cases = Vec::new();
    for place in places.chain(plan.backward.iter().map(|name| backward(name))) {
        let mut faults = vec![
            DeliveredTwiceAtOnce,
            Fails(AfterEffect),
            Refused(AfterEffect),
        ];
        if commits_alone || commits.contains(&place) {
            faults.extend([DeliveredAgainLate, DiesAfterCommit]);
        }
        // These faults stop the operation before the step. Steps that share a commit then run one
        // at a time anyway, so only the single-step run needs them.
        if commits_alone {
            faults.push(Fails(BeforeEffect));
            if place.0 == Direction::Forward {
                faults.extend([Refused(BeforeEffect), Cancelled]);
            }
        }
        cases.extend(faults.into_iter().map(|fault| (place.clone(), fault)));
    }
    cases
}

impl<'a> Fixture<'a> {
    async fn start(plan: &'a Plan, steps_per_commit: usize) -> Self {
        let builder = TestCloud::builder().with(|builder| {
            builder.settings.engine.steps_per_commit = steps_per_commit;
            builder.settings.engine.max_backoff = Duration::from_millis(10);
            builder.settings.dispatch.resend_hint_after = Duration::from_millis(200);
            builder.drift_interval = Duration::from_secs(3600);
        });
        let (cloud, trap) = Trap::start(builder).await;
        let mut example = Example::prepare(&cloud, plan.name).await;
        let before = Snapshot::of(&cloud).await;

        trap.fail_once(Point::AfterEffect, forward(last_undoable(plan)), true);
        example.order(&cloud).await.fails_with(REFUSED).await;
        trap.clear();
        // The refusal splits the shared commit of the forward steps, so only the rollback's commits
        // are the usual ones.
        let mut commits = trap.take_commits();
        commits.retain(|place| place.0 == Direction::Backward);

        let order = example.order(&cloud).await;
        order.succeeds().await;
        let id = order.id.parse().unwrap();
        let db = cloud.engine().store.db();
        let operation = operations::get(db, &id).await.unwrap().unwrap();
        assert_eq!(
            (&*operation.workflow, operation.workflow_version),
            (plan.name, plan.version)
        );
        let after = Snapshot::of(&cloud)
            .await
            .with_id_masked(&order.resource.id);
        assert_eq!(
            [&before, &after].map(|state| state.mentions(example.distinctive_text)),
            [example.deletes(), !example.deletes()]
        );
        let versions = versions::of_operation(db, &id).await.unwrap().len();
        commits.extend(trap.take_commits());
        example.reverse(&cloud, &order).await;
        Self {
            plan,
            cloud,
            trap,
            example,
            after,
            versions,
            commits,
        }
    }

    async fn check(&mut self, place: &Place, fault: Fault) {
        let Self {
            plan, cloud, trap, ..
        } = &*self;
        let before = Snapshot::of(cloud).await;
        let rolls_back_at = match (place.0, fault) {
            (Direction::Backward, _) => {
                trap.fail_once(Point::AfterEffect, forward(last_undoable(plan)), true);
                Some(last_undoable(plan))
            }
            (_, Fault::Refused(_) | Fault::Cancelled) => {
                plan.rollback_from(&place.1).map(|_| place.1.as_str())
            }
            _ => None,
        };
        let order = self.order_with(place, fault).await;
        let outcome = order
            .ends()
            .await
            .error
            .map(|status| status.reason().unwrap());
        eventually("the fault has happened", async || !trap.is_pending()).await;
        trap.clear();
        let id = order.id.parse().unwrap();
        let db = cloud.engine().store.db();
        // This delivery is as late as any can be, and must change nothing.
        cloud.engine().run(&id).await.unwrap();

        let (reason, ending) = match fault {
            Fault::Cancelled => (Reason::Cancelled, StepOutcome::Cancelled),
            _ => (REFUSED, StepOutcome::Failed),
        };
        assert_eq!(outcome, rolls_back_at.map(|_| reason));
        let entries = journal::entries(db, &id).await.unwrap();
        let journal: Vec<_> = entries
            .iter()
            .map(|(entry, _)| (entry.name.as_str(), entry.state))
            .collect();
        assert_eq!(journal, expected_journal(plan, rolls_back_at, ending));
        if let Fault::Fails(_) | Fault::Refused(_) = fault {
            let failures = journal::failures(db, &id).await.unwrap();
            let injected = failures
                .iter()
                .find(|failure| failure.step == place.1 && failure.message == INJECTED);
            assert_eq!(injected.map(|failure| failure.count), Some(1));
        }
        let publishing =
            ["compile_config", "withdraw_config"].map(|name| (name, StepOutcome::Done));
        let rounds = journal
            .iter()
            .filter(|entry| publishing.contains(entry))
            .count();
        assert_eq!(
            versions::of_operation(db, &id).await.unwrap().len(),
            rounds * self.versions
        );
        assert_invariants(cloud).await;

        let now = Snapshot::of(cloud).await;
        if rolls_back_at.is_some() {
            now.assert_is(&before);
        } else {
            now.with_id_masked(&order.resource.id)
                .assert_is(&self.after);
            self.example.reverse(&self.cloud, &order).await;
        }
    }

    async fn order_with(&self, place: &Place, fault: Fault) -> Order {
        let Self {
            plan,
            cloud,
            trap,
            example,
            ..
        } = self;
        let mut pause = None;
        match fault {
            Fault::DeliveredTwiceAtOnce => {
                pause = Some(trap.pause(Point::AfterEffect, place.clone()))
            }
            Fault::DeliveredAgainLate => {
                pause = Some(trap.pause(Point::AfterCommit, place.clone()))
            }
            Fault::Fails(point) => trap.fail_once(point, place.clone(), false),
            Fault::Refused(point) => trap.fail_once(point, place.clone(), true),
            Fault::DiesAfterCommit => trap.crash_after(place.clone()),
            Fault::Cancelled => trap.block(place.clone()),
        }
        let order = example.order(cloud).await;
        if let Some(mut pause) = pause {
            let id = pause.reached().await;
            let engine = cloud.engine().clone();
            let second = tokio::spawn(async move { engine.run(&id).await });
            let has_met_first = async || {
                second.is_finished()
                    || fault == Fault::DeliveredTwiceAtOnce && a_lock_is_awaited(cloud).await
            };
            eventually(
                "the second delivery has ended, or waits for the first",
                has_met_first,
            )
            .await;
            drop(pause);
            second.await.unwrap().unwrap();
        }
        if fault == Fault::Cancelled {
            order.reaches(&place.1).await;
            let refusal = cloud
                .support
                .cancel(&order.id)
                .await
                .err()
                .map(|error| error.reason().unwrap());
            assert_eq!(
                refusal,
                plan.rollback_from(&place.1)
                    .is_none()
                    .then_some(Reason::TooLate)
            );
            trap.clear();
        }
        order
    }
}

/// Returns the last step that can be rolled back. A refusal there runs the whole rollback.
fn last_undoable(plan: &Plan) -> &str {
    &plan
        .forward
        .iter()
        .rfind(|step| step.rollback.is_some())
        .unwrap()
        .name
}

fn expected_journal<'a>(
    plan: &'a Plan,
    rolls_back_at: Option<&'a str>,
    ending: StepOutcome,
) -> Vec<(&'a str, StepOutcome)> {
    let done = |name| (name, StepOutcome::Done);
    let names = plan.forward.iter().map(|step| step.name.as_str());
    let mut journal: Vec<_> = names
        .take_while(|name| Some(*name) != rolls_back_at)
        .map(done)
        .collect();
    if let Some(name) = rolls_back_at {
        journal.push((name, ending));
        journal.extend(
            plan.steps_from(Direction::Backward, plan.rollback_from(name).unwrap())
                .into_iter()
                .map(done),
        );
    }
    journal
}
