//! Summaries for the dashboard. A `folders` parameter narrows a summary to those folders, and
//! `None` stands for all folders.

use std::{collections::BTreeMap, time::Duration};

use serde::Serialize;
use trunkline_domain::{
    Time,
    id::{DeviceName, FolderId, ResourceId},
};

use crate::{
    Db, Error, Result,
    accounts::tables::{folder, organization},
    db::prelude::*,
    resources::PENDING_TICKET,
};

/// Statistics of the operations that ended in the period that begins at `start`.
#[derive(Serialize, FromQueryResult)]
pub struct OperationStats {
    pub start: Time,
    pub ended: i64,
    pub failed: i64,
    /// The median time from an order until its operation ended, in seconds.
    pub median: f64,
    /// The 95th percentile of that time.
    pub p95: f64,
}

/// How many unfinished operations are in each state.
#[derive(Serialize)]
pub struct Backlog {
    pub due: i64,
    /// The longest time that an operation has been due, in seconds.
    pub longest_wait: f64,
    pub backing_off: i64,
    pub parked: i64,
}

/// The SQL condition that a reading shows a link which can carry traffic. It is NULL if the reading
/// does not say. A connection that fails it may still work without BGP.
const IS_UP: &str = "
    ((state->>'linkUp')::boolean AND (
        kind = 'trunk'
        OR state #>> '{session,state}' = 'Established'
           AND coalesce((state->>'handoffLinkUp')::boolean, true)
           AND coalesce(state->>'gatewayBgpState', 'Established') = 'Established'
           AND coalesce(state->>'ipv6GatewayBgpState', 'Established') = 'Established'))";

/// Maps each folder's id to its path, which has the form `organization/folder`.
pub async fn folder_names(
    db: &impl Db,
    folders: Option<impl IntoIterator<Item = impl ToString>>,
) -> Result<BTreeMap<String, String>> {
    let rows: Vec<(String, String, String)> = folder::Entity::find()
        .inner_join(organization::Entity)
        .select_only()
        .columns([folder::Column::Id, folder::Column::Name])
        .column(organization::Column::Name)
        .apply_if(folders.map(texts), |query, ids| {
            query.filter(folder::Column::Id.eq_any(ids))
        })
        .into_tuple()
        .all(db)
        .await?;
    Ok(rows
        .into_iter()
        .map(|(id, folder, organization)| (id, format!("{organization}/{folder}")))
        .collect())
}

/// Searches for up to 100 folders, and returns each one's id and its organization's id. `text` must
/// be in lower case. It matches either id, the folder's path, or part of either name.
pub async fn search_folders(db: &impl Db, text: &str) -> Result<Vec<(String, String)>> {
    let select = "
        SELECT f.id, o.id FROM folders f JOIN organizations o ON o.id = f.organization_id
        WHERE $1 IN (f.id, o.id, lower(o.name || '/' || f.name))
           OR strpos(lower(o.name), $1) > 0 OR strpos(lower(f.name), $1) > 0
        ORDER BY f.seq LIMIT 100";
    sql!(select, text).all(db).await
}

/// Summarizes the finished operations that were ordered in the last hour. Returns the statistics of
/// the whole hour, and those of each minute in which an operation ended.
pub async fn last_hour(
    db: &impl Db,
    folders: Option<&[FolderId]>,
) -> Result<(OperationStats, Vec<OperationStats>)> {
    let select = "
        WITH hour AS (SELECT date_trunc('minute', now()) - interval '59 minutes' AS start)
        SELECT coalesce(minute, (SELECT start FROM hour)) AS start,
               count(*) AS ended, count(error) AS failed,
               coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds), 0) AS median,
               coalesce(percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds), 0) AS p95
        FROM (SELECT date_trunc('minute', modified_at) AS minute, error,
                     extract(epoch FROM modified_at - created_at)::float8 AS seconds
              FROM operations
              WHERE created_at >= (SELECT start FROM hour) AND created_at <= now()
                AND next_step IS NULL AND ($1::text[] IS NULL OR folder_id = ANY($1))) finished
        GROUP BY ROLLUP (minute) ORDER BY minute NULLS LAST";
    let statement = sql!(select, folders.map(texts)).0;
    let mut minutes = OperationStats::find_by_statement(statement).all(db).await?;
    let hour = minutes
        .pop()
        .ok_or_else(|| Error::internal("a roll-up gave no total"))?;
    Ok((hour, minutes))
}

pub async fn backlog(db: &impl Db) -> Result<Backlog> {
    let select = "
        SELECT count(*) FILTER (WHERE due_at <= now()),
               greatest(extract(epoch FROM now() - min(due_at)), 0)::float8,
               count(*) FILTER (WHERE due_at > now()),
               count(*) FILTER (WHERE due_at IS NULL)
        FROM operations WHERE next_step IS NOT NULL";
    let (due, longest_wait, backing_off, parked) = sql!(select).one(db).await?;
    Ok(Backlog {
        due,
        longest_wait,
        backing_off,
        parked,
    })
}

/// Returns how many tickets wait for an answer, and when the oldest of them was created.
pub async fn pending_tickets(
    db: &impl Db,
    folders: Option<&[FolderId]>,
) -> Result<(i64, Option<Time>)> {
    let select = format!(
        "SELECT count(*), min(created_at) FROM resources
         WHERE {PENDING_TICKET} AND ($1::text[] IS NULL OR folder_id = ANY($1))"
    );
    sql!(select, folders.map(texts)).one(db).await
}

/// Returns up to `limit` links that are not plainly up: their readings do not show it, or they are
/// trunks on one of `switches`. Trunks come first, since their connections go down with them.
pub async fn doubtful_links(
    db: &impl Db,
    folders: &[FolderId],
    switches: impl IntoIterator<Item = &DeviceName>,
    limit: usize,
) -> Result<Vec<ResourceId>> {
    let select = format!(
        "SELECT id FROM resources LEFT JOIN readings ON resource_id = id AND valid_until > now()
         WHERE folder_id = ANY($1) AND status <> 'CREATING'
           AND kind IN ('trunk', 'private_connection', 'public_connection')
           AND ({IS_UP} IS NOT TRUE OR spec #>> '{{placement,device}}' = ANY($2))
         ORDER BY kind <> 'trunk', seq LIMIT $3"
    );
    let statement = sql!(select, texts(folders), texts(switches), limit as i64);
    parsed(statement.all(db).await?)
}

/// Counts, for each cluster that has any, the connections whose way to the gateway is down. A
/// private connection in no routing instance leads nowhere, so the gateway need not answer on it.
pub async fn without_gateway(db: &impl Db) -> Result<Vec<(String, i64)>> {
    let select = "
        SELECT spec #>> '{handoff,cluster}', count(*) FROM readings JOIN resources ON id = resource_id
        WHERE valid_until > now() AND spec #>> '{handoff,cluster}' IS NOT NULL
          AND (state->>'handoffLinkUp' = 'false' OR state->>'gatewayBgpState' <> 'Established'
               OR state->>'ipv6GatewayBgpState' <> 'Established')
          AND (kind = 'public_connection' OR EXISTS (SELECT FROM parents WHERE parent_id = id))
        GROUP BY 1 ORDER BY 1";
    sql!(select).all(db).await
}

/// Counts the trunks that are older than `min_age` and have no valid reading.
pub async fn unread_trunks(db: &impl Db, min_age: Duration) -> Result<i64> {
    let select = "
        SELECT count(*) FROM resources
        WHERE kind = 'trunk' AND status <> 'CREATING'
          AND created_at < now() - make_interval(secs => $1)
          AND NOT EXISTS (SELECT FROM readings WHERE resource_id = id AND valid_until > now()
                                                 AND state->>'linkUp' IS NOT NULL)";
    sql!(select, min_age.as_secs_f64()).one(db).await
}

/// Returns each monapp that holds a lease on a device, with the number of its devices.
pub async fn monapps(db: &impl Db) -> Result<Vec<(String, i64)>> {
    let select = "SELECT holder, count(*) FROM reader_leases WHERE expires_at > now()
                  GROUP BY 1 ORDER BY 1";
    sql!(select).all(db).await
}
