//! The pool values that are not Free.

use std::collections::{BTreeSet, HashSet};

use trunkline_domain::{
    id::{ClusterId, DeviceName, OperationId, OrganizationId, ResourceId},
    inventory::Inventory,
    pool::{Pool, PoolState, PoolValue},
};

use crate::{
    Db, Result, Tx, Writes,
    db::sql::{Sql, parsed, sql},
};

#[derive(Clone, Debug)]
pub struct Taken {
    pub value: PoolValue,
    pub state: PoolState,
    /// The resource that has it, or last had it.
    pub resource: ResourceId,
    /// What a value in Limbo waits for: an operation, and then devices that have missed deploys.
    pub operation: Option<OperationId>,
    pub devices: Vec<DeviceName>,
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT kind, scope, value, state, resource_id, operation_id, devices FROM pool_values ", $rest)
    };
}

pub async fn all(db: &impl Db) -> Result<Vec<Taken>> {
    read(db, sql!(select!(""))).await
}

pub async fn in_pool(db: &impl Db, pool: &Pool) -> Result<Vec<Taken>> {
    read(
        db,
        sql!(
            select!("WHERE kind = $1 AND scope = $2"),
            pool.kind.as_str(),
            &pool.scope
        ),
    )
    .await
}

/// The oldest 100 of the public pools, or of a cluster's and its trunks'.
pub async fn in_limbo(db: &impl Db, scope: &str) -> Result<Vec<Taken>> {
    let select = select!(
        "WHERE state = 'LIMBO' AND (scope = $1 OR scope IN (SELECT resource_id FROM pool_values WHERE kind = 'SERVICE_VLAN' AND scope = $1))
         ORDER BY changed_at, kind, value LIMIT 100"
    );
    read(db, sql!(select, scope)).await
}

pub async fn get(db: &impl Db, value: &PoolValue) -> Result<Option<Taken>> {
    let find = select!("WHERE kind = $1 AND scope = $2 AND value = $3");
    Ok(read(
        db,
        sql!(
            find,
            value.pool.kind.as_str(),
            &value.pool.scope,
            &value.value
        ),
    )
    .await?
    .pop())
}

/// How many trunks an organization has on a cluster, even those that have only their port so far.
pub async fn trunks_on(
    db: &impl Db,
    cluster: &ClusterId,
    organization: &OrganizationId,
) -> Result<usize> {
    let count = "SELECT count(DISTINCT r.id) FROM pool_values v JOIN resources r ON r.id = v.resource_id
                 WHERE v.kind IN ('PORT', 'SERVICE_VLAN') AND v.scope = $1 AND v.state = 'BUSY' AND r.organization_id = $2";
    Ok(sql!(count, cluster.as_str(), organization.as_str())
        .one::<i64>(db)
        .await? as usize)
}

/// Free to Busy. False if the value is not Free.
pub async fn take(tx: &Tx, value: &PoolValue, owner: &ResourceId) -> Result<bool> {
    let insert = "INSERT INTO pool_values VALUES ($1, $2, $3, 'BUSY', $4) ON CONFLICT DO NOTHING";
    Ok(sql!(
        insert,
        value.pool.kind.as_str(),
        &value.pool.scope,
        &value.value,
        owner.as_str()
    )
    .run(tx)
    .await?
        == 1)
}

/// Takes the pool's first Free values, one for each owner in turn. It gives fewer if the pool runs out.
pub async fn take_any(
    tx: &Tx,
    pool: &Pool,
    inventory: &Inventory,
    owners: &[&ResourceId],
) -> Result<Vec<String>> {
    let busy = "SELECT coalesce(string_agg(value, ' '), '') FROM pool_values WHERE kind = $1 AND scope = $2";
    let busy: String = sql!(busy, pool.kind.as_str(), &pool.scope).one(tx).await?;
    let busy: HashSet<_> = busy.split(' ').collect();
    let mut taken = Vec::new();
    for value in pool.values(inventory) {
        let Some(owner) = owners.get(taken.len()) else {
            break;
        };
        if !busy.contains(value.as_str()) && take(tx, &pool.value(&value), owner).await? {
            taken.push(value);
        }
    }
    Ok(taken)
}

/// Busy to Free, for values that were never published and so cannot be on a device.
pub async fn put_back(
    tx: &Tx,
    values: impl IntoIterator<Item = &PoolValue>,
    owner: &ResourceId,
) -> Result<()> {
    let (kinds, scopes, values) = key_columns(values);
    if values.is_empty() {
        return Ok(());
    }
    let delete = "DELETE FROM pool_values WHERE state = 'BUSY' AND resource_id = $4
                  AND (kind, scope, value) IN (SELECT * FROM unnest($1::text[], $2::text[], $3::text[]))";
    sql!(delete, kinds, scopes, values, owner.as_str())
        .run(tx)
        .await
        .map(drop)
}

/// Busy to Limbo, until `operation` releases them.
pub async fn give_up(tx: &Tx, values: &BTreeSet<PoolValue>, operation: &OperationId) -> Result<()> {
    // One by one, since Postgres would plan a list afresh each time. Only their owner's operation touches them.
    let update = "UPDATE pool_values SET state = 'LIMBO', operation_id = $4, changed_at = now()
                  WHERE kind = $1 AND scope = $2 AND value = $3";
    let write = |writes: Writes, value: &PoolValue| {
        writes.and(
            sql!(
                update,
                value.pool.kind.as_str(),
                &value.pool.scope,
                &value.value,
                operation.as_str()
            )
            .into_writes(),
        )
    };
    for some in Vec::from_iter(values).chunks(4) {
        some.iter()
            .copied()
            .fold(Writes::default(), write)
            .run(tx)
            .await?;
    }
    Ok(())
}

/// Limbo to Busy, for all that an operation gave up.
pub async fn take_back(tx: &Tx, operation: &OperationId) -> Result<()> {
    let update = "UPDATE pool_values SET state = 'BUSY', operation_id = NULL, changed_at = now()
                  WHERE state = 'LIMBO' AND operation_id = $1";
    sql!(update, operation.as_str()).run(tx).await.map(drop)
}

/// Notes that a device which deploys skip may have these values. None of them is Free before it has caught up.
pub async fn note_carrier(
    tx: &Tx,
    device: &DeviceName,
    values: &BTreeSet<PoolValue>,
) -> Result<()> {
    let (kinds, scopes, values) = key_columns(values);
    let update = "UPDATE pool_values SET devices = devices || $4::text WHERE (kind, scope, value) IN (
        SELECT kind, scope, value FROM pool_values
        WHERE (kind, scope, value) IN (SELECT * FROM unnest($1::text[], $2::text[], $3::text[])) AND $4 <> ALL(devices)
        ORDER BY kind, scope, value FOR UPDATE)";
    sql!(update, kinds, scopes, values, device.as_str())
        .run(tx)
        .await
        .map(drop)
}

/// Limbo to Free, for all that an operation gave up. What devices still carry passes to them.
pub async fn release_limbo(tx: &Tx, operation: &OperationId) -> Result<()> {
    let release = "WITH own AS (SELECT kind, scope, value, devices = '{}' AS free FROM pool_values
                                WHERE state = 'LIMBO' AND operation_id = $1 ORDER BY kind, scope, value FOR UPDATE),
        passed AS (UPDATE pool_values SET operation_id = NULL
                   WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE NOT free))
        DELETE FROM pool_values WHERE (kind, scope, value) IN (SELECT kind, scope, value FROM own WHERE free)";
    sql!(release, operation.as_str()).run(tx).await.map(drop)
}

/// A device has caught up or is gone, so it carries no old value any more.
pub async fn release_device(tx: &Tx, device: &DeviceName) -> Result<()> {
    // Locks first, so that two devices that let go of one value at once do not each leave it to the other.
    for statement in [
        "SELECT FROM pool_values WHERE devices <> '{}' AND $1 = ANY(devices) ORDER BY kind, scope, value FOR UPDATE",
        "DELETE FROM pool_values WHERE devices <> '{}' AND devices = ARRAY[$1] AND state = 'LIMBO' AND operation_id IS NULL",
        "UPDATE pool_values SET devices = array_remove(devices, $1) WHERE devices <> '{}' AND $1 = ANY(devices)",
    ] {
        sql!(statement, device.as_str()).run(tx).await?;
    }
    Ok(())
}

/// The kinds, the scopes and the values, as three arrays for `unnest`.
fn key_columns<'a>(
    values: impl IntoIterator<Item = &'a PoolValue>,
) -> (Vec<String>, Vec<String>, Vec<String>) {
    values
        .into_iter()
        .map(|value| {
            (
                value.pool.kind.to_string(),
                value.pool.scope.clone(),
                value.value.clone(),
            )
        })
        .collect()
}

async fn read(db: &impl Db, select: Sql) -> Result<Vec<Taken>> {
    type Row = (
        String,
        String,
        String,
        String,
        String,
        Option<String>,
        Vec<String>,
    );
    let taken = |(kind, scope, value, state, resource, operation, devices): Row| {
        Ok(Taken {
            value: Pool {
                kind: kind.parse()?,
                scope,
            }
            .value(value),
            state: state.parse()?,
            resource: resource.parse()?,
            operation: operation.map(|id| id.parse()).transpose()?,
            devices: parsed(devices)?,
        })
    };
    select.all(db).await?.into_iter().map(taken).collect()
}
