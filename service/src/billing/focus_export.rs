//! Writes all organizations' statements in the columns of FOCUS 1.0, the FinOps Foundation's format for costs.

use trunkline_domain::{
    Reason, Refusal,
    billing::{Decimal, Line, LineKind, Unit},
};
use trunkline_entities::db::page::PageRequest;

use super::{
    csv_export::{self, CsvFile, escape_formulas},
    statements::{Account, all_accounts, text_or_empty},
};
use crate::{Context, Result};

/// The second group has older names, which `focus-validator` 1.0.0 still demands.
const COLUMNS: &str = "
    BilledCost EffectiveCost ContractedCost ListCost BillingCurrency BillingAccountId BillingAccountName SubAccountId
    SubAccountName BillingPeriodStart BillingPeriodEnd ChargePeriodStart ChargePeriodEnd ChargeCategory ChargeClass
    ChargeDescription ChargeFrequency ConsumedQuantity ConsumedUnit PricingCategory PricingQuantity PricingUnit
    ContractedUnitPrice ListUnitPrice InvoiceIssuerName ProviderName PublisherName RegionId RegionName ResourceId
    ResourceName ResourceType ServiceCategory ServiceName SkuId SkuPriceId Tags CommitmentDiscountCategory
    CommitmentDiscountId CommitmentDiscountName CommitmentDiscountStatus CommitmentDiscountType

    ChargeType InvoiceIssuer Provider Publisher ResourceID";

/// Needs `View` on the installation. FOCUS has no row without a cost, so every SKU must have a price.
pub async fn render(context: &Context, month: &str) -> Result<CsvFile> {
    let accounts = all_accounts(context, month, PageRequest::ALL).await?.items;
    let operator = context.require_inventory().await?.operator.to_string();
    let operator = if operator.is_empty() {
        "Unknown".to_owned()
    } else {
        escape_formulas(&operator)
    };
    let mut rows = vec![Vec::from_iter(
        COLUMNS.split_whitespace().map(str::to_owned),
    )];
    for account in &accounts {
        for line in account.lines() {
            let amount = line.amount.ok_or_else(|| {
                let message = format!(
                    "{} has no price for {} in {month}. Give it one, and export again.",
                    line.label.sku, account.name
                );
                Refusal::new(Reason::Unpriced, message)
            })?;
            let row = Row {
                account,
                line: &line,
                amount,
                operator: &operator,
            };
            rows.push(
                COLUMNS
                    .split_whitespace()
                    .map(|column| row.cell(column))
                    .collect(),
            );
        }
    }
    csv_export::write(format!("focus-{month}.csv"), "", rows)
}

struct Row<'a> {
    account: &'a Account,
    line: &'a Line,
    amount: Decimal,
    operator: &'a str,
}

impl Row<'_> {
    /// An empty cell is a null.
    fn cell(&self, column: &str) -> String {
        let Self { account, line, .. } = self;
        let label = &line.label;
        let rate = line.rate.as_ref();
        let partner = Some(account.billed_to()).filter(|id| !id.is_empty());
        let is_usage = matches!(
            line.kind,
            LineKind::Hourly | LineKind::Monthly | LineKind::Egress
        );
        let unit = rate.map(|rate| match rate.unit {
            Unit::Hour => "Hours",
            Unit::Month => "Months",
            Unit::Once => "Units",
            Unit::Gib => "GiB",
        });
        let category = match line.kind {
            LineKind::Credit => "Credit",
            LineKind::Once | LineKind::RestOfTerm => "Purchase",
            _ => "Usage",
        };
        match column {
            "BilledCost" | "EffectiveCost" | "ContractedCost" => with_point(self.amount),
            "ListCost" => with_point(self.list_price().map_or(self.amount, |price| {
                account.tariff.round(price * line.quantity)
            })),
            "BillingCurrency" => text_or_empty(account.tariff.currency()),
            "BillingAccountId" => partner.unwrap_or(account.organization.to_string()),
            "BillingAccountName" => partner.unwrap_or(account.name.clone()),
            "SubAccountId" => label.folder.clone(),
            "SubAccountName" => format!("{}/{}", account.name, label.folder_name),
            "BillingPeriodStart" | "ChargePeriodStart" => format!("{:?}", account.month.start()),
            "BillingPeriodEnd" | "ChargePeriodEnd" => format!("{:?}", account.month.end()),
            "ChargeCategory" | "ChargeType" => category.to_owned(),
            "ChargeDescription" => format!(
                "{}, {}",
                label.sku,
                line.kind.as_str().to_lowercase().replace('_', " ")
            ),
            "ChargeFrequency" if line.kind == LineKind::Monthly => "Recurring".to_owned(),
            "ChargeFrequency" => if is_usage { "Usage-Based" } else { "One-Time" }.to_owned(),
            "ConsumedQuantity" if is_usage => with_point(line.quantity),
            "ConsumedUnit" if is_usage => text_or_empty(unit),
            "PricingCategory" => text_or_empty(rate.map(|_| "Standard")),
            "PricingQuantity" => text_or_empty(rate.map(|_| with_point(line.quantity))),
            "PricingUnit" => text_or_empty(unit),
            "ContractedUnitPrice" => text_or_empty(rate.map(|rate| with_point(rate.price.0))),
            "ListUnitPrice" => text_or_empty(
                self.list_price()
                    .or(rate.map(|rate| rate.price.0))
                    .map(with_point),
            ),
            "InvoiceIssuerName" | "InvoiceIssuer" | "ProviderName" | "Provider"
            | "PublisherName" | "Publisher" => self.operator.to_owned(),
            "RegionId" | "RegionName" => line.pop.clone(),
            "ResourceId" | "ResourceID" => label.resource.clone(),
            "ResourceName" => escape_formulas(&label.name),
            "ResourceType" => match label.sku.split('.').next() {
                Some("port" | "capacity") => "Trunk",
                Some("credit") => "Routing instance",
                _ => "Connection",
            }
            .to_owned(),
            "ServiceCategory" => "Networking".to_owned(),
            "ServiceName" => "Interconnect".to_owned(),
            "SkuId" => text_or_empty(rate.map(|_| &label.sku)),
            "SkuPriceId" => text_or_empty(rate.map(|rate| {
                format!(
                    "{}/{}/{}",
                    label.sku,
                    rate.unit,
                    rate.pop.as_deref().unwrap_or("any")
                )
            })),
            _ => String::new(),
        }
    }

    /// Returns the list's price where a contract has another for the same unit, in the same currency.
    fn list_price(&self) -> Option<Decimal> {
        let tariff = &self.account.tariff;
        let own = self.line.rate.as_ref()?;
        let listed =
            tariff
                .without_contract()
                .rate(&self.line.label.sku, &self.line.pop, own.unit)?;
        let is_comparable = listed.unit == own.unit
            && tariff.list.as_ref().map(|it| it.currency.as_str()) == tariff.currency();
        (is_comparable && listed.price != own.price).then_some(listed.price.0)
    }
}

/// Readers take a column without any point for whole numbers.
fn with_point(number: Decimal) -> String {
    if number.scale() == 0 {
        format!("{number}.0")
    } else {
        number.to_string()
    }
}
