//! A client that makes one change after another, and knows how each must end.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, bail, ensure};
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

/// What the customers share.
#[derive(Default)]
pub struct Crowd {
    /// Whether some changes are cancelled, and some are ones that the devices refuse.
    pub mischief: bool,
    pub finished: Cell<usize>,
    /// Each customer sees its last change through, and stops.
    pub closing: Cell<bool>,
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
    pub async fn reaches(&self, operations: usize) -> anyhow::Result<()> {
        let reached = async {
            while self.finished.get() < operations {
                sleep(Duration::from_millis(20)).await;
            }
        };
        timeout(WEDGED, reached).await.context("operations have stopped finishing")
    }
}

impl Customer {
    /// They are spread over both tenants and all zones.
    pub async fn enrol(zones: &Zones, count: usize, dice: &mut StdRng) -> anyhow::Result<Vec<Self>> {
        lift_quotas(zones).await;
        let (store, mut tenants) = (zones.database.open(1).await, Vec::new());
        let tx = store.begin().await?;
        for (index, tenant) in zones.accounts.tenants.iter().enumerate() {
            let spare = folders::create(&tx, &tenant.organization_id, &"spare".parse()?).await?.id;
            let editor = Grant { role: Role::Editor, scope: Scope::Organization(tenant.organization_id.clone()) };
            let token = enrol(&tx, &format!("editor-{index}").parse()?, &[editor], None).await?;
            tenants.push((token, [tenant.folder_id.to_string(), spare.to_string()]));
        }
        tx.commit().await?;
        store.close().await;

        let customer = |index: usize| {
            let (token, folders) = &tenants[index % 2];
            let callers = |zone: usize| {
                // Giving up on a server early sends the same key to another while the first may still act on it.
                let support =
                    zones.near(zone % zones.servers.len()).support.with_timeouts(Duration::from_secs(3), WEDGED);
                Callers { editor: support.with_token(token), support }
            };
            Self {
                ledger: Ledger { folders: folders.clone(), entries: Vec::new() },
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
            let (change, key) =
                (self.ledger.invent(&mut self.dice, doomed), format!("{}-{}", self.name, self.receipts.len()));
            let made = timeout(WEDGED, self.make(&change, &key, crowd.mischief)).await.context("it never ended");
            let operation = made.flatten().with_context(|| format!("{key}: {change:?}"))?;
            if operation.error.is_none() {
                self.ledger.book(&change, operation.resource_id());
            }
            let failure = operation.error.and_then(|error| error.reason());
            self.receipts.push(Receipt { key, operation: operation.id, description: operation.description, failure });
            crowd.finished.set(crowd.finished.get() + 1);
        }
        Ok(())
    }

    async fn make(&mut self, change: &Change, key: &str, mischief: bool) -> anyhow::Result<Operation> {
        self.routes.rotate_left(self.dice.random_range(0..2));
        let [api, other] = self.routes.each_ref().map(|callers| callers.of(change));
        let send = async |api: &Client| {
            let request = api.request(change.method.clone(), &change.path).json(&change.body);
            request.idempotency_key(key).send::<Operation>().await
        };
        let mut operation = if self.dice.random_bool(0.1) {
            let (first, second) = tokio::try_join!(send(api), send(other))?;
            ensure!(first.id == second.id, "one key made both {} and {}", first.id, second.id);
            first
        } else {
            send(api).await?
        };

        let mut cancelled = false;
        if mischief && self.dice.random_bool(0.1) {
            sleep(Duration::from_millis(self.dice.random_range(0..20u64).pow(2))).await;
            match other.cancel(&operation.id).await {
                Ok(_) => cancelled = true,
                Err(error) if error.reason() == Some(Reason::TooLate) => {}
                Err(error) => return Err(error).context("cancelling"),
            }
        }
        while !operation.done {
            operation = api.wait(&operation.id, Duration::from_secs(2)).await.context("waiting")?;
        }
        match operation.error.as_ref().map(|error| error.reason()) {
            None if !cancelled && !change.is_doomed() => {}
            Some(Some(Reason::Cancelled)) if cancelled => {}
            Some(Some(Reason::DeviceRejected)) if change.is_doomed() => {}
            _ => bail!("{} (cancelled: {cancelled}) ended with {:?}", operation.id, operation.error),
        }
        if self.dice.random_bool(0.05) {
            ensure!(send(other).await?.id == operation.id, "a late repeat of {} made another", operation.id);
        }
        Ok(operation)
    }
}

impl Callers {
    fn of(&self, change: &Change) -> &Client {
        if change.collection == path::TRUNKS && !change.path.ends_with(":move") { &self.support } else { &self.editor }
    }
}
