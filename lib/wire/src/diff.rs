//! Compares two JSON values field by field, to show a person what has changed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

/// One value that a field has gained, or else lost.
#[derive(Debug, PartialEq, Serialize)]
pub struct Line {
    pub field: String,
    pub added: bool,
    pub value: String,
}

/// Returns the changes sorted by field, with a field's old value before its new one. For a list of
/// plain values, only the items that were added or removed get a line.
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

/// Turns the API's list of changed pieces of config into objects with `cluster`, `name` and
/// `lines`.
pub fn pieces<'a>(changes: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let piece = |change: &Value| {
        json!({
            "cluster": change["clusterId"],
            "name": change["piece"],
            "lines": lines(&change["before"], &change["after"]),
        })
    };
    changes.into_iter().map(piece).collect()
}

/// Adds the path and the text of every plain value to `leaves`. A plain item of a list gets no
/// index, so that its position does not count as a change.
fn flatten(path: String, value: &Value, leaves: &mut BTreeSet<(String, String)>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (name, value) in fields {
                let field_path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}.{name}")
                };
                flatten(field_path, value, leaves);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let item_path = if item.is_object() {
                    format!("{path}[{index}]")
                } else {
                    path.clone()
                };
                flatten(item_path, item, leaves);
            }
        }
        Value::String(text) => drop(leaves.insert((path, text.clone()))),
        scalar => drop(leaves.insert((path, scalar.to_string()))),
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
