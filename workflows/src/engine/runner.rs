//! Moves an operation as far as it can go. All of it happens under the operation's row lock, from the position that is
//! read under that lock, so a duplicate or stale delivery finds nothing left to do.

use std::time::{Duration, Instant};

use trunkline_domain::id::OperationId;
use trunkline_entities::{
    Error, Result, Tx, Writes,
    operations::{
        self, Operation,
        journal::{self, Ending, Entry},
    },
};

use super::{Direction, Engine, Point, Step, step::Then};
use crate::engine::signals::Topic;

/// Steps that have run in a transaction that has yet to commit.
pub(crate) struct Batch {
    step: Step,
    pub operation: Operation,
    pub entries: Vec<Entry>,
    parked: bool,
}

pub(crate) struct Failure {
    pub error: Error,
    /// Whether it was the first step of its transaction.
    alone: bool,
}

impl Engine {
    /// Handles one delivery.
    #[tracing::instrument(name = "operation", skip_all, fields(operation_id = %id))]
    pub async fn run(&self, id: &OperationId) -> Result<()> {
        let mut most = self.settings.steps_per_commit;
        loop {
            let tx = self.store.begin().await?;
            let Some(operation) = operations::lock_if_due(&tx, id).await? else {
                return Ok(());
            };
            // Left as it is for a newer server, if this one does not know the workflow.
            self.registry
                .get(&operation.workflow, operation.workflow_version)?;
            let more = match self.run_steps(tx, operation.clone(), most).await {
                Ok(batch) => self.commit(batch).await?,
                Err(Failure { error, alone: true }) => {
                    self.record_failure(&operation, error).await?
                }
                Err(Failure { alone: false, .. }) => {
                    // The good steps were rolled back with the bad one. One at a time, they will stay.
                    most = 1;
                    true
                }
            };
            if !more {
                return Ok(());
            }
        }
    }

    pub(crate) async fn run_steps(
        &self,
        tx: Tx,
        operation: Operation,
        most: usize,
    ) -> Result<Batch, Failure> {
        let step = Step {
            tx,
            store: self.store.clone(),
            operation: operation.id.clone(),
            direction: direction(&operation),
            versions: None,
            unsent: Writes::default(),
            then: Then::GoOn,
            output: None,
            signals: Vec::new(),
        };
        let mut batch = Batch {
            step,
            operation,
            entries: Vec::new(),
            parked: false,
        };
        self.fill(&mut batch, most).await.map_err(|error| Failure {
            error,
            alone: batch.entries.is_empty(),
        })?;
        batch.record().await.map_err(|error| Failure {
            error,
            alone: batch.entries.len() <= 1,
        })?;
        Ok(batch)
    }

    async fn fill(
        &self,
        Batch {
            step,
            operation,
            entries,
            parked,
        }: &mut Batch,
        most: usize,
    ) -> Result<()> {
        let definition = self
            .registry
            .get(&operation.workflow, operation.workflow_version)?;
        let mut run = definition.resume(&operation.state)?;
        while let Some(name) = operation.next_step.clone() {
            std::mem::take(&mut step.unsent).run(&step.tx).await?;
            let started = Instant::now();
            self.probe(Point::BeforeEffect, &operation.id, step.direction, &name)
                .await?;
            run.step(&name, step)?.await?;
            if matches!(step.then, Then::Park | Then::CommitAndPark) {
                *parked = true;
                break;
            }
            self.probe(Point::AfterEffect, &operation.id, step.direction, &name)
                .await?;
            metrics::histogram!("trunkline_step_seconds", "step" => name.clone())
                .record(started.elapsed());
            operation.next_step = definition
                .plan()
                .from(step.direction, &name)
                .get(1)
                .map(|next| (*next).to_owned());
            operation.failures = 0;
            entries.push(Entry {
                name,
                state: Ending::Done,
                output: step.output.take(),
            });
            if step.then == Then::Commit || entries.len() >= most {
                break;
            }
        }
        operation.state = run.state()?;
        Ok(())
    }

    /// Returns whether more steps are ready.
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
        step.signals
            .into_iter()
            .for_each(|topic| self.signal(topic));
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
            self.signals.hand_over(operation);
            return Ok(false);
        }
        Ok(!parked)
    }

    /// The failed step's transaction is gone, so this takes the lock again and acts only if nothing moved meanwhile.
    async fn record_failure(&self, failed: &Operation, error: Error) -> Result<bool> {
        let tx = self.store.begin().await?;
        let position = |operation: &Operation| {
            (
                operation.next_step.clone(),
                direction(operation),
                operation.failures,
            )
        };
        let unmoved = operations::lock(&tx, &failed.id)
            .await?
            .filter(|now| position(now) == position(failed));
        let Some(mut operation) = unmoved else {
            return Ok(false);
        };
        let name = operation.next_step.clone().unwrap_or_default();
        journal::record_failure(&tx, &operation.id, &name, &error.to_string()).await?;
        metrics::counter!("trunkline_step_failures_total", "step" => name.clone()).increment(1);

        if let Error::Refused(refusal) = &error
            && self
                .turn_back(&tx, &mut operation, Ending::Failed, refusal.clone())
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
    fn is_still_parked(&self) -> bool {
        self.entries.is_empty()
            && self.operation.due_at.is_none()
            && self.step.then != Then::CommitAndPark
    }

    async fn record(&mut self) -> Result<()> {
        if self.is_still_parked() {
            return Ok(());
        }
        let writes = std::mem::take(&mut self.step.unsent)
            .and(journal::record(&self.operation.id, &self.entries)?);
        operations::save(
            &self.step.tx,
            &mut self.operation,
            (!self.parked).then_some(Duration::ZERO),
            writes,
        )
        .await
    }
}

pub fn direction(operation: &Operation) -> Direction {
    if operation.error.is_some() {
        Direction::Backward
    } else {
        Direction::Forward
    }
}
