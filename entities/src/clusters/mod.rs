//! Each cluster's head: its pointers, its lease and its trouble. Whoever changes the queue or the pools locks it.

pub mod comparisons;
pub mod drift;
pub mod inventory;
pub mod missed_changes;
pub mod versions;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use sea_orm::FromQueryResult;
use serde::{Deserialize, Serialize};
use trunkline_domain::{
    Time,
    id::{AgentId, ClusterId, DeviceName, InstallationId, OperationId, Subject},
    marker::{Epoch, Marker, Version},
    queue::{Attempt, Queue, Search},
};

use crate::{
    Db, Result, Tx, Writes,
    db::sql::{Sql, sql, texts},
    tables::cluster::Model,
};

#[derive(Clone, Debug)]
pub struct ClusterState {
    pub id: ClusterId,
    pub inventory_revision: String,
    pub queue: Queue,
    /// A blamed version whose operation is to roll itself back. A blamed version that is not named here is held.
    pub to_roll_back: Option<Version>,
    pub paused: bool,
    pub epoch: Epoch,
    pub lease: Option<(AgentId, Time)>,
    pub last_contact_at: Option<Time>,
    pub notes: Notes,
    /// The database's clock when this was read. All servers judge leases and back-off by it.
    pub now: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub trouble: Option<Trouble>,
    /// Attempts in a row that ended in a back-off.
    pub setbacks: u32,
    pub retry_at: Option<Time>,
    /// Since when each device has failed to answer, while deploys still include it.
    pub unreachable_since: BTreeMap<DeviceName, Time>,
    /// Devices that have missed deploys.
    pub absent: BTreeMap<DeviceName, Absence>,
    /// Devices with hand edits that were left in place.
    pub drifted: BTreeSet<DeviceName>,
    /// Markers that this database cannot have written. They keep the cluster paused until a person accepts.
    pub strange_markers: BTreeMap<DeviceName, Marker>,
    /// Those that a person has accepted, until every device has taken a deploy.
    pub accepted_markers: BTreeMap<DeviceName, Marker>,
    /// Set while a file feeds the devices. No version is given to an agent then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<Mirror>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Absence {
    /// The newest version that the device is known to have.
    pub confirmed: Version,
    /// The newest version that may have reached it.
    pub may_have: Version,
    /// Set once a person has returned it to service: the version that catches it up. Deploys include it again.
    pub back_at: Option<Version>,
    /// Set while it is behind: it was set aside for this failure, and returns by itself.
    #[serde(default)]
    pub behind: Option<Trouble>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mirror {
    /// Its orders only record what the devices have, so they wait for no deploy.
    pub subject: Subject,
    /// Of the newest agent that deploys the file, if one has called.
    pub epoch: Option<Epoch>,
}

/// The agent's last failure, until the cluster is well again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trouble {
    pub device: DeviceName,
    pub rejected: bool,
    /// The device's own words, which may concern any tenant.
    pub message: String,
    pub since: Time,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct NotesColumn {
    search: Option<Search>,
    attempt: Option<Attempt>,
    #[serde(flatten)]
    notes: Notes,
}

impl ClusterState {
    /// The devices that deploys skip: those that are behind, and those that are out of service.
    pub fn skipped(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.back_at.is_none())
    }

    /// The devices that were set aside because they did not answer.
    pub fn behind(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.behind.is_some())
    }

    /// The devices that a person has taken out of service.
    pub fn out_of_service(&self) -> BTreeSet<DeviceName> {
        self.absent(|absence| absence.back_at.is_none() && absence.behind.is_none())
    }

    fn absent(&self, wanted: impl Fn(&Absence) -> bool) -> BTreeSet<DeviceName> {
        self.notes
            .absent
            .iter()
            .filter(|(_, absence)| wanted(absence))
            .map(|(device, _)| device.clone())
            .collect()
    }

    pub fn lease_holder(&self) -> Option<&AgentId> {
        self.lease
            .as_ref()
            .filter(|(_, expires_at)| *expires_at > self.now)
            .map(|(holder, _)| holder)
    }

    /// An agent calls every few seconds, whether or not there is work.
    pub fn is_unattended(&self) -> bool {
        self.lease_holder().is_none()
            && self
                .last_contact_at
                .is_none_or(|contact| (self.now - contact).num_seconds() > 15)
    }

    /// Whether its deploys are not going out.
    pub fn is_stuck(&self) -> bool {
        self.paused || self.notes.trouble.is_some() || self.is_unattended()
    }

    /// Whether this version is blamed, and waits for a person.
    pub fn holds(&self, version: Version) -> bool {
        self.queue.blamed() == Some(version) && self.to_roll_back.is_none()
    }

    /// For when what would be sent to the devices has changed: earlier failures no longer say anything.
    pub fn start_afresh(&mut self) {
        self.queue.forget_rejections();
        self.to_roll_back = None;
        self.notes.retry_at = None;
        self.notes.setbacks = 0;
    }

    /// Whether a person has accepted the marker of a device that the next deploy reaches.
    pub fn has_markers_to_overwrite(&self) -> bool {
        self.notes
            .accepted_markers
            .keys()
            .any(|device| !self.behind().contains(device))
    }

    pub fn adopted_installations(&self) -> Vec<InstallationId> {
        self.notes
            .accepted_markers
            .values()
            .map(|marker| marker.installation.clone())
            .collect()
    }
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT *, clock_timestamp() AS now FROM clusters ", $rest)
    };
}

pub async fn get(db: &impl Db, id: &ClusterId) -> Result<Option<ClusterState>> {
    Ok(read(db, sql!(select!("WHERE id = $1"), id.as_str()))
        .await?
        .pop())
}

pub async fn all(db: &impl Db) -> Result<Vec<ClusterState>> {
    read(db, sql!(select!("ORDER BY id"))).await
}

/// The clusters on which an operation has published.
pub async fn of_operation(db: &impl Db, operation: &OperationId) -> Result<Vec<ClusterState>> {
    let select = select!(
        "WHERE id IN (SELECT cluster_id FROM versions WHERE operation_id = $1) ORDER BY id"
    );
    read(db, sql!(select, operation.as_str())).await
}

pub async fn lock(tx: &Tx, id: &ClusterId) -> Result<Option<ClusterState>> {
    Ok(lock_many(tx, [id]).await?.pop())
}

pub async fn lock_many(
    tx: &Tx,
    ids: impl IntoIterator<Item = &ClusterId>,
) -> Result<Vec<ClusterState>> {
    read(
        tx,
        Sql::among(
            select!("WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE"),
            texts(ids),
        ),
    )
    .await
}

pub async fn lock_all(tx: &Tx) -> Result<Vec<ClusterState>> {
    read(tx, sql!(select!("ORDER BY id FOR UPDATE"))).await
}

/// Gives nothing unless the agent has the lease of that epoch. One that has run out is renewed too, if nobody took it.
pub async fn renew(
    db: &impl Db,
    id: &ClusterId,
    agent: &AgentId,
    epoch: Epoch,
    lease: Duration,
) -> Result<Option<ClusterState>> {
    let update = "UPDATE clusters SET lease_expires_at = clock_timestamp() + make_interval(secs => $4), last_contact_at = clock_timestamp()
                  WHERE id = $1 AND lease_holder = $2 AND epoch = $3 RETURNING *, clock_timestamp() AS now";
    Ok(read(
        db,
        sql!(
            update,
            id.as_str(),
            agent.as_str(),
            epoch,
            lease.as_secs_f64()
        ),
    )
    .await?
    .pop())
}

/// Stores a locked head. Only `versions::publish` moves `last_new`.
pub async fn save(tx: &Tx, head: &ClusterState) -> Result<()> {
    saving(head)?.run(tx).await
}

pub fn saving(head: &ClusterState) -> Result<Writes> {
    let notes = NotesColumn {
        search: head.queue.search,
        attempt: head.queue.attempt.clone(),
        notes: head.notes.clone(),
    };
    let update = sql!(
        "UPDATE clusters SET dirty = $2, deployed = $3, to_roll_back = $4, paused = $5, epoch = $6, lease_holder = $7,
                             lease_expires_at = $8, last_contact_at = $9, notes = $10 WHERE id = $1",
        head.id.as_str(),
        head.queue.dirty,
        head.queue.deployed,
        head.to_roll_back,
        head.paused,
        head.epoch,
        head.lease.as_ref().map(|(holder, _)| holder.to_string()),
        head.lease.as_ref().map(|(_, expires_at)| *expires_at),
        head.last_contact_at,
        serde_json::to_value(notes)?,
    );
    Ok(update.into_writes())
}

async fn read(db: &impl Db, select: Sql) -> Result<Vec<ClusterState>> {
    let head = |result: &sea_orm::QueryResult| {
        let row = Model::from_query_result(result, "")?;
        let NotesColumn {
            search,
            attempt,
            notes,
        } = serde_json::from_value(row.notes)?;
        Ok(ClusterState {
            id: row.id.parse()?,
            inventory_revision: row.inventory_revision,
            queue: Queue {
                last_new: row.last_new,
                dirty: row.dirty,
                deployed: row.deployed,
                search,
                attempt,
            },
            to_roll_back: row.to_roll_back,
            paused: row.paused,
            epoch: row.epoch,
            lease: row
                .lease_holder
                .map(|holder| holder.parse())
                .transpose()?
                .zip(row.lease_expires_at),
            last_contact_at: row.last_contact_at,
            notes,
            now: result.try_get("", "now")?,
        })
    };
    db.query_all_raw(select.0).await?.iter().map(head).collect()
}
