//! Activations, usage records, statements and prices.

mod statement;

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    Faults,
    access::Permission,
    billing::{Month, PriceList},
    id::{FolderId, ResourceId},
    resource::Kind,
};
use trunkline_entities::{
    Db,
    audit::{self, Event},
    billing::{activations, prices, records},
};
use trunkline_wire::{billing::*, query::Paging, resource::Empty};

use crate::{
    Tag,
    http::{self, Call, Csv, Document, Json, Reply, Result, found, page_request, reply_list},
};

pub struct Billing;

#[OpenApi(tag = "Tag::Billing")]
impl Billing {
    /// Get when and why a trunk began to be billed
    #[oai(path = "/cic/v1/trunkConnections/:id/activation", method = "get", operation_id = "getTrunkActivation")]
    async fn activation(&self, call: Call, id: Path<String>) -> Reply<Activation> {
        activation_of(call.db(), &call.load(Kind::Trunk, &id).await?.resource.id).await.map(Json)
    }

    /// List a folder's usage records of a month, such as 2026-03
    #[oai(path = "/billing/v1/folders/:id/usage/:month", method = "get", operation_id = "listUsageRecords")]
    async fn usage(&self, call: Call<Paging>, id: Path<String>, month: Path<String>) -> Reply<UsageRecordList> {
        let (folder, month) = (billed_folder(&call, &id).await?, read_month(&month)?);
        Ok(reply_list(records::list(call.db(), &folder, month, page_request(&call.params)?).await?, |record| record))
    }

    /// Get a folder's statement for a month, such as 2026-03
    #[oai(path = "/billing/v1/folders/:id/statements/:month", method = "get", operation_id = "getStatement")]
    async fn statement(&self, call: Call, id: Path<String>, month: Path<String>) -> Reply<Statement> {
        statement::of(call.store(), &billed_folder(&call, &id).await?, read_month(&month)?).await.map(Json)
    }

    /// Get the statement as CSV
    #[oai(path = "/billing/v1/folders/:id/statements/:month/csv", method = "get", operation_id = "getStatementCsv")]
    async fn statement_csv(&self, call: Call, id: Path<String>, month: Path<String>) -> Result<Csv> {
        statement::csv(&statement::of(call.store(), &billed_folder(&call, &id).await?, read_month(&month)?).await?)
    }

    /// Get the prices that hold in a month
    #[oai(path = "/billing/v1/prices/:month", method = "get", operation_id = "getPrices")]
    async fn prices(&self, call: Call, month: Path<String>) -> Reply<PricesInForce> {
        let (since, price_list) = prices::in_force(call.db(), read_month(&month)?).await?.unzip();
        Ok(Json(PricesInForce { since: since.map(|month| month.to_string()).unwrap_or_default(), price_list }))
    }

    /// Store the prices that hold from a month on
    #[oai(path = "/billing/v1/prices/:month", method = "put", operation_id = "putPrices")]
    async fn put_prices(&self, call: Call, month: Path<String>, body: Document<PriceList>) -> Reply<PricesInForce> {
        call.require(Permission::Administer)?;
        let (month, mut faults) = (read_month(&month)?, body.0.faults.clone());
        // Faulty prices were left out, so the rest can still be checked.
        http::typed::<PriceList>(&body.0.value).iter().for_each(|list| list.check(&mut faults));
        faults.into_result()?;
        let list = body.0.strict()?;
        replace_prices(&call, month, Some(&list)).await?;
        Ok(Json(PricesInForce { since: month.to_string(), price_list: Some(list) }))
    }

    /// Remove the prices that were stored for a month
    #[oai(path = "/billing/v1/prices/:month", method = "delete", operation_id = "deletePrices")]
    async fn delete_prices(&self, call: Call, month: Path<String>) -> Reply<Empty> {
        call.require(Permission::Administer)?;
        found("price list", &month, replace_prices(&call, read_month(&month)?, None).await?).map(|_| Json(Empty {}))
    }
}

pub async fn activation_of(db: &impl Db, trunk: &ResourceId) -> Result<Activation> {
    Ok(activations::get(db, trunk).await?.map_or_else(Activation::default, |activation| Activation {
        activated_at: Some(activation.at),
        reason: activation.reason.to_string(),
        connection_id: activation.connection.unwrap_or_default(),
    }))
}

/// Staff may still bill a folder that is gone.
async fn billed_folder<Params: Sync>(call: &Call<Params>, id: &str) -> Result<FolderId> {
    match call.folder(id).await {
        Err(missing) if missing.is_refusal() && call.require(Permission::View).is_ok() => {
            let folder = http::id("folder", id)?;
            if records::any(call.db(), &folder).await? { Ok(folder) } else { Err(missing) }
        }
        other => Ok(other?.id),
    }
}

pub fn read_month(text: &str) -> Result<Month> {
    let mut faults = Faults::default();
    let month = faults.parse("month", text);
    Ok(faults.finish(month)?)
}

async fn replace_prices(call: &Call, month: Month, list: Option<&PriceList>) -> Result<Option<PriceList>> {
    let tx = call.store().begin().await?;
    let old = prices::replace(&tx, month, list).await?;
    if old.as_ref() != list {
        audit::record(&tx, &call.caller.subject, Event::new("prices.Update", month).changing(old.as_ref(), list)?)
            .await?;
    }
    tx.commit().await?;
    Ok(old)
}
