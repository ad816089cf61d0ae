//! A span is a period in which a resource had the same charge and was in the same folder.
//! Spans begin and end on whole seconds.

use trunkline_domain::{
    Time,
    billing::charges,
    resource::{Change, Resource},
};

use super::tables::span::{Column, Entity};
use crate::{Db, Result, Writes, db::prelude::*};

/// Brings a resource's spans in line with a finished change. The spans whose charge or folder has
/// changed end, and the new ones begin at the same second.
pub fn update_for_change(change: &Change) -> Result<Writes> {
    let folder_and_charges = |resource: Option<&Resource>| {
        resource
            .map(|resource| (resource.folder_id.clone(), charges(resource)))
            .filter(|(_, charges)| !charges.is_empty())
    };
    let before = folder_and_charges(change.before());
    let after = folder_and_charges(change.after());
    let resource = change.resource();
    if before == after {
        return Ok(Writes::default());
    }
    // If this transaction stalled, metering may have passed its `now()`. The span then ends where
    // metering stands, so that what was billed stays billed.
    let follow = "WITH wanted AS (
            SELECT sku, quantity, trunk_id, $3::text AS folder_id
            FROM jsonb_to_recordset($4) AS c (sku text, quantity integer, trunk_id text)),
        kept AS (
            SELECT sku FROM wanted NATURAL JOIN spans WHERE resource_id = $1 AND ended_at IS NULL),
        ended AS (
            UPDATE spans SET ended_at = greatest(date_trunc('second', now()), metered_until)
            WHERE resource_id = $1 AND ended_at IS NULL AND sku NOT IN (SELECT sku FROM kept)
            RETURNING ended_at),
        begun AS (
            INSERT INTO spans
                (resource_id, organization_id, folder_id, trunk_id, sku, quantity, metered_until)
            SELECT $1, $2, folder_id, trunk_id, sku, quantity,
                   coalesce((SELECT max(ended_at) FROM ended), date_trunc('second', now()))
            FROM wanted WHERE sku NOT IN (SELECT sku FROM kept))";
    let wanted = serde_json::to_value(after.map(|(_, charges)| charges).unwrap_or_default())?;
    let organization = resource.organization_id.as_str();
    let folder = resource.folder_id.as_str();
    Ok(sql!(follow, resource.id.as_str(), organization, folder, wanted).into_writes())
}

/// Writes the usage records for the next day of up to 200 spans, as far as the last whole hour.
/// Returns how many spans advanced.
///
/// A span's position and its records commit together. So any number of servers may meter at once,
/// and any of them may crash at any point.
pub async fn meter(db: &impl Db) -> Result<i64> {
    // An hour is metered a minute after its end, so that an activation in its last moment has
    // committed.
    let meter = "
        WITH horizon AS (SELECT date_trunc('hour', now() - interval '1 minute', 'UTC') AS at),
        due AS (
            SELECT s.*,
                   least(ended_at, (SELECT at FROM horizon),
                         date_trunc('hour', metered_until, 'UTC') + interval '24 hours') AS until
            FROM spans s WHERE metered_until < (SELECT at FROM horizon)
            ORDER BY metered_until LIMIT 200 FOR UPDATE SKIP LOCKED),
        hours AS (
            SELECT due.*, greatest(hour, metered_until, activated_at) AS starts,
                   least(hour + interval '1 hour', until) AS ends
            FROM due JOIN activations USING (trunk_id),
                 generate_series(date_trunc('hour', metered_until, 'UTC'), until,
                                 interval '1 hour') AS hour),
        recorded AS (
            INSERT INTO usage_records (id, organization_id, folder_id, resource_id, trunk_id, sku,
                                       quantity, started_at, ended_at)
            SELECT concat_ws('-', resource_id, sku, extract(epoch FROM starts)::bigint),
                   organization_id, folder_id, resource_id, trunk_id, sku, quantity, starts, ends
            FROM hours WHERE starts < ends ORDER BY starts),
        advanced AS (
            UPDATE spans SET metered_until = until FROM due
            WHERE spans.seq = due.seq AND until IS DISTINCT FROM due.ended_at),
        finished AS (
            DELETE FROM spans USING due WHERE spans.seq = due.seq AND until = due.ended_at)
        SELECT count(*) FROM due";
    sql!(meter).one(db).await
}

/// Returns the time up to which metering is complete: no future record will start before it.
pub async fn metered_until(db: &impl Db) -> Result<Time> {
    let a_minute_ago = Expr::cust("now() - interval '1 minute'");
    let earliest = Func::least([Column::MeteredUntil.min(), a_minute_ago]);
    Sql::from_query(Entity::find().select_only().expr(earliest))
        .one(db)
        .await
}
