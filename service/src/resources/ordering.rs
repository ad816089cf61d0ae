//! The path that every change to a tenant's resource takes: idempotency, races and `validateOnly`.

use trunkline_domain::{Faults, Reason, Refusal, resource::Change};
use trunkline_entities::operations::{self, idempotency};
use trunkline_wire::operation::Operation;
use trunkline_workflows::accept::Order;

use crate::{
    Error, OrderContext, Result,
    messages::operations::{show, show_rehearsal},
};

/// `plan` works the change out from what is stored. It runs again if that changes before the order is accepted.
pub(crate) async fn mutate<Plan: Future<Output = Result<(Change, Faults)>>>(
    context: &OrderContext,
    verb: &str,
    body: &[u8],
    plan: impl Fn() -> Plan,
) -> Result<Operation> {
    order(context, verb, body, false, plan).await
}

pub(crate) async fn order<Plan: Future<Output = Result<(Change, Faults)>>>(
    context: &OrderContext,
    verb: &str,
    body: &[u8],
    needs_other_path: bool,
    plan: impl Fn() -> Plan,
) -> Result<Operation> {
    let key = context
        .idempotency_key(body)?
        .filter(|_| !context.validate_only);
    let mut tries = 0;
    loop {
        let attempt = async {
            let (change, faults) = plan().await?;
            let order = Order {
                caller: &context.caller,
                verb,
                change,
                faults,
                idempotency_key: key.as_ref(),
                needs_other_path,
            };
            if context.validate_only {
                let (operation, steps) = context.workflows().orders.dry_run(order).await?;
                return show_rehearsal(context.store(), operation, steps).await;
            }
            show(
                context.store(),
                &context.workflows().orders.submit(order).await?,
            )
            .await
        };
        let error = match attempt.await {
            Ok(operation) => return Ok(operation),
            Err(Error(error)) => error,
        };
        // A repeat fails in some way: its key is taken, or its resource is gone or busy. So only failures look for the key.
        if let Some(first) = first_answer(context, key.as_ref()).await? {
            return Ok(first);
        }
        tries += 1;
        if !error.is_race() || tries == 5 {
            return Err(Error(error));
        }
    }
}

async fn first_answer(
    context: &OrderContext,
    key: Option<&idempotency::Key>,
) -> Result<Option<Operation>> {
    let Some(key) = key else { return Ok(None) };
    let Some((id, same_request)) = idempotency::find(context.db(), key).await? else {
        return Ok(None);
    };
    if !same_request {
        let description = format!(
            "This key started operation {id} with another request. Use a new key for each request."
        );
        return Err(
            Refusal::field("Idempotency-Key", Reason::IdempotencyKeyReused, description).into(),
        );
    }
    let Some(operation) = operations::get(context.db(), &id).await? else {
        return Ok(None);
    };
    context.caller.require_on(
        trunkline_domain::access::Permission::View,
        operation.target(),
        "operation",
        id.as_str(),
    )?;
    Ok(Some(show(context.store(), &operation).await?))
}
