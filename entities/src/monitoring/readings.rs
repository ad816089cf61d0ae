//! What monapp last read about each link, and which monapp holds the lease to report on each
//! device. A crash of Postgres may lose both.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    evidence::Observation,
    id::{AgentId, DeviceName, ResourceId},
    telemetry::{LinkState, Traffic},
};

use super::tables::{
    reader_lease,
    reading::{Column, Entity, Model},
};
use crate::{
    Db, Result,
    db::prelude::*,
    resources::tables::{parent_link, resource},
};

/// How many traffic samples are kept for each link.
const MAX_SAMPLES: i32 = 60;

pub struct StoredReading {
    pub state: LinkState,
    pub read_at: Time,
    /// Whether the reading is recent enough to be believed.
    pub fresh: bool,
    /// The last samples, oldest first.
    pub traffic: Vec<(Time, Traffic)>,
}

/// Takes or renews the lease to report on a device. Returns false while another monapp holds it.
pub async fn lease(
    db: &impl Db,
    device: &DeviceName,
    monapp: &AgentId,
    duration: Duration,
    activate_after_seconds: Option<u32>,
) -> Result<bool> {
    use reader_lease::{Column, Entity};

    let is_own = Column::Holder.eq(monapp.as_str());
    let has_expired = Column::ExpiresAt.is_at_or_before(expr::now());
    let take_over = OnConflict::column(Column::Device)
        .update_columns([
            Column::Holder,
            Column::ExpiresAt,
            Column::ActivateAfterSeconds,
        ])
        .action_and_where(is_own.or(has_expired))
        .to_owned();
    let values = [
        (Column::Device, device.as_str().into()),
        (Column::Holder, monapp.as_str().into()),
        (Column::ExpiresAt, expr::from_now(duration)),
        (
            Column::ActivateAfterSeconds,
            activate_after_seconds.map(i64::from).into(),
        ),
    ];
    let mut upsert = expr::insert(Entity, values);
    upsert.on_conflict(take_over);
    Ok(db.execute(&upsert).await?.rows_affected() == 1)
}

/// Returns the lowest age at which a running monapp activates an unused trunk.
pub async fn activation_age(db: &impl Db) -> Result<Option<Duration>> {
    use reader_lease::{Column, Entity};
    let lowest = Entity::find()
        .select_only()
        .expr(Func::min(Column::ActivateAfterSeconds.into_expr()))
        .filter(Column::ExpiresAt.is_after(expr::now()));
    let seconds: Option<i64> = Sql::from_query(lowest).one(db).await?;
    Ok(seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs())))
}

/// Whether any monapp holds the device's lease.
pub async fn has_reader(db: &impl Db, device: &DeviceName) -> Result<bool> {
    let lease = reader_lease::Entity::find_by_id(device.as_str())
        .filter(reader_lease::Column::ExpiresAt.is_after(expr::now()));
    exists(db, lease).await
}

/// Stores readings, which stay valid until the monapp's lease on the device would end.
/// Returns whether it stored any. It stores none if the monapp does not hold that lease.
pub async fn store(
    db: &impl Db,
    device: &DeviceName,
    monapp: &AgentId,
    read_at: Time,
    links: impl Iterator<Item = (ResourceId, LinkState, Option<Traffic>)>,
) -> Result<bool> {
    let to_sample = |traffic: Traffic| {
        vec![
            read_at.timestamp_millis() as f64,
            traffic.to_cloud_bits_per_second,
            traffic.from_cloud_bits_per_second,
        ]
    };
    let to_row = |(id, state, traffic): (_, _, Option<Traffic>)| {
        let sample = traffic.map(to_sample).unwrap_or_default();
        json!({"id": id, "state": state, "sample": sample})
    };
    // A report that is sent again has the same time, and so adds no second sample. While a BGP
    // session is down, the routes that its tenant last announced are kept, because another path
    // must carry them.
    let upsert = "
        INSERT INTO readings AS old
        SELECT DISTINCT ON (id) id, $3, expires_at, state, sample
        FROM reader_leases, jsonb_to_recordset($4) AS r (id text, state jsonb, sample float8[])
        WHERE device = $1 AND holder = $2 AND expires_at > now() ORDER BY id
        ON CONFLICT (resource_id) DO UPDATE SET
            read_at = $3,
            valid_until = excluded.valid_until,
            state = CASE
                WHEN old.state ? 'received'
                 AND excluded.state #>> '{session,state}' <> 'Established'
                THEN excluded.state || jsonb_build_object('received', old.state->'received')
                ELSE excluded.state END,
            traffic = old.traffic[
                greatest(1, cardinality(old.traffic) + cardinality(excluded.traffic) - 3 * $5 + 1):
            ] || excluded.traffic
        WHERE old.read_at <> $3";
    let rows: Value = links.map(to_row).collect();
    let upsert = sql!(
        upsert,
        device.as_str(),
        monapp.as_str(),
        read_at,
        rows,
        MAX_SAMPLES
    );
    Ok(upsert.run(db).await? > 0)
}

/// Stops believing the reading of a link, and those of the connections on it. A row that a monapp
/// is writing is skipped, because waiting for it could deadlock.
pub async fn invalidate(db: &impl Db, link: &ResourceId) -> Result<()> {
    let connections = parent_link::Entity::find()
        .select_only()
        .column(parent_link::Column::ResourceId)
        .filter(parent_link::Column::ParentId.eq(link.as_str()));
    let is_affected = Column::ResourceId
        .eq(link.as_str())
        .or(Column::ResourceId.in_subquery(connections.into_query()));
    let unlocked = Entity::find()
        .select_only()
        .column(Column::ResourceId)
        .filter(is_affected)
        .lock_with_behavior(LockType::Update, LockBehavior::SkipLocked);
    Entity::update_many()
        .col_expr(Column::ValidUntil, expr::now())
        .filter(Column::ResourceId.in_subquery(unlocked.into_query()))
        .exec(db)
        .await?;
    Ok(())
}

pub async fn get(db: &impl Db, resource: &ResourceId) -> Result<Option<StoredReading>> {
    let row: Option<(Value, Time, Vec<f64>, bool)> = Entity::find_by_id(resource.as_str())
        .select_only()
        .columns([Column::State, Column::ReadAt, Column::Traffic])
        .expr(Column::ValidUntil.is_after(expr::now()))
        .into_tuple()
        .one(db)
        .await?;
    let Some((state, read_at, numbers, fresh)) = row else {
        return Ok(None);
    };
    Ok(Some(StoredReading {
        state: serde_json::from_value(state)?,
        read_at,
        fresh,
        traffic: to_samples(&numbers),
    }))
}

/// Does what `recent` does, and also returns each reading's time and traffic.
pub async fn observations(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeMap<ResourceId, Observation>> {
    let rows = Entity::find()
        .filter(Column::ResourceId.eq_any(texts(ids)))
        .filter(Column::ValidUntil.is_after(expr::now()))
        .all(db)
        .await?;
    let to_entry = |row: Model| {
        let observation = Observation {
            state: serde_json::from_value(row.state)?,
            read_at: row.read_at,
            traffic: to_samples(&row.traffic),
        };
        Ok((row.resource_id.parse()?, observation))
    };
    rows.into_iter().map(to_entry).collect()
}

/// Returns the state of each of these resources that has a reading which is still valid.
pub async fn recent(
    db: &impl Db,
    ids: impl IntoIterator<Item = &ResourceId>,
) -> Result<BTreeMap<ResourceId, LinkState>> {
    let rows: Vec<(String, Value)> = Entity::find()
        .select_only()
        .columns([Column::ResourceId, Column::State])
        .filter(Column::ResourceId.eq_any(texts(ids)))
        .filter(Column::ValidUntil.is_after(expr::now()))
        .into_tuple()
        .all(db)
        .await?;
    rows.into_iter()
        .map(|(id, state)| Ok((id.parse()?, serde_json::from_value(state)?)))
        .collect()
}

/// Deletes the readings of deleted resources, and the leases that nobody has renewed for a day.
pub async fn expire(db: &impl Db) -> Result<()> {
    let a_day_ago = Expr::cust("now() - interval '1 day'");
    let old_leases = reader_lease::Entity::delete_many()
        .filter(reader_lease::Column::ExpiresAt.is_before(a_day_ago));
    let resource =
        resource::Entity::find().filter(resource::Column::Id.eq_column(Column::ResourceId));
    let orphaned_readings = Entity::delete_many()
        .filter(Column::ValidUntil.is_before(expr::now()))
        .filter(Expr::not_exists(resource.into_query()));
    Sql::from_query(old_leases)
        .into_writes()
        .with(Sql::from_query(orphaned_readings))
        .run(db)
        .await?;
    Ok(())
}

fn to_samples(numbers: &[f64]) -> Vec<(Time, Traffic)> {
    let to_sample = |&[millis, to_cloud, from_cloud]: &[f64; 3]| {
        let traffic = Traffic {
            to_cloud_bits_per_second: to_cloud,
            from_cloud_bits_per_second: from_cloud,
        };
        Some((Time::from_timestamp_millis(millis as i64)?, traffic))
    };
    numbers.as_chunks().0.iter().filter_map(to_sample).collect()
}
