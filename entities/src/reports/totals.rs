//! Totals for the metrics and the operator routes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use trunkline_domain::{
    id::ClusterId,
    inventory::Inventory,
    pool::{Pool, PoolKind},
};

use crate::{
    Db, Result,
    db::sql::{sql, texts},
};

pub struct TakenValues {
    counts: BTreeMap<Pool, [u32; 2]>,
    /// The ports that only a mark keeps from being Free.
    marked: BTreeSet<String>,
}

/// Spares the dashboard, which renders an open page each second, counting all the values of a large installation as often.
#[derive(Default)]
pub struct RecentlyTaken(Mutex<Option<(Instant, Arc<TakenValues>)>>);

impl RecentlyTaken {
    /// Of all pools. With over 1,000 values taken, the figures may be five seconds old.
    pub async fn get(&self, db: &impl Db) -> Result<Arc<TakenValues>> {
        let kept = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, taken)) = kept()
            .clone()
            .filter(|(at, _)| at.elapsed() < Duration::from_secs(5))
        {
            return Ok(taken);
        }
        let taken = Arc::new(taken_values(db, None).await?);
        *kept() = (taken.counts.values().flatten().sum::<u32>() > 1000)
            .then(|| (Instant::now(), taken.clone()));
        Ok(taken)
    }
}

impl TakenValues {
    /// How many of a pool's values are Free, Busy and in Limbo.
    pub fn of(&self, pool: &Pool, inventory: &Inventory) -> [u32; 3] {
        let [busy, limbo] = self.counts.get(pool).copied().unwrap_or_default();
        [
            (pool.size(inventory) as u32)
                .saturating_sub(busy + limbo + self.marked(pool, inventory)),
            busy,
            limbo,
        ]
    }

    /// How many are none of the three.
    pub fn marked(&self, pool: &Pool, inventory: &Inventory) -> u32 {
        let ports = Some(pool)
            .filter(|pool| pool.kind == PoolKind::Port && !self.marked.is_empty())
            .into_iter()
            .flat_map(|pool| pool.values(inventory));
        ports.filter(|port| self.marked.contains(port)).count() as u32
    }
}

/// How many operations are unfinished, and the age of the oldest in seconds.
pub async fn unfinished_operations(db: &impl Db) -> Result<(i64, f64)> {
    let select = "SELECT count(*), coalesce(extract(epoch FROM now() - min(created_at)), 0)::float8
                  FROM operations WHERE next_step IS NOT NULL";
    sql!(select).one(db).await
}

/// Of the clusters' pools and the public ones, or only of those of one cluster.
pub async fn taken_values(db: &impl Db, cluster: Option<&ClusterId>) -> Result<TakenValues> {
    let select = "SELECT kind, scope, count(*) FILTER (WHERE state = 'BUSY'), count(*) FILTER (WHERE state = 'LIMBO')
                  FROM pool_values WHERE kind = ANY($1) AND ($2::text IS NULL OR scope = $2) GROUP BY 1, 2";
    let kinds = texts(
        PoolKind::ALL
            .iter()
            .filter(|kind| **kind != PoolKind::TenantVlan),
    );
    let rows = sql!(select, kinds, cluster.map(ToString::to_string))
        .all::<(String, String, i64, i64)>(db)
        .await?
        .into_iter();
    let entry = |(kind, scope, busy, limbo): (String, _, i64, i64)| {
        Ok((
            Pool {
                kind: kind.parse()?,
                scope,
            },
            [busy as u32, limbo as u32],
        ))
    };
    let marked = "SELECT port FROM port_marks WHERE port NOT IN (SELECT value FROM pool_values WHERE kind = 'PORT')";
    Ok(TakenValues {
        counts: rows.map(entry).collect::<Result<_>>()?,
        marked: sql!(marked).all(db).await?.into_iter().collect(),
    })
}

/// How long the oldest value has been in Limbo, in seconds.
pub async fn oldest_limbo(db: &impl Db) -> Result<f64> {
    let select = "SELECT coalesce(extract(epoch FROM now() - min(changed_at)), 0)::float8 FROM pool_values WHERE state = 'LIMBO'";
    sql!(select).one(db).await
}

/// For each cluster, the seconds since an agent last called, or since the cluster was added.
pub async fn agent_silence(db: &impl Db) -> Result<Vec<(String, f64)>> {
    sql!("SELECT id, extract(epoch FROM now() - coalesce(last_contact_at, created_at))::float8 FROM clusters")
        .all(db)
        .await
}
