//! Activations, usage records, statements and prices.

mod statement;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Target},
    billing::{Month, PriceList},
    id::{FolderId, ResourceId},
    resource::Kind,
};
use trunkline_entities::{
    Db,
    accounts::audit::{self, Event},
    billing::{
        activations, prices,
        records::{self, Payer},
        spans,
    },
};
use trunkline_wire::{billing::*, query::Paging, resource::Empty};

use crate::{
    Tag,
    http::{self, Call, Csv, Json, Reply, Result, Upload, found, page_request, reply_list},
};

pub struct Billing;

#[OpenApi(tag = "Tag::Billing")]
impl Billing {
    /// Get when and why a trunk began to be billed
    #[oai(
        path = "/cic/v1/trunkConnections/:id/activation",
        method = "get",
        operation_id = "getTrunkActivation"
    )]
    async fn activation(&self, call: Call, id: Path<String>) -> Reply<Activation> {
        activation_of(call.db(), &call.load(Kind::Trunk, &id).await?.resource.id)
            .await
            .map(Json)
    }

    /// List a folder's usage records of a month, such as 2026-03
    #[oai(
        path = "/billing/v1/folders/:id/usage/:month",
        method = "get",
        operation_id = "listUsageRecords"
    )]
    async fn usage(
        &self,
        call: Call<Paging>,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<UsageRecordList> {
        let folder = billed_folder(&call, &id).await?;
        let month = read_month(&month)?;
        Ok(reply_list(
            records::list(call.db(), &folder, month, page_request(&call.params)?).await?,
            |record| record,
        ))
    }

    /// Get a folder's statement for a month, such as 2026-03
    #[oai(
        path = "/billing/v1/folders/:id/statements/:month",
        method = "get",
        operation_id = "getStatement"
    )]
    async fn statement(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<Statement> {
        let folder = Payer::Folder(billed_folder(&call, &id).await?);
        statement::of(call.store(), &folder, read_month(&month)?)
            .await
            .map(Json)
    }

    /// Get the statement as CSV
    #[oai(
        path = "/billing/v1/folders/:id/statements/:month/csv",
        method = "get",
        operation_id = "getStatementCsv"
    )]
    async fn statement_csv(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Result<Csv> {
        let folder = Payer::Folder(billed_folder(&call, &id).await?);
        statement::csv(&statement::of(call.store(), &folder, read_month(&month)?).await?)
    }

    /// Get an organization's statement for a month, such as 2026-03
    ///
    /// It has all of the organization's folders, deleted ones too.
    #[oai(
        path = "/billing/v1/organizations/:id/statements/:month",
        method = "get",
        operation_id = "getOrganizationStatement"
    )]
    async fn organization_statement(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<Statement> {
        let organization = billed_organization(&call, &id).await?;
        statement::of(call.store(), &organization, read_month(&month)?)
            .await
            .map(Json)
    }

    /// Get an organization's statement as CSV
    #[oai(
        path = "/billing/v1/organizations/:id/statements/:month/csv",
        method = "get",
        operation_id = "getOrganizationStatementCsv"
    )]
    async fn organization_statement_csv(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Result<Csv> {
        let organization = billed_organization(&call, &id).await?;
        statement::csv(&statement::of(call.store(), &organization, read_month(&month)?).await?)
    }

    /// Get the prices that hold in a month
    #[oai(
        path = "/billing/v1/prices/:month",
        method = "get",
        operation_id = "getPrices"
    )]
    async fn prices(&self, call: Call, month: Path<String>) -> Reply<PricesInForce> {
        let (since, price_list) = prices::in_force(call.db(), read_month(&month)?)
            .await?
            .unzip();
        Ok(Json(PricesInForce {
            since: since.map(|month| month.to_string()).unwrap_or_default(),
            price_list,
        }))
    }

    /// Store the prices that hold from a month on
    ///
    /// Changing the amounts of a month that is complete takes `reprice`.
    #[oai(
        path = "/billing/v1/prices/:month",
        method = "put",
        operation_id = "putPrices"
    )]
    async fn put_prices(
        &self,
        call: Call<PriceEditing>,
        month: Path<String>,
        file: Upload<PriceList>,
    ) -> Reply<PricesInForce> {
        let list = file
            .read_checking(&call, Permission::Administer, PriceList::check)
            .await?
            .content;
        let month = read_month(&month)?;
        replace_prices(&call, month, Some(&list)).await?;
        Ok(Json(PricesInForce {
            since: month.to_string(),
            price_list: Some(list),
        }))
    }

    /// Remove the prices that were stored for a month
    #[oai(
        path = "/billing/v1/prices/:month",
        method = "delete",
        operation_id = "deletePrices"
    )]
    async fn delete_prices(&self, call: Call<PriceEditing>, month: Path<String>) -> Reply<Empty> {
        call.require(Permission::Administer)?;
        found(
            "price list",
            &month,
            replace_prices(&call, read_month(&month)?, None).await?,
        )
        .map(|_| Json(Empty {}))
    }
}

pub async fn activation_of(db: &impl Db, trunk: &ResourceId) -> Result<Activation> {
    Ok(activations::get(db, trunk)
        .await?
        .map_or_else(Activation::default, |activation| Activation {
            activated_at: Some(activation.at),
            reason: activation.reason.to_string(),
            connection_id: activation.connection.unwrap_or_default(),
        }))
}

/// Whoever may view an organization may still read the bill of a folder that it has deleted.
async fn billed_folder<Params: Sync>(call: &Call<Params>, id: &str) -> Result<FolderId> {
    match call.folder(id).await {
        Err(missing) if missing.is_refusal() => {
            let folder = http::id("folder", id)?;
            let organization = records::organization_of(call.db(), &folder).await?;
            let may_view = organization
                .is_some_and(|it| call.caller.may(Permission::View, Target::Organization(&it)));
            if may_view { Ok(folder) } else { Err(missing) }
        }
        other => Ok(other?.id),
    }
}

/// Staff may still bill an organization that is gone.
async fn billed_organization(call: &Call, id: &str) -> Result<Payer> {
    let organization = http::id("organization", id)?;
    let is_billed =
        call.require(Permission::View).is_ok() && records::any(call.db(), &organization).await?;
    if !is_billed {
        call.organization(id).await?;
    }
    call.caller
        .require(Permission::View, Target::Organization(&organization))?;
    Ok(Payer::Organization(organization))
}

pub fn read_month(text: &str) -> Result<Month> {
    let mut faults = Faults::default();
    let month = faults.parse("month", text);
    Ok(faults.finish(month)?)
}

async fn replace_prices(
    call: &Call<PriceEditing>,
    month: Month,
    list: Option<&PriceList>,
) -> Result<Option<PriceList>> {
    let tx = call.store().begin().await?;
    prices::lock(&tx).await?;
    let held_before = prices::in_force(&tx, month).await?;
    let old = prices::replace(&tx, month, list).await?;
    let holds_now = prices::in_force(&tx, month).await?;
    // The later months that this touches have the same two lists, and are complete only if this one is.
    let changes_amounts = held_before.is_some_and(|(_, before)| {
        !holds_now.is_some_and(|(_, now)| now.keeps_amounts_of(&before))
    });
    let reprices = changes_amounts && spans::metered_until(&tx).await? >= month.end();
    if reprices && !call.params.reprice {
        let description = format!(
            "{month} is complete and priced, and this would change its statements. Store new prices for a month that \
             has not ended, or set this to change the past."
        );
        return Err(Refusal::field("reprice", Reason::MonthClosed, description).into());
    }
    if old.as_ref() != list {
        let event = Event::new(
            if reprices {
                "prices.Reprice"
            } else {
                "prices.Update"
            },
            month,
        );
        audit::record(
            &tx,
            &call.caller.subject,
            event.changing(old.as_ref(), list)?,
        )
        .await?;
    }
    tx.commit().await?;
    Ok(old)
}
