//! Price lists. Each list applies from its month until the next list's month, so new prices leave
//! old statements as they were.

use trunkline_domain::billing::{Month, PriceList};

use super::tables::price_list::{ActiveModel, Column, Entity};
use crate::{Db, Result, Tx, db::prelude::*};

/// Returns the list that applies in a month, with the month for which the list was stored.
pub async fn in_force(db: &impl Db, month: Month) -> Result<Option<(Month, PriceList)>> {
    let row = Entity::find()
        .filter(Column::Month.lte(month.to_string()))
        .order_by_desc(Column::Month)
        .one(db)
        .await?;
    row.map(|row| Ok((row.month.parse()?, serde_json::from_value(row.list)?)))
        .transpose()
}

/// Serializes changes to the prices, because each change is checked against the earlier lists.
/// The lock does not block readers.
pub async fn lock(tx: &Tx) -> Result<()> {
    sql!("LOCK TABLE price_lists IN EXCLUSIVE MODE")
        .run(tx)
        .await?;
    Ok(())
}

/// Stores or removes a month's own list, and returns the list that the month had before.
pub async fn replace(tx: &Tx, month: Month, list: Option<&PriceList>) -> Result<Option<PriceList>> {
    let old_row = Entity::delete_by_id(month.to_string())
        .exec_with_returning(tx)
        .await?;
    if let Some(list) = list {
        let row = ActiveModel {
            month: Set(month.to_string()),
            list: Set(serde_json::to_value(list)?),
        };
        let replace = OnConflict::column(Column::Month)
            .update_column(Column::List)
            .to_owned();
        Entity::insert(row)
            .on_conflict(replace)
            .exec_without_returning(tx)
            .await?;
    }
    Ok(old_row
        .map(|row| serde_json::from_value(row.list))
        .transpose()?)
}
