//! The routes that list where trunks can be ordered.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::resources::catalog;
use trunkline_wire::{
    cic::{Offerings, Partner, PartnerList, PointOfPresence, PointOfPresenceList, ServiceList},
    query::{CatalogListing, Paging},
};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Catalog;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl Catalog {
    /// List the points of presence
    #[oai(
        path = "/pointOfPresences",
        method = "get",
        operation_id = "listPointOfPresences"
    )]
    async fn list_pops(&self, call: Call<CatalogListing>) -> Reply<PointOfPresenceList> {
        Ok(Json(catalog::list_pops(&call, &call.params).await?))
    }

    /// Get a point of presence
    #[oai(
        path = "/pointOfPresences/:id",
        method = "get",
        operation_id = "getPointOfPresence"
    )]
    async fn get_pop(&self, call: Call, id: Path<String>) -> Reply<PointOfPresence> {
        Ok(Json(catalog::get_pop(&call, &id).await?))
    }

    /// Get the transceivers and capacities that can be ordered in a point of presence
    #[oai(
        path = "/pointOfPresences/:id/offerings",
        method = "get",
        operation_id = "getOfferings"
    )]
    async fn offerings(&self, call: Call, id: Path<String>) -> Reply<Offerings> {
        Ok(Json(catalog::offerings(&call, &id).await?))
    }

    /// List the public services that are on offer
    #[oai(path = "/services", method = "get", operation_id = "listServices")]
    async fn list_services(&self, call: Call<Paging>) -> Reply<ServiceList> {
        Ok(Json(catalog::list_services(&call, &call.params).await?))
    }

    /// List the partners
    #[oai(path = "/partners", method = "get", operation_id = "listPartners")]
    async fn list_partners(&self, call: Call<CatalogListing>) -> Reply<PartnerList> {
        Ok(Json(catalog::list_partners(&call, &call.params).await?))
    }

    /// Get a partner
    #[oai(path = "/partners/:id", method = "get", operation_id = "getPartner")]
    async fn get_partner(&self, call: Call, id: Path<String>) -> Reply<Partner> {
        Ok(Json(catalog::get_partner(&call, &id).await?))
    }
}
