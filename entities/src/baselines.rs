//! What a config file said when it was last applied or exported, which is what an apply compares it with.
//!
//! An apply records the file's entries. An export records nothing, since the audit trail tells what each resource was
//! at any time.

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    id::{OperationId, ResourceId},
    peering::Sealed,
    resource::Resource,
};

use crate::{
    Db, Result,
    sql::{sql, texts},
};

/// A resource as it was before its first change since some time.
pub struct EarlierState {
    /// Its key is hidden.
    pub resource: Resource,
    /// False if it was created since. It is then as it was created.
    pub existed: bool,
    pub key: EarlierKey,
}

pub enum EarlierKey {
    Unchanged,
    Replaced(Sealed),
    /// The operation that replaced it is no longer kept, and the audit trail holds no keys.
    Forgotten,
}

pub struct DeletedFolder {
    pub id: String,
    pub organization_id: String,
    pub organization: String,
    pub name: String,
}

/// The database's clock. As a snapshot's first statement, it gives the time of that snapshot.
pub async fn now(db: &impl Db) -> Result<Time> {
    sql!("SELECT clock_timestamp()").one(db).await
}

/// The entries that were applied from a file. `None` stands for one that the file has dropped.
pub async fn applied(db: &impl Db, exported_at: Option<Time>) -> Result<Vec<(ResourceId, Option<Resource>)>> {
    let select = "SELECT resource_id, resource FROM applied_entries WHERE file = $1";
    let entry =
        |(id, resource): (String, Option<Value>)| Ok((id.parse()?, resource.map(serde_json::from_value).transpose()?));
    sql!(select, file_key(exported_at)).all(db).await?.into_iter().map(entry).collect()
}

pub async fn record(
    db: &impl Db,
    exported_at: Option<Time>,
    listed: &[Resource],
    dropped: &[ResourceId],
) -> Result<()> {
    let listed = listed.iter().map(|resource| json!({"id": resource.id, "resource": resource}));
    let entries: Value = listed.chain(dropped.iter().map(|id| json!({"id": id}))).collect();
    let upsert = "INSERT INTO applied_entries
                  SELECT DISTINCT ON (id) $1, id, resource FROM jsonb_to_recordset($2) AS entry (id text, resource jsonb) ORDER BY id
                  ON CONFLICT (file, resource_id) DO UPDATE SET resource = excluded.resource";
    sql!(upsert, file_key(exported_at), entries).run(db).await.map(drop)
}

/// For each resource that has no applied entry and has changed since the export. `during` are the operations that were
/// unfinished then, whose entries may bear an earlier time. With no export, it gives each resource as it was created.
pub async fn earlier_states(
    db: &impl Db,
    exported_at: Option<Time>,
    during: &[OperationId],
) -> Result<Vec<EarlierState>> {
    let select = "WITH later AS (
            SELECT seq, target, before, after, operation_id FROM audit_trail
            WHERE CASE WHEN $2::timestamptz IS NULL THEN target IN (SELECT id FROM resources)
                       ELSE time > $2 OR operation_id = ANY($3) END
              AND error IS NULL
              AND coalesce(before, after) #>> '{spec,type}' IN ('trunk', 'connection', 'routing_instance', 'network')
              AND NOT EXISTS (SELECT FROM applied_entries WHERE file = $1 AND resource_id = target)),
        first_change AS (SELECT DISTINCT ON (target) * FROM later ORDER BY target, seq),
        first_rekey AS (SELECT DISTINCT ON (target) target, operation_id FROM later
                        WHERE before IS NOT NULL AND before #>> '{spec,key}' IS DISTINCT FROM after #>> '{spec,key}'
                        ORDER BY target, seq)
        SELECT coalesce(c.before, c.after), c.before IS NOT NULL, k.target IS NOT NULL, o.state #>> '{before,spec,key}'
        FROM first_change c LEFT JOIN first_rekey k USING (target) LEFT JOIN operations o ON o.id = k.operation_id";
    let state = |(resource, existed, rekeyed, old_key): (Value, bool, bool, Option<String>)| {
        let key = match old_key {
            Some(sealed) => EarlierKey::Replaced(Sealed(sealed)),
            None if rekeyed => EarlierKey::Forgotten,
            None => EarlierKey::Unchanged,
        };
        Ok(EarlierState { resource: serde_json::from_value(resource)?, existed, key })
    };
    sql!(select, file_key(exported_at), exported_at, texts(during)).all(db).await?.into_iter().map(state).collect()
}

/// Those of these folders that are gone, with the last names that they and their organizations had.
pub async fn deleted_folders(db: &impl Db, ids: impl IntoIterator<Item = impl ToString>) -> Result<Vec<DeletedFolder>> {
    let select = "SELECT f.target, f.organization_id, coalesce(o.name, gone.before->>'name', ''), f.before->>'name'
        FROM audit_trail f LEFT JOIN organizations o ON o.id = f.organization_id
        LEFT JOIN audit_trail gone ON gone.target = f.organization_id AND gone.action = 'organization.Delete'
        WHERE f.target = ANY($1) AND f.action = 'folder.Delete'";
    let folder = |(id, organization_id, organization, name)| DeletedFolder { id, organization_id, organization, name };
    Ok(sql!(select, texts(ids)).all(db).await?.into_iter().map(folder).collect())
}

/// Each export has entries of its own, so applying an old one does not undo what another file has changed.
fn file_key(exported_at: Option<Time>) -> String {
    exported_at.map(|time| time.to_rfc3339()).unwrap_or_default()
}
