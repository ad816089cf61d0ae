//! Config versions. A version stores only its changes, so publishing costs the same on a full cluster as on an empty one.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    compile::PieceChange,
    config::Piece,
    id::{ClusterId, DeviceName, OperationId},
    marker::Version,
    peering::Sealed,
};

use crate::{
    Db, Result, Tx, Writes,
    db::sql::{Sql, sql, texts},
    operations::Hint,
};

/// A version that an operation published, and how its cluster stands.
#[derive(Clone, Debug)]
pub struct Published {
    pub operation: OperationId,
    pub cluster: ClusterId,
    pub version: Version,
    pub deployed: bool,
    pub to_roll_back: bool,
    /// Whether any of the cluster's devices has missed deploys.
    pub has_absent_devices: bool,
    pub rejection: Option<String>,
    /// Whether a file feeds the cluster's devices.
    pub mirrored: bool,
    /// Whether the operation only records what that file has put on them.
    pub from_file: bool,
}

/// What each device was told, with keys redacted.
pub type Commands = BTreeMap<DeviceName, String>;

/// What is kept about a version, for staff.
pub struct Record {
    pub operation: Option<OperationId>,
    pub created_at: Time,
    pub rejection: Option<String>,
    pub commands: Commands,
}

#[derive(serde::Serialize)]
pub struct Deploy {
    /// The one that it ended on.
    pub version: Version,
    pub commands: Commands,
}

impl Published {
    /// One that has yet to commit.
    pub fn waiting(
        operation: OperationId,
        cluster: ClusterId,
        version: Version,
        mirrored: bool,
    ) -> Self {
        let (deployed, to_roll_back, has_absent_devices, from_file) = Default::default();
        Self {
            operation,
            cluster,
            version,
            deployed,
            to_roll_back,
            has_absent_devices,
            rejection: None,
            mirrored,
            from_file,
        }
    }
}

/// Adds the next version. The update locks the cluster's head, so versions commit in order and without gaps.
/// It also tells whether a file feeds the cluster.
pub async fn publish(
    tx: &Tx,
    cluster: &ClusterId,
    operation: Option<&OperationId>,
    changes: &[PieceChange],
) -> Result<(Version, bool)> {
    let changes: Value = changes
        .iter()
        .map(|change| json!({"piece": change.name, "content": change.after}))
        .collect();
    let publish = "WITH head AS (UPDATE clusters SET last_new = last_new + 1 WHERE id = $1 RETURNING last_new, notes ? 'mirror' AS mirrored),
        changes AS (INSERT INTO changes (cluster_id, piece, version, operation_id, content)
                    SELECT $1, piece, last_new, $2, content FROM head, jsonb_to_recordset($3) AS c (piece text, content json))
        INSERT INTO versions (cluster_id, version, operation_id) SELECT $1, last_new, $2 FROM head
        RETURNING version, (SELECT mirrored FROM head)";
    sql!(
        publish,
        cluster.as_str(),
        operation.map(ToString::to_string),
        changes
    )
    .one(tx)
    .await
}

/// `config(version)`: for each piece, the latest change at or below it that was not withdrawn.
/// Pruning keeps this right for every version from `deployed` up.
pub async fn config(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Vec<Piece<Sealed>>> {
    config_along(db, cluster, version, Writes::default()).await
}

pub async fn config_along(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
    along: Writes,
) -> Result<Vec<Piece<Sealed>>> {
    // As one text, since every deploy reads all of it.
    let select = "SELECT concat('[', string_agg(content::text, ','), ']') FROM (
        SELECT DISTINCT ON (piece) content FROM changes
        WHERE cluster_id = $1 AND version <= $2 AND NOT withdrawn ORDER BY piece DESC, version DESC) latest";
    Ok(serde_json::from_str(
        &along
            .with(sql!(select, cluster.as_str(), version))
            .one::<String>(db)
            .await?,
    )?)
}

/// `config(version)` as it would be if these versions had changed nothing.
pub async fn config_without(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
    left_out: Vec<Version>,
) -> Result<Vec<Piece<Sealed>>> {
    let select = "SELECT concat('[', string_agg(content::text, ','), ']') FROM (
        SELECT DISTINCT ON (piece) content FROM changes
        WHERE cluster_id = $1 AND version <= $2 AND NOT withdrawn AND version <> ALL($3) ORDER BY piece DESC, version DESC) latest";
    Ok(serde_json::from_str(
        &sql!(select, cluster.as_str(), version, left_out)
            .one::<String>(db)
            .await?,
    )?)
}

/// Every form of every piece that a device may have, if it confirmed `deployed` and may have got up to `version`.
pub async fn all_forms(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Vec<Piece<Sealed>>> {
    let select = "SELECT concat('[', string_agg(content::text, ','), ']') FROM changes WHERE cluster_id = $1 AND version <= $2";
    Ok(serde_json::from_str(
        &sql!(select, cluster.as_str(), version)
            .one::<String>(db)
            .await?,
    )?)
}

/// An unfinished operation's changes on a cluster, withdrawn or not, each with the form that it replaces.
pub async fn changes_of(
    db: &impl Db,
    operation: &OperationId,
    cluster: &ClusterId,
) -> Result<Vec<PieceChange>> {
    let select = "SELECT piece, content::jsonb, (
            SELECT content::jsonb FROM changes old WHERE old.cluster_id = own.cluster_id AND old.piece = own.piece
                AND old.version < own.version AND NOT old.withdrawn ORDER BY old.version DESC LIMIT 1)
        FROM changes own WHERE operation_id = $1 AND cluster_id = $2";
    let change = |(name, after, before): (String, Option<Value>, Option<Value>)| {
        let [after, before] =
            [after, before].map(|content| content.map(serde_json::from_value).transpose());
        Ok(PieceChange {
            cluster: cluster.clone(),
            name,
            before: before?,
            after: after?,
        })
    };
    sql!(select, operation.as_str(), cluster.as_str())
        .all(db)
        .await?
        .into_iter()
        .map(change)
        .collect()
}

/// The newest form that each of these pieces has had, even if it has been removed since.
pub async fn newest_forms(
    db: &impl Db,
    cluster: &ClusterId,
    names: Vec<String>,
) -> Result<Vec<Piece<Sealed>>> {
    let select = "SELECT DISTINCT ON (piece) content::jsonb FROM changes
                  WHERE cluster_id = $1 AND piece = ANY($2) AND content IS NOT NULL AND NOT withdrawn ORDER BY piece, version DESC";
    let contents = sql!(select, cluster.as_str(), names)
        .all::<Value>(db)
        .await?;
    contents
        .into_iter()
        .map(|content| Ok(serde_json::from_value(content)?))
        .collect()
}

/// On a mirrored cluster, the versions of the orders that did not come from the file and wait for a deploy. Oldest first.
pub async fn of_waiting_orders(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Version>> {
    let select = "SELECT DISTINCT ch.version
                  FROM clusters c JOIN changes ch ON ch.cluster_id = c.id JOIN operations o ON o.id = ch.operation_id
                  WHERE c.id = $1 AND ch.version > c.deployed AND NOT ch.withdrawn
                    AND o.next_step IS NOT NULL AND o.created_by <> c.notes #>> '{mirror,subject}' ORDER BY 1";
    sql!(select, cluster.as_str()).all(db).await
}

/// Publishes a version's changes again as the newest, and leaves an empty version in their old place. Its operation
/// holds the pieces that it changes, so no later version has touched them.
pub async fn move_to_end(tx: &Tx, cluster: &ClusterId, version: Version) -> Result<()> {
    let republish = "WITH head AS (UPDATE clusters SET last_new = last_new + 1 WHERE id = $1 RETURNING last_new),
        moved AS (UPDATE changes SET version = (SELECT last_new FROM head) WHERE cluster_id = $1 AND version = $2),
        emptied AS (UPDATE versions SET operation_id = NULL WHERE cluster_id = $1 AND version = $2)
        INSERT INTO versions (cluster_id, version, operation_id, created_at)
        SELECT $1, last_new, operation_id, created_at FROM head, versions WHERE cluster_id = $1 AND version = $2";
    sql!(republish, cluster.as_str(), version)
        .run(tx)
        .await
        .map(drop)
}

/// Oldest first within each cluster.
pub async fn of_operation(db: &impl Db, operation: &OperationId) -> Result<Vec<Published>> {
    of_operations(db, [operation]).await
}

pub async fn of_operations(
    db: &impl Db,
    operations: impl IntoIterator<Item = &OperationId>,
) -> Result<Vec<Published>> {
    let select =
        "SELECT v.cluster_id, v.version, v.version <= c.deployed, v.version IS NOT DISTINCT FROM c.to_roll_back,
                         coalesce(c.notes->'absent' <> '{}', false), v.rejection, c.notes->'mirror' IS NOT NULL,
                         coalesce(c.notes #>> '{mirror,subject}' = (SELECT created_by FROM operations WHERE id = v.operation_id), false),
                         v.operation_id
                  FROM versions v JOIN clusters c ON c.id = v.cluster_id WHERE v.operation_id = ANY($1) ORDER BY 1, 2";
    type Row = (
        String,
        Version,
        bool,
        bool,
        bool,
        Option<String>,
        bool,
        bool,
        String,
    );
    let published = |(
        cluster,
        version,
        deployed,
        to_roll_back,
        has_absent_devices,
        rejection,
        mirrored,
        from_file,
        operation,
    ): Row| {
        let cluster = cluster.parse()?;
        let operation = operation.parse()?;
        Ok(Published {
            operation,
            cluster,
            version,
            deployed,
            to_roll_back,
            has_absent_devices,
            rejection,
            mirrored,
            from_file,
        })
    };
    Sql::among(select, texts(operations))
        .all(db)
        .await?
        .into_iter()
        .map(published)
        .collect()
}

/// The operations that are parked with a version on this cluster.
pub async fn parked_on(db: &impl Db, cluster: &ClusterId) -> Result<Vec<Hint>> {
    let select = "SELECT DISTINCT o.id, o.organization_id FROM operations o JOIN versions v ON v.operation_id = o.id
                  WHERE o.next_step IS NOT NULL AND o.due_at IS NULL AND v.cluster_id = $1";
    Hint::of_rows(sql!(select, cluster.as_str()).all(db).await?)
}

/// The operations that published the versions after `after`, up to and including `last`.
pub async fn operations_in(
    db: &impl Db,
    cluster: &ClusterId,
    after: Version,
    last: Version,
    along: Writes,
) -> Result<Vec<Hint>> {
    let select = "SELECT operation_id, (SELECT organization_id FROM operations WHERE id = operation_id) FROM versions
                  WHERE cluster_id = $1 AND version > $2 AND version <= $3 AND operation_id IS NOT NULL ORDER BY version";
    Hint::of_rows(
        along
            .with(sql!(select, cluster.as_str(), after, last))
            .all(db)
            .await?,
    )
}

pub async fn record_rejection(
    tx: &Tx,
    cluster: &ClusterId,
    version: Version,
    message: &str,
) -> Result<()> {
    let update = "UPDATE versions SET rejection = $3 WHERE cluster_id = $1 AND version = $2";
    sql!(update, cluster.as_str(), version, message)
        .run(tx)
        .await
        .map(drop)
}

pub fn record_commands(
    cluster: &ClusterId,
    version: Version,
    commands: &Commands,
) -> Result<Writes> {
    let update = "UPDATE versions SET commands = $3 WHERE cluster_id = $1 AND version = $2";
    Ok(sql!(
        update,
        cluster.as_str(),
        version,
        serde_json::to_value(commands)?
    )
    .into_writes())
}

pub async fn get(db: &impl Db, cluster: &ClusterId, version: Version) -> Result<Option<Record>> {
    Ok(between(db, cluster, version, version)
        .await?
        .pop()
        .map(|(_, record)| record))
}

/// Newest first, both ends included.
pub async fn between(
    db: &impl Db,
    cluster: &ClusterId,
    oldest: Version,
    newest: Version,
) -> Result<Vec<(Version, Record)>> {
    let select = "SELECT version, operation_id, created_at, rejection, coalesce(commands, '{}') FROM versions
                  WHERE cluster_id = $1 AND version BETWEEN $2 AND $3 ORDER BY version DESC";
    let record =
        |(version, operation, created_at, rejection, commands): (_, Option<String>, _, _, _)| {
            let operation = operation.map(|id| id.parse()).transpose()?;
            Ok((
                version,
                Record {
                    operation,
                    created_at,
                    rejection,
                    commands: serde_json::from_value(commands)?,
                },
            ))
        };
    sql!(select, cluster.as_str(), oldest, newest)
        .all(db)
        .await?
        .into_iter()
        .map(record)
        .collect()
}

/// The first deploy that reached a version.
pub async fn deploy_of(
    db: &impl Db,
    cluster: &ClusterId,
    version: Version,
) -> Result<Option<Deploy>> {
    let select = "SELECT version, commands FROM versions
                  WHERE cluster_id = $1 AND version >= $2 AND commands IS NOT NULL ORDER BY version LIMIT 1";
    let deploy = |(version, commands)| {
        Ok(Deploy {
            version,
            commands: serde_json::from_value(commands)?,
        })
    };
    sql!(select, cluster.as_str(), version)
        .optional(db)
        .await?
        .map(deploy)
        .transpose()
}

pub async fn withdraw(tx: &Tx, operation: &OperationId) -> Result<()> {
    sql!(
        "UPDATE changes SET withdrawn = true WHERE operation_id = $1",
        operation.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}

/// For an operation that has ended: drops its withdrawn changes, the changes that it replaced, and its removals.
pub fn prune(operation: &OperationId) -> Writes {
    let prune = "DELETE FROM changes old USING changes own
                 WHERE own.operation_id = $1 AND old.cluster_id = own.cluster_id AND old.piece = own.piece
                   AND CASE WHEN own.withdrawn THEN old.version = own.version
                            WHEN own.content IS NULL THEN old.version <= own.version
                            ELSE old.version < own.version END";
    sql!(prune, operation.as_str()).into_writes()
}

/// An unfinished operation that has published on the cluster.
pub async fn any_unfinished(db: &impl Db, cluster: &ClusterId) -> Result<Option<String>> {
    let select = "SELECT o.id FROM operations o JOIN versions v ON v.operation_id = o.id
                  WHERE o.next_step IS NOT NULL AND v.cluster_id = $1 LIMIT 1";
    sql!(select, cluster.as_str()).optional(db).await
}
