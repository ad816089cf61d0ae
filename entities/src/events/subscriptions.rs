//! Stores subscriptions.

use trunkline_domain::{
    Time,
    access::Target,
    event::Receiver,
    id::{FolderId, OrganizationId, PartnerId, SubscriptionId},
    label::Description,
};

use super::tables::subscription::{ActiveModel, Column, Entity, Model};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

#[derive(Clone, Debug)]
pub struct Subscription {
    pub id: SubscriptionId,
    pub owner: Owner,
    /// Types and families such as `link.*`. Without any, it gets every event.
    pub types: Vec<String>,
    pub receiver: Receiver,
    pub description: Description,
    pub created_at: Time,
}

/// Whose events a subscription gets. With none of these, it gets the whole installation's.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub organization: Option<OrganizationId>,
    pub folder: Option<FolderId>,
    pub partner: Option<PartnerId>,
}

impl Owner {
    pub fn target(&self) -> Target<'_> {
        match (&self.organization, &self.folder, &self.partner) {
            (Some(organization), Some(folder), _) => Target::Folder(organization, folder),
            (Some(organization), ..) => Target::Organization(organization),
            (.., Some(partner)) => Target::Partner(partner),
            _ => Target::Installation,
        }
    }
}

pub async fn insert(tx: &Tx, subscription: &Subscription) -> Result<()> {
    let owner = &subscription.owner;
    let row = ActiveModel {
        id: Set(subscription.id.to_string()),
        organization_id: Set(owner.organization.as_ref().map(ToString::to_string)),
        folder_id: Set(owner.folder.as_ref().map(ToString::to_string)),
        partner_id: Set(owner.partner.as_ref().map(ToString::to_string)),
        types: Set(subscription.types.clone()),
        receiver: Set(serde_json::to_value(&subscription.receiver)?),
        description: Set(subscription.description.to_string()),
        created_at: Set(subscription.created_at),
        ..Default::default()
    };
    Entity::insert(row).exec_without_returning(tx).await?;
    Ok(())
}

pub async fn get(db: &impl Db, id: &SubscriptionId) -> Result<Option<Subscription>> {
    let row = Entity::find_by_id(id.as_str()).one(db).await?;
    row.map(Subscription::try_from).transpose()
}

/// Lists the subscriptions of these folders, organizations and partners, or all of them.
pub async fn list(
    db: &impl Db,
    owner_ids: Option<Vec<String>>,
    page: PageRequest,
) -> Result<Page<Subscription>> {
    let query = Entity::find().apply_if(owner_ids, |query, ids| {
        let is_of = |column: Column| column.eq_any(ids.clone());
        query.filter(
            is_of(Column::FolderId)
                .or(is_of(Column::OrganizationId))
                .or(is_of(Column::PartnerId)),
        )
    });
    page.fetch(db, query, Column::Seq, Order::Asc).await
}

/// Counts the subscriptions of an owner's whole organization, or of its partner or the installation.
pub async fn count(db: &impl Db, owner: &Owner) -> Result<i64> {
    let select = "SELECT count(*) FROM subscriptions
                  WHERE organization_id IS NOT DISTINCT FROM $1 AND partner_id IS NOT DISTINCT FROM $2";
    let organization = owner.organization.as_ref().map(ToString::to_string);
    let partner = owner.partner.as_ref().map(ToString::to_string);
    sql!(select, organization, partner).one(db).await
}

/// Deletes a subscription with its deliveries.
pub async fn delete(tx: &Tx, id: &SubscriptionId) -> Result<()> {
    Entity::delete_by_id(id.as_str()).exec(tx).await?;
    Ok(())
}

impl TryFrom<Model> for Subscription {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        let owner = Owner {
            organization: row.organization_id.map(|id| id.parse()).transpose()?,
            folder: row.folder_id.map(|id| id.parse()).transpose()?,
            partner: row.partner_id.map(|id| id.parse()).transpose()?,
        };
        Ok(Self {
            id: row.id.parse()?,
            owner,
            types: row.types,
            receiver: serde_json::from_value(row.receiver)?,
            description: row.description.parse()?,
            created_at: row.created_at,
        })
    }
}
