//! Results go to standard output, and all else to standard error.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

pub fn list(rows: &[Value], columns: &str, format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        return object(&rows.into(), format);
    }
    if rows.is_empty() {
        eprintln!("There are none.");
        return Ok(());
    }
    raw(tabled(rows, columns).as_bytes())
}

pub fn tabled(rows: &[Value], columns: &str) -> String {
    let columns: Vec<_> = columns
        .split_whitespace()
        .filter_map(|column| column.split_once('='))
        .collect();
    let mut cells = vec![
        columns
            .iter()
            .map(|(heading, _)| (*heading).to_owned())
            .collect(),
    ];
    cells.extend(rows.iter().map(|row| {
        columns
            .iter()
            .map(|(_, fields)| cell(row, fields))
            .collect()
    }));
    table(&cells)
}

pub fn object(value: &Value, format: Format) -> anyhow::Result<()> {
    raw(if format == Format::Json {
        format!("{value:#}\n")
    } else {
        outlined(value)
    }
    .as_bytes())
}

pub fn outlined(value: &Value) -> String {
    let mut text = String::new();
    outline(value, "", &mut text);
    text
}

pub fn rehearsal(operation: &Value, format: Format) -> anyhow::Result<()> {
    eprintln!("This is what would happen. Nothing was changed.");
    if format == Format::Json {
        object(operation, format)
    } else {
        raw(super::reports::rehearsal(operation).as_bytes())
    }
}

pub fn raw(bytes: &[u8]) -> anyhow::Result<()> {
    Ok(trunkline_runtime::print(bytes)?)
}

/// One user's text must not steer another's terminal, or pose as a row of its own.
pub fn plain(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| {
            if steers(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

fn cell(row: &Value, fields: &str) -> String {
    let found = fields
        .split('|')
        .map(|field| follow(row, field))
        .find(|values| !values.is_empty());
    found.map_or("-".to_owned(), |values| {
        values.into_iter().map(scalar).collect::<Vec<_>>().join(",")
    })
}

/// The values at a dotted path, through every item of the lists on the way.
fn follow<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(|item| follow(item, path)).collect(),
        _ if path.is_empty() => vec![value],
        _ => follow(&value[name], rest),
    }
}

/// In the short forms that flags take.
fn scalar(value: &Value) -> String {
    let Some(text) = value.as_str() else {
        return plain(&value.to_string());
    };
    if let Ok(capacity) = text.parse::<trunkline_domain::line::Capacity>() {
        capacity.short()
    } else if let Ok(transceiver) = trunkline_domain::line::Transceiver::from_api_name(text) {
        transceiver.to_string()
    } else if let Ok(time) = text.parse::<trunkline_domain::Time>() {
        time.format("%F %TZ").to_string()
    } else {
        plain(text)
    }
}

fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or_default()
    };
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let padded: String = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        format!("{}\n", padded.trim_end())
    };
    rows.iter().map(line).collect()
}

/// Indented names and values, with the id and the name first.
fn outline(value: &Value, indent: &str, out: &mut String) {
    let Some(entries) = value.as_object() else {
        return *out += &format!("{indent}{}\n", scalar(value));
    };
    let mut entries: Vec<_> = entries
        .iter()
        .filter(|(key, value)| *key != "@type" && !value.is_null())
        .collect();
    entries.sort_by_key(|(key, _)| !["id", "name"].contains(&key.as_str()));
    let deeper = format!("{indent}  ");
    for (key, value) in entries {
        *out += &format!("{indent}{}:", plain(key));
        match value {
            Value::Array(items) if items.iter().any(Value::is_object) => {
                out.push('\n');
                for item in items {
                    let mut lines = String::new();
                    outline(item, &format!("{deeper}  "), &mut lines);
                    *out += &lines.replacen(&format!("{deeper}  "), &format!("{deeper}- "), 1);
                }
            }
            Value::Object(_) => {
                out.push('\n');
                outline(value, &deeper, out);
            }
            // Such as a device's commands.
            Value::String(text) if text.contains('\n') => out.extend(
                text.lines()
                    .map(|line| format!("\n{deeper}| {}", plain(line)))
                    .chain(["\n".to_owned()]),
            ),
            _ => *out += &format!(" {}\n", cell(value, "")),
        }
    }
}
