//! The ports of an access switch, and the patterns that name many ports at once.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Invalid, Reason, line::Transceiver, net::InterfaceName, quoted, text::serde_as_text};

/// The limit on an inventory's ports. There is one because every edit and deploy reads them all.
pub(super) const MAX_PORTS: usize = 30_000;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Port {
    pub name: InterfaceName,
    pub transceiver: Transceiver,
}

/// One port, or a numbered run of like ports.
#[derive(Deserialize, JsonSchema)]
pub struct PortGroup {
    /// A name, or a pattern such as `port[1-24]`.
    name: PortPattern,
    transceiver: Transceiver,
}

/// A port's name, or a pattern such as `port[1-24]`, with the names that it expands to.
#[derive(Clone, Debug, PartialEq)]
pub struct PortPattern {
    text: String,
    names: Vec<InterfaceName>,
}

serde_as_text!(PortPattern);

impl PortPattern {
    /// Refuses a document whose patterns name too many ports. It counts them without expanding any,
    /// because a few megabytes of patterns can name millions of ports.
    pub fn require_within_port_limit(document: &Value) -> Result<(), Invalid> {
        // A port may be named once on its switch and once on its patch panel.
        if count_pattern_ports(document) <= 2 * MAX_PORTS {
            return Ok(());
        }
        let advice = format!(
            "The patterns name too many ports: the most is {MAX_PORTS}. List only those that are for trunks."
        );
        Err(Invalid::new(Reason::TooLarge, advice))
    }

    pub fn names(&self) -> &[InterfaceName] {
        &self.names
    }
}

impl PortGroup {
    pub fn into_ports(self) -> impl Iterator<Item = Port> {
        self.name.names.into_iter().map(move |name| Port {
            name,
            transceiver: self.transceiver,
        })
    }
}

fn count_pattern_ports(document: &Value) -> usize {
    match document {
        Value::String(text) => NumberedRun::parse(text).map_or(0, |run| {
            (run.numbers.end() - run.numbers.start()) as usize + 1
        }),
        Value::Array(items) => items.iter().map(count_pattern_ports).sum(),
        Value::Object(entries) => entries.values().map(count_pattern_ports).sum(),
        _ => 0,
    }
}

/// The parts of a pattern such as `port[01-24]x`.
struct NumberedRun<'a> {
    prefix: &'a str,
    numbers: RangeInclusive<u32>,
    /// The minimum number of digits, so that `[01-24]` keeps its leading zeros.
    width: usize,
    suffix: &'a str,
}

impl<'a> NumberedRun<'a> {
    const MAX_LENGTH: u32 = 1024;

    fn parse(text: &'a str) -> Option<Self> {
        let (prefix, rest) = text.split_once('[')?;
        let (range, suffix) = rest.split_once(']')?;
        let (first, last) = range
            .split_once(['-', '–', '—'])
            .map(|(first, last)| (first.trim(), last.trim()))?;
        let width = if first.starts_with('0') {
            first.len().min(9)
        } else {
            0
        };
        let numbers: RangeInclusive<u32> = first.parse().ok()?..=last.parse().ok()?;
        (numbers.end().checked_sub(*numbers.start())? < Self::MAX_LENGTH).then_some(Self {
            prefix,
            numbers,
            width,
            suffix,
        })
    }
}

pub(super) fn expand_ports<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Port>, D::Error> {
    Ok(Vec::<PortGroup>::deserialize(deserializer)?
        .into_iter()
        .flat_map(PortGroup::into_ports)
        .collect())
}

impl FromStr for PortPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if !text.contains('[') {
            return Ok(Self {
                text: text.to_owned(),
                names: vec![text.parse()?],
            });
        }
        let Some(NumberedRun {
            prefix,
            numbers,
            width,
            suffix,
        }) = NumberedRun::parse(text)
        else {
            let advice = format!(
                "Write one like \"port[1-24]\", low to high, for at most {} ports.",
                NumberedRun::MAX_LENGTH
            );
            return Err(Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a port pattern. {advice}", quoted(text)),
            ));
        };
        let names = numbers.map(|number| format!("{prefix}{number:0width$}{suffix}").parse());
        Ok(Self {
            text: text.to_owned(),
            names: names.collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for PortPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn port_patterns_expand() {
        let names = |text: &str| {
            text.parse::<PortPattern>()
                .map(|pattern| crate::listed(pattern.names))
                .ok()
        };
        assert_eq!(names("xe-0/0/[9-10]:1").unwrap(), "xe-0/0/9:1, xe-0/0/10:1");
        assert_eq!(names("p[09-10]").unwrap(), "p09, p10");
        for bad in ["p[2-1]", "p[1-99999]", "p[1-2][1-2]", "p[1", "p 1"] {
            assert_eq!(names(bad), None, "{bad}");
        }
    }
}
