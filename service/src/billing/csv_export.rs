//! Writes statements as a CSV file that is safe to open in a spreadsheet.

use trunkline_wire::billing::{Statement, StatementLine};

use crate::{Error, Result};

/// A file to download.
pub struct CsvFile {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// A heading, and how to get its cell.
type Column = (&'static str, fn(&Statement, &StatementLine) -> String);

const ALWAYS: [Column; 10] = [
    ("month", |it, _| it.month.clone()),
    ("folder_id", |it, line| {
        format!("{}{}", it.folder_id, line.folder_id)
    }),
    ("resource_id", |_, line| line.resource_id.clone()),
    ("name", |_, line| escape_formulas(&line.name)),
    ("description", |_, line| escape_formulas(&line.description)),
    ("sku", |_, line| line.sku.clone()),
    ("unit_hours", |_, line| line.unit_hours.clone()),
    ("price_per_hour", |_, line| line.price_per_hour.clone()),
    ("amount", |_, line| line.amount.clone()),
    ("currency", |it, _| it.currency.clone()),
];

/// An organization's statement always has the first. Otherwise one statement has only those of these columns that hold anything.
const IF_FILLED: [Column; 8] = [
    ("folder_name", |_, line| escape_formulas(&line.folder_name)),
    ("issued_to", |it, _| escape_formulas(&it.issued_to)),
    ("billed_to", |it, _| it.billed_to.clone()),
    ("kind", |_, line| line.kind.clone()),
    ("quantity", |_, line| line.quantity.clone()),
    ("unit", |_, line| line.unit.clone()),
    ("unit_price", |_, line| line.unit_price.clone()),
    ("point_of_presence_id", |_, line| {
        line.point_of_presence_id.clone()
    }),
];

const ACROSS_ORGANIZATIONS: [Column; 3] = [
    ("organization_id", |it, _| it.organization_id.clone()),
    ("organization_name", |it, _| it.organization_name.clone()),
    ("complete", |it, _| it.complete.to_string()),
];

/// Writes one row for each line of a statement. There is no row for the total, so that a column can
/// be added up.
pub fn render(statement: &Statement) -> Result<CsvFile> {
    let is_filled = |(heading, cell): &Column| {
        if *heading == "folder_name" {
            return !statement.organization_id.is_empty();
        }
        statement
            .lines
            .iter()
            .any(|line| !cell(statement, line).is_empty())
    };
    let columns = Vec::from_iter(
        ALWAYS
            .into_iter()
            .chain(IF_FILLED.into_iter().filter(is_filled)),
    );
    let name = format!(
        "statement-{}{}-{}.csv",
        statement.organization_id, statement.folder_id, statement.month
    );
    render_columns(name, &columns, std::slice::from_ref(statement))
}

/// Writes all organizations' statements, always with every column.
pub fn render_all(month: &str, statements: &[Statement]) -> Result<CsvFile> {
    let columns = [&ALWAYS[..], &IF_FILLED, &ACROSS_ORGANIZATIONS].concat();
    render_columns(format!("statements-{month}.csv"), &columns, statements)
}

fn render_columns(
    file_name: String,
    columns: &[Column],
    statements: &[Statement],
) -> Result<CsvFile> {
    let mut rows = vec![Vec::from_iter(
        columns.iter().map(|(heading, _)| heading.to_string()),
    )];
    for statement in statements {
        let row = |line| {
            columns
                .iter()
                .map(|(_, cell)| cell(statement, line))
                .collect()
        };
        rows.extend(statement.lines.iter().map(row));
    }
    // Without the byte order mark, Excel reads the file in the system's code page.
    write(file_name, "\u{feff}", rows)
}

pub(super) fn write(file_name: String, start: &str, rows: Vec<Vec<String>>) -> Result<CsvFile> {
    let mut file = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from(start));
    for row in rows {
        file.write_record(row)
            .map_err(|error| Error::internal(error.to_string()))?;
    }
    let bytes = file
        .into_inner()
        .map_err(|error| Error::internal(error.to_string()))?;
    Ok(CsvFile { file_name, bytes })
}

/// Puts an apostrophe before any character that could start a formula. A spreadsheet that splits at
/// semicolons or tabs starts new cells inside the text, so each such place counts as the start of a
/// cell.
pub(super) fn escape_formulas(text: &str) -> String {
    let mut safe = String::new();
    let mut at_start = true;
    for c in text.chars() {
        if at_start && "=+-@＝＋－＠".contains(c) {
            safe.push('\'');
        }
        safe.push(c);
        at_start =
            ",;\t\r\n".contains(c) || at_start && (c.is_whitespace() || c.is_control() || c == '"');
    }
    safe
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_can_start_with_a_formula() {
        for (text, safe) in [
            ("=1+1", "'=1+1"),
            (" \t@SUM(A1)", " \t'@SUM(A1)"),
            ("a;=1;\"+2\n-3", "a;'=1;\"'+2\n'-3"),
            ("＝1", "'＝1"),
            ("rack 7 - row 2, a=b", "rack 7 - row 2, a=b"),
        ] {
            assert_eq!(super::escape_formulas(text), safe);
        }
    }
}
