//! Moves pool values between Free, Busy and Limbo. Only values that are not Free have a row.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use trunkline_domain::{
    id::{ClusterId, DeviceName, OperationId, OrganizationId, ResourceId},
    inventory::Inventory,
    pool::{Pool, PoolKind, PoolState, PoolValue},
};

use super::tables::{
    pool_value::{ActiveModel, Column, Entity, Model},
    resource,
};
use crate::{Db, Result, Tx, Writes, db::prelude::*};

/// A pool value that is Busy or in Limbo.
#[derive(Clone, Debug)]
pub struct TakenValue {
    pub value: PoolValue,
    pub state: PoolState,
    /// The resource that has the value, or last had it.
    pub resource: ResourceId,
    /// The operation that gave the value up. A value in Limbo waits for this operation first.
    pub operation: Option<OperationId>,
    /// The devices that have missed deploys and may carry the value. It is not Free before they
    /// have caught up.
    pub devices: Vec<DeviceName>,
    /// Nor is it Free before the gateway has let go of it.
    pub is_held_by_gateway: bool,
}

pub async fn all(db: &impl Db) -> Result<Vec<TakenValue>> {
    read(db, Entity::find()).await
}

pub async fn in_pool(db: &impl Db, pool: &Pool) -> Result<Vec<TakenValue>> {
    read(db, Entity::find().filter(is_in_pool(pool))).await
}

/// Returns the 100 values that have been in Limbo longest, in the pools of one scope. If the scope
/// is a cluster, the pools of the cluster's trunks count too.
pub async fn in_limbo(db: &impl Db, scope: &str) -> Result<Vec<TakenValue>> {
    let trunks = Entity::find()
        .select_only()
        .column(Column::ResourceId)
        .filter(Column::Kind.eq_literal(PoolKind::ServiceVlan.as_str()))
        .filter(Column::Scope.eq(scope));
    let is_of_trunk = Column::Scope.in_subquery(trunks.into_query());
    let select = Entity::find()
        .filter(has_state(PoolState::Limbo))
        .filter(Column::Scope.eq(scope).or(is_of_trunk))
        .order_by_asc(Column::ChangedAt)
        .order_by_asc(Column::Kind)
        .order_by_asc(Column::Value)
        .limit(100);
    read(db, select).await
}

/// Returns `None` if the value is Free.
pub async fn get(db: &impl Db, value: &PoolValue) -> Result<Option<TakenValue>> {
    let select = Entity::find().filter(is_value(value));
    Ok(read(db, select).await?.pop())
}

/// Counts an organization's trunks on a cluster, including those that have only a port so far.
pub async fn trunks_on(
    db: &impl Db,
    cluster: &ClusterId,
    organization: &OrganizationId,
) -> Result<usize> {
    let select = Entity::find()
        .inner_join(resource::Entity)
        .select_only()
        .expr(resource::Column::Id.into_expr().count_distinct())
        .filter(Column::Kind.eq_any(texts([PoolKind::Port, PoolKind::ServiceVlan])))
        .filter(Column::Scope.eq(cluster.as_str()))
        .filter(has_state(PoolState::Busy))
        .filter(resource::Column::OrganizationId.eq(organization.as_str()));
    let count: i64 = Sql::from_query(select).one(db).await?;
    Ok(count as usize)
}

/// Makes a Free value Busy. Returns false if the value is not Free.
pub async fn take(tx: &Tx, value: &PoolValue, owner: &ResourceId) -> Result<bool> {
    let row = ActiveModel {
        kind: Set(value.pool.kind.to_string()),
        scope: Set(value.pool.scope.clone()),
        value: Set(value.value.clone()),
        state: Set(PoolState::Busy.to_string()),
        resource_id: Set(owner.to_string()),
        ..Default::default()
    };
    let inserted = Entity::insert(row)
        .on_conflict(expr::skip_conflicts())
        .exec_without_returning(tx)
        .await?;
    Ok(inserted == 1)
}

/// Takes the first Free value of each wanted pool for the owner beside it, and passes over the
/// `barred` values. Returns the values in the same order, with `None` where a pool has run out.
pub async fn take_any(
    tx: &Tx,
    inventory: &Inventory,
    wanted: &[(Pool, ResourceId)],
    barred: &BTreeSet<PoolValue>,
) -> Result<Vec<Option<String>>> {
    let pools = BTreeSet::from_iter(wanted.iter().map(|(pool, _)| pool));
    // No cluster's lock covers these pools, and two transactions that each took some of the same
    // values would wait for each other.
    if pools.iter().any(|it| **it == Pool::public(it.kind)) {
        advisory::lock(tx, "public pools").await?;
    }
    let taken = joined_values(tx, &pools).await?;
    let mut free_values = BTreeMap::new();
    for (pool, taken) in pools.into_iter().zip(&taken) {
        let barred = barred.iter().filter(|barred| barred.pool == *pool);
        let barred = barred.map(|barred| barred.value.as_str());
        let unavailable: HashSet<_> = taken.split(' ').chain(barred).collect();
        let values = pool.values(inventory);
        free_values.insert(pool, values.filter(move |it| !unavailable.contains(&**it)));
    }
    let mut values = vec![None; wanted.len()];
    // Another transaction may take a value after the read. Its owner then tries the next one.
    loop {
        let mut tries = BTreeMap::new();
        for (index, (pool, owner)) in wanted.iter().enumerate() {
            if values[index].is_none()
                && let Some(value) = free_values.get_mut(pool).and_then(Iterator::next)
            {
                tries.insert(pool.value(value), (index, owner));
            }
        }
        if tries.is_empty() {
            return Ok(values);
        }
        let insert = "
            INSERT INTO pool_values (kind, scope, value, resource_id, state)
            SELECT *, 'BUSY' FROM unnest($1, $2, $3, $4)
            ON CONFLICT DO NOTHING RETURNING kind, scope, value";
        let [kinds, scopes, names] = key_columns(tries.keys());
        let owners = texts(tries.values().map(|(_, owner)| owner));
        let insert = sql!(insert, kinds, scopes, names, owners);
        for (kind, scope, value) in insert.all::<(String, String, String)>(tx).await? {
            let kind = kind.parse()?;
            let value = Pool { kind, scope }.value(value);
            let (index, _) = tries[&value];
            values[index] = Some(value.value);
        }
    }
}

/// Returns the values that are not Free in each pool, joined by spaces.
async fn joined_values(tx: &Tx, pools: &BTreeSet<&Pool>) -> Result<Vec<String>> {
    let select = "
        SELECT (SELECT coalesce(string_agg(value, ' '), '') FROM pool_values
                WHERE kind = pool.kind AND scope = pool.scope)
        FROM unnest($1, $2) WITH ORDINALITY AS pool (kind, scope, place) ORDER BY place";
    let kinds = texts(pools.iter().map(|pool| pool.kind));
    let scopes = texts(pools.iter().map(|pool| &pool.scope));
    sql!(select, kinds, scopes).all(tx).await
}

/// Makes Busy values Free at once. This is only for values that were never published, and so
/// cannot be on a device.
pub async fn free_unpublished(
    tx: &Tx,
    values: impl IntoIterator<Item = &PoolValue>,
    owner: &ResourceId,
) -> Result<()> {
    let values = Vec::from_iter(values);
    if values.is_empty() {
        return Ok(());
    }
    Entity::delete_many()
        .filter(has_state(PoolState::Busy))
        .filter(Column::ResourceId.eq(owner.as_str()))
        .filter(is_among(values))
        .exec(tx)
        .await?;
    Ok(())
}

/// Moves Busy values to Limbo, where they stay until `operation` releases them.
pub async fn move_to_limbo(
    tx: &Tx,
    values: &BTreeSet<PoolValue>,
    operation: &OperationId,
) -> Result<()> {
    // Each value gets an update of its own, so that a kept plan always finds it by its key.
    const UPDATES_PER_STATEMENT: usize = 4;
    for chunk in Vec::from_iter(values).chunks(UPDATES_PER_STATEMENT) {
        let mut writes = Writes::default();
        for value in chunk {
            let update = change_state(PoolState::Limbo, Some(operation)).filter(is_value(value));
            writes = writes.and(Sql::from_query(update).into_writes());
        }
        writes.run(tx).await?;
    }
    Ok(())
}

/// Makes every value that an operation gave up Busy again.
pub async fn restore_from_limbo(tx: &Tx, operation: &OperationId) -> Result<()> {
    change_state(PoolState::Busy, None)
        .filter(has_state(PoolState::Limbo))
        .filter(Column::OperationId.eq(operation.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Records that a device which deploys skip may carry these values. None of the values becomes
/// Free before the device has caught up.
pub async fn record_on_absent_device(
    tx: &Tx,
    device: &DeviceName,
    values: &BTreeSet<PoolValue>,
) -> Result<()> {
    let to_update = lock_in_key_order()
        .filter(is_among(values))
        .filter(Expr::cust_with_values(
            "$1 <> ALL(devices)",
            [device.as_str()],
        ));
    let with_device = Expr::cust_with_values("array_append(devices, $1)", [device.as_str()]);
    Entity::update_many()
        .col_expr(Column::Devices, with_device)
        .filter(Expr::tuple(KEY.map(Column::into_expr)).in_subquery(to_update.into_query()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Frees every value that the operations gave up. A value that devices or the gateway may still carry
/// stays in Limbo, and from then on waits only for those.
pub async fn release_limbo(tx: &Tx, operations: &[OperationId]) -> Result<()> {
    let release = "
        WITH own AS (
            SELECT kind, scope, value, devices = '{}' AND NOT is_held_by_gateway AS free FROM pool_values
            WHERE state = 'LIMBO' AND operation_id = ANY($1) ORDER BY kind, scope, value FOR UPDATE),
        passed AS (
            UPDATE pool_values SET operation_id = NULL
            WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE NOT free))
        DELETE FROM pool_values
        WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE free)";
    sql!(release, texts(operations)).run(tx).await?;
    Ok(())
}

/// Records that a device carries no old value, because it has caught up or is gone.
/// The values that waited only for this device become Free.
pub async fn release_device(tx: &Tx, device: &DeviceName) -> Result<()> {
    // The first condition lets Postgres use the partial index `carried_values`.
    let is_carried =
        Expr::cust_with_values("devices <> '{}' AND $1 = ANY(devices)", [device.as_str()]);
    // The rows are locked first. Otherwise two devices that release one value at the same time
    // would each leave the value to the other.
    Sql::from_query(lock_in_key_order().filter(is_carried.clone()))
        .run(tx)
        .await?;
    Entity::delete_many()
        .filter(is_carried.clone())
        .filter(Column::Devices.eq(texts([device])))
        .filter(has_state(PoolState::Limbo))
        .filter(Column::OperationId.is_null())
        .filter(Column::IsHeldByGateway.eq(false))
        .exec(tx)
        .await?;
    let without_device = Expr::cust_with_values("array_remove(devices, $1)", [device.as_str()]);
    Entity::update_many()
        .col_expr(Column::Devices, without_device)
        .filter(is_carried)
        .exec(tx)
        .await?;
    Ok(())
}

const KEY: [Column; 3] = [Column::Kind, Column::Scope, Column::Value];

/// Selects keys, and locks their rows in the order of the keys.
fn lock_in_key_order() -> Select<Entity> {
    let keys = Entity::find().select_only().columns(KEY).lock_exclusive();
    KEY.into_iter().fold(keys, QueryOrder::order_by_asc)
}

fn change_state(state: PoolState, operation: Option<&OperationId>) -> sea_orm::UpdateMany<Entity> {
    Entity::update_many()
        .col_expr(Column::State, state.as_str().into())
        .col_expr(
            Column::OperationId,
            operation.map(ToString::to_string).into(),
        )
        .col_expr(Column::ChangedAt, expr::now())
}

fn has_state(state: PoolState) -> Expr {
    Column::State.eq_literal(state.as_str())
}

fn is_in_pool(pool: &Pool) -> Expr {
    Column::Kind
        .eq(pool.kind.as_str())
        .and(Column::Scope.eq(&pool.scope))
}

fn is_value(value: &PoolValue) -> Expr {
    is_in_pool(&value.pool).and(Column::Value.eq(&value.value))
}

/// Matches these values. Their keys are bound as three arrays, so that the statement's text is the
/// same for any number of values.
fn is_among<'a>(values: impl IntoIterator<Item = &'a PoolValue>) -> Expr {
    Expr::cust_with_values(
        "(kind, scope, value) IN (SELECT * FROM unnest($1, $2, $3))",
        key_columns(values),
    )
}

fn key_columns<'a>(values: impl IntoIterator<Item = &'a PoolValue>) -> [Vec<String>; 3] {
    let key = |it: &PoolValue| {
        (
            it.pool.kind.to_string(),
            it.pool.scope.clone(),
            it.value.clone(),
        )
    };
    let (kinds, scopes, values) = values.into_iter().map(key).collect();
    [kinds, scopes, values]
}

async fn read(db: &impl Db, select: Select<Entity>) -> Result<Vec<TakenValue>> {
    let to_taken_value = |row: Model| {
        let pool = Pool {
            kind: row.kind.parse()?,
            scope: row.scope,
        };
        Ok(TakenValue {
            value: pool.value(row.value),
            state: row.state.parse()?,
            resource: row.resource_id.parse()?,
            operation: row.operation_id.map(|id| id.parse()).transpose()?,
            devices: parsed(row.devices)?,
            is_held_by_gateway: row.is_held_by_gateway,
        })
    };
    select
        .all(db)
        .await?
        .into_iter()
        .map(to_taken_value)
        .collect()
}
