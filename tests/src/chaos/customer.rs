//! A client that makes one change after another, and knows how each must end.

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
    WEDGED,
    ledger::{Change, Ledger},
};
use crate::{Zones, network::lift_quotas, path};

/// What an order may meet while a device is set aside. Its ports are not on offer, and its tags stay in Limbo.
const DEAD_DEVICE: [Reason; 3] = [
    Reason::DeviceOutOfService,
    Reason::NoFreePort,
    Reason::VlanTaken,
];

/// What the customers share.
#[derive(Default)]
pub struct Crowd {
    /// Whether some changes are cancelled, and some are ones that the devices refuse.
    pub mischief: bool,
    pub finished: Cell<usize>,
    /// Each customer sees its last change through, and stops.
    pub closing: Cell<bool>,
    pub refusals: Cell<usize>,
    /// It counts the starts and the ends of the times when a device may be set aside, and so is odd during one.
    pub device_trouble: Cell<usize>,
}

pub struct Customer {
    pub ledger: Ledger,
    pub receipts: Vec<Receipt>,
    name: String,
    /// The same callers, starting from two different zones.
    routes: [Callers; 2],
    dice: StdRng,
}

/// An operation that was acknowledged, and how the customer saw it end.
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

impl Crowd {
    pub fn set_device_trouble(&self, is_on: bool) {
        let count = self.device_trouble.get();
        self.device_trouble
            .set(count + usize::from(is_on != (count % 2 == 1)));
    }

    /// Whether a device may have been set aside at any time since the count was `since`.
    fn had_device_trouble(&self, since: usize) -> bool {
        since % 2 == 1 || self.device_trouble.get() != since
    }

    pub async fn reaches(&self, operations: usize) -> anyhow::Result<()> {
        let reached = async {
            while self.finished.get() < operations {
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(WEDGED, reached)
            .await
            .context("operations have stopped finishing")
    }
}

impl Customer {
    /// They are spread over both tenants and all zones.
    pub async fn enrol(
        zones: &Zones,
        count: usize,
        dice: &mut StdRng,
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
                // Giving up on a server early sends the same key to another while the first may still act on it.
                let support = zones
                    .near(zone % zones.servers.len())
                    .support
                    .with_timeouts(Duration::from_secs(3), WEDGED);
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
                routes: [callers(index), callers(index + 1)],
                dice: StdRng::seed_from_u64(dice.random()),
            }
        };
        Ok((0..count).map(customer).collect())
    }

    pub async fn work(&mut self, crowd: &Crowd) -> anyhow::Result<()> {
        while !crowd.closing.get() {
            let doomed = crowd.mischief && self.dice.random_bool(0.05);
            let change = self.ledger.invent(&mut self.dice, doomed);
            let key = format!(
                "{}-{}-{}",
                self.name,
                self.receipts.len(),
                crowd.refusals.get()
            );
            let made = timeout(WEDGED, self.make(&change, &key, crowd))
                .await
                .context("it never ended");
            let Some(operation) = made
                .flatten()
                .with_context(|| format!("{key}: {change:?}"))?
            else {
                crowd.refusals.set(crowd.refusals.get() + 1);
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            if operation.error.is_none() {
                self.ledger.book(&change, operation.resource_id());
            }
            let failure = operation.error.and_then(|error| error.reason());
            self.receipts.push(Receipt {
                key,
                operation: operation.id,
                description: operation.description,
                failure,
            });
            crowd.finished.set(crowd.finished.get() + 1);
        }
        Ok(())
    }

    /// `None` if a dead device has it refused at once.
    async fn make(
        &mut self,
        change: &Change,
        key: &str,
        crowd: &Crowd,
    ) -> anyhow::Result<Option<Operation>> {
        let trouble_before = crowd.device_trouble.get();
        let is_excused = |reason: Option<Reason>| {
            reason.is_some_and(|reason| DEAD_DEVICE.contains(&reason))
                && crowd.had_device_trouble(trouble_before)
        };
        self.routes.rotate_left(self.dice.random_range(0..2));
        let [api, other] = self.routes.each_ref().map(|callers| callers.of(change));
        let send = async |api: &Client| {
            let request = api
                .request(change.method.clone(), &change.path)
                .json(&change.body);
            request.idempotency_key(key).send::<Operation>().await
        };
        let senders = if self.dice.random_bool(0.1) {
            vec![api, other]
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
            accepted.iter().all(|twin| twin.id == operation.id),
            "one key made {} and another",
            operation.id
        );

        let mut cancelled = false;
        if crowd.mischief && self.dice.random_bool(0.1) {
            sleep(Duration::from_millis(
                self.dice.random_range(0..20u64).pow(2),
            ))
            .await;
            cancelled = cancel(other, &operation).await?;
        }
        while !operation.done {
            operation = api
                .wait(&operation.id, Duration::from_secs(2))
                .await
                .context("waiting")?;
            // Some wait for a dead device, and some give up. A change that the device would refuse keeps it from coming back.
            let may_give_up =
                !operation.done && !cancelled && (change.is_doomed() || self.dice.random());
            if may_give_up && !api.steps(&operation.id).await?.pending_devices.is_empty() {
                cancelled = cancel(other, &operation).await?;
            }
        }
        match operation.error.as_ref().map(|error| error.reason()) {
            None if !cancelled && !change.is_doomed() => {}
            Some(Some(Reason::Cancelled)) if cancelled => {}
            Some(Some(Reason::DeviceRejected)) if change.is_doomed() => {}
            Some(reason) if is_excused(reason) => {}
            _ => bail!(
                "{} (cancelled: {cancelled}) ended with {:?}",
                operation.id,
                operation.error
            ),
        }
        if self.dice.random_bool(0.05) {
            ensure!(
                send(other).await?.id == operation.id,
                "a late repeat of {} made another",
                operation.id
            );
        }
        Ok(Some(operation))
    }
}

/// Returns whether it came in time.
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
