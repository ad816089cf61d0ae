//! The path that every change to a tenant's resource takes: idempotency, races and `validateOnly`.

use trunkline_domain::{Faults, Reason, Refusal, resource::Change};
use trunkline_entities::operations::{self, idempotency};
use trunkline_wire::{operation::Operation, query::Mutating};
use trunkline_workflows::accept::Order;

use super::operations::{show, show_rehearsal};
use crate::http::{ApiError, Call, Json, Reply, Result};

impl Call<Mutating> {
    /// `plan` works the change out from what is stored. It runs again if that changes before the order is accepted.
    pub(super) async fn mutate<Plan: Future<Output = Result<(Change, Faults)>>>(
        &self,
        verb: &str,
        body: &[u8],
        plan: impl Fn() -> Plan,
    ) -> Reply<Operation> {
        self.order(verb, body, false, plan).await
    }

    pub(super) async fn order<Plan: Future<Output = Result<(Change, Faults)>>>(
        &self,
        verb: &str,
        body: &[u8],
        needs_other_path: bool,
        plan: impl Fn() -> Plan,
    ) -> Reply<Operation> {
        let key = self
            .idempotency_key(body)?
            .filter(|_| !self.params.validate_only);
        let mut tries = 0;
        loop {
            let attempt = async {
                let (change, faults) = plan().await?;
                let order = Order {
                    caller: &self.caller,
                    verb,
                    change,
                    faults,
                    idempotency_key: key.as_ref(),
                    needs_other_path,
                };
                if self.params.validate_only {
                    let (operation, steps) = self.workflows().orders.dry_run(order).await?;
                    return show_rehearsal(self.store(), operation, steps).await;
                }
                show(self.store(), &self.workflows().orders.submit(order).await?).await
            };
            let error = match attempt.await {
                Ok(operation) => return Ok(Json(operation)),
                Err(ApiError(error)) => error,
            };
            // A repeat fails in some way: its key is taken, or its resource is gone or busy. So only failures look for the key.
            if let Some(first) = self.first_answer(key.as_ref()).await? {
                return Ok(Json(first));
            }
            tries += 1;
            if !error.is_race() || tries == 5 {
                return Err(ApiError(error));
            }
        }
    }

    async fn first_answer(&self, key: Option<&idempotency::Key>) -> Result<Option<Operation>> {
        let Some(key) = key else { return Ok(None) };
        let Some((id, same_request)) = idempotency::find(self.db(), key).await? else {
            return Ok(None);
        };
        if !same_request {
            let description = format!(
                "This key started operation {id} with another request. Use a new key for each request."
            );
            return Err(Refusal::field(
                "Idempotency-Key",
                Reason::IdempotencyKeyReused,
                description,
            )
            .into());
        }
        let Some(operation) = operations::get(self.db(), &id).await? else {
            return Ok(None);
        };
        self.caller.require_on(
            trunkline_domain::access::Permission::View,
            operation.target(),
            "operation",
            id.as_str(),
        )?;
        Ok(Some(show(self.store(), &operation).await?))
    }
}
