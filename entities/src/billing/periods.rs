//! The times in which links and routing instances were known to be up or down.
//!
//! One server at a time samples all of them, and writes only what has changed. If the sampling stops, the
//! open periods end with the last sample, so that the gap is unknown.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    billing::availability::{Condition, Period},
    id::{OrganizationId, ResourceId},
};

use super::tables::link_period::{Column, Entity, Model};
use crate::{Db, Result, Tx, db::prelude::*};

/// Whether a sample is due, and there is anything to sample.
pub async fn is_sample_due(db: &impl Db, interval: Duration) -> Result<bool> {
    let select = "
        SELECT sampled_at <= now() - make_interval(secs => $1)
           AND (EXISTS (SELECT FROM readings WHERE valid_until > now()) OR EXISTS (SELECT FROM link_periods WHERE ended_at IS NULL))
        FROM link_sampler";
    sql!(select, interval.as_secs_f64()).one(db).await
}

/// Takes this sample for the caller's server, and returns its time. Returns `None` if another server was first.
pub async fn begin_sample(tx: &Tx, interval: Duration) -> Result<Option<Time>> {
    let claim = "
        WITH last AS (SELECT * FROM link_sampler WHERE sampled_at <= now() - make_interval(secs => $1) FOR UPDATE SKIP LOCKED),
        lapsed AS (
            UPDATE link_periods SET ended_at = sampled_at FROM last WHERE ended_at IS NULL AND valid_until < now())
        UPDATE link_sampler s SET sampled_at = date_trunc('milliseconds', now()),
                                  valid_until = now() + make_interval(secs => 2 * $1 + 20)
        FROM last RETURNING s.sampled_at";
    sql!(claim, interval.as_secs_f64()).optional(tx).await
}

/// Ends each open period whose condition no longer holds, and opens the new ones. Something that has never
/// been up is still being set up, so it gets no period.
pub async fn record(
    tx: &Tx,
    time: Time,
    mut current: BTreeMap<ResourceId, Condition>,
) -> Result<()> {
    let mut ended = Vec::new();
    for row in Entity::find()
        .filter(Column::EndedAt.is_null())
        .all(tx)
        .await?
    {
        let id = row.resource_id.parse::<ResourceId>()?;
        if current.get(&id) == Some(&condition_of(&row)?) {
            current.remove(&id);
        } else {
            ended.push(row.resource_id);
        }
    }
    if !ended.is_empty() {
        let end = "UPDATE link_periods SET ended_at = $2 WHERE resource_id = ANY($1) AND ended_at IS NULL";
        sql!(end, ended, time).run(tx).await?;
    }
    let to_row = |(id, condition)| {
        let mut row = json!(condition);
        row["resource_id"] = json!(id);
        row
    };
    let open = "
        INSERT INTO link_periods (resource_id, organization_id, folder_id, cause, level, links, started_at)
        SELECT resource_id, organization_id, folder_id, cause, level, links, $2
        FROM jsonb_populate_recordset(NULL::link_periods, $1) new
        WHERE cause IS NULL OR EXISTS (SELECT FROM link_periods WHERE resource_id = new.resource_id)";
    sql!(
        open,
        Value::from_iter(current.into_iter().map(to_row)),
        time
    )
    .run(tx)
    .await?;
    Ok(())
}

/// Returns a resource's periods that overlap a time, oldest first. They are not cut to that time.
pub async fn of_resource(db: &impl Db, id: &ResourceId, time: Range<Time>) -> Result<Vec<Period>> {
    let mut found = overlapping(db, Column::ResourceId.eq(id.as_str()), time).await?;
    Ok(found.remove(id.as_str()).unwrap_or_default())
}

/// Does the same for each of an organization's routing instances, including the deleted ones.
pub async fn of_instances(
    db: &impl Db,
    organization: &OrganizationId,
    time: Range<Time>,
) -> Result<BTreeMap<String, Vec<Period>>> {
    let is_own = Column::OrganizationId.eq(organization.as_str());
    overlapping(db, is_own.and(Column::Level.is_not_null()), time).await
}

async fn overlapping(
    db: &impl Db,
    condition: Expr,
    time: Range<Time>,
) -> Result<BTreeMap<String, Vec<Period>>> {
    let rows = Entity::find()
        .filter(condition)
        .filter(Column::StartedAt.lt(time.end))
        .filter(Column::EndedAt.gt(time.start).or(Column::EndedAt.is_null()))
        .order_by_asc(Column::Seq)
        .all(db)
        .await?;
    let select = "SELECT CASE WHEN valid_until < now() THEN sampled_at ELSE greatest(now(), sampled_at) END, valid_until >= now()
                  FROM link_sampler";
    let (known_until, is_sampling): (Time, bool) = sql!(select).one(db).await?;
    let mut periods = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        let period = Period {
            time: row.started_at..row.ended_at.unwrap_or(known_until),
            lasts: row.ended_at.is_none() && is_sampling,
            condition: condition_of(&row)?,
        };
        if period.time.end > time.start {
            periods.entry(row.resource_id).or_default().push(period);
        }
    }
    Ok(periods)
}

fn condition_of(row: &Model) -> Result<Condition> {
    Ok(Condition {
        organization_id: row.organization_id.clone(),
        folder_id: row.folder_id.clone(),
        cause: row.cause.as_deref().map(str::parse).transpose()?,
        level: row.level.as_deref().map(str::parse).transpose()?,
        links: row.links.clone(),
    })
}
