//! Compares two inventories. List items are matched by their ids, and not by their positions.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::Inventory;

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// Where the difference is, such as
    /// `points_of_presence[ams-1].clusters[ams-1-a].service_vlans`.
    pub path: String,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Inventory {
    /// Lists what changed since `before`. `None` stands for an empty inventory.
    pub fn differences_from(&self, before: Option<&Self>) -> serde_json::Result<Vec<Difference>> {
        let before = before.map_or(Ok(Map::new().into()), serde_json::to_value)?;
        let mut differences = Vec::new();
        compare(
            String::new(),
            Some(&before),
            Some(&serde_json::to_value(self)?),
            &mut differences,
        );
        Ok(differences)
    }
}

impl Difference {
    /// The paths of whatever this difference removes: a key, a text, or items of a list.
    pub fn removed(&self) -> Vec<String> {
        match (&self.before, &self.after) {
            (Some(Value::Array(before)), after) => {
                let kept = after
                    .as_ref()
                    .and_then(Value::as_array)
                    .map(Vec::as_slice)
                    .unwrap_or_default();
                let removed = before.iter().filter(|item| !kept.contains(item));
                removed
                    .map(|item| format!("{}[{}]", self.path, item_name(item).unwrap_or_default()))
                    .collect()
            }
            (Some(_), None) if self.path.ends_with("].closed") => {
                vec![format!("{}, so that PoP opens again", self.path)]
            }
            (Some(_), after) if after.as_ref().is_none_or(|after| after == "") => {
                vec![self.path.clone()]
            }
            _ => Vec::new(),
        }
    }
}

fn compare(
    path: String,
    before: Option<&Value>,
    after: Option<&Value>,
    differences: &mut Vec<Difference>,
) {
    if before == after {
        return;
    }
    let Some((old, new)) = before.and_then(children).zip(after.and_then(children)) else {
        return differences.push(Difference {
            path: path.trim_start_matches('.').to_owned(),
            before: before.cloned(),
            after: after.cloned(),
        });
    };
    for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        compare(
            format!("{path}{key}"),
            old.get(key).copied(),
            new.get(key).copied(),
            differences,
        );
    }
}

/// Splits a value into its children, keyed by their path segment: `.field` in an object and
/// `[name]` in a list. Returns `None` for a scalar, and for a list unless every item is an object
/// with a name of its own.
pub(super) fn children(value: &Value) -> Option<BTreeMap<String, &Value>> {
    match value {
        Value::Object(fields) => Some(
            fields
                .iter()
                .map(|(key, value)| (format!(".{key}"), value))
                .collect(),
        ),
        Value::Array(items) => {
            let named = items
                .iter()
                .map(|item| Some((item_segment(item)?, item)))
                .collect::<Option<BTreeMap<_, _>>>()?;
            (named.len() == items.len()).then_some(named)
        }
        _ => None,
    }
}

/// The path segment of a list's item, such as `[ams-1]`. Only an object with a name has one.
pub(super) fn item_segment(item: &Value) -> Option<String> {
    Some(format!(
        "[{}]",
        item_name(item).filter(|_| item.is_object())?
    ))
}

fn item_name(item: &Value) -> Option<String> {
    let name = item.as_str().or_else(|| {
        ["id", "name", "type"]
            .iter()
            .find_map(|key| item[key].as_str())
    });
    // A partner's joint has no id, so its first port names it.
    name.map(str::to_owned).or_else(|| {
        Some(format!(
            "{}/{}",
            item["device"].as_str()?,
            item["port"].as_str().or(item["ports"][0].as_str())?
        ))
    })
}
