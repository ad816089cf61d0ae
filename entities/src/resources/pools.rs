//! Moves pool values between Free, Busy and Limbo. Only values that are not Free have a row.

use std::collections::{BTreeSet, HashSet};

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

/// Takes the pool's first Free values, one for each owner in turn, and returns them.
/// Returns fewer values than there are owners if the pool runs out. The values in `barred` are
/// passed over.
pub async fn take_any(
    tx: &Tx,
    pool: &Pool,
    inventory: &Inventory,
    owners: &[&ResourceId],
    barred: &[&str],
) -> Result<Vec<String>> {
    let select = Entity::find()
        .select_only()
        .expr(Expr::cust("coalesce(string_agg(value, ' '), '')"))
        .filter(is_in_pool(pool));
    let joined_values: String = Sql::from_query(select).one(tx).await?;
    let unavailable: HashSet<_> = joined_values.split(' ').chain(barred.to_vec()).collect();
    let mut taken = Vec::new();
    for value in pool.values(inventory) {
        let Some(owner) = owners.get(taken.len()) else {
            break;
        };
        if !unavailable.contains(value.as_str()) && take(tx, &pool.value(&value), owner).await? {
            taken.push(value);
        }
    }
    Ok(taken)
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
    // Each value gets an update of its own, because Postgres would plan a list afresh each time.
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

/// Frees every value that an operation gave up. A value that devices or the gateway may still carry
/// stays in Limbo, and from then on waits only for those.
pub async fn release_limbo(tx: &Tx, operation: &OperationId) -> Result<()> {
    let release = "
        WITH own AS (
            SELECT kind, scope, value, devices = '{}' AND NOT is_held_by_gateway AS free FROM pool_values
            WHERE state = 'LIMBO' AND operation_id = $1 ORDER BY kind, scope, value FOR UPDATE),
        passed AS (
            UPDATE pool_values SET operation_id = NULL
            WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE NOT free))
        DELETE FROM pool_values
        WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE free)";
    sql!(release, operation.as_str()).run(tx).await?;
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
    let (kinds, scopes, values): (Vec<_>, Vec<_>, Vec<_>) = values
        .into_iter()
        .map(|value| {
            (
                value.pool.kind.to_string(),
                value.pool.scope.clone(),
                value.value.clone(),
            )
        })
        .collect();
    Expr::cust_with_values(
        "(kind, scope, value) IN (SELECT * FROM unnest($1, $2, $3))",
        [kinds, scopes, values],
    )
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
