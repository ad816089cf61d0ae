//! Prints the API's replies as tables, outlines or JSON.
//!
//! Results go to standard output. Everything else, such as notes and progress, goes to standard
//! error.

use serde_json::Value;
use trunkline_domain::{
    Time,
    line::{Capacity, Transceiver},
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(trunkline_runtime::print(text.as_bytes())?)
}

pub fn print_object(value: &Value, format: Format) -> anyhow::Result<()> {
    match format {
        Format::Json => print(&format!("{value:#}\n")),
        Format::Table => print(&outline(value)),
    }
}

/// `columns` has the form that [`table`] takes.
pub fn print_list(rows: &[Value], columns: &str, format: Format) -> anyhow::Result<()> {
    if format == Format::Json {
        return print_object(&rows.into(), format);
    }
    if rows.is_empty() {
        eprintln!("There are none.");
        return Ok(());
    }
    print(&table(rows, columns))
}

/// Formats rows as a table. `columns` is a list of `HEADING=field`, separated by whitespace. A
/// field is a dotted path, and `a|b` shows the first of the two fields that the row has.
pub fn table(rows: &[Value], columns: &str) -> String {
    let (headings, fields): (Vec<_>, Vec<_>) = columns
        .split_whitespace()
        .filter_map(|column| column.split_once('='))
        .unzip();
    let mut cells = vec![headings.into_iter().map(str::to_owned).collect()];
    for row in rows {
        cells.push(fields.iter().map(|field| cell(row, field)).collect());
    }
    align_columns(&cells)
}

/// Formats an object as indented names and values, with the id and the name first.
pub fn outline(value: &Value) -> String {
    let mut text = String::new();
    write_outline(value, "", &mut text);
    text
}

/// Escapes control characters and those that change the text's direction. One user's text must not
/// control another user's terminal, or pose as a row of its own.
pub fn escape(text: &str) -> String {
    let needs_escape =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

fn cell(row: &Value, alternatives: &str) -> String {
    let values = alternatives
        .split('|')
        .map(|field| values_at(row, field))
        .find(|values| !values.is_empty());
    match values {
        Some(values) => values.into_iter().map(scalar).collect::<Vec<_>>().join(","),
        None => "-".to_owned(),
    }
}

/// Returns the values at a dotted path. Where the path meets a list, it goes on through every item.
fn values_at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| values_at(item, path))
            .collect(),
        _ if path.is_empty() => vec![value],
        _ => values_at(&value[name], rest),
    }
}

/// Formats one value. Capacities, transceivers and times get the short forms that flags take.
fn scalar(value: &Value) -> String {
    let Some(text) = value.as_str() else {
        return escape(&value.to_string());
    };
    if let Ok(capacity) = text.parse::<Capacity>() {
        capacity.short()
    } else if let Ok(transceiver) = Transceiver::from_api_name(text) {
        transceiver.to_string()
    } else if let Ok(time) = text.parse::<Time>() {
        time.format("%F %TZ").to_string()
    } else {
        escape(text)
    }
}

fn align_columns(rows: &[Vec<String>]) -> String {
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

fn write_outline(value: &Value, indent: &str, out: &mut String) {
    let Some(entries) = value.as_object() else {
        *out += &format!("{indent}{}\n", scalar(value));
        return;
    };
    let mut entries: Vec<_> = entries
        .iter()
        .filter(|(key, value)| *key != "@type" && !value.is_null())
        .collect();
    entries.sort_by_key(|(key, _)| !["id", "name"].contains(&key.as_str()));
    let child_indent = format!("{indent}  ");
    for (key, value) in entries {
        *out += &format!("{indent}{}:", escape(key));
        match value {
            Value::Array(items) if items.iter().any(Value::is_object) => {
                out.push('\n');
                let item_indent = format!("{child_indent}  ");
                let bullet = format!("{child_indent}- ");
                for item in items {
                    let mut lines = String::new();
                    write_outline(item, &item_indent, &mut lines);
                    *out += &lines.replacen(&item_indent, &bullet, 1);
                }
            }
            Value::Object(_) => {
                out.push('\n');
                write_outline(value, &child_indent, out);
            }
            // Text of several lines, such as a device's commands, is printed as a block.
            Value::String(text) if text.contains('\n') => {
                for line in text.lines() {
                    *out += &format!("\n{child_indent}| {}", escape(line));
                }
                out.push('\n');
            }
            _ => *out += &format!(" {}\n", cell(value, "")),
        }
    }
}
