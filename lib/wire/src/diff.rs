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

/// Returns the changes sorted by field, with a field's old value before its new one. The position
/// of an item in a list does not count, so only the items that changed get lines.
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

/// Adds the path and the text of every plain value to `leaves`.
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
            for item in items {
                flatten_item(&path, item, leaves);
            }
        }
        Value::String(text) => drop(leaves.insert((path, text.clone()))),
        scalar => drop(leaves.insert((path, scalar.to_string()))),
    }
}

/// Adds one item of a list. An object is told from its neighbours by its identifying field, and one
/// that has none is compared whole.
fn flatten_item(list_path: &str, item: &Value, leaves: &mut BTreeSet<(String, String)>) {
    let Value::Object(fields) = item else {
        return flatten(list_path.to_owned(), item, leaves);
    };
    let Some(identity) = identity(item) else {
        leaves.insert((list_path.to_owned(), item.to_string()));
        return;
    };
    if fields.len() == 1 && fields.values().all(Value::is_string) {
        leaves.insert((list_path.to_owned(), identity.to_owned()));
    } else {
        flatten(format!("{list_path}[{identity}]"), item, leaves);
    }
}

/// Returns an object's id, name or prefix, which may be one level further down.
fn identity(item: &Value) -> Option<&str> {
    let fields = item.as_object()?;
    let own = ["id", "name", "prefix"]
        .into_iter()
        .find_map(|name| fields.get(name));
    let reference = || {
        let (_, id) = fields.iter().find(|(name, _)| name.ends_with("Id"))?;
        Some(id)
    };
    own.or_else(reference)
        .and_then(Value::as_str)
        .or_else(|| fields.values().find_map(identity))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_the_first_item_of_a_list_changes_no_other() {
        let zone =
            |id, prefixes: &[&str]| json!({"manualInfo": {"azId": id, "prefixes": prefixes}});
        let before = json!({
            "routes": [{"prefix": "a"}, {"prefix": "b"}, {"prefix": "c"}],
            "zones": [zone("x", &["d"]), zone("y", &["e", "f"])],
            "ranges": [{"from": 1, "to": 2}, {"from": 3, "to": 4}],
        });
        let after = json!({
            "routes": [{"prefix": "b"}, {"prefix": "c"}],
            "zones": [zone("y", &["f"]), zone("x", &["d"])],
            "ranges": [{"from": 3, "to": 4}],
        });
        let shown: Vec<_> = lines(&before, &after)
            .into_iter()
            .map(|line| format!("{} {} {}", line.added, line.field, line.value))
            .collect();
        assert_eq!(
            shown,
            [
                r#"false ranges {"from":1,"to":2}"#,
                "false routes a",
                "false zones[y].manualInfo.prefixes e",
            ]
        );
    }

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
