//! Lists a month's usage records, and prices them as a folder's or an organization's statement.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    access::{Permission, Target},
    billing::availability::Availability,
    billing::{Decimal, Item, Line, LineKind, Month, Tariff, price_month, unit_hours},
    id::{FolderId, OrganizationId},
    now,
};
use trunkline_entities::{
    Db,
    accounts::{folders, organizations},
    billing::{contracts, items, periods, records, spans},
    db::page::{Page, PageRequest},
};
use trunkline_wire::{billing::*, query::Paging};

use super::read_month;
use crate::{
    Context, Result,
    paging::{list_of, page_of, page_request},
    request::{or_not_found, parse_id},
    visible,
};

/// All that one organization's month is priced from.
pub(super) struct Account {
    pub organization: OrganizationId,
    /// Only `all_accounts` knows it.
    pub name: String,
    pub issued_to: String,
    pub month: Month,
    pub is_complete: bool,
    pub tariff: Tariff,
    pub items: Vec<Item>,
    availabilities: BTreeMap<String, Availability>,
}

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
    let folder = billed_folder(context, id).await?;
    let tx = context.store().snapshot().await?;
    let organization = match folders::get(&tx, &folder).await? {
        Some(folder) => folder.organization_id,
        None => or_not_found("folder", id, records::organization_of(&tx, &folder).await?)?,
    };
    // A credit may rest on another folder's charges, so the whole organization is priced.
    let account = Account::read(&tx, organization, read_month(month)?).await?;
    Ok(account.statement(Some(&folder)))
}

/// Returns an organization's statement for a month, which needs `View` on the organization. The
/// statement covers all its folders, including deleted ones.
pub async fn for_organization(context: &Context, id: &str, month: &str) -> Result<Statement> {
    let organization = billed_organization(context, id).await?;
    let tx = context.store().snapshot().await?;
    Ok(Account::read(&tx, organization, read_month(month)?)
        .await?
        .statement(None))
}

/// Lists the statement of each organization that has used anything in a month, which needs `View` on the
/// installation.
pub async fn list(context: &Context, params: &Paging, month: &str) -> Result<StatementList> {
    let page = all_accounts(context, month, page_request(params)?).await?;
    Ok(list_of(page, |account| account.statement(None)))
}

/// Does the same without pages.
pub async fn all(context: &Context, month: &str) -> Result<Vec<Statement>> {
    let accounts = all_accounts(context, month, PageRequest::ALL).await?.items;
    Ok(accounts
        .iter()
        .map(|account| account.statement(None))
        .collect())
}

pub(super) async fn all_accounts(
    context: &Context,
    month: &str,
    page: PageRequest,
) -> Result<Page<Account>> {
    context.require(Permission::View)?;
    let month = read_month(month)?;
    // This is read first, because a month that is complete gains no more organizations.
    let is_complete = spans::metered_until(context.db()).await? >= month.end();
    let page = page_of(
        items::organizations(context.db(), month).await?.into_iter(),
        page,
    );
    let mut accounts = Vec::new();
    for (id, name) in page.items {
        let account = Account::read(&context.store().snapshot().await?, id, month).await?;
        accounts.push(Account {
            name,
            is_complete,
            ..account
        });
    }
    Ok(Page::new(accounts, page.next))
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
pub(super) async fn billed_organization(context: &Context, id: &str) -> Result<OrganizationId> {
    let organization = parse_id("organization", id)?;
    let is_billed =
        context.may(Permission::View) && records::has_usage(context.db(), &organization).await?;
    if !is_billed {
        visible::organization(context, id).await?;
    }
    context
        .caller
        .require(Permission::View, Target::Organization(&organization))?;
    Ok(organization)
}

impl Account {
    async fn read(db: &impl Db, organization: OrganizationId, month: Month) -> Result<Self> {
        let stored = organizations::get(db, &organization).await?;
        let periods = periods::of_instances(db, &organization, month.range()).await?;
        let availabilities = periods
            .into_iter()
            .map(|(id, periods)| (id, Availability::of(&periods, month.range(), now())));
        Ok(Self {
            name: String::new(),
            issued_to: text_or_empty(stored.map(|it| it.display_name)),
            month,
            availabilities: availabilities.collect(),
            is_complete: spans::metered_until(db).await? >= month.end(),
            tariff: contracts::tariff(db, &organization, month).await?,
            items: items::of_month(db, &organization, month).await?,
            organization,
        })
    }

    pub fn lines(&self) -> Vec<Line> {
        price_month(&self.items, &self.availabilities, &self.tariff, self.month)
    }

    pub fn billed_to(&self) -> String {
        text_or_empty(
            self.tariff
                .contract
                .as_ref()
                .and_then(|it| it.billed_to.as_ref()),
        )
    }

    /// Returns one folder's statement, or else the organization's.
    fn statement(&self, folder: Option<&FolderId>) -> Statement {
        let mut lines = self.lines();
        lines.retain(|line| folder.is_none_or(|id| id.as_str() == line.label.folder));
        let mut statement = Statement {
            folder_id: text_or_empty(folder),
            organization_id: text_or_empty(folder.is_none().then_some(&self.organization)),
            organization_name: self.name.clone(),
            issued_to: self.issued_to.clone(),
            billed_to: self.billed_to(),
            month: self.month.to_string(),
            complete: self.is_complete,
            ..Statement::default()
        };
        if let Some(currency) = self.tariff.currency() {
            statement.currency = currency.to_owned();
            // If any line has no price, the total stays empty, because a partial sum would be mistaken
            // for the whole bill.
            let sum = lines
                .iter()
                .map(|line| line.amount)
                .sum::<Option<Decimal>>();
            statement.total = text_or_empty(sum.map(|sum| self.tariff.round(sum)));
            let unpriced = lines.iter().filter(|line| line.amount.is_none());
            let unpriced: BTreeSet<_> = unpriced.map(|line| line.label.sku.clone()).collect();
            statement.unpriced_skus = unpriced.into_iter().collect();
        }
        statement.lines = lines
            .into_iter()
            .map(|line| show_line(line, folder.is_none()))
            .collect();
        statement
    }
}

fn show_line(line: Line, names_folder: bool) -> StatementLine {
    let price = text_or_empty(line.rate.as_ref().map(|rate| rate.price));
    let mut shown = StatementLine {
        resource_id: line.label.resource,
        name: line.label.name,
        description: line.label.description,
        sku: line.label.sku,
        unit_hours: text_or_empty(line.unit_seconds.map(unit_hours)),
        point_of_presence_id: text_or_empty(line.rate.as_ref().and_then(|rate| rate.pop.as_ref())),
        amount: text_or_empty(line.amount),
        ..StatementLine::default()
    };
    if names_folder {
        shown.folder_id = line.label.folder;
        shown.folder_name = line.label.folder_name;
    }
    if line.kind == LineKind::Hourly {
        shown.price_per_hour = price;
    } else {
        shown.kind = line.kind.to_string();
        shown.quantity = line.quantity.to_string();
        shown.unit = text_or_empty(line.rate.map(|rate| rate.unit));
        shown.unit_price = price;
    }
    shown
}

pub(super) fn text_or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
