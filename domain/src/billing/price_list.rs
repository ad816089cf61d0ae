//! The formats of a price list and of a contract. The doc comments here are published in the OpenAPI document.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    PRIVATE_CONNECTION_SKU, PRIVATE_EGRESS_SKU, PUBLIC_CONNECTION_SKU, PUBLIC_EGRESS_SKU,
    capacity_sku, port_sku,
    price::{Percent, Price},
};
use crate::{
    Faults, Reason,
    id::PartnerId,
    inventory::Inventory,
    line::{Capacity, Transceiver},
    listed, nearest,
    paths::Resiliency,
    quoted,
};

pub(super) const DEFAULT_DECIMALS: i64 = 2;

type Prices = BTreeMap<String, Price>;

/// What every organization pays, unless its contract says otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceList {
    /// A code such as `EUR`.
    pub currency: String,
    #[serde(flatten)]
    pub terms: Terms,
}

/// One organization's own prices and terms. The price list has whatever it leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Contract {
    /// A contract with prices gets that of its first month's list. With another currency than the list's, none of the list's prices apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(flatten)]
    pub terms: Terms,
    /// A trunk that is deleted sooner after its activation is billed for the rest of this time. Up to 120.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub minimum_term_months: Option<i64>,
    /// The partner that pays in the organization's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billed_to: Option<PartnerId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    /// The places that each line's amount is rounded to: 0 to 6, and 2 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimals: Option<i64>,
    #[serde(flatten)]
    pub rates: Rates,
    /// By a PoP's id, the prices that differ there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub points_of_presence: BTreeMap<String, Rates>,
    /// By a level of resiliency, such as `SITE`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub service_levels: BTreeMap<String, ServiceLevel>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rates {
    /// By SKU, for one unit and one hour.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_hour: Prices,
    /// By SKU, for one unit and a whole calendar month.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_month: Prices,
    /// By SKU, for each unit that a resource has when its billing begins.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub once: Prices,
    /// For `egress.private` and `egress.public`. Egress without a price is free.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_gib: Prices,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceLevel {
    /// The promised availability in a month, in percent.
    pub target: Percent,
    /// Of those that apply, the highest is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credits: Vec<Credit>,
    /// Counts only the outages that are known to be the operator's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excuse_unknown: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Credit {
    /// The availability below which it is given. The default is the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub below: Option<Percent>,
    /// Its share of the month's recurring charges for the routing instance's connections and trunks.
    pub percent: Percent,
}

impl PriceList {
    pub fn check(&self, faults: &mut Faults) {
        check_currency(&self.currency, faults);
        self.terms.check(faults);
    }

    /// Whether every amount that `earlier` gave is the same under this list. This list may price
    /// SKUs that had no price.
    pub fn keeps_amounts_of(&self, earlier: &Self) -> bool {
        let old = &earlier.terms.rates;
        let had_price = |sku: &String, _: &mut Price| {
            old.per_hour.contains_key(sku) || old.per_month.contains_key(sku)
        };
        let decimals = |list: &Self| list.terms.decimals.unwrap_or(DEFAULT_DECIMALS);
        let mut without_additions = self.clone();
        without_additions.terms.rates.per_hour.retain(had_price);
        without_additions.terms.rates.per_month.retain(had_price);
        without_additions.terms.decimals = earlier.terms.decimals;
        without_additions == *earlier && decimals(self) == decimals(earlier)
    }
}

impl Contract {
    pub fn check(&self, faults: &mut Faults) {
        if let Some(currency) = &self.currency {
            check_currency(currency, faults);
        }
        self.terms.check(faults);
        if self
            .minimum_term_months
            .is_some_and(|months| !(0..=120).contains(&months))
        {
            faults.add("minimum_term_months", Reason::OutOfRange, "Use 0 to 120.");
        }
    }

    pub fn check_references(&self, inventory: &Inventory, faults: &mut Faults) {
        self.terms.check_references(inventory, faults);
        if let Some(id) = self
            .billed_to
            .as_ref()
            .filter(|id| inventory.partner(id).is_none())
        {
            let known = listed(inventory.partners.iter().map(|partner| &partner.id));
            faults.add(
                "billed_to",
                Reason::UnknownReference,
                format!("{id} is not a partner. Use one of: {known}."),
            );
        }
    }
}

impl Terms {
    pub fn has_prices(&self) -> bool {
        let all = self.points_of_presence.values().chain([&self.rates]);
        all.flat_map(|it| [&it.per_hour, &it.per_month, &it.once, &it.per_gib])
            .any(|prices| !prices.is_empty())
    }

    /// A mistyped PoP would silently be billed at the general price.
    pub fn check_references(&self, inventory: &Inventory, faults: &mut Faults) {
        let known = Vec::from_iter(
            inventory
                .points_of_presence
                .iter()
                .map(|pop| pop.id.as_str()),
        );
        for id in self
            .points_of_presence
            .keys()
            .filter(|id| !known.contains(&id.as_str()))
        {
            let description = format!(
                "{} is not a PoP. Use one of: {}.",
                quoted(id),
                listed(&known)
            );
            faults.add(
                format!("points_of_presence[{}]", quoted(id)),
                Reason::UnknownReference,
                description,
            );
        }
    }

    fn check(&self, faults: &mut Faults) {
        if self
            .decimals
            .is_some_and(|decimals| !(0..=6).contains(&decimals))
        {
            faults.add("decimals", Reason::OutOfRange, "Use 0 to 6.");
        }
        let decimals = self.decimals.unwrap_or(DEFAULT_DECIMALS);
        self.rates.check("", decimals, faults);
        for (pop, rates) in &self.points_of_presence {
            rates.check(
                &format!("points_of_presence[{}].", quoted(pop)),
                decimals,
                faults,
            );
        }
        for (name, level) in &self.service_levels {
            let field = format!("service_levels[{}]", quoted(name));
            if !Resiliency::ALL[1..]
                .iter()
                .any(|known| known.as_str() == name)
            {
                let description = format!(
                    "{} is not a level. Use one of: {}.",
                    quoted(name),
                    listed(&Resiliency::ALL[1..])
                );
                faults.add(&field, Reason::UnknownField, description);
            }
            if let Some(index) = level
                .credits
                .iter()
                .position(|it| it.below > Some(level.target))
            {
                let advice =
                    "This would give a credit although the target is met. Use at most the target.";
                faults.add(
                    format!("{field}.credits[{index}].below"),
                    Reason::OutOfRange,
                    advice,
                );
            }
        }
    }
}

impl Rates {
    /// `path` is empty, or ends with a dot.
    fn check(&self, path: &str, decimals: i64, faults: &mut Faults) {
        let mut add = |key: &str, sku: &str, reason, description: String| {
            faults.add(format!("{path}{key}[{}]", quoted(sku)), reason, description);
        };
        for (key, prices) in [
            ("per_hour", &self.per_hour),
            ("per_month", &self.per_month),
            ("once", &self.once),
        ] {
            for (sku, price) in prices {
                if let Some(description) = why_no_sku(sku) {
                    add(key, sku, Reason::UnknownField, description);
                } else if key != "per_hour" && price.0.scale() == 3 && decimals < 3 {
                    let description = format!(
                        "The dot in {price} may separate thousands. Write the number without such a dot, and with at most {decimals} decimals."
                    );
                    add(key, sku, Reason::InvalidValue, description);
                } else if key == "per_month" && self.per_hour.contains_key(sku) {
                    add(
                        key,
                        sku,
                        Reason::Duplicate,
                        format!("{sku} has a price in per_hour too. Keep one."),
                    );
                }
            }
        }
        for sku in self
            .per_gib
            .keys()
            .filter(|sku| ![PRIVATE_EGRESS_SKU, PUBLIC_EGRESS_SKU].contains(&sku.as_str()))
        {
            let description = format!(
                "There is no SKU {} here. Use {PRIVATE_EGRESS_SKU} or {PUBLIC_EGRESS_SKU}.",
                quoted(sku)
            );
            add("per_gib", sku, Reason::UnknownField, description);
        }
    }
}

fn check_currency(currency: &str, faults: &mut Faults) {
    if currency.len() != 3 || !currency.bytes().all(|letter| letter.is_ascii_uppercase()) {
        let description = format!(
            "{} is not a currency. Use three capitals, such as EUR.",
            quoted(currency)
        );
        faults.add("currency", Reason::InvalidValue, description);
    }
}

/// Returns `None` for a SKU that is spelled as usage records spell it.
fn why_no_sku(text: &str) -> Option<String> {
    let connections = [PRIVATE_CONNECTION_SKU, PUBLIC_CONNECTION_SKU];
    let proper = match text.split_once('.') {
        Some(("port", name)) => name.parse().ok().map(port_sku),
        Some(("capacity", rate)) => Capacity::from_short(rate).ok().map(capacity_sku),
        _ => connections.contains(&text).then(|| text.to_owned()),
    };
    if proper.as_deref() == Some(text) {
        return None;
    }
    let examples: Vec<_> = Transceiver::numbered()
        .map(port_sku)
        .chain(Capacity::usual().into_iter().map(capacity_sku))
        .chain(connections.map(String::from))
        .collect();
    let advice = match proper
        .as_deref()
        .or_else(|| nearest(text, examples.iter().map(String::as_str)))
    {
        _ if text.starts_with("egress.") => "Egress is priced under per_gib.".to_owned(),
        Some(suggestion) => format!("Did you mean {suggestion}?"),
        None => format!(
            "Use {PRIVATE_CONNECTION_SKU}, {PUBLIC_CONNECTION_SKU}, or one like port.10GBASE-LR or capacity.500M."
        ),
    };
    Some(format!("There is no SKU {}. {advice}", quoted(text)))
}
