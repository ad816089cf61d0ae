//! Price lists. Each holds from its month until the next one's, so new prices leave old statements as they were.

use trunkline_domain::billing::{Month, PriceList};

use crate::{Db, Result, Tx, db::sql::sql};

/// The list that holds in a month, and the month that it was stored for.
pub async fn in_force(db: &impl Db, month: Month) -> Result<Option<(Month, PriceList)>> {
    let select =
        "SELECT month, list FROM price_lists WHERE month <= $1 ORDER BY month DESC LIMIT 1";
    let row = sql!(select, month.to_string())
        .optional::<(String, serde_json::Value)>(db)
        .await?;
    row.map(|(month, list)| Ok((month.parse()?, serde_json::from_value(list)?)))
        .transpose()
}

/// Makes changes to the prices take turns, since each is judged by the lists before it. Reads go on.
pub async fn lock(tx: &Tx) -> Result<()> {
    sql!("LOCK TABLE price_lists IN EXCLUSIVE MODE")
        .run(tx)
        .await
        .map(drop)
}

/// Stores or removes a month's own list, and returns the one that it had.
pub async fn replace(tx: &Tx, month: Month, list: Option<&PriceList>) -> Result<Option<PriceList>> {
    let old = sql!(
        "DELETE FROM price_lists WHERE month = $1 RETURNING list",
        month.to_string()
    )
    .optional(tx)
    .await?;
    if let Some(list) = list {
        let upsert =
            "INSERT INTO price_lists VALUES ($1, $2) ON CONFLICT (month) DO UPDATE SET list = $2";
        sql!(upsert, month.to_string(), serde_json::to_value(list)?)
            .run(tx)
            .await?;
    }
    Ok(old.map(serde_json::from_value).transpose()?)
}
