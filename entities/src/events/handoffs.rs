//! The feed of hand-offs, and the gateway's acknowledgements.
//!
//! Once a gateway acknowledges, each hand-off's VLAN is marked before the feed shows it. A marked
//! VLAN stays in Limbo until the gateway has acknowledged the hand-off's removal.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use trunkline_domain::{id::ResourceId, inventory::Inventory};

use super::{
    read_feed,
    tables::{
        feed,
        handoff::{Column, Entity, Model},
    },
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

const FEED: &str = "handoffs";

/// What makes a hand-off the same one from revision to revision.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Key {
    pub connection_id: String,
    pub cluster_id: String,
    pub vlan: String,
    pub edge: String,
    pub uplink: String,
}

pub struct Entry {
    pub revision: i64,
    pub message: Value,
    pub is_removed: bool,
    pub is_acknowledged: bool,
}

pub struct Feed {
    pub last_revision: i64,
    /// Whether a gateway acknowledges hand-offs.
    pub is_acknowledged: bool,
    /// Names the present state of the installation, if the feed has not taken it in yet.
    pub new_source: Option<String>,
}

/// The caller must first publish the events, because every change of a resource ends with one.
pub async fn feed(db: &impl Db) -> Result<Feed> {
    let select = "
        WITH last_change AS (
            SELECT position FROM events WHERE position IS NOT NULL AND starts_with(body->>'type', 'operation.')
            ORDER BY position DESC LIMIT 1)
        SELECT last_position, is_acknowledged, nullif(concat((TABLE last_change), '/', inventory_revision), source)
        FROM feeds, installation WHERE name = 'handoffs'";
    let (last_revision, is_acknowledged, new_source) = sql!(select).one(db).await?;
    Ok(Feed {
        last_revision,
        is_acknowledged,
        new_source,
    })
}

pub async fn lock(tx: &Tx) -> Result<Feed> {
    read_feed(tx, feed::Entity::find_by_id(FEED).lock_exclusive()).await?;
    feed(tx).await
}

/// Gives a new revision to each hand-off that differs from `current`. Removals come first, so that a
/// gateway never has two hand-offs on one VLAN. The caller holds the feed's lock.
pub async fn replace(tx: &Tx, feed: &Feed, mut current: BTreeMap<Key, Value>) -> Result<()> {
    let live = Entity::find()
        .filter(Column::IsRemoved.eq(false))
        .all(tx)
        .await?;
    let mut changes = Vec::new();
    for row in live {
        let key = key_of(&row);
        match current.get(&key) {
            None => changes.push((key, row.message, true)),
            Some(message) if *message == row.message => drop(current.remove(&key)),
            Some(_) => {}
        }
    }
    if feed.is_acknowledged {
        // A VLAN that cannot be marked has just been given up, and may be someone else's by now.
        let marked = mark_vlans(tx, Vec::from_iter(current.keys())).await?;
        current.retain(|key, _| marked.contains(&key.connection_id));
    }
    changes.extend(
        current
            .into_iter()
            .map(|(key, message)| (key, message, false)),
    );
    let mut revision = feed.last_revision;
    let to_row = |(key, message, is_removed): (Key, Value, bool)| {
        revision += 1;
        let mut row = json!(key);
        row["revision"] = revision.into();
        row["message"] = message;
        row["is_removed"] = is_removed.into();
        row["is_awaited"] = (is_removed && feed.is_acknowledged).into();
        row
    };
    let rows: Value = changes.into_iter().map(to_row).collect();
    let upsert = "
        WITH counted AS (UPDATE feeds SET last_position = $2, source = coalesce($3, source) WHERE name = 'handoffs')
        INSERT INTO handoffs (connection_id, cluster_id, vlan, edge, uplink, revision, message, is_removed, is_awaited, is_acknowledged)
        SELECT connection_id, cluster_id, vlan, edge, uplink, revision, message, is_removed, is_awaited, false
        FROM jsonb_populate_recordset(NULL::handoffs, $1)
        ON CONFLICT (connection_id, cluster_id, vlan, edge, uplink) DO UPDATE SET
            revision = excluded.revision, message = excluded.message,
            is_removed = excluded.is_removed, is_awaited = excluded.is_awaited, is_acknowledged = false";
    sql!(upsert, rows, revision, feed.new_source.clone())
        .run(tx)
        .await?;
    Ok(())
}

/// Stops waiting for the removals on uplinks that have left the inventory, where no gateway is left to
/// acknowledge them. The caller holds the feed's lock.
pub async fn forget_lost_uplinks(tx: &Tx, inventory: &Inventory) -> Result<()> {
    let mut uplinks = Vec::new();
    for device in inventory.clusters().flat_map(|cluster| &cluster.devices) {
        uplinks.extend(
            device
                .all_uplinks()
                .iter()
                .map(|uplink| format!("{} {uplink}", device.name)),
        );
    }
    let update = "UPDATE handoffs SET is_awaited = false WHERE is_awaited AND edge || ' ' || uplink <> ALL($1)
                  RETURNING connection_id";
    let connections: Vec<String> = sql!(update, uplinks).all(tx).await?;
    if connections.is_empty() {
        return Ok(());
    }
    release_vlans(tx, Some(connections)).await
}

/// Lists the hand-offs that exist.
pub async fn list(db: &impl Db, page: PageRequest) -> Result<Page<Entry>> {
    let query = Entity::find().filter(Column::IsRemoved.eq(false));
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

/// Lists the hand-offs that have changed or gone after a revision, in the order of their revisions.
pub async fn changes(db: &impl Db, after: i64, limit: u64) -> Result<Vec<Entry>> {
    let select = Entity::find().filter(Column::Revision.gt(after));
    let rows = select
        .order_by_asc(Column::Revision)
        .limit(limit)
        .all(db)
        .await?;
    rows.into_iter().map(Entry::try_from).collect()
}

/// Returns the earliest revision of a removal that the gateway has yet to acknowledge.
pub async fn first_open_removal(db: &impl Db) -> Result<Option<i64>> {
    let select = "SELECT min(revision) FROM handoffs WHERE is_awaited";
    sql!(select).one(db).await
}

/// Returns a connection's hand-offs, including the removed ones.
pub async fn of_connection(db: &impl Db, connection: &ResourceId) -> Result<Vec<Entry>> {
    let select = Entity::find().filter(Column::ConnectionId.eq(connection.as_str()));
    let rows = select.order_by_asc(Column::Revision).all(db).await?;
    rows.into_iter().map(Entry::try_from).collect()
}

/// From now on, VLANs wait for the gateway. The caller holds the feed's lock.
pub async fn start_waiting(tx: &Tx) -> Result<()> {
    set_acknowledged(tx, true).await?;
    let live = Entity::find()
        .filter(Column::IsRemoved.eq(false))
        .all(tx)
        .await?;
    let keys: Vec<_> = live.iter().map(key_of).collect();
    mark_vlans(tx, Vec::from_iter(&keys)).await?;
    Ok(())
}

/// Frees what waits for the gateway. The caller holds the feed's lock.
pub async fn stop_waiting(tx: &Tx) -> Result<()> {
    set_acknowledged(tx, false).await?;
    let forget = Entity::update_many().col_expr(Column::IsAwaited, false.into());
    forget.filter(Column::IsAwaited.eq(true)).exec(tx).await?;
    release_vlans(tx, None).await
}

/// Records that the gateway has built, or let go of, this revision. The caller holds the feed's lock.
pub async fn acknowledge(tx: &Tx, connection: &ResourceId, revision: i64) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::IsAcknowledged, true.into())
        .col_expr(Column::IsAwaited, false.into())
        .filter(Column::ConnectionId.eq(connection.as_str()))
        .filter(Column::Revision.eq(revision))
        .exec(tx)
        .await?;
    release_vlans(tx, Some(texts([connection]))).await
}

async fn set_acknowledged(tx: &Tx, is_acknowledged: bool) -> Result<()> {
    feed::Entity::update_many()
        .col_expr(feed::Column::IsAcknowledged, is_acknowledged.into())
        .filter(feed::Column::Name.eq(FEED))
        .exec(tx)
        .await?;
    Ok(())
}

/// Marks the VLANs that these hand-offs' connections still own, and returns those connections.
async fn mark_vlans(tx: &Tx, keys: Vec<&Key>) -> Result<BTreeSet<String>> {
    let update = "
        WITH own AS (
            SELECT kind, scope, value FROM pool_values
            WHERE kind = 'HANDOFF_VLAN' AND (scope, value, resource_id) IN (
                SELECT cluster_id, vlan, connection_id FROM jsonb_populate_recordset(NULL::handoffs, $1))
            ORDER BY kind, scope, value FOR UPDATE)
        UPDATE pool_values SET is_held_by_gateway = true WHERE (kind, scope, value) IN (TABLE own)
        RETURNING resource_id";
    Ok(sql!(update, json!(keys))
        .all(tx)
        .await?
        .into_iter()
        .collect())
}

/// Unmarks the VLANs of these connections that the gateway has let go of, or else every VLAN. Those that
/// waited only for the gateway become Free.
async fn release_vlans(tx: &Tx, connections: Option<Vec<String>>) -> Result<()> {
    let release = "
        WITH own AS (
            SELECT kind, scope, value, state = 'LIMBO' AND operation_id IS NULL AND devices = '{}' AS free
            FROM pool_values v
            WHERE kind = 'HANDOFF_VLAN' AND is_held_by_gateway AND ($1::text[] IS NULL OR resource_id = ANY($1) AND NOT EXISTS (
                SELECT FROM handoffs WHERE (connection_id, cluster_id, vlan) = (v.resource_id, v.scope, v.value)
                                       AND (is_awaited OR NOT is_removed)))
            ORDER BY kind, scope, value FOR UPDATE),
        unmarked AS (
            UPDATE pool_values SET is_held_by_gateway = false
            WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE NOT free))
        DELETE FROM pool_values WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE free)";
    sql!(release, connections).run(tx).await?;
    Ok(())
}

fn key_of(row: &Model) -> Key {
    Key {
        connection_id: row.connection_id.clone(),
        cluster_id: row.cluster_id.clone(),
        vlan: row.vlan.clone(),
        edge: row.edge.clone(),
        uplink: row.uplink.clone(),
    }
}

impl TryFrom<Model> for Entry {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            revision: row.revision,
            message: row.message,
            is_removed: row.is_removed,
            is_acknowledged: row.is_acknowledged,
        })
    }
}
