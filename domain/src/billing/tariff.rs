//! Finds the price that one organization pays. A contract comes before the list, and within each a
//! PoP's own price comes before the general one.

use rust_decimal::Decimal;

use super::{
    Month,
    price::Price,
    price_list::{Contract, DEFAULT_DECIMALS, PriceList, Rates, ServiceLevel, Terms},
    rounded,
};
use crate::{paths::Resiliency, text::named_enum};

/// The list and the contract that hold in one month.
#[derive(Clone, Default)]
pub struct Tariff {
    pub list: Option<PriceList>,
    pub contract: Option<Contract>,
}

named_enum!(
    /// What a price is for.
    Unit, "a unit" {
    Hour = "HOUR",
    Month = "MONTH",
    Once = "ONCE",
    Gib = "GIB",
});

#[derive(Clone, Debug, PartialEq)]
pub struct Rate {
    pub price: Price,
    pub unit: Unit,
    /// The PoP whose own price it is.
    pub pop: Option<String>,
}

impl Tariff {
    /// Without a currency, nothing has a price.
    pub fn currency(&self) -> Option<&str> {
        let own = self.contract.as_ref().and_then(|it| it.currency.as_deref());
        own.or(self.list.as_ref().map(|list| list.currency.as_str()))
    }

    /// Returns the SKU's price by the hour or by the month.
    pub fn recurring(&self, sku: &str, pop: &str) -> Option<Rate> {
        self.find(sku, pop, &[Unit::Hour, Unit::Month])
    }

    /// `Hour` and `Month` both stand for the recurring price, whichever unit that has.
    pub fn rate(&self, sku: &str, pop: &str, unit: Unit) -> Option<Rate> {
        match unit {
            Unit::Hour | Unit::Month => self.recurring(sku, pop),
            Unit::Once | Unit::Gib => self.find(sku, pop, &[unit]),
        }
    }

    pub fn without_contract(&self) -> Self {
        Self {
            list: self.list.clone(),
            contract: None,
        }
    }

    pub fn service_level(&self, level: Resiliency) -> Option<&ServiceLevel> {
        let of_contract = self.contract.iter().map(|it| &it.terms);
        let mut all = of_contract.chain(self.list.iter().map(|it| &it.terms));
        all.find_map(|terms| terms.service_levels.get(level.as_str()))
    }

    /// Rounds an amount to the currency's decimal places, with halves going away from zero.
    pub fn round(&self, exact: Decimal) -> Decimal {
        let decimals = self.priced_terms().find_map(|terms| terms.decimals);
        rounded(exact, decimals.unwrap_or(DEFAULT_DECIMALS) as u32)
    }

    /// The terms whose prices are in the tariff's currency.
    fn priced_terms(&self) -> impl Iterator<Item = &Terms> {
        let contract = self.contract.iter().filter(|_| self.currency().is_some());
        let list = self
            .list
            .iter()
            .filter(|list| Some(list.currency.as_str()) == self.currency());
        contract.map(|it| &it.terms).chain(list.map(|it| &it.terms))
    }

    fn find(&self, sku: &str, pop: &str, units: &[Unit]) -> Option<Rate> {
        let rate_in = |rates: &Rates, pop: Option<&str>| {
            units.iter().find_map(|&unit| {
                let prices = match unit {
                    Unit::Hour => &rates.per_hour,
                    Unit::Month => &rates.per_month,
                    Unit::Once => &rates.once,
                    Unit::Gib => &rates.per_gib,
                };
                Some(Rate {
                    price: *prices.get(sku)?,
                    unit,
                    pop: pop.map(str::to_owned),
                })
            })
        };
        self.priced_terms().find_map(|terms| {
            let local = terms.points_of_presence.get(pop);
            local
                .and_then(|rates| rate_in(rates, Some(pop)))
                .or_else(|| rate_in(&terms.rates, None))
        })
    }
}

impl Rate {
    /// The exact cost of so many unit-seconds, bytes or units in a month.
    pub fn cost(&self, measured: i64, month: Month) -> Decimal {
        self.price.0 * Decimal::from(measured) / self.size(month)
    }

    /// Converts unit-seconds or bytes to what the price is for.
    pub fn quantity(&self, measured: i64, month: Month) -> Decimal {
        Decimal::from(measured) / self.size(month)
    }

    fn size(&self, month: Month) -> Decimal {
        Decimal::from(match self.unit {
            Unit::Hour => 3600,
            Unit::Month => month.seconds(),
            Unit::Once => 1,
            Unit::Gib => 1 << 30,
        })
    }
}
