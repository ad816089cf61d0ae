//! What a config file said when it was last applied or exported, which is what an apply compares it with.
//!
//! An apply records the file's entries. An export records nothing, since the audit trail tells what each resource was
//! at any time.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    id::{OperationId, ResourceId},
    peering::Sealed,
    resource::Resource,
};

use crate::{
    Db, Result,
    db::sql::{sql, texts},
};

/// What a config file's records are kept under.
pub struct File {
    exported_at: Option<Time>,
    /// Each export has entries of its own, so applying an old one does not undo what another file has changed. Files
    /// that were written by hand share theirs, so an entry may move from one to another.
    export: String,
    name: String,
}

impl File {
    pub fn new(name: String, exported_at: Option<Time>) -> Self {
        match exported_at {
            Some(time) => Self {
                exported_at,
                export: time.to_rfc3339(),
                name: String::new(),
            },
            None => Self {
                exported_at,
                export: String::new(),
                name,
            },
        }
    }
}

pub struct AppliedEntry {
    pub id: ResourceId,
    /// `None` if its file has dropped it.
    pub resource: Option<Resource>,
    pub is_of_other_file: bool,
}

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

pub async fn applied(db: &impl Db, file: &File) -> Result<Vec<AppliedEntry>> {
    let select =
        "SELECT resource_id, resource, file_name <> $2 FROM applied_entries WHERE export = $1";
    let entry = |(id, resource, is_of_other_file): (String, Option<Value>, bool)| {
        let resource = resource.map(serde_json::from_value).transpose()?;
        Ok(AppliedEntry {
            id: id.parse()?,
            resource,
            is_of_other_file,
        })
    };
    sql!(select, &file.export, &file.name)
        .all(db)
        .await?
        .into_iter()
        .map(entry)
        .collect()
}

pub async fn record(
    db: &impl Db,
    file: &File,
    listed: &[Resource],
    dropped: &[ResourceId],
) -> Result<()> {
    let listed = listed
        .iter()
        .map(|resource| json!({"id": resource.id, "resource": resource}));
    let entries: Value = listed
        .chain(dropped.iter().map(|id| json!({"id": id})))
        .collect();
    let upsert = "INSERT INTO applied_entries
        SELECT DISTINCT ON (id) $1, id, $2, resource FROM jsonb_to_recordset($3) AS entry (id text, resource jsonb) ORDER BY id
        ON CONFLICT (export, resource_id) DO UPDATE SET file_name = excluded.file_name, resource = excluded.resource";
    sql!(upsert, &file.export, &file.name, entries)
        .run(db)
        .await
        .map(drop)
}

/// The deleted resources that a file may list though no apply has recorded that, because they are older than the records.
/// Of those that had one name in turn, it gives the last, unless the name is in use again.
pub async fn deleted_without_record(db: &impl Db) -> Result<Vec<Resource>> {
    let select = "SELECT before FROM (
            SELECT DISTINCT ON (folder_id, kind, name) * FROM (
                SELECT seq, target, before, folder_id, split_part(action, '.', 1) AS kind,
                       coalesce(nullif(before->>'name', ''), target) AS name
                FROM audit_trail WHERE after IS NULL AND error IS NULL
                  AND before #>> '{spec,type}' IN ('trunk', 'connection', 'routing_instance', 'network')) deletions
            ORDER BY folder_id, kind, name, seq DESC) gone
        WHERE EXISTS (SELECT FROM audit_trail a, installation WHERE a.target = gone.target AND a.time < safe_defaults_since)
          AND NOT EXISTS (SELECT FROM applied_entries WHERE export = '' AND resource_id = gone.target)
          AND NOT EXISTS (SELECT FROM resources r WHERE (r.folder_id, r.kind, r.name) = (gone.folder_id, gone.kind, gone.name))";
    sql!(select)
        .all::<Value>(db)
        .await?
        .into_iter()
        .map(|it| Ok(serde_json::from_value(it)?))
        .collect()
}

/// The resources that were changed before applies were recorded, and have no record yet. A file may have any of their
/// earlier states, so what it says of them need not be an edit.
pub async fn changed_without_record(db: &impl Db) -> Result<Vec<ResourceId>> {
    let select = "SELECT id FROM resources r
        WHERE EXISTS (SELECT FROM audit_trail a, installation
                      WHERE a.target = r.id AND a.time < safe_defaults_since AND a.before <> a.after AND a.error IS NULL)
          AND NOT EXISTS (SELECT FROM applied_entries WHERE export = '' AND resource_id = r.id)";
    crate::db::sql::parsed(sql!(select).all(db).await?)
}

/// How the file wrote its folders, by their ids. For an export that was never applied, it gives those that have been
/// renamed since, or whose organizations have.
pub async fn folder_paths(db: &impl Db, file: &File) -> Result<BTreeMap<String, String>> {
    let select = "WITH renamed AS (
            SELECT DISTINCT ON (target) target, before->>'name' AS name FROM audit_trail
            WHERE action IN ('folder.Update', 'organization.Update') AND time > $3 ORDER BY target, seq),
        every_folder AS (
            SELECT id, organization_id, name FROM folders UNION ALL
            SELECT target, organization_id, before->>'name' FROM audit_trail WHERE action = 'folder.Delete' AND time > $3)
        SELECT coalesce(
            (SELECT paths FROM applied_folders WHERE export = $1 AND file_name = $2),
            (SELECT jsonb_object_agg(f.id, concat(coalesce(old_organization.name, o.name), '/', coalesce(old_folder.name, f.name)))
             FROM every_folder f LEFT JOIN organizations o ON o.id = f.organization_id
             LEFT JOIN renamed old_folder ON old_folder.target = f.id
             LEFT JOIN renamed old_organization ON old_organization.target = f.organization_id
             WHERE coalesce(old_folder.name, old_organization.name) IS NOT NULL),
            '{}')";
    Ok(serde_json::from_value(
        sql!(select, &file.export, &file.name, file.exported_at)
            .one(db)
            .await?,
    )?)
}

pub async fn record_folder_paths(
    db: &impl Db,
    file: &File,
    paths: &BTreeMap<String, String>,
) -> Result<()> {
    let upsert = "INSERT INTO applied_folders VALUES ($1, $2, $3)
                  ON CONFLICT (export, file_name) DO UPDATE SET paths = excluded.paths";
    sql!(upsert, &file.export, &file.name, json!(paths))
        .run(db)
        .await
        .map(drop)
}

/// For each resource that has no applied entry and has changed since the export. `during` are the operations that were
/// unfinished then, whose entries may bear an earlier time. With no export, it gives each resource as it was created.
pub async fn earlier_states(
    db: &impl Db,
    file: &File,
    during: &[OperationId],
) -> Result<Vec<EarlierState>> {
    let select = "WITH later AS (
            SELECT seq, target, before, after, operation_id FROM audit_trail
            WHERE CASE WHEN $2::timestamptz IS NULL THEN target IN (SELECT id FROM resources)
                       ELSE time > $2 OR operation_id = ANY($3) END
              AND error IS NULL
              AND coalesce(before, after) #>> '{spec,type}' IN ('trunk', 'connection', 'routing_instance', 'network')
              AND NOT EXISTS (SELECT FROM applied_entries WHERE export = $1 AND resource_id = target)),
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
        Ok(EarlierState {
            resource: serde_json::from_value(resource)?,
            existed,
            key,
        })
    };
    sql!(select, &file.export, file.exported_at, texts(during))
        .all(db)
        .await?
        .into_iter()
        .map(state)
        .collect()
}

/// Those of these folders that are gone, with the last names that they and their organizations had.
pub async fn deleted_folders(
    db: &impl Db,
    ids: impl IntoIterator<Item = impl ToString>,
) -> Result<Vec<DeletedFolder>> {
    let select = "SELECT f.target, f.organization_id, coalesce(o.name, gone.before->>'name', ''), f.before->>'name'
        FROM audit_trail f LEFT JOIN organizations o ON o.id = f.organization_id
        LEFT JOIN audit_trail gone ON gone.target = f.organization_id AND gone.action = 'organization.Delete'
        WHERE f.target = ANY($1) AND f.action = 'folder.Delete'";
    let folder = |(id, organization_id, organization, name)| DeletedFolder {
        id,
        organization_id,
        organization,
        name,
    };
    Ok(sql!(select, texts(ids))
        .all(db)
        .await?
        .into_iter()
        .map(folder)
        .collect())
}
