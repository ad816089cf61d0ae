//! The rate of a trunk, and the speed of a link between devices.

use std::{fmt, str::FromStr};

use super::to_mbps;
use crate::{Invalid, Reason, quoted, text::serde_as_text};

/// A whole number of Mbit/s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Capacity(u32);

/// A capacity as the inventory writes it, such as `100G`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speed(pub Capacity);

serde_as_text!(Capacity);
serde_as_text!(Speed);

impl Capacity {
    pub const SMALLEST: Self = Self(1);
    /// Devices take a rate in kbit/s, as a 32-bit number.
    const LARGEST: Self = Self(4_000_000);
    /// Above this, `tc` shows a rate only to the Gbit/s.
    const LARGEST_IN_MBPS: u32 = 1_000_000;

    /// Those that a request may also give by number, from 1.
    pub fn numbered() -> impl Iterator<Item = Self> {
        let gigabits = [1, 2, 3, 4, 5, 10, 20, 30, 40, 50, 100, 200].map(|gbps| gbps * 1_000);
        let megabits = [50, 100, 200, 300, 400, 500];
        megabits.into_iter().chain(gigabits).map(Self)
    }

    /// Those that menus offer, from the smallest to the largest.
    pub fn usual() -> Vec<Self> {
        let newer = [25_000, 400_000, 800_000].map(Self);
        let mut all: Vec<_> = Self::numbered().chain(newer).collect();
        all.sort();
        all
    }

    pub fn largest_within(mbps: u32) -> Self {
        let step = if mbps > Self::LARGEST_IN_MBPS {
            1000
        } else {
            1
        };
        Self(mbps - mbps % step).clamp(Self::SMALLEST, Self::LARGEST)
    }

    pub fn mbps(self) -> u32 {
        self.0
    }

    /// The short name, such as `500M` or `10G`.
    pub fn short(self) -> String {
        let (amount, unit) = self.in_largest_unit();
        format!("{amount}{unit}")
    }

    /// Parses a short name. It also accepts `2.5G`, `10Gbps`, `10 Gbit/s`, `10 Gb/s` and the API's own
    /// name.
    pub fn from_short(text: &str) -> Result<Self, Invalid> {
        let normalized = text.to_uppercase().replace([' ', '_'], "");
        let normalized = normalized.trim_start_matches("CAPACITY");
        let normalized = ["BPS", "BIT/S", "B/S", "BIT"]
            .iter()
            .find_map(|unit| normalized.strip_suffix(unit))
            .unwrap_or(normalized);
        Self::parse(normalized).ok_or_else(|| not_a_capacity(text, "500M or 10G"))
    }

    fn parse(short: &str) -> Option<Self> {
        // In `1.000G` the dot may separate thousands.
        let decimals = short.split_once('.').map_or("", |(_, decimals)| decimals);
        let mbps = match short.split_at_checked(short.len().checked_sub(1)?)? {
            _ if decimals.len() > 3 => return None,
            (amount, "M") => to_mbps(amount, 1)?,
            (amount, "G") => to_mbps(amount, 1000)?,
            _ => return None,
        };
        Some(Self::largest_within(mbps)).filter(|capacity| capacity.0 == mbps)
    }

    fn in_largest_unit(self) -> (u32, char) {
        if self.0.is_multiple_of(1000) {
            (self.0 / 1000, 'G')
        } else {
            (self.0, 'M')
        }
    }
}

impl FromStr for Capacity {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let rest = text.strip_prefix("CAPACITY_")?.strip_suffix("BPS")?;
            let (amount, unit) = rest.split_once('_')?;
            Self::parse(&format!("{}{unit}", amount.parse::<u32>().ok()?))
        };
        parse().ok_or_else(|| not_a_capacity(text, "CAPACITY_500_MBPS or CAPACITY_10_GBPS"))
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, unit) = self.in_largest_unit();
        write!(f, "CAPACITY_{amount}_{unit}BPS")
    }
}

impl FromStr for Speed {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Capacity::from_short(text).map(Self)
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.short())
    }
}

fn not_a_capacity(text: &str, example: &str) -> Invalid {
    let description = format!(
        "{} is not a capacity. Give a whole number of Mbit/s or Gbit/s, up to 4000 Gbit/s, such as {example}.",
        quoted(text)
    );
    Invalid::new(Reason::InvalidValue, description)
}
