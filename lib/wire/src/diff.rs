//! Two JSON values, compared field by field.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, PartialEq, Serialize)]
pub struct Line {
    pub field: String,
    pub added: bool,
    pub value: String,
}

/// Each field's old value, then its new one. Of a list of plain values, only the items that came or went.
pub fn lines(before: &Value, after: &Value) -> Vec<Line> {
    let [before, after] = [before, after].map(|value| {
        let mut leaves = BTreeSet::new();
        flatten(String::new(), value, &mut leaves);
        leaves
    });
    let line = |added| {
        move |(field, value): &(String, String)| Line {
            field: field.clone(),
            added,
            value: value.clone(),
        }
    };
    let mut lines: Vec<_> = before
        .difference(&after)
        .map(line(false))
        .chain(after.difference(&before).map(line(true)))
        .collect();
    lines.sort_by(|a, b| a.field.cmp(&b.field));
    lines
}

/// The API's list of changed pieces of config.
pub fn pieces<'a>(changes: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let piece = |change: &Value| json!({"cluster": change["clusterId"], "name": change["piece"], "lines": lines(&change["before"], &change["after"])});
    changes.into_iter().map(piece).collect()
}

fn flatten(path: String, value: &Value, leaves: &mut BTreeSet<(String, String)>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, value) in fields {
                flatten(
                    if path.is_empty() {
                        name.clone()
                    } else {
                        format!("{path}.{name}")
                    },
                    value,
                    leaves,
                );
            }
        }
        Value::Array(items) => {
            for (i, item) in items.iter().enumerate() {
                flatten(
                    if item.is_object() {
                        format!("{path}[{i}]")
                    } else {
                        path.clone()
                    },
                    item,
                    leaves,
                );
            }
        }
        Value::String(text) => drop(leaves.insert((path, text.clone()))),
        other => drop(leaves.insert((path, other.to_string()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_changed_is_shown_old_before_new() {
        let before = json!({"vlan": 2, "peering": {"asn": 1, "key": null}, "prefixes": ["a", "b"]});
        let after = json!({"vlan": 10, "peering": {"asn": 1, "key": "k"}, "prefixes": ["c", "a"]});
        let show = |line: &Line| {
            format!(
                "{}{} {}",
                if line.added { '+' } else { '-' },
                line.field,
                line.value
            )
        };
        let shown: Vec<_> = lines(&before, &after).iter().map(show).collect();
        assert_eq!(
            shown,
            [
                "+peering.key k",
                "-prefixes b",
                "+prefixes c",
                "-vlan 2",
                "+vlan 10"
            ]
        );
    }
}
