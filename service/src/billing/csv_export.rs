//! Writes a statement as a CSV file that is safe to open in a spreadsheet.

use trunkline_wire::billing::{Statement, StatementLine};

use crate::{Error, Result};

/// A file to download.
pub struct CsvFile {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

/// Writes one row for each line of a statement. There is no row for the total, so that a column can
/// be added up.
pub fn render(statement: &Statement) -> Result<CsvFile> {
    const HEADER: [&str; 10] = [
        "month",
        "folder_id",
        "resource_id",
        "name",
        "description",
        "sku",
        "unit_hours",
        "price_per_hour",
        "amount",
        "currency",
    ];
    let Statement {
        month, currency, ..
    } = statement;
    let is_for_organization = !statement.organization_id.is_empty();
    let issued_to = Some(&statement.issued_to).filter(|name| !name.is_empty());
    let issued_to = issued_to.map(|name| escape_formulas(name));
    let failed = |error: csv::Error| Error::internal(error.to_string());
    // Without the byte order mark, Excel reads the file in the system's code page.
    let mut file = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    file.write_record(
        HEADER
            .into_iter()
            .chain(is_for_organization.then_some("folder_name"))
            .chain(issued_to.as_ref().map(|_| "issued_to")),
    )
    .map_err(failed)?;
    for line in &statement.lines {
        let StatementLine {
            resource_id,
            sku,
            unit_hours,
            price_per_hour,
            amount,
            ..
        } = line;
        let folder_id = if is_for_organization {
            &line.folder_id
        } else {
            &statement.folder_id
        };
        let [name, description, folder_name] =
            &[&line.name, &line.description, &line.folder_name].map(|text| escape_formulas(text));
        let row = [
            month,
            folder_id,
            resource_id,
            name,
            description,
            sku,
            unit_hours,
            price_per_hour,
            amount,
            currency,
        ];
        file.write_record(
            row.into_iter()
                .chain(is_for_organization.then_some(folder_name))
                .chain(issued_to.as_ref()),
        )
        .map_err(failed)?;
    }
    let bytes = file
        .into_inner()
        .map_err(|error| Error::internal(error.to_string()))?;
    let payer = if is_for_organization {
        &statement.organization_id
    } else {
        &statement.folder_id
    };
    Ok(CsvFile {
        file_name: format!("statement-{payer}-{month}.csv"),
        bytes,
    })
}

/// Puts an apostrophe before any character that could start a formula. A spreadsheet that splits at
/// semicolons or tabs starts new cells inside the text, so each such place counts as the start of a
/// cell.
fn escape_formulas(text: &str) -> String {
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
