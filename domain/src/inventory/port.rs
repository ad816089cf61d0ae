//! The ports into which customers plug, and the patterns that name many ports at once.

use std::{fmt, ops::RangeInclusive, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Invalid, Reason, id::DeviceName, line::Transceiver, net::InterfaceName, quoted,
    text::serde_as_text,
};

/// The limit on an inventory's ports. There is one because every edit and deploy reads them all.
pub(super) const MAX_PORTS: usize = 30_000;
const MAX_PORTS_IN_PATTERN: usize = 1024;

/// The port's name within the whole installation: `device/port`.
pub fn port_name(device: &DeviceName, port: &InterfaceName) -> String {
    format!("{device}/{port}")
}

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

/// A port's name, or a pattern such as `Ethernet[1-4]/[1-4]`, with the names that it expands to.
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
        Value::String(text) if text.contains('[') => {
            split_into_runs(text).map_or(0, |(runs, _)| count_names(&runs))
        }
        Value::Array(items) => items.iter().map(count_pattern_ports).sum(),
        Value::Object(entries) => entries.values().map(count_pattern_ports).sum(),
        _ => 0,
    }
}

/// One range of a pattern with the text before it, such as `port[01-24]`.
struct NumberedRun<'a> {
    prefix: &'a str,
    numbers: RangeInclusive<u32>,
    /// The minimum number of digits, so that `[01-24]` keeps its leading zeros.
    width: usize,
}

/// Returns a pattern's ranges, and the text after the last. Returns `None` if the pattern is malformed
/// or names too many ports.
fn split_into_runs(mut text: &str) -> Option<(Vec<NumberedRun<'_>>, &str)> {
    const MAX_RUNS: usize = 5;
    let mut runs = Vec::new();
    while let Some((prefix, rest)) = text.split_once('[') {
        let (range, rest) = rest.split_once(']')?;
        let (first, last) = range
            .split_once(['-', '–', '—'])
            .map(|(first, last)| (first.trim(), last.trim()))?;
        let width = if first.starts_with('0') {
            first.len().min(9)
        } else {
            0
        };
        // Between two ranges with no text, `1` and `11` would give the same name as `11` and `1`.
        if runs.len() == MAX_RUNS || (prefix.is_empty() && !runs.is_empty()) {
            return None;
        }
        runs.push(NumberedRun {
            prefix,
            numbers: first.parse().ok()?..=last.parse().ok()?,
            width,
        });
        text = rest;
    }
    (1..=MAX_PORTS_IN_PATTERN)
        .contains(&count_names(&runs))
        .then_some((runs, text))
}

fn count_names(runs: &[NumberedRun]) -> usize {
    let lengths = runs.iter().map(|run| run.numbers.size_hint().0);
    lengths.fold(1, usize::saturating_mul)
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
        let Some((runs, suffix)) = split_into_runs(text) else {
            let advice = format!(
                "Write one like \"port[1-24]\" or \"Ethernet[1-4]/[1-4]\", low to high, for at most \
                 {MAX_PORTS_IN_PATTERN} ports."
            );
            return Err(Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a port pattern. {advice}", quoted(text)),
            ));
        };
        let mut starts = vec![String::new()];
        for NumberedRun {
            prefix,
            numbers,
            width,
        } in runs
        {
            let extend = |start: String| {
                let numbers = numbers.clone();
                numbers.map(move |number| format!("{start}{prefix}{number:0width$}"))
            };
            starts = starts.into_iter().flat_map(extend).collect();
        }
        let names = starts.into_iter().map(|start| (start + suffix).parse());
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
        assert_eq!(names("e[1-2]/[3-4]").unwrap(), "e1/3, e1/4, e2/3, e2/4");
        for bad in [
            "e[1-99]/[1-99]",
            "p[2-1]",
            "p[1-99999]",
            "p[1-2][1-2]",
            "p[1",
            "p 1",
        ] {
            assert_eq!(names(bad), None, "{bad}");
        }
    }
}
