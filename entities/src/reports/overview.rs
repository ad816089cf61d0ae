//! Summaries for the dashboard. `folders` narrows one to those folders, and `None` is all of them.

use std::collections::BTreeMap;

use serde::Serialize;
use trunkline_domain::{
    Time,
    id::{FolderId, ResourceId},
};

use crate::{
    Db, Result,
    db::sql::{sql, texts},
};

/// The operations that ended in some span of time.
#[derive(Serialize)]
pub struct Pace {
    pub start: Time,
    pub ended: i64,
    pub failed: i64,
    /// Seconds from the order until it was done.
    pub median: f64,
    /// The 95th percentile of the same.
    pub slow: f64,
}

/// The unfinished operations.
#[derive(Serialize)]
pub struct Backlog {
    pub due: i64,
    /// In seconds, of those that are due.
    pub longest_wait: f64,
    pub backing_off: i64,
    pub parked: i64,
}

/// Whether a reading shows a link that can carry traffic. NULL if it does not say.
macro_rules! is_up {
    () => {
        "((state->>'linkUp')::boolean AND (kind = 'trunk' OR state #>> '{session,state}' = 'Established'
              AND coalesce((state->>'handoffLinkUp')::boolean, true)
              AND coalesce(state->>'gatewayBgpState', 'Established') = 'Established'
              AND coalesce(state->>'ipv6GatewayBgpState', 'Established') = 'Established'))"
    };
}

/// As `organization/folder`, by id.
pub async fn folder_names(
    db: &impl Db,
    folders: Option<impl IntoIterator<Item = impl ToString>>,
) -> Result<BTreeMap<String, String>> {
    let select = "SELECT f.id, o.name || '/' || f.name FROM folders f JOIN organizations o ON o.id = f.organization_id
                  WHERE $1::text[] IS NULL OR f.id = ANY($1)";
    Ok(sql!(select, folders.map(texts))
        .all(db)
        .await?
        .into_iter()
        .collect())
}

/// The folders whose id, or whose organization's id or name, is this. Each has its organization's id.
pub async fn folders_called(db: &impl Db, text: &str) -> Result<Vec<(String, String)>> {
    let select = "SELECT f.id, o.id FROM folders f JOIN organizations o ON o.id = f.organization_id
                  WHERE $1 IN (f.id, o.id, lower(o.name || '/' || f.name)) OR strpos(lower(o.name), $1) > 0 ORDER BY f.seq LIMIT 100";
    sql!(select, text).all(db).await
}

/// The whole hour, and each of its minutes in which something ended. It counts what was ordered in that hour.
pub async fn last_hour(db: &impl Db, folders: Option<&[FolderId]>) -> Result<(Pace, Vec<Pace>)> {
    let select = "WITH hour AS (SELECT date_trunc('minute', now()) - interval '59 minutes' AS start)
        SELECT coalesce(minute, (SELECT start FROM hour)), count(*), count(error),
               coalesce(percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds), 0),
               coalesce(percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds), 0)
        FROM (SELECT date_trunc('minute', modified_at) AS minute, error, extract(epoch FROM modified_at - created_at)::float8 AS seconds
              FROM operations WHERE created_at >= (SELECT start FROM hour) AND created_at <= now() AND next_step IS NULL
                                AND ($1::text[] IS NULL OR folder_id = ANY($1))) ended
        GROUP BY ROLLUP (minute) ORDER BY minute NULLS LAST";
    let rows = sql!(select, folders.map(texts)).all(db).await?.into_iter();
    let mut minutes: Vec<_> = rows
        .map(|(start, ended, failed, median, slow)| Pace {
            start,
            ended,
            failed,
            median,
            slow,
        })
        .collect();
    Ok((
        minutes
            .pop()
            .ok_or_else(|| crate::Error::internal("a roll-up gave no total"))?,
        minutes,
    ))
}

pub async fn backlog(db: &impl Db) -> Result<Backlog> {
    let select =
        "SELECT count(*) FILTER (WHERE due_at <= now()), greatest(extract(epoch FROM now() - min(due_at)), 0)::float8,
                         count(*) FILTER (WHERE due_at > now()), count(*) FILTER (WHERE due_at IS NULL)
                  FROM operations WHERE next_step IS NOT NULL";
    let (due, longest_wait, backing_off, parked) = sql!(select).one(db).await?;
    Ok(Backlog {
        due,
        longest_wait,
        backing_off,
        parked,
    })
}

/// How many wait for an answer, and since when.
pub async fn pending_tickets(
    db: &impl Db,
    folders: Option<&[FolderId]>,
) -> Result<(i64, Option<Time>)> {
    let select = format!(
        "SELECT count(*), min(created_at) FROM resources WHERE {} AND ($1::text[] IS NULL OR folder_id = ANY($1))",
        crate::resources::PENDING_TICKET
    );
    sql!(select, folders.map(texts)).one(db).await
}

/// Of those that have a recent reading, by id.
pub async fn links_up(
    db: &impl Db,
    resources: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeMap<String, Option<bool>>> {
    let select = concat!(
        "SELECT resource_id, ",
        is_up!(),
        " FROM readings JOIN resources ON id = resource_id WHERE resource_id = ANY($1) AND valid_until > now()"
    );
    Ok(sql!(select, texts(resources))
        .all(db)
        .await?
        .into_iter()
        .collect())
}

/// The ids and names of the first few.
pub async fn links_down(db: &impl Db, folders: &[FolderId]) -> Result<Vec<(String, String)>> {
    let select = concat!(
        "SELECT id, name FROM resources JOIN readings ON resource_id = id WHERE folder_id = ANY($1) AND valid_until > now() AND NOT ",
        is_up!(),
        " ORDER BY seq LIMIT 10"
    );
    sql!(select, texts(folders)).all(db).await
}

/// Each monapp that speaks for a device, and for how many.
pub async fn monapps(db: &impl Db) -> Result<Vec<(String, i64)>> {
    sql!(
        "SELECT holder, count(*) FROM reader_leases WHERE expires_at > now() GROUP BY 1 ORDER BY 1"
    )
    .all(db)
    .await
}
