//! Publishes and reads the versions of each cluster's config.
//!
//! A version stores only its changes, so publishing costs the same on a full cluster as on an empty
//! one. Each change gives the new content of one piece of config, or removes the piece.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    compile::PieceChange,
    id::{ClusterId, DeviceName, OperationId},
    marker::Version,
};

use super::tables::{
    cluster, config_change as change,
    config_version::{Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx, Writes,
    db::prelude::*,
    operations::{Hint, tables::operation},
};

/// The subject that pushes a mirrored cluster's config file. It is NULL for any other cluster.
const MIRROR_SUBJECT: &str = "clusters.notes #>> '{mirror,subject}'";

/// An operation's changes to one cluster, which are about to become a version.
pub struct Draft<'a> {
    pub operation: &'a OperationId,
    pub cluster: &'a ClusterId,
    pub changes: &'a [PieceChange],
}

/// A version that an operation published, and what its cluster has done with it.
#[derive(Clone, Debug)]
pub struct PublishedVersion {
    pub operation: OperationId,
    pub cluster: ClusterId,
    pub version: Version,
    pub deployed: bool,
    /// Whether the version is blamed, and its operation must roll itself back.
    pub to_roll_back: bool,
    /// Whether any of the cluster's devices has missed deploys.
    pub has_absent_devices: bool,
    /// What a device said when the version was blamed.
    pub rejection: Option<String>,
    /// Whether a config file feeds the cluster's devices.
    pub mirrored: bool,
    /// Whether the operation only records what that file has already put on the devices.
    pub from_file: bool,
}

/// The commands that each device was sent, with keys redacted.
pub type Commands = BTreeMap<DeviceName, String>;

/// What is kept about a version, for staff.
pub struct VersionRecord {
    pub version: Version,
    pub operation: Option<OperationId>,
    pub created_at: Time,
    /// What a device said when the version was blamed.
    pub rejection: Option<String>,
    /// The commands that this device was being sent.
    pub refused_commands: Option<String>,
    /// The commands of the deploy that ended on this version.
    pub commands: Commands,
}

#[derive(serde::Serialize)]
pub struct Deploy {
    /// The oldest version that the deploy may have carried for the first time.
    pub first_version: Version,
    /// The version on which the deploy ended.
    pub version: Version,
    pub commands: Commands,
}

/// Adds a version that changes nothing and belongs to no operation, and returns it.
pub async fn publish_empty(tx: &Tx, cluster: &ClusterId) -> Result<Version> {
    let publish = "
        WITH advanced AS (
            UPDATE clusters SET last_new = last_new + 1 WHERE id = $1 RETURNING last_new)
        INSERT INTO versions (cluster_id, version) SELECT $1, last_new FROM advanced
        RETURNING version";
    sql!(publish, cluster.as_str()).one(tx).await
}

/// Gives each draft the next version of its cluster, and returns the versions in the same order.
///
/// This locks the clusters' rows, so versions commit in order and without gaps.
pub async fn publish(tx: &Tx, drafts: &[Draft<'_>]) -> Result<Vec<PublishedVersion>> {
    if drafts.is_empty() {
        return Ok(Vec::new());
    }
    let publish = "
        WITH drafts AS (
            SELECT *, row_number() OVER (PARTITION BY cluster ORDER BY place DESC) - 1 AS later
            FROM jsonb_to_recordset($2) AS d (place integer, cluster text, operation text, changes jsonb)),
        advanced AS (
            UPDATE clusters SET last_new = last_new + cardinality(array_positions($1, id))
            WHERE id = ANY(ARRAY(SELECT id FROM clusters WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE))
            RETURNING id, last_new, notes ? 'mirror' AS mirrored),
        numbered AS (
            SELECT drafts.*, last_new - later AS version, mirrored FROM drafts JOIN advanced ON id = cluster),
        new_changes AS (
            INSERT INTO changes (cluster_id, piece, version, operation_id, content)
            SELECT cluster, piece, version, operation, content
            FROM numbered, jsonb_to_recordset(changes) AS c (piece text, content json)),
        new_versions AS (
            INSERT INTO versions (cluster_id, version, operation_id)
            SELECT cluster, version, operation FROM numbered)
        SELECT version, mirrored FROM numbered ORDER BY place";
    let to_row = |(place, draft): (usize, &Draft)| {
        let to_change =
            |change: &PieceChange| json!({"piece": change.name, "content": change.after});
        let mut row =
            json!({"place": place, "cluster": draft.cluster, "operation": draft.operation});
        row["changes"] = draft.changes.iter().map(to_change).collect();
        row
    };
    let clusters = texts(drafts.iter().map(|draft| draft.cluster));
    let rows = Value::from_iter(drafts.iter().enumerate().map(to_row));
    let numbers: Vec<(Version, bool)> = sql!(publish, clusters, rows).all(tx).await?;
    if numbers.len() < drafts.len() {
        return Err(Error::internal("a cluster is gone"));
    }
    // The transaction has not committed, so no agent has seen these versions.
    let to_published = |(draft, (version, mirrored)): (&Draft, _)| PublishedVersion {
        operation: draft.operation.clone(),
        cluster: draft.cluster.clone(),
        version,
        deployed: false,
        to_roll_back: false,
        has_absent_devices: false,
        rejection: None,
        mirrored,
        from_file: false,
    };
    Ok(drafts.iter().zip(numbers).map(to_published).collect())
}

/// On a mirrored cluster, returns the versions of the orders that wait for a deploy because they
/// did not come from the config file. The oldest comes first.
pub async fn of_waiting_orders(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Version>> {
    let is_undeployed = change::Column::Version
        .into_expr()
        .gt(cluster::Column::Deployed.into_expr());
    let is_not_from_file = operation::Column::CreatedBy
        .into_expr()
        .ne(Expr::cust(MIRROR_SUBJECT));
    let select = change::Entity::find()
        .select_only()
        .column(change::Column::Version)
        .distinct()
        .inner_join(cluster::Entity)
        .inner_join(operation::Entity)
        .filter(cluster::Column::Id.eq(cluster.as_str()))
        .filter(is_undeployed)
        .filter(super::contents::is_not_withdrawn())
        .filter(operation::Column::NextStep.is_not_null())
        .filter(is_not_from_file)
        .order_by_asc(change::Column::Version);
    Ok(select.into_tuple().all(db).await?)
}

/// Publishes a version's changes again as the newest version, and leaves the old version empty.
/// No later version has touched the same pieces, because the version's operation holds them.
pub async fn move_to_end(tx: &Tx, cluster: &ClusterId, version: Version) -> Result<()> {
    let republish = "
        WITH advanced AS (
            UPDATE clusters SET last_new = last_new + 1 WHERE id = $1 RETURNING last_new),
        moved AS (
            UPDATE changes SET version = (SELECT last_new FROM advanced)
            WHERE cluster_id = $1 AND version = $2),
        emptied AS (
            UPDATE versions SET operation_id = NULL WHERE cluster_id = $1 AND version = $2)
        INSERT INTO versions (cluster_id, version, operation_id, created_at)
        SELECT $1, last_new, operation_id, created_at FROM advanced, versions
        WHERE cluster_id = $1 AND version = $2";
    sql!(republish, cluster.as_str(), version).run(tx).await?;
    Ok(())
}

/// Returns the versions that an operation published, by cluster and then oldest first.
pub async fn of_operation(db: &impl Db, operation: &OperationId) -> Result<Vec<PublishedVersion>> {
    of_operations(db, [operation]).await
}

pub async fn of_operations(
    db: &impl Db,
    operations: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<PublishedVersion>> {
    #[derive(FromQueryResult)]
    struct Row {
        operation_id: String,
        cluster_id: String,
        version: Version,
        rejection: Option<String>,
        deployed: Version,
        to_roll_back: Option<Version>,
        has_absent_devices: Option<bool>,
        mirrored: bool,
        from_file: Option<bool>,
    }

    let operations = texts(operations);
    if operations.is_empty() {
        return Ok(Vec::new());
    }
    let from_file = Expr::cust(MIRROR_SUBJECT).eq(publisher_column(operation::Column::CreatedBy));
    let rows = Entity::find()
        .inner_join(cluster::Entity)
        .select_only()
        .columns([
            Column::OperationId,
            Column::ClusterId,
            Column::Version,
            Column::Rejection,
        ])
        .columns([cluster::Column::Deployed, cluster::Column::ToRollBack])
        .expr_as(Expr::cust("notes->'absent' <> '{}'"), "has_absent_devices")
        .expr_as(Expr::cust("notes->'mirror' IS NOT NULL"), "mirrored")
        .expr_as(from_file, "from_file")
        .filter(Column::OperationId.is_one_of(operations))
        .order_by_asc(Column::ClusterId)
        .order_by_asc(Column::Version)
        .into_model::<Row>()
        .all(db)
        .await?;
    let to_published = |row: Row| {
        Ok(PublishedVersion {
            operation: row.operation_id.parse()?,
            cluster: row.cluster_id.parse()?,
            version: row.version,
            deployed: row.version <= row.deployed,
            to_roll_back: row.to_roll_back == Some(row.version),
            has_absent_devices: row.has_absent_devices.unwrap_or(false),
            rejection: row.rejection,
            mirrored: row.mirrored,
            from_file: row.from_file.unwrap_or(false),
        })
    };
    rows.into_iter().map(to_published).collect()
}

/// Returns the parked operations that have a version on this cluster.
pub async fn parked_on(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Hint>> {
    let select = unfinished_operations(cluster)
        .select_only()
        .columns([operation::Column::Id, operation::Column::OrganizationId])
        .distinct()
        .filter(operation::Column::DueAt.is_null());
    Hint::from_rows(select.into_tuple().all(db).await?)
}

/// Returns the operations that published the versions after `after`, up to and including `last`.
/// Sends `writes` in the same statement.
pub async fn operations_in(
    db: &impl Db,
    cluster: &ClusterId,
    after: Version,
    last: Version,
    writes: Writes,
) -> Result<Vec<Hint>> {
    let select = Entity::find()
        .select_only()
        .column(Column::OperationId)
        .expr(publisher_column(operation::Column::OrganizationId))
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .filter(Column::Version.gt(after))
        .filter(Column::Version.lte(last))
        .filter(Column::OperationId.is_not_null())
        .order_by_asc(Column::Version);
    Hint::from_rows(writes.with(Sql::from_query(select)).all(db).await?)
}

pub async fn record_rejection(
    tx: &Tx,
    cluster: &ClusterId,
    version: Version,
    message: &str,
    commands: &str,
) -> Result<()> {
    Entity::update_many()
        .col_expr(Column::Rejection, message.into())
        .col_expr(Column::RefusedCommands, commands.into())
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .filter(Column::Version.eq(version))
        .exec(tx)
        .await?;
    Ok(())
}

pub fn record_commands(
    cluster: &ClusterId,
    version: Version,
    commands: &Commands,
) -> Result<Writes> {
    let update = Entity::update_many()
        .col_expr(Column::Commands, serde_json::to_value(commands)?.into())
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .filter(Column::Version.eq(version));
    Ok(Sql::from_query(update).into_writes())
}

pub async fn get(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Option<VersionRecord>> {
    Ok(get_many(db, cluster, vec![version]).await?.pop())
}

/// Returns those of the versions that are still kept, newest first.
pub async fn get_many(
    db: &impl Db,
    cluster: &ClusterId,
    versions: Vec<Version>,
) -> Result<Vec<VersionRecord>> {
    let rows = Entity::find()
        .filter(Column::ClusterId.eq(cluster.as_str()))
        .filter(Column::Version.eq_any(versions))
        .order_by_desc(Column::Version)
        .all(db)
        .await?;
    let to_record = |row: Model| {
        Ok(VersionRecord {
            version: row.version,
            operation: row.operation_id.map(|id| id.parse()).transpose()?,
            created_at: row.created_at,
            rejection: row.rejection,
            refused_commands: row.refused_commands,
            commands: parse_commands(row.commands)?,
        })
    };
    rows.into_iter().map(to_record).collect()
}

/// Returns the first deploy that included a version.
pub async fn deploy_of(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Option<Deploy>> {
    let ends_of_deploys = || {
        Entity::find()
            .filter(Column::ClusterId.eq(cluster.as_str()))
            .filter(Column::Commands.is_not_null())
    };
    let end = ends_of_deploys()
        .filter(Column::Version.gte(version))
        .order_by_asc(Column::Version);
    let Some(end) = end.one(db).await? else {
        return Ok(None);
    };
    let previous_end: Option<Version> = ends_of_deploys()
        .select_only()
        .column(Column::Version)
        .filter(Column::Version.lt(version))
        .order_by_desc(Column::Version)
        .into_tuple()
        .one(db)
        .await?;
    Ok(Some(Deploy {
        first_version: previous_end.unwrap_or(0) + 1,
        version: end.version,
        commands: parse_commands(end.commands)?,
    }))
}

/// Takes an operation's changes out of every version's config, on all clusters.
pub async fn withdraw(tx: &Tx, operation: &OperationId) -> Result<()> {
    change::Entity::update_many()
        .col_expr(change::Column::Withdrawn, true.into())
        .filter(change::Column::OperationId.eq(operation.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Deletes the changes that no config needs once an operation has ended: its withdrawn changes,
/// the changes that it replaced, and its removals.
pub fn prune(operation: &OperationId) -> Writes {
    let prune = "
        DELETE FROM changes old USING changes own
        WHERE own.operation_id = $1 AND old.cluster_id = own.cluster_id AND old.piece = own.piece
          AND CASE WHEN own.withdrawn THEN old.version = own.version
                   WHEN own.content IS NULL THEN old.version <= own.version
                   ELSE old.version < own.version END";
    sql!(prune, operation.as_str()).into_writes()
}

/// Returns the id of some unfinished operation that has published on the cluster, if there is one.
pub async fn any_unfinished(db: &impl Db, cluster: &ClusterId) -> Result<Option<String>> {
    let select = unfinished_operations(cluster)
        .select_only()
        .column(operation::Column::Id);
    Ok(select.into_tuple().one(db).await?)
}

/// Selects each unfinished operation once for every version that it has on the cluster.
fn unfinished_operations(cluster: &ClusterId) -> Select<operation::Entity> {
    operation::Entity::find()
        .inner_join(Entity)
        .filter(operation::Column::NextStep.is_not_null())
        .filter(Column::ClusterId.eq(cluster.as_str()))
}

/// In a query on versions, looks up a column of the operation that published the version.
fn publisher_column(column: operation::Column) -> Expr {
    operation::Entity::find()
        .select_only()
        .column(column)
        .filter(operation::Column::Id.eq_column(Column::OperationId))
        .into_query()
        .into()
}

fn parse_commands(stored: Option<Value>) -> Result<Commands> {
    Ok(stored
        .map(serde_json::from_value)
        .transpose()?
        .unwrap_or_default())
}
