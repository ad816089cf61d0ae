//! Folders: where resources live.

use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, EntityTrait, Order, QueryFilter, QuerySelect,
    QueryTrait, Set,
};
use trunkline_domain::{
    Time,
    access::{Caller, Permission, Scope, Target},
    id::{FolderId, OrganizationId},
    label::Name,
};

use super::name_taken;
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        sql::{sql, texts},
    },
    tables::folder::{ActiveModel, Column, Entity, Model},
};

#[derive(Clone, Debug)]
pub struct Folder {
    pub id: FolderId,
    pub organization_id: OrganizationId,
    pub name: Name,
    pub created_at: Time,
}

impl Folder {
    pub fn target(&self) -> Target<'_> {
        Target::Folder(&self.organization_id, &self.id)
    }
}

pub async fn create(tx: &Tx, organization: &OrganizationId, name: &Name) -> Result<Folder> {
    let row = ActiveModel {
        id: Set(FolderId::generate().to_string()),
        organization_id: Set(organization.to_string()),
        name: Set(name.to_string()),
        ..Default::default()
    };
    row.insert(tx)
        .await
        .map_err(|error| name_taken(error, "folder"))?
        .try_into()
}

pub async fn get(db: &impl Db, id: &FolderId) -> Result<Option<Folder>> {
    Entity::find_by_id(id.as_str())
        .one(db)
        .await?
        .map(Folder::try_from)
        .transpose()
}

pub async fn lock(tx: &Tx, id: &FolderId) -> Result<Option<Folder>> {
    Entity::find_by_id(id.as_str())
        .lock_exclusive()
        .one(tx)
        .await?
        .map(Folder::try_from)
        .transpose()
}

/// Keeps the folder from being deleted until the transaction ends. False if it is gone.
pub async fn pin(tx: &Tx, id: &FolderId) -> Result<bool> {
    Ok(*id == FolderId::operator()
        || sql!(
            "SELECT 1 FROM folders WHERE id = $1 FOR KEY SHARE",
            id.as_str()
        )
        .run(tx)
        .await?
            == 1)
}

/// `only` narrows the list to some folders.
pub async fn list(
    db: &impl Db,
    organization: Option<&OrganizationId>,
    only: Option<Vec<FolderId>>,
    page: PageRequest,
) -> Result<Page<Folder>> {
    let query = Entity::find()
        .apply_if(organization, |query, id| {
            query.filter(Column::OrganizationId.eq(id.as_str()))
        })
        .apply_if(only, |query, ids| {
            query.filter(Column::Id.is_in(texts(ids)))
        });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

/// The folders that a caller may see, or `None` for all of them.
pub async fn visible_to(db: &impl Db, caller: &Caller) -> Result<Option<Vec<Folder>>> {
    if caller.may(Permission::View, Target::Installation) {
        return Ok(None);
    }
    let scopes = texts(caller.grants.iter().filter_map(|grant| match &grant.scope {
        Scope::Organization(id) => Some(id.as_str()),
        Scope::Folder(id) => Some(id.as_str()),
        _ => None,
    }));
    let rows = Entity::find()
        .filter(
            Condition::any()
                .add(Column::Id.is_in(&scopes))
                .add(Column::OrganizationId.is_in(&scopes)),
        )
        .all(db)
        .await?;
    let mut folders = rows
        .into_iter()
        .map(Folder::try_from)
        .collect::<Result<Vec<_>>>()?;
    folders.retain(|folder| caller.may(Permission::View, folder.target()));
    Ok(Some(folders))
}

pub async fn rename(tx: &Tx, id: &FolderId, name: &Name) -> Result<Folder> {
    let row = ActiveModel {
        id: Set(id.to_string()),
        name: Set(name.to_string()),
        ..Default::default()
    };
    row.update(tx)
        .await
        .map_err(|error| name_taken(error, "folder"))?
        .try_into()
}

/// A resource that is in the folder, or on its way there.
pub async fn any_content(db: &impl Db, id: &FolderId) -> Result<Option<String>> {
    let select = "SELECT id FROM resources WHERE folder_id = $1 AND (kind, status) <> ('ticket', 'ACTIVE') UNION ALL
                  SELECT resource_id FROM operations WHERE next_step IS NOT NULL AND state #>> '{after,folder_id}' = $1 LIMIT 1";
    sql!(select, id.as_str()).optional(db).await
}

/// Its tickets go with it, since nothing else deletes those.
pub async fn delete(tx: &Tx, id: &FolderId) -> Result<()> {
    let tickets =
        "DELETE FROM resources WHERE folder_id = $1 AND kind = 'ticket' AND status = 'ACTIVE'";
    sql!(tickets, id.as_str()).run(tx).await?;
    Entity::delete_by_id(id.as_str()).exec(tx).await?;
    Ok(())
}

impl TryFrom<Model> for Folder {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let id = row.id.parse()?;
        let organization_id = row.organization_id.parse()?;
        Ok(Self {
            id,
            organization_id,
            name: row.name.parse()?,
            created_at: row.created_at,
        })
    }
}
