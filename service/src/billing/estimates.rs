//! Says what an order would cost.

use trunkline_domain::{
    billing::{Decimal, Month, PRIVATE_EGRESS_SKU, PUBLIC_EGRESS_SKU, Unit, charges},
    now,
    resource::Change,
};
use trunkline_entities::{
    billing::{activations, contracts},
    resources,
};
use trunkline_wire::{
    Int64,
    billing::{Estimate, EstimatedPrice},
};

use crate::{Context, Result};

/// The caller must have been allowed to order the change. Returns `None` unless it leaves a trunk or a
/// connection, and there are prices.
pub async fn of_change(context: &Context, change: &Change) -> Result<Option<Estimate>> {
    let Some(resource) = change.after().filter(|it| !charges(it).is_empty()) else {
        return Ok(None);
    };
    let month = Month::of(now());
    let tariff = contracts::tariff(context.db(), &resource.organization_id, month).await?;
    let connection = resource.spec.connection();
    let stored_trunk = resources::get_many(context.db(), connection.map(|it| &it.trunk.0))
        .await?
        .pop();
    let trunk = stored_trunk
        .as_ref()
        .map_or(resource, |stored| &stored.resource);
    let is_billed_already =
        change.before().is_some() && activations::get(context.db(), &trunk.id).await?.is_some();
    let is_imported = resource
        .spec
        .trunk()
        .is_some_and(|it| it.billed_since.is_some());
    let Some((currency, trunk)) = tariff.currency().zip(trunk.spec.trunk()) else {
        return Ok(None);
    };
    let pop = trunk.pop.as_str();
    let term = tariff
        .contract
        .as_ref()
        .and_then(|it| it.minimum_term_months);
    let mut estimate = Estimate {
        currency: currency.to_owned(),
        minimum_term_months: term.filter(|_| connection.is_none()).map(Int64),
        ..Estimate::default()
    };
    let mut rates = Vec::new();
    for charge in charges(resource) {
        let recurring = tariff.recurring(&charge.sku, pop);
        if recurring.is_none() {
            estimate.unpriced_skus.push(charge.sku.clone());
        }
        let fee = tariff
            .rate(&charge.sku, pop, Unit::Once)
            .filter(|_| !is_billed_already && !is_imported);
        rates.extend(
            recurring
                .into_iter()
                .chain(fee)
                .map(|rate| (charge.sku.clone(), i64::from(charge.quantity), rate)),
        );
    }
    if let Some(connection) = connection {
        let sku = connection
            .public()
            .map_or(PRIVATE_EGRESS_SKU, |_| PUBLIC_EGRESS_SKU);
        rates.extend(
            tariff
                .rate(sku, pop, Unit::Gib)
                .map(|rate| (sku.to_owned(), 1, rate)),
        );
    }
    let mut per_month = Decimal::ZERO;
    let mut once = Decimal::ZERO;
    for (sku, quantity, rate) in rates {
        match rate.unit {
            Unit::Hour | Unit::Month => {
                per_month += tariff.round(rate.cost(quantity * month.seconds(), month))
            }
            Unit::Once => once += tariff.round(rate.cost(quantity, month)),
            Unit::Gib => {}
        }
        estimate.prices.push(EstimatedPrice {
            sku,
            quantity: Some(Int64(quantity)),
            price: rate.price.to_string(),
            per: rate.unit.to_string(),
        });
    }
    if estimate.unpriced_skus.is_empty() {
        estimate.per_month = per_month.to_string();
    }
    if !once.is_zero() {
        estimate.once = once.to_string();
    }
    Ok(Some(estimate))
}
