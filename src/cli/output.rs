//! Prints the API's replies as tables, outlines or JSON.
//!
//! Results go to standard output. Everything else, such as notes and progress, goes to standard
//! error.

use std::io::IsTerminal;

use serde_json::Value;
use trunkline_domain::{
    Time,
    line::{Capacity, Transceiver},
};

#[derive(clap::Args)]
pub struct OutputOption {
    /// With json, errors are JSON too
    #[arg(
        id = "output",
        long = "output",
        short = 'o',
        env = "TRUNKLINE_OUTPUT",
        global = true,
        value_enum,
        default_value = "table",
        value_name = "OUTPUT"
    )]
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
}

impl Format {
    /// Prints a line of progress, unless a script is going to parse standard error as JSON.
    pub fn print_progress(self, line: &str) {
        if self == Self::Table || std::io::stderr().is_terminal() {
            eprintln!("{}", escape(line));
        }
    }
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

/// Formats rows as a table. `columns` is a list of `HEADING=field`, separated by whitespace. A
/// field is a dotted path, and `a|b` shows the first of the two fields that the row has. A field
/// that starts with `distinct:` shows equal values once.
pub fn table(rows: &[Value], columns: &str) -> String {
    align_columns(&cells(rows, columns))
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

/// Returns a table's headings, and then the cells of each row.
pub fn cells(rows: &[Value], columns: &str) -> Vec<Vec<String>> {
    let (headings, fields): (Vec<_>, Vec<_>) = columns
        .split_whitespace()
        .filter_map(|column| column.split_once('='))
        .unzip();
    let mut cells = vec![headings.into_iter().map(str::to_owned).collect()];
    for row in rows {
        cells.push(fields.iter().map(|field| cell(row, field)).collect());
    }
    cells
}

fn cell(row: &Value, field: &str) -> String {
    let distinct_field = field.strip_prefix("distinct:");
    let values = distinct_field
        .unwrap_or(field)
        .split('|')
        .map(|alternative| values_at(row, alternative))
        .find(|values| !values.is_empty());
    let Some(values) = values else {
        return "-".to_owned();
    };
    let mut texts = Vec::new();
    for text in values.into_iter().map(scalar) {
        if distinct_field.is_none() || !texts.contains(&text) {
            texts.push(text);
        }
    }
    texts.join(",")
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

pub fn align_columns(rows: &[Vec<String>]) -> String {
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
