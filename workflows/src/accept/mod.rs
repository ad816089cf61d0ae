//! Accepts orders. One transaction checks the change, holds its resources, and stores the operation
//! and its idempotency key.

mod clashes;
pub mod failover;
mod holding;
mod neighbours;
pub mod outages;
mod peerings;
mod quotas;
pub mod redundancy;
pub mod rewiring;

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Caller,
    id::OperationId,
    resource::{Change, RuleContext},
};
use trunkline_entities::{
    Error, Result, Tx,
    accounts::organizations,
    operations::{self, Operation, idempotency, journal::Entry},
    resources::{self, claims},
};

use crate::{catalog, engine::Engine, steps::validate::routing_instance_and_members};
use clashes::{check_pinned_values, take_claims};
use holding::hold;
use neighbours::{
    as_if_succeeded, lock_parents, require_not_leaving_suspended_trunk, require_usable_path,
};

pub use holding::require_active;

/// A caller's request to change a resource.
pub struct Order<'a> {
    pub caller: &'a Caller,
    /// What the caller asked for, such as `Create` or `Move`.
    pub verb: &'a str,
    /// The requested change. Each faulty field of the request has a placeholder here, so that the
    /// remaining faults can still be found.
    pub change: Change,
    /// The faults that parsing found. They are reported together with those found here.
    pub faults: Faults,
    pub idempotency_key: Option<&'a idempotency::Key>,
    /// Lets a failover test or a drain go ahead although it leaves a tenant without a path.
    pub accepts_outage: bool,
}

/// Turns orders into stored operations.
#[derive(Clone)]
pub struct Orders {
    engine: Engine,
}

impl Orders {
    pub fn new(engine: Engine) -> Self {
        Self { engine }
    }

    /// Stores the order's operation, and asks a worker to start it.
    pub async fn submit(&self, order: Order<'_>) -> Result<Operation> {
        let tx = self.engine.store.begin().await?;
        let operation = self.accept(&tx, order).await?;
        tx.commit().await?;
        tracing::info!(operation_id = %operation.id, workflow = operation.workflow, "operation accepted");
        self.engine.hint(operation.hint());
        Ok(operation)
    }

    /// Accepts the order and runs its steps up to the wait for the devices, in a transaction that
    /// never commits. Returns the operation and the journal entries of those steps.
    pub async fn dry_run(&self, order: Order<'_>) -> Result<(Operation, Vec<Entry>)> {
        let tx = self.engine.store.begin().await?;
        let order = Order {
            idempotency_key: None,
            ..order
        };
        let operation = self.accept(&tx, order).await?;
        let mut stretch = self
            .engine
            .run_steps(tx, vec![operation], usize::MAX)
            .await
            .map_err(|failure| failure.error)?;
        Ok((stretch.operations.remove(0), stretch.entries.remove(0)))
    }

    /// Checks the order, holds its resources and inserts its operation, all in `tx`.
    async fn accept(&self, tx: &Tx, order: Order<'_>) -> Result<Operation> {
        let Order {
            caller,
            verb,
            mut change,
            mut faults,
            idempotency_key,
            accepts_outage,
        } = order;
        let id = OperationId::generate();
        let takes_a_path_away = outages::takes_a_path_away(&change);
        let needs_peering = peerings::is_missing(&change);
        if takes_a_path_away || needs_peering || quotas::counted_meter(&change).is_some() {
            // Accept such orders one at a time in each organization. Otherwise two orders could each
            // rely on the path that the other takes away, or take the same peering or the last of a
            // quota.
            organizations::take_advisory_lock(tx, &change.resource().organization_id).await?;
        }
        let inventory = self.engine.store.share_inventory(tx).await?;
        if needs_peering {
            peerings::allot(tx, &mut change).await?;
        }
        if takes_a_path_away && !accepts_outage {
            outages::check(tx, &inventory, verb, &change, &mut faults).await?;
        }
        hold(tx, &change, &id).await?;
        let gained = change.gained();
        let mut related = lock_parents(tx, caller, &change, &gained, &mut faults).await?;
        if change.after().is_some() {
            related.extend(routing_instance_and_members(tx, &change).await?);
            // An operation on a related resource may yet succeed or roll back, so the change must
            // be valid with both outcomes.
            let pending = as_if_succeeded(tx, &related, &change).await?;
            let mut related = resources::by_id(related);
            RuleContext {
                inventory: &inventory,
                related: &related,
            }
            .check(&change, &mut faults);
            if !pending.is_empty() {
                related.extend(pending);
                RuleContext {
                    inventory: &inventory,
                    related: &related,
                }
                .check(&change, &mut faults);
            }
            take_claims(tx, &change, &gained, &mut faults).await?;
            check_pinned_values(tx, &change, &mut faults).await?;
            faults.clone().into_result()?;
            require_not_leaving_suspended_trunk(tx, caller, &change).await?;
            require_usable_path(tx, &inventory, &change, &related).await?;
        }
        faults.into_result()?;
        quotas::require_within_quotas(tx, verb, &change, &gained).await?;
        if takes_a_path_away {
            outages::record_readings(tx, &inventory, &change, &id).await?;
        }
        let references = claims::refer(
            &change.resource().id,
            gained.parents.keys().map(|parent| &parent.id),
        );
        // If this request repeats an earlier one, storing its idempotency key fails. The API then
        // returns the first request's operation.
        let key = idempotency_key
            .map(|key| idempotency::store(key, &id))
            .unwrap_or_default();

        let plan = self
            .engine
            .registry
            .newest(&catalog::workflow_for(&change))?;
        let resource = change.resource();
        let now = trunkline_domain::now();
        let operation = Operation {
            id,
            workflow: plan.name.to_owned(),
            workflow_version: plan.version,
            verb: verb.to_owned(),
            organization_id: resource.organization_id.clone(),
            folder_id: resource.folder_id.clone(),
            resource_id: resource.id.clone(),
            created_by: caller.subject.clone(),
            created_at: now,
            modified_at: now,
            state: serde_json::to_value(&change)?,
            next_step: plan.forward.first().map(|step| step.name.clone()),
            error: None,
            failures: 0,
            due_at: Some(now),
        };
        operations::insert(tx, &operation, references.and(key)).await?;
        Ok(operation)
    }
}

fn changed_meanwhile() -> Error {
    Refusal::new(
        Reason::ConcurrentChange,
        "Another request changed this at the same moment. Try again.",
    )
    .into()
}
