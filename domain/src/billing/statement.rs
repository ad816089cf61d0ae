//! Prices what one organization has used in one month. Each line is rounded once.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Months;
use rust_decimal::Decimal;

use super::{
    Month,
    availability::Availability,
    rounded,
    tariff::{Rate, Tariff, Unit},
};
use crate::{Time, text::named_enum};

named_enum!(LineKind, "a kind of line" {
    Hourly = "HOURLY",
    Monthly = "MONTHLY",
    Once = "ONCE",
    Egress = "EGRESS",
    RestOfTerm = "REST_OF_TERM",
    Credit = "CREDIT",
});

/// What a line is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub folder: String,
    pub folder_name: String,
    pub resource: String,
    pub name: String,
    pub description: String,
    pub sku: String,
}

/// Something that may cost money. Items with the same label and the same kind of use are neighbours.
pub struct Item {
    pub label: Label,
    pub pop: String,
    pub used: Use,
}

pub enum Use {
    UnitSeconds(i64),
    /// Billing began, with so many units.
    Start(i64),
    Bytes(i64),
    /// A trunk with so many units was deleted.
    End {
        units: i64,
        activated_at: Time,
        at: Time,
    },
    /// A routing instance had a level.
    Level,
}

pub struct Line {
    pub label: Label,
    /// One of the PoPs in which it was used. A credit has none.
    pub pop: String,
    pub kind: LineKind,
    /// A credit has none, and neither has a use without a price.
    pub rate: Option<Rate>,
    /// Only a recurring line has any.
    pub unit_seconds: Option<i64>,
    /// In the rate's unit. A credit's is its percentage.
    pub quantity: Decimal,
    pub amount: Option<Decimal>,
}

/// `availabilities` has each routing instance's month, by the instance's id.
pub fn price_month(
    items: &[Item],
    availabilities: &BTreeMap<String, Availability>,
    tariff: &Tariff,
    month: Month,
) -> Vec<Line> {
    let is_same_charge = |a: &Item, b: &Item| {
        a.label == b.label
            && size_of(&a.used)
                .zip(size_of(&b.used))
                .is_some_and(|(a, b)| a.0 == b.0)
    };
    let mut lines = Vec::new();
    for charge in items.chunk_by(is_same_charge) {
        lines.extend(measured_lines(charge, tariff, month));
        lines.extend(rest_of_term(&charge[0], tariff));
    }
    let credits = credits(items, availabilities, &lines, tariff);
    lines.extend(credits);
    lines
}

/// Returns `None` for a use that is not simply a price times an amount.
fn size_of(used: &Use) -> Option<(Unit, i64)> {
    match *used {
        Use::UnitSeconds(seconds) => Some((Unit::Hour, seconds)),
        Use::Start(units) => Some((Unit::Once, units)),
        Use::Bytes(bytes) => Some((Unit::Gib, bytes)),
        Use::End { .. } | Use::Level => None,
    }
}

/// A connection that has moved between PoPs gets one line for each price that it had.
fn measured_lines(charge: &[Item], tariff: &Tariff, month: Month) -> Vec<Line> {
    let mut by_rate: Vec<(Option<Rate>, &str, i64)> = Vec::new();
    for Item { label, pop, used } in charge {
        let Some((unit, size)) = size_of(used) else {
            continue;
        };
        let rate = tariff.rate(&label.sku, pop, unit);
        match by_rate.iter_mut().find(|(known, ..)| *known == rate) {
            Some((.., sum)) => *sum += size,
            // A fee or egress without a price is free, but time without a price is a gap in the list.
            None if rate.is_none() && unit != Unit::Hour => {}
            None => by_rate.push((rate, pop, size)),
        }
    }
    let line = |(rate, pop, size): (Option<Rate>, &str, i64)| {
        let kind = match rate.as_ref().map(|rate| rate.unit) {
            None | Some(Unit::Hour) => LineKind::Hourly,
            Some(Unit::Month) => LineKind::Monthly,
            Some(Unit::Once) => LineKind::Once,
            Some(Unit::Gib) => LineKind::Egress,
        };
        Line {
            label: charge[0].label.clone(),
            pop: pop.to_owned(),
            kind,
            unit_seconds: matches!(kind, LineKind::Hourly | LineKind::Monthly).then_some(size),
            quantity: rate
                .as_ref()
                .map(|rate| shown(rate.quantity(size, month)))
                .unwrap_or_default(),
            amount: rate
                .as_ref()
                .map(|rate| tariff.round(rate.cost(size, month))),
            rate,
        }
    };
    by_rate.into_iter().map(line).collect()
}

/// Bills a deleted trunk as if it had stayed until the end of its minimum term, at this month's prices.
fn rest_of_term(item: &Item, tariff: &Tariff) -> Option<Line> {
    let Use::End {
        units,
        activated_at,
        at,
    } = item.used
    else {
        return None;
    };
    let months = tariff.contract.as_ref()?.minimum_term_months?;
    let end = Some(activated_at + Months::new(months as u32)).filter(|end| *end > at)?;
    let rate = tariff.recurring(&item.label.sku, &item.pop)?;
    let mut quantity = Decimal::ZERO;
    let mut cost = Decimal::ZERO;
    let mut start = at;
    while start < end {
        let month = Month::of(start);
        let unit_seconds = units * (end.min(month.end()) - start).num_seconds();
        quantity += rate.quantity(unit_seconds, month);
        cost += rate.cost(unit_seconds, month);
        start = month.end();
    }
    Some(Line {
        label: item.label.clone(),
        pop: item.pop.clone(),
        kind: LineKind::RestOfTerm,
        rate: Some(rate),
        unit_seconds: None,
        quantity: shown(quantity),
        // The sum of several inexact quotients may fall just short of a half.
        amount: Some(tariff.round(cost.round_dp(15))),
    })
}

/// A trunk that two routing instances share is credited once, at the higher share.
fn credits(
    items: &[Item],
    availabilities: &BTreeMap<String, Availability>,
    charges: &[Line],
    tariff: &Tariff,
) -> Vec<Line> {
    let owed = items
        .iter()
        .filter(|item| matches!(item.used, Use::Level))
        .filter_map(|item| {
            let availability = availabilities.get(&item.label.resource)?;
            Some((
                availability.credit(tariff)?.0,
                &item.label,
                &availability.links,
            ))
        });
    let mut owed: Vec<_> = owed.collect();
    owed.sort_by_key(|(percent, ..)| -*percent);
    let mut credited = BTreeSet::new();
    let mut lines = Vec::new();
    for (percent, label, links) in owed {
        let own: BTreeSet<_> = links.iter().filter(|link| credited.insert(*link)).collect();
        let recurring = charges
            .iter()
            .filter(|line| line.unit_seconds.is_some() && own.contains(&line.label.resource));
        let base: Decimal = recurring.filter_map(|line| line.amount).sum();
        let amount = tariff.round(base * percent / Decimal::ONE_HUNDRED);
        if !amount.is_zero() {
            lines.push(Line {
                label: label.clone(),
                pop: String::new(),
                kind: LineKind::Credit,
                rate: None,
                unit_seconds: None,
                quantity: percent,
                amount: Some(-amount),
            });
        }
    }
    lines
}

/// Nine places are enough to show one second of a month, or one byte of a GiB.
fn shown(quantity: Decimal) -> Decimal {
    rounded(quantity, 9).normalize()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn amounts_are_exact_and_rounded_once() {
        const DAY: i64 = 24 * 3600;
        for (key, price, decimals, month, unit_seconds, amount) in [
            ("per_hour", "0.1", 2, "2026-03", 3 * 3600, "0.30"),
            ("per_hour", "1.005", 2, "2026-03", 3600, "1.01"),
            ("per_hour", "0.01", 2, "2026-03", 1800, "0.01"),
            ("per_hour", "0.01", 2, "2026-03", 1799, "0.00"),
            ("per_hour", "7", 0, "2026-03", 31 * DAY, "5208"),
            (
                "per_hour",
                "999999999.999999999",
                6,
                "2026-03",
                310 * DAY,
                "7439999999999.999993",
            ),
            ("per_month", "250", 2, "2026-02", 28 * DAY, "250.00"),
            ("per_month", "250", 2, "2026-03", 31 * DAY, "250.00"),
            ("per_month", "250", 2, "2026-02", 7 * DAY, "62.50"),
        ] {
            let list = json!({"currency": "EUR", "decimals": decimals, key: {"connection.private": price}});
            let tariff = Tariff {
                list: serde_json::from_value(list).unwrap(),
                contract: None,
            };
            let rate = tariff.recurring("connection.private", "ams-1").unwrap();
            let cost = rate.cost(unit_seconds, month.parse().unwrap());
            assert_eq!(tariff.round(cost).to_string(), amount);
        }
    }
}
