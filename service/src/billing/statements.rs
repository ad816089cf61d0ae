//! Lists a month's usage records, and prices them as a folder's or an organization's statement.

use std::collections::BTreeSet;

use trunkline_domain::{
    access::{Permission, Target},
    billing::{Month, unit_hours},
    id::FolderId,
};
use trunkline_entities::{
    Store,
    accounts::{folders, organizations},
    billing::{
        prices,
        records::{self, Payer, Total},
        spans,
    },
};
use trunkline_wire::{billing::*, query::Paging};

use super::read_month;
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::parse_id,
    visible,
};

/// Lists a folder's usage records for a month, which needs `View` on the folder.
pub async fn list_usage(
    context: &Context,
    params: &Paging,
    id: &str,
    month: &str,
) -> Result<UsageRecordList> {
    let folder = billed_folder(context, id).await?;
    let month = read_month(month)?;
    let page = records::list(context.db(), &folder, month, page_request(params)?).await?;
    Ok(list_of(page, |record| record))
}

/// Returns a folder's statement for a month, which needs `View` on the folder.
pub async fn for_folder(context: &Context, id: &str, month: &str) -> Result<Statement> {
    let folder = Payer::Folder(billed_folder(context, id).await?);
    compute(context.store(), &folder, read_month(month)?).await
}

/// Returns an organization's statement for a month, which needs `View` on the organization. The
/// statement covers all its folders, including deleted ones.
pub async fn for_organization(context: &Context, id: &str, month: &str) -> Result<Statement> {
    let organization = billed_organization(context, id).await?;
    compute(context.store(), &organization, read_month(month)?).await
}

/// Finds a folder whose bill the caller may read. A caller who may view an organization can still
/// read the bills of its deleted folders.
async fn billed_folder(context: &Context, id: &str) -> Result<FolderId> {
    match visible::folder(context, id).await {
        Err(not_found) if not_found.is_refusal() => {
            let folder = parse_id("folder", id)?;
            let organization = records::organization_of(context.db(), &folder).await?;
            let may_view = organization.is_some_and(|organization| {
                context
                    .caller
                    .may(Permission::View, Target::Organization(&organization))
            });
            if may_view { Ok(folder) } else { Err(not_found) }
        }
        folder => Ok(folder?.id),
    }
}

/// Finds an organization whose bill the caller may read. Staff can still read the bill of a deleted
/// organization, if it has usage records.
async fn billed_organization(context: &Context, id: &str) -> Result<Payer> {
    let organization = parse_id("organization", id)?;
    let is_billed =
        context.may(Permission::View) && records::has_usage(context.db(), &organization).await?;
    if !is_billed {
        visible::organization(context, id).await?;
    }
    context
        .caller
        .require(Permission::View, Target::Organization(&organization))?;
    Ok(Payer::Organization(organization))
}

/// Prices a payer's usage in a month.
async fn compute(store: &Store, payer: &Payer, month: Month) -> Result<Statement> {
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
    let organization = match payer {
        Payer::Folder(id) => {
            statement.folder_id = id.to_string();
            match folders::get(&tx, id).await? {
                Some(folder) => Some(folder.organization_id),
                None => records::organization_of(&tx, id).await?,
            }
        }
        Payer::Organization(id) => {
            statement.organization_id = id.to_string();
            Some(id.clone())
        }
    };
    if let Some(id) = organization {
        let organization = organizations::get(&tx, &id).await?;
        statement.issued_to = text_or_empty(organization.map(|it| it.display_name));
    }
    if let Some(prices) = &prices {
        statement.currency = prices.currency.clone();
        // If any line has no price, the total stays empty, because a partial sum would be mistaken
        // for the whole bill.
        let sum = totals.iter().map(amount).sum::<Option<_>>();
        statement.total = text_or_empty(sum.map(|sum| prices.round_amount(sum)));
        let unpriced = totals
            .iter()
            .filter(|total| amount(total).is_none())
            .map(|total| total.sku.clone());
        statement.unpriced_skus = unpriced.collect::<BTreeSet<_>>().into_iter().collect();
    }
    let only_for_organization = |text: &str| match payer {
        Payer::Organization(_) => text.to_owned(),
        Payer::Folder(_) => String::new(),
    };
    let line = |total: Total| StatementLine {
        folder_id: only_for_organization(&total.folder),
        folder_name: only_for_organization(&total.folder_name),
        unit_hours: unit_hours(total.unit_seconds).to_string(),
        price_per_hour: text_or_empty(
            prices
                .as_ref()
                .and_then(|prices| prices.per_hour.get(&total.sku)),
        ),
        amount: text_or_empty(amount(&total)),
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

fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
