//! Reads and stores the price lists.

use trunkline_domain::{
    Faults, Reason, Refusal,
    access::Permission,
    billing::{Month, PriceList},
    inventory::Inventory,
};
use trunkline_entities::{
    Tx,
    accounts::audit::{self, Event},
    billing::{contracts, prices, spans},
};
use trunkline_wire::{billing::*, resource::Empty};

use super::read_month;
use crate::{
    Context, Result,
    document::Document,
    etag::{self, Tagged},
    request::or_not_found,
};

/// Returns the prices that apply in a month. Any caller may read them.
pub async fn get(context: &Context, month: &str) -> Result<Tagged<PricesInForce>> {
    let in_force = prices::in_force(context.db(), read_month(month)?).await?;
    let etag = etag::of(context, &in_force)?;
    let (since, price_list) = in_force.unzip();
    let message = PricesInForce {
        since: since.map(|month| month.to_string()).unwrap_or_default(),
        price_list,
    };
    Ok(Tagged { message, etag })
}

/// Stores the prices that apply from a month on, which needs `Administer`. The file must have been
/// parsed with `PriceList::check`.
pub async fn put(
    context: &Context,
    params: &PriceEditQuery,
    month: &str,
    file: Document<PriceList>,
) -> Result<PricesInForce> {
    context.require(Permission::Administer)?;
    let month = read_month(month)?;
    require_known_references(context, &file, |list, inventory, faults| {
        list.terms.check_references(inventory, faults)
    })
    .await?;
    replace_prices(context, params, month, Some(&file.content)).await?;
    Ok(PricesInForce {
        since: month.to_string(),
        price_list: Some(file.content),
    })
}

/// Removes the prices that were stored for a month, which needs `Administer`.
pub async fn delete(context: &Context, params: &PriceEditQuery, month: &str) -> Result<Empty> {
    context.require(Permission::Administer)?;
    let removed = replace_prices(context, params, read_month(month)?, None).await?;
    or_not_found("price list", month, removed)?;
    Ok(Empty {})
}

/// Stores or removes a month's price list, and returns the list that was stored before. Changing
/// the amounts of a complete month takes `reprice`.
async fn replace_prices(
    context: &Context,
    params: &PriceEditQuery,
    month: Month,
    list: Option<&PriceList>,
) -> Result<Option<PriceList>> {
    let tx = context.store().begin().await?;
    prices::lock(&tx).await?;
    let applied_before = prices::in_force(&tx, month).await?;
    etag::require_unchanged(context, "price list", &applied_before)?;
    let old = prices::replace(&tx, month, list).await?;
    let applies_now = prices::in_force(&tx, month).await?;
    // Checking this month is enough. Each later month that the change affects has the same old and
    // new lists, and can be complete only if this month is.
    let changes_amounts = match applied_before {
        Some((_, before)) => !applies_now.is_some_and(|(_, now)| now.keeps_amounts_of(&before)),
        None => applies_now.is_some() && contracts::any_prices_the_past(&tx).await?,
    };
    let reprices = changes_amounts && require_open_month(&tx, params, month).await?;
    if old.as_ref() != list {
        let action = if reprices {
            "prices.Reprice"
        } else {
            "prices.Update"
        };
        let event = Event::new(action, month).changing(old.as_ref(), list)?;
        audit::record(&tx, &context.caller.subject, event).await?;
    }
    tx.commit().await?;
    Ok(old)
}

/// Refuses to change the amounts of a complete month without `reprice`. Returns whether the month is complete.
pub(super) async fn require_open_month(
    tx: &Tx,
    params: &PriceEditQuery,
    month: Month,
) -> Result<bool> {
    let is_complete = spans::metered_until(tx).await? >= month.end();
    if is_complete && !params.reprice {
        let description = format!(
            "{month} is complete, and this could change its statements or later ones. Store new prices for a month that \
             has not ended, or set this to change the past."
        );
        return Err(Refusal::field("reprice", Reason::MonthClosed, description).into());
    }
    Ok(is_complete)
}

/// Checks a file against the inventory, if there is one yet.
pub(super) async fn require_known_references<T>(
    context: &Context,
    file: &Document<T>,
    check: fn(&T, &Inventory, &mut Faults),
) -> Result<()> {
    let mut faults = Faults::default();
    if let Some(inventory) = context.inventory().await? {
        check(&file.content, &inventory, &mut faults);
    }
    match faults.into_result() {
        Ok(()) => Ok(()),
        Err(refusal) => Err(file
            .source
            .clone()
            .with_places(refusal.into(), String::new())
            .await),
    }
}
