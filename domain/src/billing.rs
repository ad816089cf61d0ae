//! What is billed, and what it costs.

use std::{collections::BTreeMap, fmt, str::FromStr};

use chrono::{Months, NaiveDate};
use rust_decimal::{Decimal, RoundingStrategy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Faults, Invalid, Reason, Time,
    id::ResourceId,
    line::{Capacity, Transceiver},
    nearest, quoted,
    resource::{Resource, Spec},
    text::{named_enum, serde_as_text},
};

const PRIVATE_CONNECTION_SKU: &str = "connection.private";
const PUBLIC_CONNECTION_SKU: &str = "connection.public";

named_enum!(
    /// Why billing for a trunk began.
    ActivationReason, "a reason" {
    BgpEstablished = "BGP_ESTABLISHED",
    /// A connection carried the tenant's packets, with or without BGP.
    Traffic = "TRAFFIC",
    /// The trunk has existed long enough to be billed without being used.
    Age = "AGE",
    /// Staff carried the date over from an earlier system.
    Imported = "IMPORTED",
});

/// One SKU that a resource is billed for until the resource changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Charge {
    pub sku: String,
    pub quantity: i32,
    /// Nothing is billed until this trunk is activated.
    pub trunk_id: ResourceId,
}

/// The use of one SKU by one resource, within one hour of the clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageRecord {
    /// The same each time that the record is sent or listed.
    pub id: String,
    pub organization_id: String,
    pub folder_id: String,
    pub resource_id: String,
    pub trunk_id: String,
    /// Such as `port.10GBASE-LR`, `capacity.500M` or `connection.private`.
    pub sku: String,
    /// The number of ports, or else 1.
    pub quantity: i32,
    pub start_time: Time,
    pub end_time: Time,
}

/// A calendar month in UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Month(NaiveDate);

/// The price list file's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceList {
    /// A code such as `EUR`.
    pub currency: String,
    /// The places that each line's amount is rounded to: 0 to 6, and 2 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decimals: Option<i64>,
    /// By SKU, for one unit and one hour.
    pub per_hour: BTreeMap<String, Price>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price(Decimal);

serde_as_text!(Month);
serde_as_text!(Price);

pub fn charges(resource: &Resource) -> Vec<Charge> {
    let charge = |sku: String, quantity: u8, trunk: &ResourceId| Charge {
        sku,
        quantity: quantity.into(),
        trunk_id: trunk.clone(),
    };
    match &resource.spec {
        Spec::Trunk(trunk) => {
            let ports = trunk
                .joint
                .ports()
                .map(|(transceiver, count)| charge(port_sku(transceiver), count, &resource.id));
            ports
                .into_iter()
                .chain([charge(capacity_sku(trunk.capacity), 1, &resource.id)])
                .collect()
        }
        Spec::Connection(connection) => {
            let sku = if connection.public().is_some() {
                PUBLIC_CONNECTION_SKU
            } else {
                PRIVATE_CONNECTION_SKU
            };
            vec![charge(sku.to_owned(), 1, &connection.trunk.0)]
        }
        _ => Vec::new(),
    }
}

/// Converts unit-seconds to unit-hours. The six decimal places are enough to show a difference of
/// one second.
pub fn unit_hours(unit_seconds: i64) -> Decimal {
    rounded(Decimal::from(unit_seconds) / Decimal::from(3600), 6).normalize()
}

impl PriceList {
    pub fn check(&self, faults: &mut Faults) {
        if self.currency.len() != 3
            || !self
                .currency
                .bytes()
                .all(|letter| letter.is_ascii_uppercase())
        {
            let description = format!(
                "{} is not a currency. Use three capitals, such as EUR.",
                quoted(&self.currency)
            );
            faults.add("currency", Reason::InvalidValue, description);
        }
        if self
            .decimals
            .is_some_and(|decimals| !(0..=6).contains(&decimals))
        {
            faults.add("decimals", Reason::OutOfRange, "Use 0 to 6.");
        }
        let examples = Transceiver::numbered()
            .map(port_sku)
            .chain(Capacity::usual().into_iter().map(capacity_sku))
            .chain([PRIVATE_CONNECTION_SKU, PUBLIC_CONNECTION_SKU].map(String::from));
        let examples: Vec<_> = examples.collect();
        for sku in self.per_hour.keys() {
            let proper = proper_sku(sku);
            if proper.as_ref() == Some(sku) {
                continue;
            }
            let similar = || nearest(sku, examples.iter().map(String::as_str));
            let advice = match proper.as_deref().or_else(similar) {
                Some(suggestion) => format!("Did you mean {suggestion}?"),
                None => format!(
                    "Use {PRIVATE_CONNECTION_SKU}, {PUBLIC_CONNECTION_SKU}, or one like port.10GBASE-LR or capacity.500M."
                ),
            };
            let description = format!("There is no SKU {}. {advice}", quoted(sku));
            faults.add(
                format!("per_hour[{}]", quoted(sku)),
                Reason::UnknownField,
                description,
            );
        }
    }

    /// Whether every amount that `earlier` gave is the same under this list. This list may price
    /// more SKUs.
    pub fn keeps_amounts_of(&self, earlier: &Self) -> bool {
        let same_currency_and_rounding =
            self.currency == earlier.currency && self.decimal_places() == earlier.decimal_places();
        same_currency_and_rounding
            && earlier
                .per_hour
                .iter()
                .all(|(sku, price)| self.per_hour.get(sku) == Some(price))
    }

    /// The cost of the usage, rounded once with halves going up. Returns `None` if the SKU has no
    /// price.
    pub fn amount(&self, sku: &str, unit_seconds: i64) -> Option<Decimal> {
        let price = self.per_hour.get(sku)?;
        let exact = price.0 * Decimal::from(unit_seconds) / Decimal::from(3600);
        Some(self.round_amount(exact))
    }

    /// Rounds an amount to the list's decimal places, with halves going up.
    pub fn round_amount(&self, exact: Decimal) -> Decimal {
        rounded(exact, self.decimal_places())
    }

    fn decimal_places(&self) -> u32 {
        self.decimals.unwrap_or(2) as u32
    }
}

impl Month {
    pub fn start(self) -> Time {
        self.0.and_time(chrono::NaiveTime::MIN).and_utc()
    }

    /// The start of the next month.
    pub fn end(self) -> Time {
        Self(self.0 + Months::new(1)).start()
    }
}

impl FromStr for Month {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let month = NaiveDate::parse_from_str(&format!("{text}-01"), "%Y-%m-%d")
            .ok()
            .map(Self);
        month
            .filter(|month| text.len() == 7 && month.to_string() == text)
            .ok_or_else(|| {
                Invalid::new(
                    Reason::InvalidValue,
                    format!("{} is not a month. Write one like 2026-03.", quoted(text)),
                )
            })
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.format("%Y-%m"))
    }
}

impl FromStr for Price {
    type Err = Invalid;

    /// The limits on digits keep the result of every multiplication within the 28 digits of a
    /// `Decimal`.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let is_plain_number = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
        let price = Decimal::from_str_exact(text)
            .ok()
            .filter(|_| is_plain_number);
        let price =
            price.filter(|price| price.scale() <= 9 && *price < Decimal::from(1_000_000_000));
        price.map(Self).ok_or_else(|| {
            let advice = "Write one like 0.35, with no sign, comma or exponent, \
                          and up to 9 digits on each side.";
            Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a price. {advice}", quoted(text)),
            )
        })
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Returns the SKU that a text means, spelled as usage records spell it.
fn proper_sku(text: &str) -> Option<String> {
    match text.split_once('.')? {
        ("port", name) => name.parse().ok().map(port_sku),
        ("capacity", rate) => Capacity::from_short(rate).ok().map(capacity_sku),
        _ => [PRIVATE_CONNECTION_SKU, PUBLIC_CONNECTION_SKU]
            .contains(&text)
            .then(|| text.to_owned()),
    }
}

fn port_sku(transceiver: Transceiver) -> String {
    format!("port.{transceiver}")
}

fn capacity_sku(capacity: Capacity) -> String {
    format!("capacity.{}", capacity.short())
}

fn rounded(exact: Decimal, decimal_places: u32) -> Decimal {
    let mut rounded =
        exact.round_dp_with_strategy(decimal_places, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(decimal_places);
    rounded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact_and_rounded_once() {
        for (price, decimals, unit_seconds, amount) in [
            ("0.1", None, 3 * 3600, "0.30"),
            ("1.005", None, 3600, "1.01"),
            ("0.01", None, 1800, "0.01"),
            ("0.01", None, 1799, "0.00"),
            ("7", Some(0), 744 * 3600, "5208"),
            (
                "999999999.999999999",
                Some(6),
                10 * 744 * 3600,
                "7439999999999.999993",
            ),
        ] {
            let per_hour = [(PRIVATE_CONNECTION_SKU.to_owned(), price.parse().unwrap())].into();
            let list = PriceList {
                currency: "EUR".to_owned(),
                decimals,
                per_hour,
            };
            assert_eq!(
                list.amount(PRIVATE_CONNECTION_SKU, unit_seconds)
                    .unwrap()
                    .to_string(),
                amount
            );
        }
    }

    #[test]
    fn only_plain_prices_and_months_are_read() {
        for bad in [
            "",
            ".",
            "-1",
            "1,5",
            "1e3",
            "1_000",
            "1.2.3",
            "0.0000000001",
            "1000000000",
        ] {
            assert!(bad.parse::<Price>().is_err(), "{bad}");
        }
        for bad in [
            "2026-3",
            "2026-13",
            "26-03",
            "2026-03-01",
            "+2026-03",
            "-026-03",
        ] {
            assert!(bad.parse::<Month>().is_err(), "{bad}");
        }
        assert_eq!(
            "2026-12".parse::<Month>().unwrap().end().to_rfc3339(),
            "2027-01-01T00:00:00+00:00"
        );
    }
}
