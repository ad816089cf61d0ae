//! A simulated customer, which orders one change after another and knows how each must end.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, bail, ensure};
use futures::future::join_all;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{sleep, timeout};
use trunkline_client::Client;
use trunkline_domain::{
    Reason,
    access::{Grant, Role, Scope},
};
use trunkline_entities::accounts::{enrol, folders};
use trunkline_wire::operation::Operation;

use super::{
    STUCK_TIMEOUT,
    ledger::{Change, Ledger},
};
use crate::{Zones, network::lift_quotas, path};

/// The reasons for which an order may fail while a device is set aside. The device's ports are not
/// offered then, and its VLAN tags stay in Limbo.
const DEAD_DEVICE_REASONS: [Reason; 3] = [
    Reason::DeviceOutOfService,
    Reason::NoFreePort,
    Reason::VlanTaken,
];

/// The settings and counters that all customers of a run share.
#[derive(Default)]
pub struct Workload {
    /// Whether the customers cancel some changes, and order some that the devices refuse.
    pub provokes_failures: bool,
    pub finished: Cell<usize>,
    /// Once this is set, each customer finishes its current change and stops.
    pub is_stopping: Cell<bool>,
    pub refusals: Cell<usize>,
    /// Counts the starts and the ends of the periods in which a device may be set aside. The count
    /// is odd during such a period.
    pub device_fault_count: Cell<usize>,
}

pub struct Customer {
    pub ledger: Ledger,
    pub receipts: Vec<Receipt>,
    name: String,
    /// Two sets of clients for the same callers. Each set tries a different zone first.
    clients: [Callers; 2],
    rng: StdRng,
}

/// An operation that the API accepted, and how the customer saw it end.
pub struct Receipt {
    pub key: String,
    pub operation: String,
    pub description: String,
    pub failure: Option<Reason>,
}

struct Callers {
    editor: Client,
    support: Client,
}

impl Workload {
    pub fn set_device_fault(&self, is_on: bool) {
        let count = self.device_fault_count.get();
        self.device_fault_count
            .set(count + usize::from(is_on != (count % 2 == 1)));
    }

    /// Whether a device may have been set aside at any time since `device_fault_count` had the
    /// value `since`.
    fn had_device_fault(&self, since: usize) -> bool {
        since % 2 == 1 || self.device_fault_count.get() != since
    }

    /// Waits until the customers have finished this many operations in all.
    pub async fn reaches(&self, operations: usize) -> anyhow::Result<()> {
        let reached = async {
            while self.finished.get() < operations {
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(STUCK_TIMEOUT, reached)
            .await
            .context("operations have stopped finishing")
    }
}

impl Customer {
    /// Creates `count` customers, spread over both tenants and all zones.
    pub async fn create_many(
        zones: &Zones,
        count: usize,
        rng: &mut StdRng,
    ) -> anyhow::Result<Vec<Self>> {
        lift_quotas(zones).await;
        let store = zones.database.open(1).await;
        let mut tenants = Vec::new();
        let tx = store.begin().await?;
        for (index, tenant) in zones.accounts.tenants.iter().enumerate() {
            let spare = folders::create(&tx, &tenant.organization_id, &"spare".parse()?)
                .await?
                .id;
            let editor = Grant {
                role: Role::Editor,
                scope: Scope::Organization(tenant.organization_id.clone()),
            };
            let token = enrol(&tx, &format!("editor-{index}").parse()?, &[editor], None).await?;
            tenants.push((token, [tenant.folder_id.to_string(), spare.to_string()]));
        }
        tx.commit().await?;
        store.close().await;

        let customer = |index: usize| {
            let (token, folders) = &tenants[index % 2];
            let callers = |zone: usize| {
                // With this short timeout a client gives up on a server early, and sends the same
                // idempotency key to another server while the first may still act on it.
                let support = zones
                    .preferring_server(zone % zones.servers.len())
                    .support
                    .with_timeouts(Duration::from_secs(3), STUCK_TIMEOUT);
                Callers {
                    editor: support.with_token(token),
                    support,
                }
            };
            Self {
                ledger: Ledger {
                    folders: folders.clone(),
                    entries: Vec::new(),
                },
                receipts: Vec::new(),
                name: format!("customer-{index}"),
                clients: [callers(index), callers(index + 1)],
                rng: StdRng::seed_from_u64(rng.random()),
            }
        };
        Ok((0..count).map(customer).collect())
    }

    pub async fn work(&mut self, workload: &Workload) -> anyhow::Result<()> {
        while !workload.is_stopping.get() {
            let use_refused_asn = workload.provokes_failures && self.rng.random_bool(0.05);
            let change = self.ledger.random_change(&mut self.rng, use_refused_asn);
            let key = format!(
                "{}-{}-{}",
                self.name,
                self.receipts.len(),
                workload.refusals.get()
            );
            let outcome = timeout(STUCK_TIMEOUT, self.order(&change, &key, workload))
                .await
                .context("it never ended");
            let Some(operation) = outcome
                .flatten()
                .with_context(|| format!("{key}: {change:?}"))?
            else {
                workload.refusals.set(workload.refusals.get() + 1);
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            if operation.error.is_none() {
                self.ledger.record(&change, operation.resource_id());
            }
            let failure = operation.error.and_then(|error| error.reason());
            self.receipts.push(Receipt {
                key,
                operation: operation.id,
                description: operation.description,
                failure,
            });
            workload.finished.set(workload.finished.get() + 1);
        }
        Ok(())
    }

    /// Orders a change, and returns its operation once that is done. Returns `None` if the order is
    /// refused at once because of a dead device.
    async fn order(
        &mut self,
        change: &Change,
        key: &str,
        workload: &Workload,
    ) -> anyhow::Result<Option<Operation>> {
        let fault_count_before = workload.device_fault_count.get();
        let is_excused = |reason: Option<Reason>| {
            reason.is_some_and(|reason| DEAD_DEVICE_REASONS.contains(&reason))
                && workload.had_device_fault(fault_count_before)
        };
        self.clients.rotate_left(self.rng.random_range(0..2));
        let [api, other_api] = self.clients.each_ref().map(|callers| callers.of(change));
        let send = async |api: &Client| {
            let request = api
                .request(change.method.clone(), &change.path)
                .json(&change.body);
            request.idempotency_key(key).send::<Operation>().await
        };
        let senders = if self.rng.random_bool(0.1) {
            vec![api, other_api]
        } else {
            vec![api]
        };
        let mut accepted = Vec::new();
        for reply in join_all(senders.into_iter().map(&send)).await {
            match reply {
                Err(error) if is_excused(error.reason()) => {}
                reply => accepted.push(reply?),
            }
        }
        let Some(mut operation) = accepted.pop() else {
            return Ok(None);
        };
        ensure!(
            accepted
                .iter()
                .all(|duplicate| duplicate.id == operation.id),
            "one key made {} and another",
            operation.id
        );

        let mut cancelled = false;
        if workload.provokes_failures && self.rng.random_bool(0.1) {
            sleep(Duration::from_millis(
                self.rng.random_range(0..20u64).pow(2),
            ))
            .await;
            cancelled = cancel(other_api, &operation).await?;
        }
        while !operation.done {
            operation = api
                .wait(&operation.id, Duration::from_secs(2))
                .await
                .context("waiting")?;
            // Some customers wait for a dead device, and others cancel. A change that the device
            // would refuse is always cancelled, because it would keep the device from catching up.
            let may_give_up =
                !operation.done && !cancelled && (change.has_refused_asn() || self.rng.random());
            if may_give_up && !api.steps(&operation.id).await?.pending_devices.is_empty() {
                cancelled = cancel(other_api, &operation).await?;
            }
        }
        match operation.error.as_ref().map(|error| error.reason()) {
            None if !cancelled && !change.has_refused_asn() => {}
            Some(Some(Reason::Cancelled)) if cancelled => {}
            Some(Some(Reason::DeviceRejected)) if change.has_refused_asn() => {}
            Some(reason) if is_excused(reason) => {}
            _ => bail!(
                "{} (cancelled: {cancelled}) ended with {:?}",
                operation.id,
                operation.error
            ),
        }
        if self.rng.random_bool(0.05) {
            ensure!(
                send(other_api).await?.id == operation.id,
                "a late repeat of {} made another",
                operation.id
            );
        }
        Ok(Some(operation))
    }
}

/// Returns whether the cancel came in time.
async fn cancel(api: &Client, operation: &Operation) -> anyhow::Result<bool> {
    match api.cancel(&operation.id).await {
        Ok(_) => Ok(true),
        Err(error) if error.reason() == Some(Reason::TooLate) => Ok(false),
        Err(error) => Err(error).context("cancelling"),
    }
}

impl Callers {
    fn of(&self, change: &Change) -> &Client {
        if change.collection == path::TRUNKS && !change.path.ends_with(":move") {
            &self.support
        } else {
            &self.editor
        }
    }
}
