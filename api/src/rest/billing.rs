//! The routes for activations, usage records, statements and prices.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{access::Permission, billing::PriceList};
use trunkline_service::billing::{activations, csv_export, prices, statements};
use trunkline_wire::{billing::*, query::Paging, resource::Empty};

use crate::{
    http::{Call, Csv, Json, Reply, Result, TaggedJson, TaggedReply, Upload},
    rest::Tag,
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
        Ok(Json(activations::get(&call, &id).await?))
    }

    /// List a folder's usage records of a month, such as 2026-03
    #[oai(
        path = "/billing/v1/folders/:id/usage/:month",
        method = "get",
        operation_id = "listUsageRecords"
    )]
    async fn list_usage(
        &self,
        call: Call<Paging>,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<UsageRecordList> {
        Ok(Json(
            statements::list_usage(&call, &call.params, &id, &month).await?,
        ))
    }

    /// Get a folder's statement for a month, such as 2026-03
    #[oai(
        path = "/billing/v1/folders/:id/statements/:month",
        method = "get",
        operation_id = "getStatement"
    )]
    async fn folder_statement(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<Statement> {
        Ok(Json(statements::for_folder(&call, &id, &month).await?))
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
        let statement = statements::for_folder(&call, &id, &month).await?;
        Ok(Csv(csv_export::render(&statement)?))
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
        Ok(Json(
            statements::for_organization(&call, &id, &month).await?,
        ))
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
        let statement = statements::for_organization(&call, &id, &month).await?;
        Ok(Csv(csv_export::render(&statement)?))
    }

    /// Get the prices that hold in a month
    #[oai(
        path = "/billing/v1/prices/:month",
        method = "get",
        operation_id = "getPrices"
    )]
    async fn get_prices(&self, call: Call, month: Path<String>) -> TaggedReply<PricesInForce> {
        Ok(TaggedJson(prices::get(&call, &month).await?))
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
        call: Call<PriceEditQuery>,
        month: Path<String>,
        file: Upload<PriceList>,
    ) -> Reply<PricesInForce> {
        let file = file
            .read_checking(&call, Permission::Administer, PriceList::check)
            .await?;
        Ok(Json(prices::put(&call, &call.params, &month, file).await?))
    }

    /// Remove the prices that were stored for a month
    #[oai(
        path = "/billing/v1/prices/:month",
        method = "delete",
        operation_id = "deletePrices"
    )]
    async fn delete_prices(&self, call: Call<PriceEditQuery>, month: Path<String>) -> Reply<Empty> {
        Ok(Json(prices::delete(&call, &call.params, &month).await?))
    }
}
