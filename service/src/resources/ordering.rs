//! Submits a change to a resource as an order. This is where idempotency keys, races between
//! requests, `whenBusy` and `validateOnly` are handled.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use trunkline_domain::{Faults, Reason, Refusal, access::Permission, resource::Change};
use trunkline_entities::{
    Error::Refused,
    operations::{self, idempotency},
};
use trunkline_wire::operation::Operation;
use trunkline_workflows::accept::Order;

use crate::{
    Error, OrderContext, Result,
    billing::estimates,
    messages::operations::{show, show_dry_run},
};

/// How many times an order is tried while it keeps clashing with other requests.
const MAX_ATTEMPTS: u32 = 5;
/// An order that waits its turn pauses this much longer after each try, up to `MAX_PAUSE`.
const PAUSE_STEP: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// Orders the change that `plan` works out from what is stored, and returns its operation. `plan`
/// must check the caller's permission. It runs again if the stored data changes before the order is
/// accepted. `body` is the request as it was sent, which the idempotency key is tied to.
pub(crate) async fn submit<Plan: Future<Output = Result<(Change, Faults)>>>(
    context: &OrderContext,
    verb: &str,
    body: &[u8],
    plan: impl Fn() -> Plan,
) -> Result<Operation> {
    submit_risking_outage(context, verb, body, false, plan).await
}

/// Does what `submit` does. With `accepts_outage`, a failover test or a drain goes ahead although it
/// leaves a tenant without a path.
pub(crate) async fn submit_risking_outage<Plan: Future<Output = Result<(Change, Faults)>>>(
    context: &OrderContext,
    verb: &str,
    body: &[u8],
    accepts_outage: bool,
    plan: impl Fn() -> Plan,
) -> Result<Operation> {
    let key = context
        .idempotency_key(body)?
        .filter(|_| !context.validate_only);
    let deadline = Instant::now() + context.patience()?;
    let mut attempts = 0;
    let mut pause = Duration::ZERO;
    loop {
        let attempt = async {
            let (change, faults) = plan().await?;
            let order = Order {
                caller: &context.caller,
                verb,
                change,
                faults,
                idempotency_key: key.as_ref(),
                accepts_outage,
            };
            if context.validate_only {
                let change = order.change.clone();
                let (operation, steps) = context.workflows().orders.dry_run(order).await?;
                return Ok(Operation {
                    cost: estimates::of_change(context, &change).await?,
                    ..show_dry_run(context.store(), operation, steps).await?
                });
            }
            let operation = context.workflows().orders.submit(order).await?;
            show(context.store(), &operation).await
        };
        let error = match attempt.await {
            Ok(operation) => return Ok(operation),
            Err(Error(error)) => error,
        };
        // A repeated request always fails, because its key is taken or its resource is gone or
        // busy. So the key is looked up only after a failure.
        if let Some(original) = original_operation(context, key.as_ref()).await? {
            return Ok(original);
        }
        let is_busy = matches!(&error, Refused(refusal) if refusal.reason == Reason::ResourceBusy);
        if (is_busy || error.is_race()) && Instant::now() < deadline {
            pause = MAX_PAUSE.min(pause + PAUSE_STEP);
            context.release_turn();
            tokio::select! {
                () = sleep_until(deadline.min(Instant::now() + pause)) => continue,
                () = context.engine().stopping.cancelled() => return Err(Error(error)),
            }
        }
        attempts += 1;
        if !error.is_race() || attempts == MAX_ATTEMPTS {
            return Err(Error(error));
        }
    }
}

/// Returns the operation that an earlier request with this idempotency key started, if there is
/// one. Refuses a key that was used for a different request.
async fn original_operation(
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
        Permission::View,
        operation.target(),
        "operation",
        id.as_str(),
    )?;
    Ok(Some(show(context.store(), &operation).await?))
}
