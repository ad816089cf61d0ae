//! What a caller can do with an unfinished operation: wait for it, cancel it, or retry it at once.

use std::time::Duration;

use tokio::time::Instant;
use trunkline_domain::{
    Reason, Refusal,
    id::{OperationId, Subject},
};
use trunkline_entities::{
    Result, Tx, Writes,
    accounts::audit::{self, Event},
    clusters,
    operations::{
        self, Operation,
        journal::{self, Entry, StepOutcome},
    },
};

use super::{Engine, RECHECK_INTERVAL, signals::Topic};

impl Engine {
    /// Returns the operation when it is done, when `timeout` has passed, or when this server stops.
    /// `authorize` sees the operation first, and may refuse to show it.
    pub async fn wait(
        &self,
        id: &OperationId,
        timeout: Duration,
        authorize: impl Fn(&Operation) -> Result<(), Refusal>,
    ) -> Result<Operation> {
        let deadline = Instant::now() + timeout;
        let mut listener = self.signals.listen(Topic::done(id));
        loop {
            let operation = match listener.finished_operation() {
                Some(done) => done,
                None => require_found(id, operations::get(self.store.db(), id).await?)?,
            };
            authorize(&operation)?;
            let time_left = deadline.saturating_duration_since(Instant::now());
            if operation.is_done() || time_left.is_zero() || self.stopping.is_cancelled() {
                return Ok(operation);
            }
            listener.wait(time_left.min(RECHECK_INTERVAL)).await;
        }
    }

    /// Starts the operation's rollback. If the operation is already rolling back or was cancelled,
    /// this changes nothing.
    pub async fn cancel(&self, id: &OperationId, by: &Subject) -> Result<Operation> {
        let tx = self.store.begin().await?;
        let mut operation = require_found(id, operations::lock(&tx, id).await?)?;
        let is_already_ending = operation
            .error
            .as_ref()
            .is_some_and(|error| !operation.is_done() || error.reason == Reason::Cancelled);
        if is_already_ending {
            return Ok(operation);
        }
        let cancelled = Refusal::new(Reason::Cancelled, format!("{by} cancelled this operation."));
        if !self
            .start_rollback(&tx, &mut operation, StepOutcome::Cancelled, cancelled)
            .await?
        {
            let message = match operation.error {
                Some(_) => format!("{id} has already failed and changed nothing."),
                None => format!(
                    "{id} has taken effect, so it cannot be cancelled. Make the opposite change instead."
                ),
            };
            return Err(Refusal::new(Reason::TooLate, message).into());
        }
        audit::record(&tx, by, Event::on_operation("operation.Cancel", &operation)).await?;
        tx.commit().await?;
        self.hint(operation.hint());
        Ok(operation)
    }

    /// Ends the back-off of the operation and of the clusters that it waits for.
    pub async fn retry(&self, id: &OperationId, by: &Subject) -> Result<Operation> {
        let tx = self.store.begin().await?;
        let mut operation = require_found(id, operations::lock(&tx, id).await?)?;
        if operation.is_done() {
            return Err(Refusal::new(
                Reason::TooLate,
                format!("{id} is done. Send the request again instead."),
            )
            .into());
        }
        operations::save(&tx, &mut operation, Duration::ZERO, Writes::default()).await?;
        let affected_clusters = clusters::of_operation(&tx, id).await?;
        for mut cluster in
            clusters::lock_many(&tx, affected_clusters.iter().map(|cluster| &cluster.id)).await?
        {
            cluster.notes.retry_at = None;
            clusters::save(&tx, &cluster).await?;
        }
        audit::record(&tx, by, Event::on_operation("operation.Retry", &operation)).await?;
        tx.commit().await?;
        for cluster in &affected_clusters {
            self.signal(Topic::cluster(&cluster.id));
        }
        self.hint(operation.hint());
        Ok(operation)
    }

    /// Whether the operation is going forward and has not passed its point of no return.
    pub fn can_roll_back(&self, operation: &Operation) -> bool {
        matches!(self.rollback_point(operation), Ok(Some(_)))
    }

    /// Returns the operation's next step, and the rollback step that would run in its place.
    /// Returns `None` if the operation is done, is rolling back, or has passed its point of no
    /// return.
    fn rollback_point(&self, operation: &Operation) -> Result<Option<(String, &str)>> {
        let plan = self
            .registry
            .plan(&operation.workflow, operation.workflow_version)?;
        let name = operation
            .next_step
            .clone()
            .filter(|_| operation.error.is_none());
        Ok(name.and_then(|name| {
            plan.rollback_from(&name)
                .map(|first_rollback_step| (name, first_rollback_step))
        }))
    }

    /// Records the next step as failed or cancelled, and makes the rollback due. The caller holds
    /// the operation's lock. Returns false, and changes nothing, if no rollback can start.
    pub(super) async fn start_rollback(
        &self,
        tx: &Tx,
        operation: &mut Operation,
        ending: StepOutcome,
        error: Refusal,
    ) -> Result<bool> {
        let Some((name, first_rollback_step)) = self.rollback_point(operation)? else {
            return Ok(false);
        };
        let entry = Entry {
            name,
            state: ending,
            output: None,
        };
        let entry = journal::record([(&operation.id, &entry)])?;
        operation.next_step = Some(first_rollback_step.to_owned());
        operation.error = Some(error);
        operation.failures = 0;
        operations::save(tx, operation, Duration::ZERO, entry).await?;
        Ok(true)
    }
}

fn require_found(id: &OperationId, operation: Option<Operation>) -> Result<Operation> {
    Ok(operation.ok_or_else(|| Refusal::not_found("operation", id.as_str()))?)
}
