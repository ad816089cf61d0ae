//! Stores folders. Each of a tenant's resources lies in one folder of its organization.

use trunkline_domain::{
    Time,
    access::{Caller, Permission, Scope, Target},
    id::{FolderId, OrganizationId},
    label::Name,
    resource::{Kind, Status},
};

use super::{
    name_taken,
    tables::folder::{ActiveModel, Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
    operations::tables::operation,
    resources::tables::resource,
};

#[derive(Clone, Debug)]
pub struct Folder {
    pub id: FolderId,
    pub organization_id: OrganizationId,
    pub name: Name,
    pub created_at: Time,
}

impl Folder {
    /// What a caller needs a permission on to act in this folder.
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

/// Keeps the folder from being deleted until the transaction ends. Returns false if it is gone.
pub async fn pin(tx: &Tx, id: &FolderId) -> Result<bool> {
    // The operator's folder has no row, and cannot be deleted.
    if *id == FolderId::operator() {
        return Ok(true);
    }
    let select = Entity::find_by_id(id.as_str()).lock(LockType::KeyShare);
    Ok(select.one(tx).await?.is_some())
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
            query.filter(Column::Id.is_one_of(texts(ids)))
        });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

/// Returns the folders that a caller may see, or `None` if the caller may see every folder.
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
                .add(Column::Id.is_one_of(scopes.clone()))
                .add(Column::OrganizationId.is_one_of(scopes)),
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

/// Returns the id of some resource that is in the folder or is moving there, if there is one.
/// ACTIVE tickets do not count, because `delete` removes them.
pub async fn any_content(db: &impl Db, id: &FolderId) -> Result<Option<String>> {
    let present = resource::Entity::find()
        .select_only()
        .column(resource::Column::Id)
        .filter(resource::Column::FolderId.eq(id.as_str()))
        .filter(is_active_ticket().not());
    let arriving = operation::Entity::find()
        .select_only()
        .column(operation::Column::ResourceId)
        .filter(operation::Column::NextStep.is_not_null())
        .filter(Expr::cust("state #>> '{after,folder_id}'").eq(id.as_str()));
    let select = present
        .into_query()
        .union(UnionType::All, arriving.into_query())
        .limit(1)
        .take();
    Sql::from_statement(&select).optional(db).await
}

/// Deletes the folder, and also its tickets, because nothing else deletes tickets.
pub async fn delete(tx: &Tx, id: &FolderId) -> Result<()> {
    resource::Entity::delete_many()
        .filter(resource::Column::FolderId.eq(id.as_str()))
        .filter(is_active_ticket())
        .exec(tx)
        .await?;
    Entity::delete_by_id(id.as_str()).exec(tx).await?;
    Ok(())
}

fn is_active_ticket() -> Expr {
    let is_ticket = resource::Column::Kind.eq_literal(Kind::Ticket.as_str());
    is_ticket.and(resource::Column::Status.eq_literal(Status::Active.as_str()))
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
