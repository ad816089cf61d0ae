//! Accepts a change: one transaction checks it, holds the resource, and stores the operation and its idempotency key.

mod clashes;
pub mod failover;
mod holding;
mod neighbours;
pub mod redundancy;
pub mod rewiring;
mod room;

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Caller,
    id::OperationId,
    resource::{Change, World},
};
use trunkline_entities::{
    Error, Result, Tx,
    accounts::organizations,
    operations::{self, Operation, idempotency, journal::Entry},
    resources::{self, claims},
};

use crate::{catalog, engine::Engine, steps::validate::routing_around};
use clashes::{note_taken_pins, take_claims};
use holding::hold;
use neighbours::{becoming, pin_parents, require_no_escape, require_path_in_service};

pub use holding::require_active;

pub struct Order<'a> {
    pub caller: &'a Caller,
    /// What the caller asked for, such as `Create` or `Move`.
    pub verb: &'a str,
    /// Where the request had a fault, this holds a stand-in, so that the remaining faults can still be found.
    pub change: Change,
    pub faults: Faults,
    pub idempotency_key: Option<&'a idempotency::Key>,
    /// Refuses it unless another connection can carry this one's traffic.
    pub needs_other_path: bool,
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

    /// Stores the order's operation, and has a worker start it.
    pub async fn submit(&self, order: Order<'_>) -> Result<Operation> {
        let tx = self.engine.store.begin().await?;
        let operation = self.accept(&tx, order).await?;
        tx.commit().await?;
        tracing::info!(operation_id = %operation.id, workflow = operation.workflow, "operation accepted");
        self.engine.hint(operation.hint());
        Ok(operation)
    }

    /// Accepts the order and runs its steps as far as the wait for the devices, in a transaction that never commits.
    pub async fn dry_run(&self, order: Order<'_>) -> Result<(Operation, Vec<Entry>)> {
        let tx = self.engine.store.begin().await?;
        let operation = self
            .accept(
                &tx,
                Order {
                    idempotency_key: None,
                    ..order
                },
            )
            .await?;
        let batch = self
            .engine
            .run_steps(tx, operation, usize::MAX)
            .await
            .map_err(|failure| failure.error)?;
        Ok((batch.operation, batch.entries))
    }

    async fn accept(
        &self,
        tx: &Tx,
        Order {
            caller,
            verb,
            change,
            mut faults,
            idempotency_key,
            needs_other_path,
        }: Order<'_>,
    ) -> Result<Operation> {
        let id = OperationId::generate();
        if needs_other_path || room::counted_meter(&change).is_some() {
            // Two connections must not each count on the other, and two orders must not both take the last place.
            organizations::take_turn(tx, &change.resource().organization_id).await?;
        }
        let inventory = self.engine.store.share_inventory(tx).await?;
        if needs_other_path
            && let Some(lack) = redundancy::lack(tx, &inventory, change.resource()).await?
        {
            faults.add(
                "acceptOutage",
                Reason::NoOtherPath,
                format!("{lack} Set this to test anyway."),
            );
        }
        hold(tx, &change, &id).await?;
        let gained = change.gained();
        let mut related = pin_parents(tx, caller, &change, &gained, &mut faults).await?;
        if change.after().is_some() {
            related.extend(routing_around(tx, &change).await?);
            // A neighbour that is changing may end either way, so the change must fit both.
            let becoming = becoming(tx, &related, &change).await?;
            let mut related = resources::by_id(related);
            World {
                inventory: &inventory,
                related: &related,
            }
            .check(&change, &mut faults);
            if !becoming.is_empty() {
                related.extend(becoming);
                World {
                    inventory: &inventory,
                    related: &related,
                }
                .check(&change, &mut faults);
            }
            take_claims(tx, &change.resource().id, &gained, &mut faults).await?;
            note_taken_pins(tx, &change, &mut faults).await?;
            faults.clone().into_result()?;
            require_no_escape(tx, caller, &change).await?;
            require_path_in_service(tx, &inventory, &change, &related).await?;
        }
        faults.into_result()?;
        room::require_room(tx, verb, &change, &gained).await?;
        let references = claims::refer(
            &change.resource().id,
            gained.parents.keys().map(|parent| &parent.id),
        );
        // A repeat that has not clashed with the original yet does so here.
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
