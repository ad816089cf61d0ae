//! The ports of an access switch, and the patterns that name many ports at once.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Invalid, Reason, line::Transceiver, net::InterfaceName, quoted, text::travels_as_text,
};

/// The limit on an inventory's ports. There is one because every edit and deploy reads them all.
pub(super) const MOST_PORTS: usize = 30_000;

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

#[derive(Clone, Debug, PartialEq)]
pub struct PortPattern {
    text: String,
    names: Vec<InterfaceName>,
}

travels_as_text!(PortPattern);

impl PortPattern {
    /// Counts the ports that all the patterns in a document name, and expands none. A few megabytes can name millions.
    pub fn require_few_in(document: &Value) -> Result<(), Invalid> {
        // A port may be named once on its switch and once on its patch panel.
        if named_in(document) <= 2 * MOST_PORTS {
            return Ok(());
        }
        let advice = format!(
            "The patterns name too many ports: the most is {MOST_PORTS}. List only those that are for trunks."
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

fn named_in(document: &Value) -> usize {
    match document {
        Value::String(text) => Run::of(text).map_or(0, |run| {
            (run.numbers.end() - run.numbers.start()) as usize + 1
        }),
        Value::Array(items) => items.iter().map(named_in).sum(),
        Value::Object(entries) => entries.values().map(named_in).sum(),
        _ => 0,
    }
}

/// The parts of a pattern such as `port[01-24]x`.
struct Run<'a> {
    head: &'a str,
    numbers: RangeInclusive<u32>,
    /// How many digits a number has at least, so that `[01-24]` keeps its zeros.
    width: usize,
    tail: &'a str,
}

impl<'a> Run<'a> {
    const LONGEST: u32 = 1024;

    fn of(text: &'a str) -> Option<Self> {
        let (head, rest) = text.split_once('[')?;
        let (range, tail) = rest.split_once(']')?;
        let (first, last) = range
            .split_once(['-', '–', '—'])
            .map(|(first, last)| (first.trim(), last.trim()))?;
        let width = if first.starts_with('0') {
            first.len().min(9)
        } else {
            0
        };
        let numbers: RangeInclusive<u32> = first.parse().ok()?..=last.parse().ok()?;
        (numbers.end().checked_sub(*numbers.start())? < Self::LONGEST).then_some(Self {
            head,
            numbers,
            width,
            tail,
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
        let Some(Run {
            head,
            numbers,
            width,
            tail,
        }) = Run::of(text)
        else {
            let advice = format!(
                "Write one like \"port[1-24]\", low to high, for at most {} ports.",
                Run::LONGEST
            );
            return Err(Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a port pattern. {advice}", quoted(text)),
            ));
        };
        let names = numbers.map(|number| format!("{head}{number:0width$}{tail}").parse());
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
