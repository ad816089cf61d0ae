//! Stores partners' offers, and adds up the capacity that they hold.

use trunkline_domain::{
    id::{OfferId, OrganizationId, PartnerId, ResourceId},
    line::Capacity,
    offer::{Offer, OfferStatus},
    quota::{Measure, Usage},
};

use super::tables::trunk_offer::{ActiveModel, Column, Entity, Model};
use crate::{
    Db, Error, Result, Tx,
    db::{
        page::{Page, PageRequest},
        prelude::*,
    },
};

pub async fn insert(tx: &Tx, offer: &Offer) -> Result<()> {
    let row = ActiveModel {
        id: Set(offer.id.to_string()),
        partner_id: Set(offer.partner.to_string()),
        organization_id: Set(offer.organization.to_string()),
        pop_id: Set(offer.pop.to_string()),
        device: Set(offer.device.to_string()),
        port: Set(offer.port.to_string()),
        capacity_mbps: Set(offer.capacity.mbps().into()),
        description: Set(offer.description.to_string()),
        created_at: Set(offer.created_at),
        expires_at: Set(offer.expires_at),
        ..Default::default()
    };
    Entity::insert(row).exec_without_returning(tx).await?;
    Ok(())
}

pub async fn get(db: &impl Db, id: &OfferId) -> Result<Option<Offer>> {
    let row = Entity::find_by_id(id.as_str()).one(db).await?;
    row.map(Offer::try_from).transpose()
}

pub async fn lock(tx: &Tx, id: &OfferId) -> Result<Offer> {
    let row = Entity::find_by_id(id.as_str())
        .lock_exclusive()
        .one(tx)
        .await?;
    row.ok_or_else(|| trunkline_domain::Refusal::not_found("offer", id.as_str()))?
        .try_into()
}

/// Lists offers, newest first. `only` narrows the list to those that some organizations have got, or
/// that some partners have made.
pub async fn list(
    db: &impl Db,
    only: Option<(Vec<OrganizationId>, Vec<PartnerId>)>,
    page: PageRequest,
) -> Result<Page<Offer>> {
    let query = Entity::find().apply_if(only, |query, (organizations, partners)| {
        let is_received = Column::OrganizationId.eq_any(texts(organizations));
        query.filter(is_received.or(Column::PartnerId.eq_any(texts(partners))))
    });
    page.fetch(db, query, Column::Seq, Order::Desc).await
}

/// Returns the offers that are pending, or being accepted.
pub async fn pending(db: &impl Db) -> Result<Vec<Offer>> {
    let is_alive = Column::ExpiresAt
        .is_after(expr::now())
        .or(Column::TrunkId.is_not_null());
    let rows = Entity::find()
        .filter(Column::Answer.is_null())
        .filter(is_alive)
        .all(db)
        .await?;
    rows.into_iter().map(Offer::try_from).collect()
}

/// Declines the offers that an organization has not answered, and returns them.
pub async fn decline_all(tx: &Tx, organization: &OrganizationId) -> Result<Vec<Offer>> {
    let rows = Entity::update_many()
        .col_expr(Column::Answer, OfferStatus::Declined.as_str().into())
        .filter(Column::OrganizationId.eq(organization.as_str()))
        .filter(Column::Answer.is_null().and(Column::TrunkId.is_null()))
        .filter(Column::ExpiresAt.is_after(expr::now()))
        .exec_with_returning(tx)
        .await?;
    rows.into_iter().map(Offer::try_from).collect()
}

/// Counts a partner's pending offers to one organization.
pub async fn count_pending(
    db: &impl Db,
    partner: &PartnerId,
    organization: &OrganizationId,
) -> Result<i64> {
    let select = "SELECT count(*) FROM trunk_offers
                  WHERE partner_id = $1 AND organization_id = $2 AND answer IS NULL AND expires_at > now()";
    sql!(select, partner.as_str(), organization.as_str())
        .one(db)
        .await
}

/// Returns the capacity that trunks have, or that offers hold, on each joint. One statement reads
/// both, because an acceptance moves capacity from one to the other.
pub async fn committed_capacity(db: &impl Db) -> Result<Usage> {
    let select = "
        SELECT scope, sum(used)::bigint FROM (
            SELECT scope, used FROM usage WHERE measure = 'jointMbps' AND used > 0
            UNION ALL
            SELECT device || '/' || port, capacity_mbps FROM trunk_offers
            WHERE answer IS NULL AND NOT is_placed AND (expires_at > now() OR trunk_id IS NOT NULL)) both_kinds
        GROUP BY scope";
    let rows: Vec<(String, i64)> = sql!(select).all(db).await?;
    let on_meter = |(joint, mbps)| (Measure::JointMbps.on(joint), mbps);
    Ok(rows.into_iter().map(on_meter).collect())
}

/// Names the trunk that is being created for the offer, or `None` after that has failed.
pub async fn set_trunk(tx: &Tx, id: &OfferId, trunk: Option<&ResourceId>) -> Result<()> {
    set(
        tx,
        id,
        Column::TrunkId,
        trunk.map(ToString::to_string).into(),
    )
    .await
}

/// Says whether the offer's trunk has taken its capacity over.
pub async fn set_placed(tx: &Tx, id: &OfferId, is_placed: bool) -> Result<()> {
    set(tx, id, Column::IsPlaced, is_placed.into()).await
}

/// Closes an offer, and returns it.
pub async fn answer(tx: &Tx, id: &OfferId, answer: OfferStatus) -> Result<Offer> {
    set(tx, id, Column::Answer, answer.as_str().into()).await?;
    lock(tx, id).await
}

async fn set(tx: &Tx, id: &OfferId, column: Column, value: Expr) -> Result<()> {
    let update = Entity::update_many().col_expr(column, value);
    update.filter(Column::Id.eq(id.as_str())).exec(tx).await?;
    Ok(())
}

impl TryFrom<Model> for Offer {
    type Error = Error;

    fn try_from(row: Model) -> Result<Self> {
        Ok(Self {
            id: row.id.parse()?,
            partner: row.partner_id.parse()?,
            organization: row.organization_id.parse()?,
            pop: row.pop_id.parse()?,
            device: row.device.parse()?,
            port: row.port.parse()?,
            capacity: Capacity::largest_within(row.capacity_mbps as u32),
            description: row.description.parse()?,
            created_at: row.created_at,
            expires_at: row.expires_at,
            answer: row.answer.map(|answer| answer.parse()).transpose()?,
            trunk: row.trunk_id.map(|id| id.parse()).transpose()?,
        })
    }
}
