//! What is billed, and what it costs.

pub mod availability;
mod egress;
mod price;
mod price_list;
mod statement;
mod tariff;

use std::{fmt, ops::Range, str::FromStr};

use chrono::{Datelike, Months, NaiveDate};
pub use egress::{EgressCounter, EgressMeter};
pub use price::{Percent, Price};
pub use price_list::{Contract, PriceList, ServiceLevel};
pub use rust_decimal::Decimal;
use rust_decimal::RoundingStrategy;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use statement::{Item, Label, Line, LineKind, Use, price_month};
pub use tariff::{Rate, Tariff, Unit};

use crate::{
    Invalid, Reason, Time,
    id::ResourceId,
    line::{Capacity, Transceiver},
    quoted,
    resource::{Resource, Spec},
    text::{named_enum, serde_as_text},
};

const PRIVATE_CONNECTION_SKU: &str = "connection.private";
const PUBLIC_CONNECTION_SKU: &str = "connection.public";
pub const PRIVATE_EGRESS_SKU: &str = "egress.private";
pub const PUBLIC_EGRESS_SKU: &str = "egress.public";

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

serde_as_text!(Month);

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

impl Month {
    pub fn of(time: Time) -> Self {
        Self(
            time.date_naive()
                .with_day(1)
                .expect("every month has a first day"),
        )
    }

    pub fn previous(self) -> Self {
        Self(self.0 - Months::new(1))
    }

    pub fn range(self) -> Range<Time> {
        self.start()..self.end()
    }

    pub fn seconds(self) -> i64 {
        (self.end() - self.start()).num_seconds()
    }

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
    fn only_plain_months_are_read() {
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
