//! Shows what an inventory edit changes, with one line for each changed part.

use serde_json::Value;
use trunkline_domain::listed;
use trunkline_wire::inventory::{InventoryChange, InventoryEdit};

use super::output::escape;

/// More items than this of one list share a line if they change in the same way, as a switch's
/// ports do.
const MAX_UNFOLDED: usize = 3;

/// One changed part, whose path is split around the name of the innermost list item.
struct Line {
    /// `+` for something new, `-` for something removed, and `~` for a new value.
    sign: char,
    list_path: String,
    item_name: Option<String>,
    /// The rest of the path, and what the part holds.
    rest: String,
}

pub fn describe(edit: &InventoryEdit) -> String {
    let lines: Vec<_> = edit.changes.iter().flat_map(lines_of).collect();
    let mut text: Vec<_> = group_alike(&lines).into_iter().flat_map(render).collect();
    for outage in &edit.outages {
        let connection = match outage.name.as_str() {
            "" => outage.connection_id.as_str(),
            name => name,
        };
        let folder = &outage.folder_name;
        let cause = &outage.cause;
        text.push(format!(
            "This cuts off {folder}/{connection}, since {cause}."
        ));
    }
    if !edit.republished_clusters.is_empty() {
        let clusters = listed(&edit.republished_clusters);
        text.push(format!("New config goes to {clusters}."));
    }
    text.iter().map(|line| escape(line) + "\n").collect()
}

fn lines_of(change: &InventoryChange) -> Vec<Line> {
    let path = &change.path;
    match (&change.before, &change.after) {
        (Some(Value::Array(old)), Some(Value::Array(new))) => item_lines(path, old, new),
        (Some(Value::Array(old)), None) => item_lines(path, old, &[]),
        (None, Some(Value::Array(new))) => item_lines(path, &[], new),
        (Some(old), Some(new)) => {
            let change = format!("{} → {}", summary(old), summary(new));
            vec![Line::new('~', path, &change)]
        }
        (Some(old), None) => vec![Line::new('-', path, &summary(old))],
        (None, Some(new)) => vec![Line::new('+', path, &summary(new))],
        (None, None) => Vec::new(),
    }
}

/// Returns a line for each item that only one of two lists has.
fn item_lines(path: &str, old: &[Value], new: &[Value]) -> Vec<Line> {
    let line = |sign, item: &Value| match item_name(item) {
        Some(name) if item.is_object() => {
            Line::new(sign, &format!("{path}[{name}]"), &summary(item))
        }
        Some(name) => Line::new(sign, &format!("{path}[{name}]"), ""),
        None => Line::new(sign, path, &summary(item)),
    };
    let removed = old.iter().filter(|item| !new.contains(item));
    let added = new.iter().filter(|item| !old.contains(item));
    let mut lines: Vec<_> = removed.map(|item| line('-', item)).collect();
    lines.extend(added.map(|item| line('+', item)));
    if lines.is_empty() && old != new {
        lines.push(Line::new('~', path, "in another order"));
    }
    lines
}

/// Describes a part by how much it contains, such as `2 clusters, 4 devices, 53 ports`. A part that
/// contains no other parts is described by its values.
fn summary(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() => "\"\"".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => listed(items.iter().map(summary)),
        Value::Object(fields) => {
            let mut counts = Vec::new();
            count_parts(value, &mut counts);
            if !counts.is_empty() {
                return listed(counts.into_iter().map(|(list, count)| counted(count, list)));
            }
            let values = fields
                .iter()
                .filter(|(_, field)| field.as_str() != item_name(value) || !field.is_string())
                .map(|(key, field)| format!("{key} {}", summary(field)));
            values.collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

/// Adds up the objects in a part's lists at any depth, by the name of their list.
fn count_parts<'a>(part: &'a Value, counts: &mut Vec<(&'a str, usize)>) {
    for (list, value) in part.as_object().into_iter().flatten() {
        let items = value.as_array().into_iter().flatten();
        for item in items.filter(|item| item.is_object()) {
            match counts.iter_mut().find(|(counted, _)| counted == list) {
                Some((_, count)) => *count += 1,
                None => counts.push((list.as_str(), 1)),
            }
            count_parts(item, counts);
        }
    }
}

/// `list` is a key of the inventory, such as `patch_panels`.
fn counted(count: usize, list: &str) -> String {
    let noun = if count == 1 {
        list.trim_end_matches('s')
    } else {
        list
    };
    format!("{count} {}", noun.replace('_', " "))
}

fn item_name(item: &Value) -> Option<&str> {
    let key_value = || {
        ["id", "name", "type"]
            .iter()
            .find_map(|key| item[key].as_str())
    };
    item.as_str().or_else(key_value)
}

/// Groups the lines that differ only in the name of their item, in the order of their first lines.
fn group_alike(lines: &[Line]) -> Vec<Vec<&Line>> {
    let mut groups: Vec<Vec<&Line>> = Vec::new();
    for line in lines {
        let is_alike = |other: &Line| {
            other.sign == line.sign && other.list_path == line.list_path && other.rest == line.rest
        };
        match groups.iter_mut().rfind(|group| is_alike(group[0])) {
            Some(group) => group.push(line),
            None => groups.push(vec![line]),
        }
    }
    groups
}

fn render(group: Vec<&Line>) -> Vec<String> {
    if group.len() > MAX_UNFOLDED {
        let names = listed(group.iter().filter_map(|line| line.item_name.as_deref()));
        return vec![group[0].with_item(Some(&names))];
    }
    let unfolded = |line: &&Line| line.with_item(line.item_name.as_deref());
    group.iter().map(unfolded).collect()
}

impl Line {
    fn new(sign: char, path: &str, contents: &str) -> Self {
        let around_item = path.rsplit_once('[').and_then(|(list_path, tail)| {
            let (name, field) = tail.split_once(']')?;
            Some((list_path, Some(name), field))
        });
        let (list_path, item_name, field) = around_item.unwrap_or((path, None, ""));
        let separator = if contents.is_empty() { "" } else { ": " };
        Self {
            sign,
            list_path: list_path.to_owned(),
            item_name: item_name.map(str::to_owned),
            rest: format!("{field}{separator}{contents}"),
        }
    }

    fn with_item(&self, name: Option<&str>) -> String {
        let item = name.map(|name| format!("[{name}]")).unwrap_or_default();
        format!("{} {}{item}{}", self.sign, self.list_path, self.rest)
    }
}
