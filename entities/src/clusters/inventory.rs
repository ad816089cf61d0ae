//! The stored inventory. Nearly every operation reads it, so the parsed document is cached by revision.

use std::sync::{Arc, Mutex, PoisonError};

use trunkline_domain::{
    Reason, Refusal,
    id::{InstallationId, random_text},
    inventory::Inventory,
};

use crate::{
    Db, Result, Store, Tx,
    clusters::ClusterState,
    db::sql::{sql, texts},
};

#[derive(Default)]
pub(crate) struct Cache(Mutex<(String, Option<Arc<Inventory>>)>);

macro_rules! select {
    ($lock:literal) => {
        concat!(
            "SELECT inventory_revision, CASE WHEN inventory_revision <> $1 THEN inventory END FROM installation ",
            $lock
        )
    };
}

impl Store {
    /// `None` until NetInfra has stored one.
    pub async fn inventory(&self, db: &impl Db) -> Result<Option<Arc<Inventory>>> {
        self.read_inventory(db, select!("")).await
    }

    pub async fn require_inventory(&self, db: &impl Db) -> Result<Arc<Inventory>> {
        required(self.inventory(db).await?)
    }

    /// Keeps it from being edited until the transaction ends.
    pub async fn share_inventory(&self, tx: &Tx) -> Result<Arc<Inventory>> {
        required(self.read_inventory(tx, select!("FOR KEY SHARE")).await?)
    }

    pub async fn lock_inventory(&self, tx: &Tx) -> Result<Option<Arc<Inventory>>> {
        self.read_inventory(tx, select!("FOR UPDATE")).await
    }

    /// An edit locks every cluster, so the inventory stays as it is while `head` is locked.
    pub async fn inventory_of(&self, db: &impl Db, head: &ClusterState) -> Result<Arc<Inventory>> {
        match self.inventory.get() {
            (revision, Some(inventory)) if revision == head.inventory_revision => Ok(inventory),
            _ => self.require_inventory(db).await,
        }
    }

    async fn read_inventory(
        &self,
        db: &impl Db,
        select: &'static str,
    ) -> Result<Option<Arc<Inventory>>> {
        let (cached_revision, cached) = self.inventory.get();
        let (revision, document): (String, Option<serde_json::Value>) =
            sql!(select, &cached_revision).one(db).await?;
        if revision == cached_revision {
            return Ok(cached);
        }
        let inventory = document
            .map(serde_json::from_value)
            .transpose()?
            .map(Arc::new);
        *self
            .inventory
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = (revision, inventory.clone());
        Ok(inventory)
    }
}

impl Cache {
    fn get(&self) -> (String, Option<Arc<Inventory>>) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

pub fn required<T>(inventory: Option<T>) -> Result<T> {
    let advice = "This installation has no inventory yet. NetInfra stores one with PUT /inventory/v1/document.";
    Ok(inventory.ok_or_else(|| Refusal::new(Reason::NoInventory, advice))?)
}

/// Stores the document, and gives each of its clusters a head.
pub async fn replace(tx: &Tx, inventory: &Inventory) -> Result<()> {
    let revision = random_text(16);
    let clusters = texts(inventory.clusters().map(|cluster| &cluster.id));
    let update = "UPDATE installation SET inventory = $1, inventory_revision = $2";
    sql!(update, serde_json::to_value(inventory)?, &revision)
        .run(tx)
        .await?;
    sql!("DELETE FROM clusters WHERE id <> ALL($1)", clusters.clone())
        .run(tx)
        .await?;
    let upsert = "INSERT INTO clusters (id, inventory_revision) SELECT unnest($1::text[]), $2
                  ON CONFLICT (id) DO UPDATE SET inventory_revision = $2";
    sql!(upsert, clusters, revision).run(tx).await.map(drop)
}

/// The inventory file that an agent last pushed.
pub async fn last_pushed(db: &impl Db) -> Result<Option<Inventory>> {
    let document: Option<serde_json::Value> = sql!("SELECT applied_inventory FROM installation")
        .one(db)
        .await?;
    Ok(document.map(serde_json::from_value).transpose()?)
}

pub async fn record_pushed(tx: &Tx, file: &Inventory) -> Result<()> {
    sql!(
        "UPDATE installation SET applied_inventory = $1",
        serde_json::to_value(file)?
    )
    .run(tx)
    .await
    .map(drop)
}

pub async fn installation_id(db: &impl Db) -> Result<InstallationId> {
    Ok(sql!("SELECT id FROM installation")
        .one::<String>(db)
        .await?
        .parse()?)
}

/// The installation as the devices' markers name it.
pub async fn marked_as(db: &impl Db) -> Result<InstallationId> {
    Ok(sql!("SELECT coalesce(marked_as, id) FROM installation")
        .one::<String>(db)
        .await?
        .parse()?)
}

pub async fn mark_as(tx: &Tx, id: &InstallationId) -> Result<()> {
    sql!("UPDATE installation SET marked_as = $1", id.as_str())
        .run(tx)
        .await
        .map(drop)
}
