//! Prints a list as JSON, or as a table that has names in place of ids.

use serde_json::Value;
use trunkline_client::Client;

use super::{
    display_names::DisplayNames,
    output::{self, Format},
};

/// These columns hold the id that a row is about, or text that a tenant wrote. Every other column
/// shows names in place of ids.
const VERBATIM_HEADINGS: [&str; 5] = ["ID", "TARGET", "NAME", "DESCRIPTION", "NOTICE"];

/// `columns` has the form that [`output::table`] takes.
pub async fn print(
    api: &Client,
    rows: &[Value],
    columns: &str,
    format: Format,
) -> anyhow::Result<()> {
    if format == Format::Json {
        return output::print_object(&rows.into(), format);
    }
    if rows.is_empty() {
        eprintln!("There are none.");
        return Ok(());
    }
    let mut lines = output::cells(rows, columns);
    let headings = lines[0].clone();
    let mut cells_to_name = Vec::new();
    for (row, line) in rows.iter().zip(&mut lines[1..]) {
        for (heading, cell) in headings.iter().zip(line) {
            if !VERBATIM_HEADINGS.contains(&heading.as_str()) {
                cells_to_name.push((cell, row["folderId"].as_str()));
            }
        }
    }
    let texts = cells_to_name.iter().map(|(cell, _)| cell.as_str());
    let names = DisplayNames::look_up(api, texts).await;
    for (cell, folder) in cells_to_name {
        *cell = names.apply(cell, folder);
    }
    output::print(&output::align_columns(&lines))
}
