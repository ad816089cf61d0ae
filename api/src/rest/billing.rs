//! The routes for activations, usage records and statements.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::billing::{activations, csv_export, focus_export, statements};
use trunkline_wire::{billing::*, query::Paging};

use crate::{
    http::{Call, Csv, Json, Reply, Result},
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

    /// List the statements of all organizations that have used anything in a month
    #[oai(
        path = "/billing/v1/statements/:month",
        method = "get",
        operation_id = "listStatements"
    )]
    async fn list_statements(
        &self,
        call: Call<Paging>,
        month: Path<String>,
    ) -> Reply<StatementList> {
        Ok(Json(statements::list(&call, &call.params, &month).await?))
    }

    /// Get all those statements as CSV
    #[oai(
        path = "/billing/v1/statements/:month/csv",
        method = "get",
        operation_id = "getAllStatementsCsv"
    )]
    async fn all_statements_csv(&self, call: Call, month: Path<String>) -> Result<Csv> {
        let all = statements::all(&call, &month).await?;
        Ok(Csv(csv_export::render_all(&month, &all)?))
    }

    /// Get all those statements as CSV with the columns of FOCUS 1.0
    #[oai(
        path = "/billing/v1/statements/:month/focus",
        method = "get",
        operation_id = "getFocusExport"
    )]
    async fn focus(&self, call: Call, month: Path<String>) -> Result<Csv> {
        Ok(Csv(focus_export::render(&call, &month).await?))
    }
}
