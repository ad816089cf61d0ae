//! Stores service accounts, which are subjects whose tokens their own organization manages.

use trunkline_domain::{
    Time,
    id::{OrganizationId, ServiceAccountId, Subject},
    label::{Description, Name},
};

use super::{
    name_taken, subjects,
    tables::service_account::{ActiveModel, Column, Entity, Model},
};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

pub struct ServiceAccount {
    pub id: ServiceAccountId,
    pub organization: OrganizationId,
    pub name: Name,
    pub subject: Subject,
    pub description: Description,
    pub created_at: Time,
}

pub async fn create(
    tx: &Tx,
    organization: &OrganizationId,
    name: &Name,
    description: &Description,
) -> Result<ServiceAccount> {
    let subject = Subject::of_service_account(name.as_str());
    subjects::claim(tx, &subject, Some(organization)).await?;
    let row = ActiveModel {
        id: Set(ServiceAccountId::generate().to_string()),
        organization_id: Set(organization.to_string()),
        name: Set(name.to_string()),
        subject: Set(subject.to_string()),
        description: Set(description.to_string()),
        ..Default::default()
    };
    let inserted = row.insert(tx).await;
    inserted
        .map_err(|error| name_taken(error, "service account"))?
        .try_into()
}

pub async fn get(db: &impl Db, id: &ServiceAccountId) -> Result<Option<ServiceAccount>> {
    let row = Entity::find_by_id(id.as_str()).one(db).await?;
    row.map(ServiceAccount::try_from).transpose()
}

/// Returns the organization whose service account the subject is, if it is one.
pub async fn organization_of(db: &impl Db, subject: &Subject) -> Result<Option<OrganizationId>> {
    let row = Entity::find()
        .filter(Column::Subject.eq(subject.as_str()))
        .one(db)
        .await?;
    Ok(row.map(|row| row.organization_id.parse()).transpose()?)
}

/// `only` narrows the list to some organizations.
pub async fn list(
    db: &impl Db,
    only: Option<Vec<OrganizationId>>,
    page: PageRequest,
) -> Result<Page<ServiceAccount>> {
    let query = Entity::find().apply_if(only, |query, ids| {
        query.filter(Column::OrganizationId.is_one_of(texts(ids)))
    });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

impl TryFrom<Model> for ServiceAccount {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            id: row.id.parse()?,
            organization: row.organization_id.parse()?,
            name: row.name.parse()?,
            subject: row.subject.parse()?,
            description: row.description.parse()?,
            created_at: row.created_at,
        })
    }
}
