//! Organizations' contracts. Like a price list, each applies from its month until the next one's month.

use trunkline_domain::{
    billing::{Contract, Month, Tariff},
    id::OrganizationId,
};

use super::{
    prices,
    tables::contract::{ActiveModel, Column, Entity},
};
use crate::{Db, Result, Tx, db::prelude::*};

/// Returns the contract that applies in a month, with the month for which it was stored.
pub async fn in_force(
    db: &impl Db,
    organization: &OrganizationId,
    month: Month,
) -> Result<Option<(Month, Contract)>> {
    let row = Entity::find()
        .filter(Column::OrganizationId.eq(organization.as_str()))
        .filter(Column::Month.lte(month.to_string()))
        .order_by_desc(Column::Month)
        .one(db)
        .await?;
    row.map(|row| Ok((row.month.parse()?, serde_json::from_value(row.contract)?)))
        .transpose()
}

/// Whether any contract prices a past month by itself, even without a list.
pub async fn any_prices_the_past(db: &impl Db) -> Result<bool> {
    let is_past = Column::Month.lt(Month::of(trunkline_domain::now()).to_string());
    exists(
        db,
        Entity::find()
            .filter(is_past)
            .filter(Expr::cust("contract->>'currency' IS NOT NULL")),
    )
    .await
}

pub async fn tariff(db: &impl Db, organization: &OrganizationId, month: Month) -> Result<Tariff> {
    Ok(Tariff {
        list: prices::in_force(db, month).await?.map(|(_, list)| list),
        contract: in_force(db, organization, month)
            .await?
            .map(|(_, contract)| contract),
    })
}

/// Stores or removes a month's own contract, and returns the one that the month had before. The caller
/// holds `prices::lock`.
pub async fn replace(
    tx: &Tx,
    organization: &OrganizationId,
    month: Month,
    contract: Option<&Contract>,
) -> Result<Option<Contract>> {
    let old = Entity::delete_by_id((organization.to_string(), month.to_string()))
        .exec_with_returning(tx)
        .await?;
    if let Some(contract) = contract {
        let row = ActiveModel {
            organization_id: Set(organization.to_string()),
            month: Set(month.to_string()),
            contract: Set(serde_json::to_value(contract)?),
        };
        Entity::insert(row).exec_without_returning(tx).await?;
    }
    Ok(old
        .map(|row| serde_json::from_value(row.contract))
        .transpose()?)
}
