//! The routes that read operations, wait for them, and cancel or retry them.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{cut_to_page, operations};
use trunkline_wire::{
    operation::{Operation, OperationCount, OperationList, Steps},
    query::{OperationListing, OperationSelection, PageOf, PagedQuery, WaitQuery},
};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Operations;

#[OpenApi(tag = "Tag::Operations")]
impl Operations {
    /// List operations, newest first
    #[oai(path = "/operations", method = "get", operation_id = "listOperations")]
    async fn list(&self, call: Call<OperationListing>) -> Reply<OperationList> {
        Ok(Json(operations::list(&call, &call.params).await?))
    }

    /// Count operations
    #[oai(
        path = "/operations/_verb/count",
        method = "get",
        operation_id = "countOperations"
    )]
    async fn count(&self, call: Call<OperationSelection>) -> Reply<OperationCount> {
        Ok(Json(operations::count(&call, &call.params).await?))
    }

    /// Get an operation
    #[oai(
        path = "/operations/:id",
        method = "get",
        operation_id = "getOperation"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        Ok(Json(operations::get(&call, &id).await?))
    }

    /// Wait for an operation
    ///
    /// Returns when it is done, or as it stands at the time-out.
    #[oai(
        path = "/operations/:id/_verb/wait",
        method = "get",
        operation_id = "waitForOperation"
    )]
    async fn wait(&self, call: Call<WaitQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(operations::wait(&call, &call.params, &id).await?))
    }

    /// Cancel an operation
    ///
    /// It rolls back and ends with code 1. Refused once its change is deployed and `await_deploy` has passed.
    /// It takes the role that could have ordered it, or netinfra.
    #[oai(
        path = "/operations/:id/_verb/cancel",
        method = "post",
        operation_id = "cancelOperation"
    )]
    async fn cancel(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        Ok(Json(operations::cancel(&call, &id).await?))
    }

    /// Cancel an operation, with the method that Yandex Cloud's API has for it
    #[oai(
        path = "/operations/:id/_verb/cancel",
        method = "get",
        operation_id = "cancelOperationByGet"
    )]
    async fn cancel_by_get(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        Ok(Json(operations::cancel(&call, &id).await?))
    }

    /// Try an operation again now
    ///
    /// For one that is backing off, or is held because a device refuses it.
    #[oai(
        path = "/operations/:id/_verb/retry",
        method = "post",
        operation_id = "retryOperation"
    )]
    async fn retry(&self, call: Call, id: Path<String>) -> Reply<Operation> {
        Ok(Json(operations::retry(&call, &id).await?))
    }

    /// List an operation's steps, and say what it waits for
    #[oai(
        path = "/operations/:id/steps",
        method = "get",
        operation_id = "listOperationSteps"
    )]
    async fn list_steps(&self, call: Call<PagedQuery>, id: Path<String>) -> Reply<PageOf<Steps>> {
        let whole = operations::list_steps(&call, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.steps, &call.params.paging)?;
        Ok(Json(page))
    }
}
