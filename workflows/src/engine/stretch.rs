//! Runs the steps that share one transaction, records them and commits them.
//!
//! Several operations go through the steps side by side: all of them take one step before any takes
//! the next. So the transaction locks the kinds of rows in the same order as one operation would.

use std::{
    mem::take,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use trunkline_domain::{
    Reason,
    event::{Event, EventType},
    id::OperationId,
};
use trunkline_entities::{
    Error, Result, Tx, Writes, events,
    operations::{
        self, Operation, Position,
        journal::{self, Entry, StepOutcome},
    },
};

use super::{Direction, Engine, Point, Step, signals::Topic, step::AfterStep};

/// Steps that have run in a transaction that has yet to commit. The lists have one item for each
/// operation.
pub(crate) struct Stretch {
    tx: Tx,
    steps: Vec<Step>,
    pub operations: Vec<Operation>,
    pub entries: Vec<Vec<Entry>>,
}

pub(crate) struct Failure {
    pub error: Error,
    /// Whether the error is known to belong to the transaction's first step, so that no successful
    /// step was rolled back with it.
    pub is_first_step: bool,
}

impl Engine {
    /// Runs up to `max_steps` steps in `tx` and records them, but does not commit. The operations
    /// must all be at the same step of the same workflow.
    pub(crate) async fn run_steps(
        &self,
        tx: Tx,
        operations: Vec<Operation>,
        max_steps: usize,
    ) -> Result<Stretch, Failure> {
        let new_step = |operation| Step::new(&tx, &self.store, operation);
        let mut stretch = Stretch {
            steps: operations.iter().map(new_step).collect(),
            entries: vec![Vec::new(); operations.len()],
            operations,
            tx,
        };
        let advanced = self.advance(&mut stretch, max_steps).await;
        let steps_done = stretch.entries[0].len();
        let states = advanced.map_err(|error| Failure {
            error,
            is_first_step: steps_done == 0,
        })?;
        stretch.record(states).await.map_err(|error| Failure {
            error,
            is_first_step: steps_done <= 1,
        })?;
        Ok(stretch)
    }

    /// Runs steps until the workflow ends, every operation has parked, a step asks for a commit, or
    /// `max_steps` have run. Returns each operation's state.
    async fn advance(&self, stretch: &mut Stretch, max_steps: usize) -> Result<Vec<Value>> {
        let first = &stretch.operations[0];
        let definition = self.registry.get(&first.workflow, first.workflow_version)?;
        let start = first.next_step.as_deref().unwrap_or_default();
        let names = definition.plan().steps_from(Direction::of(first), start);
        if names.is_empty() {
            let workflow = &first.workflow;
            return Err(Error::internal(format!("{workflow} has no step {start}")));
        }
        let mut run = definition.resume(&stretch.operations)?;
        for (position, name) in names.iter().enumerate().take(max_steps) {
            let started = Instant::now();
            for step in stretch.steps.iter_mut().filter(|step| !step.is_parked()) {
                take(&mut step.queued_writes).run(&stretch.tx).await?;
                self.probe(Point::BeforeEffect, &step.operation, step.direction, name)
                    .await?;
            }
            run.step(name, &mut stretch.steps)?.await?;
            for (index, step) in stretch.steps.iter_mut().enumerate() {
                if step.is_parked() {
                    continue;
                }
                self.probe(Point::AfterEffect, &step.operation, step.direction, name)
                    .await?;
                metrics::histogram!("trunkline_step_seconds", "step" => name.to_string())
                    .record(started.elapsed());
                let operation = &mut stretch.operations[index];
                operation.next_step = names.get(position + 1).map(ToString::to_string);
                operation.failures = 0;
                stretch.entries[index].push(Entry {
                    name: name.to_string(),
                    state: StepOutcome::Done,
                    output: step.output.take(),
                });
            }
            let wants_commit = |step: &Step| step.after == AfterStep::Commit;
            if stretch.steps.iter().any(wants_commit) || stretch.steps.iter().all(Step::is_parked) {
                break;
            }
        }
        run.states()
    }

    /// Commits the steps and sends their signals. Returns the operations that have more steps ready.
    pub(super) async fn commit(&self, stretch: Stretch) -> Result<Vec<OperationId>> {
        if !(0..stretch.steps.len()).any(|index| stretch.has_moved(index)) {
            return Ok(Vec::new());
        }
        let mut signals = Vec::new();
        let mut ready = Vec::new();
        for (step, operation) in stretch.steps.into_iter().zip(&stretch.operations) {
            if !step.is_parked() && !operation.is_done() {
                ready.push(operation.id.clone());
            }
            signals.extend(step.signals);
        }
        stretch.tx.commit().await?;
        for (operation, entries) in stretch.operations.iter().zip(&stretch.entries) {
            if let Some(last) = entries.last() {
                let direction = Direction::of(operation);
                self.probe(Point::AfterCommit, &operation.id, direction, &last.name)
                    .await?;
            }
        }
        for topic in signals {
            self.signal(topic);
        }
        for operation in stretch.operations.into_iter().filter(Operation::is_done) {
            self.announce_end(operation);
        }
        Ok(ready)
    }

    #[tracing::instrument(name = "operation", parent = None, skip_all, fields(operation_id = %operation.id))]
    fn announce_end(&self, operation: Operation) {
        let outcome = match &operation.error {
            None => "succeeded",
            Some(error) if error.reason == Reason::Cancelled => "cancelled",
            Some(_) => "failed",
        };
        tracing::info!(workflow = operation.workflow, outcome, "operation done");
        metrics::counter!("trunkline_operations_total", "kind" => operation.workflow.clone(), "outcome" => outcome)
            .increment(1);
        self.outbox.broadcast(Topic::done(&operation.id));
        self.signals.wake_with_result(operation);
    }

    async fn probe(
        &self,
        point: Point,
        operation: &OperationId,
        direction: Direction,
        step: &str,
    ) -> Result<()> {
        match &self.settings.probe {
            Some(probe) => probe.at(point, operation, direction, step).await,
            None => Ok(()),
        }
    }
}

impl Stretch {
    /// This is false for a parked operation that was woken only to park again, which leaves nothing
    /// to store.
    fn has_moved(&self, index: usize) -> bool {
        !self.entries[index].is_empty()
            || self.operations[index].due_at.is_some()
            || self.steps[index].after == AfterStep::CommitAndPark
    }

    /// Writes the journal rows and the operations' new positions.
    async fn record(&mut self, states: Vec<Value>) -> Result<()> {
        let moved = Vec::from_iter((0..self.steps.len()).map(|index| self.has_moved(index)));
        // The last operation's writes go out with the positions. Joining those of all operations
        // would make a new statement for each size of batch.
        let mut writes = Writes::default();
        for step in &mut self.steps {
            writes.run(&self.tx).await?;
            writes = take(&mut step.queued_writes);
        }
        let journals = self.operations.iter().zip(&self.entries);
        let entries =
            journals.flat_map(|(it, entries)| entries.iter().map(move |entry| (&it.id, entry)));
        let endings = Vec::from_iter(self.operations.iter().filter(|it| it.is_done()).map(end_of));
        let writes = writes
            .and(journal::record(entries)?)
            .and(events::record(&endings)?);

        let mut positions = Vec::new();
        for (index, (operation, state)) in self.operations.iter_mut().zip(states).enumerate() {
            if moved[index] {
                positions.push(Position {
                    new_state: (state != operation.state).then_some(state),
                    delay: (!self.steps[index].is_parked()).then_some(Duration::ZERO),
                    operation,
                });
            }
        }
        if positions.is_empty() {
            return Ok(());
        }
        operations::save_all(&self.tx, positions, writes).await
    }
}

/// Returns the event that tells how an operation has ended.
fn end_of(operation: &Operation) -> Event {
    let mut data = json!({"operationId": operation.id, "verb": operation.verb, "createdBy": operation.created_by});
    let mut event_type = EventType::OperationSucceeded;
    if let Some(error) = &operation.error {
        event_type = EventType::OperationFailed;
        data["reason"] = json!(error.reason);
        data["message"] = json!(error.message);
    }
    Event::new(event_type, &operation.resource_id, data)
        .in_folder(&operation.organization_id, &operation.folder_id)
}
