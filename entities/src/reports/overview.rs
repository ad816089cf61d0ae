//! Summaries for the dashboard. A `folders` parameter narrows a summary to those folders, and
//! `None` stands for all folders.

use std::collections::BTreeMap;

use serde::Serialize;
use trunkline_domain::{
    Time,
    id::{FolderId, ResourceId},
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
/// does not say.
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
/// be in lower case. It matches either id, the folder's path, or part of the organization's name.
pub async fn search_folders(db: &impl Db, text: &str) -> Result<Vec<(String, String)>> {
    let select = "
        SELECT f.id, o.id FROM folders f JOIN organizations o ON o.id = f.organization_id
        WHERE $1 IN (f.id, o.id, lower(o.name || '/' || f.name)) OR strpos(lower(o.name), $1) > 0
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

/// Maps the id of each resource that has a valid reading to whether its link is up.
/// The value is `None` if the reading does not say.
pub async fn links_up(
    db: &impl Db,
    resources: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeMap<String, Option<bool>>> {
    let select = format!(
        "SELECT resource_id, {IS_UP} FROM readings JOIN resources ON id = resource_id
         WHERE resource_id = ANY($1) AND valid_until > now()"
    );
    let rows = sql!(select, texts(resources)).all(db).await?;
    Ok(rows.into_iter().collect())
}

/// Returns the ids and names of the ten oldest resources whose links are down.
pub async fn links_down(db: &impl Db, folders: &[FolderId]) -> Result<Vec<(String, String)>> {
    let select = format!(
        "SELECT id, name FROM resources JOIN readings ON resource_id = id
         WHERE folder_id = ANY($1) AND valid_until > now() AND NOT {IS_UP}
         ORDER BY seq LIMIT 10"
    );
    sql!(select, texts(folders)).all(db).await
}

/// Returns each monapp that holds a lease on a device, with the number of its devices.
pub async fn monapps(db: &impl Db) -> Result<Vec<(String, i64)>> {
    let select = "SELECT holder, count(*) FROM reader_leases WHERE expires_at > now()
                  GROUP BY 1 ORDER BY 1";
    sql!(select).all(db).await
}
