//! Runs an operation's steps until it finishes, parks or fails.
//!
//! The runner locks the operation's row, and only then reads which step is next. So a duplicate or
//! stale delivery finds nothing left to do.

use std::time::{Duration, Instant};

use serde_json::json;
use trunkline_domain::{
    event::{Event, EventType},
    id::OperationId,
};
use trunkline_entities::{
    Error, Result, Tx, Writes, events,
    operations::{
        self, Operation,
        journal::{self, Entry, StepOutcome},
    },
};

use super::{Direction, Engine, Point, Step, signals::Topic, step::AfterStep};

/// Steps that have run in a transaction that has yet to commit.
pub(crate) struct Batch {
    step: Step,
    pub operation: Operation,
    pub entries: Vec<Entry>,
    parked: bool,
}

pub(crate) struct Failure {
    pub error: Error,
    /// Whether the error is known to belong to the transaction's first step, so that no successful
    /// step was rolled back with it.
    is_first_step: bool,
}

impl Engine {
    /// Runs all of the operation's steps that are ready. It does nothing if the operation is not
    /// due.
    #[tracing::instrument(name = "operation", skip_all, fields(operation_id = %id))]
    pub async fn run(&self, id: &OperationId) -> Result<()> {
        let mut max_steps = self.settings.steps_per_commit;
        loop {
            let tx = self.store.begin().await?;
            let Some(operation) = operations::lock_if_due(&tx, id).await? else {
                return Ok(());
            };
            // If this release does not know the workflow, leave the operation untouched for a newer
            // server.
            self.registry
                .get(&operation.workflow, operation.workflow_version)?;
            let has_more_steps = match self.run_steps(tx, operation.clone(), max_steps).await {
                Ok(batch) => self.commit(batch).await?,
                Err(Failure {
                    error,
                    is_first_step: true,
                }) => self.record_failure(&operation, error).await?,
                Err(Failure {
                    is_first_step: false,
                    ..
                }) => {
                    // The successful steps were rolled back with the failed one. Run them again
                    // with a commit after each, so that they stay done.
                    max_steps = 1;
                    true
                }
            };
            if !has_more_steps {
                return Ok(());
            }
        }
    }

    /// Runs up to `max_steps` steps in `tx` and records them, but does not commit.
    pub(crate) async fn run_steps(
        &self,
        tx: Tx,
        operation: Operation,
        max_steps: usize,
    ) -> Result<Batch, Failure> {
        let step = Step {
            tx,
            store: self.store.clone(),
            operation: operation.id.clone(),
            direction: Direction::of(&operation),
            versions: None,
            queued_writes: Writes::default(),
            after: AfterStep::Continue,
            output: None,
            signals: Vec::new(),
        };
        let mut batch = Batch {
            step,
            operation,
            entries: Vec::new(),
            parked: false,
        };
        self.run_batch(&mut batch, max_steps)
            .await
            .map_err(|error| Failure {
                error,
                is_first_step: batch.entries.is_empty(),
            })?;
        batch.record().await.map_err(|error| Failure {
            error,
            is_first_step: batch.entries.len() <= 1,
        })?;
        Ok(batch)
    }

    /// Runs steps until the workflow ends, a step parks or asks for a commit, or the batch is full.
    async fn run_batch(&self, batch: &mut Batch, max_steps: usize) -> Result<()> {
        let Batch {
            step,
            operation,
            entries,
            parked,
        } = batch;
        let definition = self
            .registry
            .get(&operation.workflow, operation.workflow_version)?;
        let mut run = definition.resume(&operation.state)?;
        while let Some(name) = operation.next_step.clone() {
            std::mem::take(&mut step.queued_writes)
                .run(&step.tx)
                .await?;
            let started = Instant::now();
            self.probe(Point::BeforeEffect, &operation.id, step.direction, &name)
                .await?;
            run.step(&name, step)?.await?;
            if matches!(step.after, AfterStep::Park | AfterStep::CommitAndPark) {
                *parked = true;
                break;
            }
            self.probe(Point::AfterEffect, &operation.id, step.direction, &name)
                .await?;
            metrics::histogram!("trunkline_step_seconds", "step" => name.clone())
                .record(started.elapsed());
            operation.next_step = definition
                .plan()
                .steps_from(step.direction, &name)
                .get(1)
                .map(|next| (*next).to_owned());
            operation.failures = 0;
            entries.push(Entry {
                name,
                state: StepOutcome::Done,
                output: step.output.take(),
            });
            if step.after == AfterStep::Commit || entries.len() >= max_steps {
                break;
            }
        }
        operation.state = run.state()?;
        Ok(())
    }

    /// Commits the batch and sends its signals. Returns whether more steps are ready.
    async fn commit(&self, batch: Batch) -> Result<bool> {
        if batch.is_still_parked() {
            return Ok(false);
        }
        let Batch {
            step,
            operation,
            entries,
            parked,
        } = batch;
        step.tx.commit().await?;
        if let Some(last) = entries.last() {
            self.probe(
                Point::AfterCommit,
                &operation.id,
                step.direction,
                &last.name,
            )
            .await?;
        }
        for topic in step.signals {
            self.signal(topic);
        }
        if operation.is_done() {
            let outcome = match &operation.error {
                None => "succeeded",
                Some(error) if error.reason == trunkline_domain::Reason::Cancelled => "cancelled",
                Some(_) => "failed",
            };
            tracing::info!(workflow = operation.workflow, outcome, "operation done");
            metrics::counter!("trunkline_operations_total", "kind" => operation.workflow.clone(), "outcome" => outcome)
                .increment(1);
            self.outbox.broadcast(Topic::done(&operation.id));
            self.signals.wake_with_result(operation);
            return Ok(false);
        }
        Ok(!parked)
    }

    /// Records a failed step, and either starts the rollback or schedules a retry. Returns whether
    /// a rollback is ready to run.
    ///
    /// The failed step's transaction is gone. So this locks the operation again, and acts only if
    /// no other worker has moved it meanwhile.
    async fn record_failure(&self, failed: &Operation, error: Error) -> Result<bool> {
        let tx = self.store.begin().await?;
        let position = |operation: &Operation| {
            (
                operation.next_step.clone(),
                Direction::of(operation),
                operation.failures,
            )
        };
        let unmoved = operations::lock(&tx, &failed.id)
            .await?
            .filter(|current| position(current) == position(failed));
        let Some(mut operation) = unmoved else {
            return Ok(false);
        };
        let name = operation.next_step.clone().unwrap_or_default();
        journal::record_failure(&tx, &operation.id, &name, &error.to_string()).await?;
        metrics::counter!("trunkline_step_failures_total", "step" => name.clone()).increment(1);

        if let Error::Refused(refusal) = &error
            && self
                .start_rollback(&tx, &mut operation, StepOutcome::Failed, refusal.clone())
                .await?
        {
            tracing::info!(step = name, reason = %refusal.reason, "step refused; rolling back");
            tx.commit().await?;
            return Ok(true);
        }
        let delay = self.settings.backoff(operation.failures.unsigned_abs());
        tracing::warn!(step = name, %error, ?delay, "step failed; it will be retried");
        operation.failures += 1;
        operations::save(&tx, &mut operation, Some(delay), Writes::default()).await?;
        tx.commit().await?;
        self.outbox.send_after(operation.hint(), delay);
        Ok(false)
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

impl Batch {
    /// Whether a parked operation was woken only to park again, which leaves nothing to store.
    fn is_still_parked(&self) -> bool {
        self.entries.is_empty()
            && self.operation.due_at.is_none()
            && self.step.after != AfterStep::CommitAndPark
    }

    /// Writes the journal rows and the operation's new position.
    async fn record(&mut self) -> Result<()> {
        if self.is_still_parked() {
            return Ok(());
        }
        let ending = self.operation.is_done().then(|| end_of(&self.operation));
        let writes = std::mem::take(&mut self.step.queued_writes)
            .and(journal::record(&self.operation.id, &self.entries)?)
            .and(events::record(ending.as_slice())?);
        let due_in = (!self.parked).then_some(Duration::ZERO);
        operations::save(&self.step.tx, &mut self.operation, due_in, writes).await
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
