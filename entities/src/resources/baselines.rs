//! A config file's baseline is what the file said when it was last applied or exported.
//! An apply compares the file with its baseline to find the edits.
//!
//! An apply records the file's entries. An export records nothing, because the audit trail tells
//! what each resource was at any time.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trunkline_domain::{
    Time,
    id::{OperationId, ResourceId},
    peering::Sealed,
    resource::Resource,
};

use super::tables::{applied_entry, applied_folder};
use crate::{Db, Result, db::prelude::*};

/// Identifies the config file to which a baseline belongs.
pub struct File {
    exported_at: Option<Time>,
    /// The time of the export as text, or empty for a file that was written by hand.
    ///
    /// Each export has entries of its own, so applying an old export does not undo what another
    /// file has changed. Files written by hand share their entries, so an entry may move from one
    /// such file to another.
    export: String,
    /// The name of a file that was written by hand, or empty for an export.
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
    /// `None` if the file that listed the resource has dropped it.
    pub resource: Option<Resource>,
    pub is_of_other_file: bool,
}

/// A resource as it was before its first change since some time.
pub struct EarlierState {
    /// The resource, with its BGP key hidden.
    pub resource: Resource,
    /// False if the resource was created after that time. `resource` is then as it was created.
    pub existed: bool,
    pub key: EarlierKey,
}

/// What is known about the BGP key of an `EarlierState`.
pub enum EarlierKey {
    Unchanged,
    /// The key has been replaced since, and this is the old one.
    Replaced(Sealed),
    /// The operation that replaced the key has expired, and the audit trail holds no keys.
    Forgotten,
}

pub struct DeletedFolder {
    pub id: String,
    pub organization_id: String,
    pub organization: String,
    pub name: String,
}

/// Returns the database's time. As a snapshot's first statement, this gives the snapshot's time.
pub async fn database_time(db: &impl Db) -> Result<Time> {
    let select = Query::select().expr(expr::clock_timestamp()).take();
    Sql::from_statement(&select).one(db).await
}

/// Returns the recorded entries of an export, or those of all the files that were written by hand.
pub async fn applied(db: &impl Db, file: &File) -> Result<Vec<AppliedEntry>> {
    let to_entry = |row: applied_entry::Model| {
        Ok(AppliedEntry {
            id: row.resource_id.parse()?,
            resource: row.resource.map(serde_json::from_value).transpose()?,
            is_of_other_file: row.file_name != file.name,
        })
    };
    let rows = applied_entry::Entity::find()
        .filter(applied_entry::Column::Export.eq(&file.export))
        .all(db)
        .await?;
    rows.into_iter().map(to_entry).collect()
}

/// Records which resources the file lists, and which it has dropped.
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
    let upsert = "
        INSERT INTO applied_entries
        SELECT DISTINCT ON (id) $1, id, $2, resource
        FROM jsonb_to_recordset($3) AS entry (id text, resource jsonb) ORDER BY id
        ON CONFLICT (export, resource_id) DO UPDATE
        SET file_name = excluded.file_name, resource = excluded.resource";
    sql!(upsert, &file.export, &file.name, entries)
        .run(db)
        .await
        .map(drop)
}

/// Returns the deleted resources that a file may list although no entry says so, because they date
/// from before applies were recorded. If several had the same name in turn, only the last one is
/// returned, and none if the name is in use again.
pub async fn deleted_without_record(db: &impl Db) -> Result<Vec<Resource>> {
    let select = "
        SELECT before FROM (
            SELECT DISTINCT ON (folder_id, kind, name) * FROM (
                SELECT seq, target, before, folder_id, split_part(action, '.', 1) AS kind,
                       coalesce(nullif(before->>'name', ''), target) AS name
                FROM audit_trail
                WHERE after IS NULL AND error IS NULL
                  AND before #>> '{spec,type}'
                      IN ('trunk', 'connection', 'routing_instance', 'network')) deletions
            ORDER BY folder_id, kind, name, seq DESC) gone
        WHERE EXISTS (SELECT FROM audit_trail a, installation
                      WHERE a.target = gone.target AND a.time < safe_defaults_since)
          AND NOT EXISTS (SELECT FROM applied_entries
                          WHERE export = '' AND resource_id = gone.target)
          AND NOT EXISTS (
              SELECT FROM resources r
              WHERE (r.folder_id, r.kind, r.name) = (gone.folder_id, gone.kind, gone.name))";
    let resources: Vec<Value> = sql!(select).all(db).await?;
    resources
        .into_iter()
        .map(|resource| Ok(serde_json::from_value(resource)?))
        .collect()
}

/// Returns the resources that were changed before applies were recorded, and have no entry yet.
/// A file may hold any earlier state of such a resource, so a difference need not be an edit.
pub async fn changed_without_record(db: &impl Db) -> Result<Vec<ResourceId>> {
    let select = "
        SELECT id FROM resources r
        WHERE EXISTS (SELECT FROM audit_trail a, installation
                      WHERE a.target = r.id AND a.time < safe_defaults_since
                        AND a.before <> a.after AND a.error IS NULL)
          AND NOT EXISTS (SELECT FROM applied_entries WHERE export = '' AND resource_id = r.id)";
    parsed(sql!(select).all(db).await?)
}

/// Returns the paths by which the file named its folders, by folder id. For an export that was
/// never applied, it returns the old paths of the folders that have been renamed since the export,
/// or whose organizations have.
pub async fn folder_paths(db: &impl Db, file: &File) -> Result<BTreeMap<String, String>> {
    let select = "
        WITH renamed AS (
            SELECT DISTINCT ON (target) target, before->>'name' AS name FROM audit_trail
            WHERE action IN ('folder.Update', 'organization.Update') AND time > $3
            ORDER BY target, seq),
        every_folder AS (
            SELECT id, organization_id, name FROM folders
            UNION ALL
            SELECT target, organization_id, before->>'name' FROM audit_trail
            WHERE action = 'folder.Delete' AND time > $3)
        SELECT coalesce(
            (SELECT paths FROM applied_folders WHERE export = $1 AND file_name = $2),
            (SELECT jsonb_object_agg(f.id, concat(coalesce(old_organization.name, o.name), '/',
                                                  coalesce(old_folder.name, f.name)))
             FROM every_folder f LEFT JOIN organizations o ON o.id = f.organization_id
             LEFT JOIN renamed old_folder ON old_folder.target = f.id
             LEFT JOIN renamed old_organization ON old_organization.target = f.organization_id
             WHERE coalesce(old_folder.name, old_organization.name) IS NOT NULL),
            '{}')";
    let paths = sql!(select, &file.export, &file.name, file.exported_at)
        .one(db)
        .await?;
    Ok(serde_json::from_value(paths)?)
}

pub async fn record_folder_paths(
    db: &impl Db,
    file: &File,
    paths: &BTreeMap<String, String>,
) -> Result<()> {
    use applied_folder::{ActiveModel, Column, Entity};

    let row = ActiveModel {
        export: Set(file.export.clone()),
        file_name: Set(file.name.clone()),
        paths: Set(json!(paths)),
    };
    let replace = OnConflict::columns([Column::Export, Column::FileName])
        .update_column(Column::Paths)
        .to_owned();
    Entity::insert(row)
        .on_conflict(replace)
        .exec_without_returning(db)
        .await?;
    Ok(())
}

/// Returns the state, at the time of the export, of each resource that has changed since and has no
/// applied entry. For a file that is no export, it returns each such resource as it was created.
///
/// `during` names the operations that were unfinished during the export. Their changes count as
/// later ones, although their audit entries may bear an earlier time.
pub async fn earlier_states(
    db: &impl Db,
    file: &File,
    during: &[OperationId],
) -> Result<Vec<EarlierState>> {
    let select = "
        WITH later AS (
            SELECT seq, target, before, after, operation_id FROM audit_trail
            WHERE CASE WHEN $2::timestamptz IS NULL THEN target IN (SELECT id FROM resources)
                       ELSE time > $2 OR operation_id = ANY($3) END
              AND error IS NULL
              AND coalesce(before, after) #>> '{spec,type}'
                  IN ('trunk', 'connection', 'routing_instance', 'network')
              AND NOT EXISTS (SELECT FROM applied_entries
                              WHERE export = $1 AND resource_id = target)),
        first_change AS (SELECT DISTINCT ON (target) * FROM later ORDER BY target, seq),
        first_rekey AS (
            SELECT DISTINCT ON (target) target, operation_id FROM later
            WHERE before IS NOT NULL
              AND before #>> '{spec,key}' IS DISTINCT FROM after #>> '{spec,key}'
            ORDER BY target, seq)
        SELECT coalesce(c.before, c.after), c.before IS NOT NULL, k.target IS NOT NULL,
               o.state #>> '{before,spec,key}'
        FROM first_change c LEFT JOIN first_rekey k USING (target)
        LEFT JOIN operations o ON o.id = k.operation_id";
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

/// Returns the deleted folders among these, with their last names and their organizations' names.
pub async fn deleted_folders(
    db: &impl Db,
    ids: impl IntoIterator<Item = impl ToString>,
) -> Result<Vec<DeletedFolder>> {
    let select = "
        SELECT f.target, f.organization_id, coalesce(o.name, gone.before->>'name', ''),
               f.before->>'name'
        FROM audit_trail f LEFT JOIN organizations o ON o.id = f.organization_id
        LEFT JOIN audit_trail gone
               ON gone.target = f.organization_id AND gone.action = 'organization.Delete'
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
