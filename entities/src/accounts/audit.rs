//! Writes and lists the audit trail. An entry commits together with the change that it describes,
//! and a trigger keeps the entry from ever being altered.

use sea_orm::NotSet;
use serde::Serialize;
use serde_json::Value;
use trunkline_domain::{
    Time,
    id::{OperationId, OrganizationId, ResourceId, Subject},
    resource::{Change, Resource},
};

use super::{
    folders::Folder,
    tables::audit_entry::{ActiveModel, Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx, Writes,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
    operations::Operation,
};

#[derive(Clone, Debug, Default)]
pub struct Event {
    /// Such as `trunk.Create`.
    pub action: String,
    pub target: String,
    /// The organization whose admins may read the entry, as the installation's admins always may.
    pub organization: Option<String>,
    pub folder: Option<String>,
    pub operation: Option<String>,
    pub error: Option<String>,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub struct Entry {
    pub time: Time,
    pub subject: String,
    pub event: Event,
}

/// Selects the entries that match every field. An empty field matches every entry.
pub struct Filter<'a> {
    pub organization: &'a str,
    pub folder: &'a str,
    pub target: &'a str,
    pub subject: &'a str,
    /// Part of the name that the target has now, or had in the entry.
    pub name: &'a str,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// A device or a cluster has its name as the target, and a token has its subject's.
const MATCHES_NAME: &str = "(
    strpos(lower(concat_ws(' ', target, before->>'name', after->>'name', after->>'subject',
                           after #>> '{spec,trunk_name}')), lower($1)) > 0
    OR target IN (SELECT id FROM resources WHERE strpos(lower(name), lower($1)) > 0))";

impl Event {
    pub fn new(action: &str, target: impl ToString) -> Self {
        Self {
            action: action.to_owned(),
            target: target.to_string(),
            ..Self::default()
        }
    }

    pub fn on_organization(action: &str, id: &OrganizationId) -> Self {
        Self {
            organization: Some(id.to_string()),
            ..Self::new(action, id)
        }
    }

    pub fn on_folder(action: &str, folder: &Folder) -> Self {
        Self {
            organization: Some(folder.organization_id.to_string()),
            folder: Some(folder.id.to_string()),
            ..Self::new(action, &folder.id)
        }
    }

    pub fn on_resource(action: &str, resource: &Resource) -> Self {
        Self {
            organization: Some(resource.organization_id.to_string()),
            folder: Some(resource.folder_id.to_string()),
            ..Self::new(action, &resource.id)
        }
    }

    pub fn on_operation(action: &str, operation: &Operation) -> Self {
        Self {
            organization: Some(operation.organization_id.to_string()),
            folder: Some(operation.folder_id.to_string()),
            operation: Some(operation.id.to_string()),
            ..Self::new(action, &operation.resource_id)
        }
    }

    /// Adds the target's state before and after the event.
    pub fn changing<T: Serialize>(self, before: Option<T>, after: Option<T>) -> Result<Self> {
        Ok(Self {
            before: before.map(serde_json::to_value).transpose()?,
            after: after.map(serde_json::to_value).transpose()?,
            ..self
        })
    }
}

pub async fn record(tx: &Tx, subject: &Subject, event: Event) -> Result<()> {
    let row = ActiveModel {
        seq: NotSet,
        time: NotSet,
        subject: Set(subject.to_string()),
        action: Set(event.action),
        target: Set(event.target),
        organization_id: Set(event.organization),
        folder_id: Set(event.folder),
        operation_id: Set(event.operation),
        error: Set(event.error),
        before: Set(event.before),
        after: Set(event.after),
    };
    Entity::insert(row).exec_without_returning(tx).await?;
    Ok(())
}

/// Records how an operation ended, in the name of whoever ordered it. The entry holds no BGP key,
/// because the audit trail outlives keys.
pub fn record_outcome(operation: &OperationId, change: &Change) -> Result<Writes> {
    let [before, after] = change
        .without_keys()
        .map(|resource| resource.map(serde_json::to_value).transpose());
    // A resource that changes along with the operation's own may lie in another folder. Its entry
    // is filed under that folder, because only that folder's readers may see it.
    let insert = "
        INSERT INTO audit_trail (subject, action, target, organization_id, folder_id, operation_id,
                                 error, before, after)
        SELECT created_by, $2 || '.' || verb, $5, organization_id,
               CASE resource_id WHEN $5 THEN folder_id ELSE $6 END, id, error->>'message', $3, $4
        FROM operations WHERE id = $1";
    let resource = change.resource();
    let kind = resource.kind().as_str();
    let id = resource.id.as_str();
    let folder = resource.folder_id.as_str();
    Ok(sql!(
        insert,
        operation.as_str(),
        kind,
        before?,
        after?,
        id,
        folder
    )
    .into_writes())
}

/// Lists entries, newest first.
pub async fn list(db: &impl Db, filter: Filter<'_>, page: PageRequest) -> Result<Page<Entry>> {
    let terms = [
        (Column::OrganizationId, filter.organization),
        (Column::Target, filter.target),
        (Column::Subject, filter.subject),
    ];
    let mut query = terms
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .fold(Entity::find(), |query, (column, text)| {
            query.filter(column.eq(text))
        });
    if !filter.folder.is_empty() {
        // A move is filed under the folder that the resource goes to. It concerns the folder that
        // the resource leaves just as much, so it is listed there too.
        let moves_out = "before->>'folder_id' = $1 AND before->>'folder_id' <> folder_id";
        let moves_out = Expr::cust_with_values(moves_out, [filter.folder]);
        query = query.filter(Column::FolderId.eq(filter.folder).or(moves_out));
    }
    if !filter.name.is_empty() {
        query = query.filter(Expr::cust_with_values(MATCHES_NAME, [filter.name]));
    }
    let query = query
        .apply_if(filter.since, |query, time| {
            query.filter(Column::Time.gte(time))
        })
        .apply_if(filter.until, |query, time| {
            query.filter(Column::Time.lt(time))
        });
    page.fetch(db, query, Column::Seq, Order::Desc).await
}

/// Returns the newest entry that holds the state of each of these resources. It outlives the
/// resource.
pub async fn last_changes(
    db: &impl Db,
    resources: impl IntoIterator<Item = &ResourceId>,
) -> Result<Vec<Entry>> {
    let rows = Entity::find()
        .distinct_on([Column::Target])
        .filter(Column::Target.eq_any(texts(resources)))
        .filter(Expr::cust("coalesce(before, after)->'spec' IS NOT NULL"))
        .order_by_desc(Column::Target)
        .order_by_desc(Column::Seq)
        .all(db)
        .await?;
    rows.into_iter().map(Entry::try_from).collect()
}

/// Returns the newest entry with this action on an operation.
pub async fn last_on_operation(
    db: &impl Db,
    action: &str,
    operation: &Operation,
) -> Result<Option<Entry>> {
    let row = Entity::find()
        .filter(Column::Target.eq(operation.resource_id.as_str()))
        .filter(Column::OperationId.eq(operation.id.as_str()))
        .filter(Column::Action.eq(action))
        .order_by_desc(Column::Seq)
        .one(db)
        .await?;
    row.map(Entry::try_from).transpose()
}

impl TryFrom<Model> for Entry {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let event = Event {
            action: row.action,
            target: row.target,
            organization: row.organization_id,
            folder: row.folder_id,
            operation: row.operation_id,
            error: row.error,
            before: row.before,
            after: row.after,
        };
        Ok(Self {
            time: row.time,
            subject: row.subject,
            event,
        })
    }
}

/// Counts the last hour's entries with this action, that are by the subject or in the organization.
pub async fn count_recent(
    db: &impl Db,
    action: &str,
    subject: &Subject,
    organization: Option<&OrganizationId>,
) -> Result<i64> {
    let select = "SELECT count(*) FROM audit_trail
                  WHERE time > now() - interval '1 hour' AND action = $1 AND (subject = $2 OR organization_id = $3)";
    sql!(
        select,
        action,
        subject.as_str(),
        organization.map(ToString::to_string)
    )
    .one(db)
    .await
}
