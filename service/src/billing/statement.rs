//! A folder's or an organization's month, priced.

use std::collections::BTreeSet;

use trunkline_domain::billing::{Month, unit_hours};
use trunkline_entities::{
    Store,
    billing::{
        prices,
        records::{self, Payer, Total},
        spans,
    },
};
use trunkline_wire::billing::{Statement, StatementLine};

use crate::{Error, Result};

/// A file to download.
pub struct CsvFile {
    pub file_name: String,
    pub bytes: Vec<u8>,
}

pub(crate) async fn of(store: &Store, payer: &Payer, month: Month) -> Result<Statement> {
    let tx = store.snapshot().await?;
    let totals = records::totals(&tx, payer, month).await?;
    let prices = prices::in_force(&tx, month).await?;
    let prices = prices.map(|(_, list)| list);
    let amount = |total: &Total| prices.as_ref()?.amount(&total.sku, total.unit_seconds);
    let mut statement = Statement {
        month: month.to_string(),
        complete: spans::metered_until(&tx).await? >= month.end(),
        ..Statement::default()
    };
    match payer {
        Payer::Folder(id) => statement.folder_id = id.to_string(),
        Payer::Organization(id) => statement.organization_id = id.to_string(),
    }
    if let Some(prices) = &prices {
        statement.currency = prices.currency.clone();
        // A sum of only some lines would pass for the whole bill.
        statement.total = text(
            totals
                .iter()
                .map(amount)
                .sum::<Option<_>>()
                .map(|sum| prices.money(sum)),
        );
        let unpriced = totals
            .iter()
            .filter(|total| amount(total).is_none())
            .map(|total| total.sku.clone());
        statement.unpriced_skus = unpriced.collect::<BTreeSet<_>>().into_iter().collect();
    }
    let for_organization = |text: &str| {
        if matches!(payer, Payer::Organization(_)) {
            text
        } else {
            ""
        }
        .to_owned()
    };
    let line = |total: Total| StatementLine {
        folder_id: for_organization(&total.folder),
        folder_name: for_organization(&total.folder_name),
        unit_hours: unit_hours(total.unit_seconds).to_string(),
        price_per_hour: text(
            prices
                .as_ref()
                .and_then(|prices| prices.per_hour.get(&total.sku)),
        ),
        amount: text(amount(&total)),
        resource_id: total.resource,
        name: total.name,
        description: total.description,
        sku: total.sku,
    };
    Ok(Statement {
        lines: totals.into_iter().map(line).collect(),
        ..statement
    })
}

/// One row for each line and none for the total, so that a column can be added up.
pub fn csv(statement: &Statement) -> Result<CsvFile> {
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
    let is_organizations = !statement.organization_id.is_empty();
    let failed = |error: csv::Error| Error::internal(error.to_string());
    // Without the mark, Excel takes the file for the system's code page.
    let mut file = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .from_writer(Vec::from("\u{feff}"));
    file.write_record(
        HEADER
            .into_iter()
            .chain(is_organizations.then_some("folder_name")),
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
        let folder_id = if is_organizations {
            &line.folder_id
        } else {
            &statement.folder_id
        };
        let [name, description, folder_name] =
            &[&line.name, &line.description, &line.folder_name].map(|it| inert(it));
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
                .chain(is_organizations.then_some(folder_name)),
        )
        .map_err(failed)?;
    }
    let bytes = file
        .into_inner()
        .map_err(|error| Error::internal(error.to_string()))?;
    let payer = if is_organizations {
        &statement.organization_id
    } else {
        &statement.folder_id
    };
    Ok(CsvFile {
        file_name: format!("statement-{payer}-{month}.csv"),
        bytes,
    })
}

/// Puts an apostrophe before whatever could start a formula. A spreadsheet that splits at semicolons or tabs sees
/// cells begin inside the text, so each of those places counts as a start.
fn inert(text: &str) -> String {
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

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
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
            assert_eq!(super::inert(text), safe);
        }
    }
}
