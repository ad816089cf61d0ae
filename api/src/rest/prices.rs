//! The routes for the price list and for contracts.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::{
    access::Permission,
    billing::{Contract, PriceList},
};
use trunkline_service::billing::{contracts, prices};
use trunkline_wire::{billing::*, resource::Empty};

use crate::{
    http::{Call, Json, Reply, TaggedJson, TaggedReply, Upload},
    rest::Tag,
};

pub struct Prices;

#[OpenApi(prefix_path = "/billing/v1", tag = "Tag::Billing")]
impl Prices {
    /// Get the prices that hold in a month
    #[oai(path = "/prices/:month", method = "get", operation_id = "getPrices")]
    async fn get_prices(&self, call: Call, month: Path<String>) -> TaggedReply<PricesInForce> {
        Ok(TaggedJson(prices::get(&call, &month).await?))
    }

    /// Store the prices that hold from a month on
    ///
    /// Changing the amounts of a month that is complete takes `reprice`.
    #[oai(path = "/prices/:month", method = "put", operation_id = "putPrices")]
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
        path = "/prices/:month",
        method = "delete",
        operation_id = "deletePrices"
    )]
    async fn delete_prices(&self, call: Call<PriceEditQuery>, month: Path<String>) -> Reply<Empty> {
        Ok(Json(prices::delete(&call, &call.params, &month).await?))
    }

    /// Get an organization's contract that holds in a month
    #[oai(
        path = "/organizations/:id/prices/:month",
        method = "get",
        operation_id = "getContract"
    )]
    async fn get_contract(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> TaggedReply<ContractInForce> {
        Ok(TaggedJson(contracts::get(&call, &id, &month).await?))
    }

    /// Store an organization's contract that holds from a month on
    ///
    /// An empty contract ends the one before it. Changing a month that is complete takes `reprice`.
    #[oai(
        path = "/organizations/:id/prices/:month",
        method = "put",
        operation_id = "putContract"
    )]
    async fn put_contract(
        &self,
        call: Call<PriceEditQuery>,
        id: Path<String>,
        month: Path<String>,
        file: Upload<Contract>,
    ) -> Reply<ContractInForce> {
        let file = file
            .read_checking(&call, Permission::Administer, Contract::check)
            .await?;
        Ok(Json(
            contracts::put(&call, &call.params, &id, &month, file).await?,
        ))
    }

    /// Remove the contract that was stored for a month
    #[oai(
        path = "/organizations/:id/prices/:month",
        method = "delete",
        operation_id = "deleteContract"
    )]
    async fn delete_contract(
        &self,
        call: Call<PriceEditQuery>,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<Empty> {
        Ok(Json(
            contracts::delete(&call, &call.params, &id, &month).await?,
        ))
    }
}
