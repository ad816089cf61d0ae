//! Runs operations until each finishes, parks or fails.
//!
//! The runner locks an operation's row, and only then reads which step is next. So a duplicate or
//! stale delivery finds nothing left to do.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use trunkline_domain::{id::OperationId, listed};
use trunkline_entities::{
    Error, Result, Tx, Writes,
    operations::{
        self, Operation,
        journal::{self, StepOutcome},
    },
};

use super::{Direction, Engine};

/// A batch of this size takes some tens of milliseconds, for which it holds its clusters.
const MAX_BATCH: usize = 32;

/// Operations that are locked in one transaction, and are all due for the same step.
pub struct Claim {
    tx: Tx,
    pub operations: Vec<Operation>,
    /// Whether others of their kind could have joined.
    pub allows_batch: bool,
}

impl Engine {
    /// Runs all of the operation's steps that are ready. It does nothing if the operation is not
    /// due.
    pub async fn run(&self, id: &OperationId) -> Result<()> {
        match self.claim(id, &[]).await? {
            Some(claim) => self.run_alone(claim).await,
            None => Ok(()),
        }
    }

    /// Locks the operation if it is due, and those of the `waiting` ones that can run in a batch
    /// with it.
    pub async fn claim(&self, id: &OperationId, waiting: &[OperationId]) -> Result<Option<Claim>> {
        let tx = self.store.begin_with_kept_plans().await?;
        let Some(first) = operations::lock_if_due(&tx, id).await? else {
            return Ok(None);
        };
        // If this release does not know the workflow, leave the operation untouched for a newer
        // server.
        let plan = self
            .registry
            .plan(&first.workflow, first.workflow_version)?;
        let allows_batch = plan.runs_in_batches && first.error.is_none() && first.failures == 0;
        let mut operations = Vec::new();
        if allows_batch && !waiting.is_empty() {
            operations = operations::lock_peers(&tx, &first, waiting, MAX_BATCH - 1).await?;
        }
        operations.push(first);
        // Versions and VLANs are handed out in this order.
        operations.sort_by_key(|operation| operation.created_at);
        Ok(Some(Claim {
            tx,
            operations,
            allows_batch,
        }))
    }

    /// Runs the claimed operations. Returns those that the caller must now run one at a time, which
    /// are all of them if their batch has failed.
    pub async fn run_claim(&self, claim: Claim) -> Result<Vec<OperationId>> {
        if claim.operations.len() == 1 {
            return self.run_alone(claim).await.map(|()| Vec::new());
        }
        let all = Vec::from_iter(claim.operations.iter().map(|it| it.id.clone()));
        let batch = async {
            let max_steps = self.settings.steps_per_commit;
            let stretch = self.run_steps(claim.tx, claim.operations, max_steps).await;
            self.commit(stretch.map_err(|failure| failure.error)?).await
        };
        // An operation that panics would otherwise stop every batch that it joins.
        let (outcome, left) = match AssertUnwindSafe(batch).catch_unwind().await {
            Ok(Ok(ready)) => ("committed", ready),
            Ok(Err(Error::Refused(_))) | Err(_) => ("split", all),
            Ok(Err(error)) => {
                tracing::info!(%error, operations = listed(&all), "a batch failed; its operations run alone");
                ("split", all)
            }
        };
        metrics::counter!("trunkline_batches_total", "outcome" => outcome).increment(1);
        Ok(left)
    }

    #[tracing::instrument(name = "operation", skip_all, fields(operation_id = %claim.operations[0].id))]
    async fn run_alone(&self, mut claim: Claim) -> Result<()> {
        let mut max_steps = self.settings.steps_per_commit;
        loop {
            let operation = claim.operations[0].clone();
            let has_more_steps = match self.run_steps(claim.tx, claim.operations, max_steps).await {
                Ok(stretch) => !self.commit(stretch).await?.is_empty(),
                Err(failure) if failure.is_first_step => {
                    self.record_failure(&operation, failure.error).await?
                }
                Err(_) => {
                    // The successful steps were rolled back with the failed one. Run them again
                    // with a commit after each, so that they stay done.
                    max_steps = 1;
                    true
                }
            };
            if !has_more_steps {
                return Ok(());
            }
            match self.claim(&operation.id, &[]).await? {
                Some(next) => claim = next,
                None => return Ok(()),
            }
        }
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
        operations::save(&tx, &mut operation, delay, Writes::default()).await?;
        tx.commit().await?;
        self.outbox.send_after(operation.hint(), delay);
        Ok(false)
    }
}
