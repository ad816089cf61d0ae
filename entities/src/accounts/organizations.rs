//! Stores organizations, which own folders and have quotas.

use trunkline_domain::{
    Time,
    id::OrganizationId,
    label::{Description, Name},
};

use super::{
    name_taken,
    tables::organization::{ActiveModel, Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
    resources::{
        quotas::{self, Limits},
        tables::usage_counter,
    },
};

#[derive(Clone, Debug)]
pub struct Organization {
    pub id: OrganizationId,
    pub name: Name,
    /// The company's real name. It may be empty.
    pub display_name: Description,
    pub limits: Limits,
    pub created_at: Time,
    pub offboarding_since: Option<Time>,
}

pub async fn create(tx: &Tx, name: &Name, display_name: &Description) -> Result<Organization> {
    let row = ActiveModel {
        display_name: Set(display_name.to_string()),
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
        query.filter(Column::Id.is_one_of(texts(ids)))
    });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

pub async fn rename(
    tx: &Tx,
    id: &OrganizationId,
    name: &Name,
    display_name: &Description,
) -> Result<Organization> {
    let row = ActiveModel {
        id: Set(id.to_string()),
        display_name: Set(display_name.to_string()),
        name: Set(name.to_string()),
        ..Default::default()
    };
    row.update(tx)
        .await
        .map_err(|error| name_taken(error, "organization"))?
        .try_into()
}

/// Deletes the organization and its quota counters.
pub async fn delete(tx: &Tx, id: &OrganizationId) -> Result<()> {
    Entity::delete_by_id(id.as_str()).exec(tx).await?;
    usage_counter::Entity::delete_many()
        .filter(usage_counter::Column::Scope.eq(id.as_str()))
        .exec(tx)
        .await?;
    Ok(())
}

/// Takes the organization's advisory lock until the transaction ends. The lock is on no row, so it
/// holds up only other callers of this function.
pub async fn take_advisory_lock(tx: &Tx, id: &OrganizationId) -> Result<()> {
    advisory::lock(tx, id.as_str()).await
}

impl TryFrom<Model> for Organization {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let limits = quotas::with_defaults(row.quotas)?;
        Ok(Self {
            id: row.id.parse()?,
            name: row.name.parse()?,
            display_name: row.display_name.parse()?,
            limits,
            created_at: row.created_at,
            offboarding_since: row.offboarding_since,
        })
    }
}
