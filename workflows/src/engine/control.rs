//! What a caller can do to an operation that is under way: wait for it, cancel it, or hurry it.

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
        journal::{self, Ending, Entry},
    },
};

use super::{Engine, LOOK_AGAIN};
use crate::engine::signals::Topic;

impl Engine {
    /// Returns the operation when it is done, at the time-out, or when this server stops. `admit` may refuse it first.
    pub async fn wait(
        &self,
        id: &OperationId,
        timeout: Duration,
        admit: impl Fn(&Operation) -> Result<(), Refusal>,
    ) -> Result<Operation> {
        let deadline = Instant::now() + timeout;
        let mut listener = self.signals.listen(Topic::done(id));
        loop {
            let operation = match listener.handed_over() {
                Some(done) => done,
                None => found(id, operations::get(self.store.db(), id).await?)?,
            };
            admit(&operation)?;
            let left = deadline.saturating_duration_since(Instant::now());
            if operation.is_done() || left.is_zero() || self.stopping.is_cancelled() {
                return Ok(operation);
            }
            listener.wait(left.min(LOOK_AGAIN)).await;
        }
    }

    /// Starts the rollback. Cancelling what is rolling back, or was cancelled, changes nothing.
    pub async fn cancel(&self, id: &OperationId, by: &Subject) -> Result<Operation> {
        let tx = self.store.begin().await?;
        let mut operation = found(id, operations::lock(&tx, id).await?)?;
        if operation
            .error
            .as_ref()
            .is_some_and(|error| !operation.is_done() || error.reason == Reason::Cancelled)
        {
            return Ok(operation);
        }
        let cancelled = Refusal::new(Reason::Cancelled, format!("{by} cancelled this operation."));
        if !self
            .turn_back(&tx, &mut operation, Ending::Cancelled, cancelled)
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
        let mut operation = found(id, operations::lock(&tx, id).await?)?;
        if operation.is_done() {
            return Err(Refusal::new(
                Reason::TooLate,
                format!("{id} is done. Send the request again instead."),
            )
            .into());
        }
        operations::save(&tx, &mut operation, Some(Duration::ZERO), Writes::default()).await?;
        let concerned = clusters::of_operation(&tx, id).await?;
        for mut head in clusters::lock_many(&tx, concerned.iter().map(|head| &head.id)).await? {
            head.notes.retry_at = None;
            clusters::save(&tx, &head).await?;
        }
        audit::record(&tx, by, Event::on_operation("operation.Retry", &operation)).await?;
        tx.commit().await?;
        concerned
            .iter()
            .for_each(|head| self.signal(Topic::cluster(&head.id)));
        self.hint(operation.hint());
        Ok(operation)
    }

    pub fn can_turn_back(&self, operation: &Operation) -> bool {
        matches!(self.way_back(operation), Ok(Some(_)))
    }

    /// The step that would not happen, and the first of the rollback.
    fn way_back(&self, operation: &Operation) -> Result<Option<(String, &str)>> {
        let plan = self
            .registry
            .plan(&operation.workflow, operation.workflow_version)?;
        let name = operation
            .next_step
            .clone()
            .filter(|_| operation.error.is_none());
        Ok(name.and_then(|name| plan.rollback_from(&name).map(|first| (name, first))))
    }

    /// Ends a locked operation's next step and makes its rollback due. False if there is no way back from there.
    pub(super) async fn turn_back(
        &self,
        tx: &Tx,
        operation: &mut Operation,
        ending: Ending,
        error: Refusal,
    ) -> Result<bool> {
        let Some((name, first)) = self.way_back(operation)? else {
            return Ok(false);
        };
        let entry = journal::record(
            &operation.id,
            &[Entry {
                name,
                state: ending,
                output: None,
            }],
        )?;
        operation.next_step = Some(first.to_owned());
        operation.error = Some(error);
        operation.failures = 0;
        operations::save(tx, operation, Some(Duration::ZERO), entry).await?;
        Ok(true)
    }
}

fn found(id: &OperationId, operation: Option<Operation>) -> Result<Operation> {
    Ok(operation.ok_or_else(|| Refusal::not_found("operation", id.as_str()))?)
}
