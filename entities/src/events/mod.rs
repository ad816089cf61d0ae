//! Stores events, and the feeds through which others learn of changes.
//!
//! Transactions commit in another order than they draw numbers, so a reader who followed those
//! numbers would miss events. An event therefore gets its position only after its commit, when
//! `publish` finds it. Those who publish take turns, so positions become visible in order.

pub mod conditions;
pub mod deliveries;
pub mod handoffs;
pub mod subscriptions;
pub(crate) mod tables;

use std::time::Duration;

use serde_json::Value;
use trunkline_domain::{
    event::Event,
    id::{FolderId, OrganizationId, PartnerId},
};

use crate::{Db, Error, Result, Store, Writes, db::prelude::*};
use tables::{
    event::{Column, Entity},
    feed,
};

/// Which events a reader may see. An event that has no folder belongs to all folders of its
/// organization.
#[derive(Default)]
pub struct Audience {
    pub organizations: Vec<OrganizationId>,
    /// `None` stands for every folder of those organizations.
    pub folders: Option<Vec<FolderId>>,
    pub partners: Vec<PartnerId>,
}

/// The positions between which events are kept.
pub struct Bounds {
    pub expired_until: i64,
    pub last_position: i64,
}

/// Stores events, in the transaction of the change that they tell of.
pub fn record(events: &[Event]) -> Result<Writes> {
    if events.is_empty() {
        return Ok(Writes::default());
    }
    let insert = "
        INSERT INTO events (organization_id, folder_id, partner_id, body)
        SELECT body->>'organizationId', body->>'folderId', body->>'partnerId', body
        FROM jsonb_array_elements($1) body";
    Ok(sql!(insert, serde_json::to_value(events)?).into_writes())
}

/// Whether any event is unpublished, or any delivery is due. An idle server asks this each second,
/// so it is one cheap statement.
pub async fn is_any_waiting(db: &impl Db) -> Result<bool> {
    let select = "
        SELECT EXISTS (SELECT FROM events WHERE position IS NULL)
            OR EXISTS (SELECT FROM subscriptions
                       WHERE (SELECT min(due_at) FROM deliveries WHERE subscription_id = subscriptions.id) <= now())";
    sql!(select).one(db).await
}

/// Gives each committed event its position, and queues it for the subscriptions that want it.
/// Returns whether there was any.
pub async fn publish(store: &Store) -> Result<bool> {
    let number_and_queue = "
        WITH waiting AS (
            SELECT seq, row_number() OVER (ORDER BY seq) AS place FROM events
            WHERE position IS NULL ORDER BY seq LIMIT 5000),
        numbered AS (
            UPDATE events e SET position = $1 + place FROM waiting w WHERE e.seq = w.seq RETURNING e.*),
        queued AS (
            INSERT INTO deliveries (subscription_id, event)
            SELECT s.id, e.body FROM numbered e JOIN subscriptions s
              ON (s.organization_id IS NULL OR s.organization_id = e.organization_id)
             AND (s.folder_id IS NULL OR e.folder_id IS NULL OR s.folder_id = e.folder_id)
             AND (s.partner_id IS NULL OR s.partner_id = e.partner_id)
             AND (s.types = '{}' OR s.types && ARRAY[e.body->>'type', split_part(e.body->>'type', '.', 1) || '.*'])
            ORDER BY e.position FOR KEY SHARE OF s)
        UPDATE feeds SET last_position = $1 + (SELECT count(*) FROM numbered) WHERE name = 'events'";
    let unpublished = Entity::find().filter(Column::Position.is_null());
    if !exists(store.db(), unpublished).await? {
        return Ok(false);
    }
    let tx = store.begin().await?;
    let feed = read_feed(&tx, feed::Entity::find_by_id("events").lock_exclusive()).await?;
    sql!(number_and_queue, feed.last_position).run(&tx).await?;
    tx.commit().await?;
    Ok(true)
}

pub async fn bounds(db: &impl Db) -> Result<Bounds> {
    let feed = read_feed(db, feed::Entity::find_by_id("events")).await?;
    Ok(Bounds {
        expired_until: feed.expired_until,
        last_position: feed.last_position,
    })
}

/// Returns up to `limit` events with their positions. `audience` is `None` for a reader who may see all.
pub async fn list(
    db: &impl Db,
    audience: Option<&Audience>,
    after: Option<i64>,
    order: Order,
    limit: u64,
) -> Result<Vec<(i64, Event)>> {
    let is_visible = audience.map(|audience| {
        let mut is_own = Column::OrganizationId.is_one_of(texts(&audience.organizations));
        if let Some(folders) = &audience.folders {
            is_own = is_own.and(
                Column::FolderId
                    .is_null()
                    .or(Column::FolderId.eq_any(texts(folders))),
            );
        }
        if audience.partners.is_empty() {
            return is_own;
        }
        is_own.or(Column::PartnerId.eq_any(texts(&audience.partners)))
    });
    let rows: Vec<(i64, Value)> = Entity::find()
        .select_only()
        .columns([Column::Position, Column::Body])
        .filter(Column::Position.gt(after.unwrap_or(0)))
        .apply_if(is_visible, QueryFilter::filter)
        .order_by(Column::Position, order)
        .limit(limit)
        .into_tuple()
        .all(db)
        .await?;
    let parse = |(position, body)| Ok((position, serde_json::from_value(body)?));
    rows.into_iter().map(parse).collect()
}

/// Deletes some of the oldest events if they are older than `age`, and returns whether it did.
pub async fn expire(db: &impl Db, age: Duration) -> Result<bool> {
    let delete = "
        WITH oldest AS (SELECT position, stored_at FROM events WHERE position IS NOT NULL ORDER BY position LIMIT 1000),
        deleted AS (
            DELETE FROM events WHERE position <= (
                SELECT max(position) FROM oldest WHERE stored_at < now() - make_interval(secs => $1))
            RETURNING position)
        UPDATE feeds SET expired_until = greatest(expired_until, (SELECT max(position) FROM deleted))
        WHERE name = 'events' AND EXISTS (SELECT FROM deleted)";
    Ok(sql!(delete, age.as_secs_f64()).run(db).await? > 0)
}

pub use sea_orm::Order;

async fn read_feed(db: &impl Db, select: Select<feed::Entity>) -> Result<feed::Model> {
    let feed = select.one(db).await?;
    feed.ok_or_else(|| Error::internal("a feed has no counter"))
}
