//! Organizations: the owners of folders and quotas.

use sea_orm::{
    ActiveModelTrait, ColumnTrait, EntityTrait, Order, QueryFilter, QuerySelect, QueryTrait, Set,
};
use trunkline_domain::{Time, id::OrganizationId, label::Name};

use super::name_taken;
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        sql::texts,
    },
    resources::quotas::{self, Limits},
    tables::organization::{ActiveModel, Column, Entity, Model},
};

#[derive(Clone, Debug)]
pub struct Organization {
    pub id: OrganizationId,
    pub name: Name,
    pub limits: Limits,
    pub created_at: Time,
}

pub async fn create(tx: &Tx, name: &Name) -> Result<Organization> {
    let row = ActiveModel {
        id: Set(OrganizationId::generate().to_string()),
        name: Set(name.to_string()),
        ..Default::default()
    };
    row.insert(tx)
        .await
        .map_err(|error| name_taken(error, "organization"))?
        .try_into()
}

pub async fn get(db: &impl Db, id: &OrganizationId) -> Result<Option<Organization>> {
    Entity::find_by_id(id.as_str())
        .one(db)
        .await?
        .map(Organization::try_from)
        .transpose()
}

pub async fn lock(tx: &Tx, id: &OrganizationId) -> Result<Option<Organization>> {
    Entity::find_by_id(id.as_str())
        .lock_exclusive()
        .one(tx)
        .await?
        .map(Organization::try_from)
        .transpose()
}

/// `only` narrows the list to some organizations.
pub async fn list(
    db: &impl Db,
    only: Option<Vec<OrganizationId>>,
    page: PageRequest,
) -> Result<Page<Organization>> {
    let query = Entity::find().apply_if(only, |query, ids| {
        query.filter(Column::Id.is_in(texts(ids)))
    });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn rename(tx: &Tx, id: &OrganizationId, name: &Name) -> Result<Organization> {
    let row = ActiveModel {
        id: Set(id.to_string()),
        name: Set(name.to_string()),
        ..Default::default()
    };
    row.update(tx)
        .await
        .map_err(|error| name_taken(error, "organization"))?
        .try_into()
}

pub async fn delete(tx: &Tx, id: &OrganizationId) -> Result<()> {
    Entity::delete_by_id(id.as_str()).exec(tx).await?;
    crate::db::sql::sql!("DELETE FROM usage WHERE scope = $1", id.as_str())
        .run(tx)
        .await
        .map(drop)
}

impl TryFrom<Model> for Organization {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let limits = quotas::with_defaults(row.quotas)?;
        Ok(Self {
            id: row.id.parse()?,
            name: row.name.parse()?,
            limits,
            created_at: row.created_at,
        })
    }
}

/// Waits for the organization's other callers of this. It locks no row, so it holds up nothing else.
pub async fn take_turn(tx: &Tx, id: &OrganizationId) -> Result<()> {
    crate::db::sql::sql!(
        "SELECT pg_advisory_xact_lock(hashtextextended($1, 0))",
        id.as_str()
    )
    .run(tx)
    .await
    .map(drop)
}
