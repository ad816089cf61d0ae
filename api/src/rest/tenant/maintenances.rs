//! The routes with which staff plan a maintenance, and tenants read its notice.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::{
    cut_to_page,
    messages::maintenances::Maintenances,
    monitoring::maintenance::{comparison, readiness},
    resources::{changing, maintenances},
};
use trunkline_wire::{
    maintenance::*,
    operation::Operation,
    query::{Listing, MutationQuery, PageOf, PagedQuery},
    resource::Update,
};

use crate::{
    http::{Body, Call, Json, OptionalBody, Reply, TaggedJson, TaggedReply},
    rest::Tag,
};

pub struct MaintenanceRoutes;

#[OpenApi(tag = "Tag::Inventory")]
impl MaintenanceRoutes {
    /// List maintenances, oldest first
    #[oai(
        path = "/inventory/v1/maintenances",
        method = "get",
        operation_id = "listMaintenances"
    )]
    async fn list(&self, call: Call<Listing>) -> Reply<MaintenanceList> {
        Ok(Json(maintenances::list(&call, &call.params).await?))
    }

    /// Plan a maintenance, and so give notice of it
    #[oai(
        path = "/inventory/v1/maintenances",
        method = "post",
        operation_id = "createMaintenance"
    )]
    async fn create(&self, call: Call<MutationQuery>, body: Body<Maintenance>) -> Reply<Operation> {
        Ok(Json(maintenances::create(&call.into_order(), &body).await?))
    }

    /// Get a maintenance
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "get",
        operation_id = "getMaintenance"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> TaggedReply<Maintenance> {
        Ok(TaggedJson(maintenances::get(&call, &id).await?))
    }

    /// Change a maintenance
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "patch",
        operation_id = "updateMaintenance"
    )]
    async fn update(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<Update<Maintenance>>,
    ) -> Reply<Operation> {
        Ok(Json(
            changing::update::<Maintenances, _>(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Delete a maintenance, and restore what it has drained
    #[oai(
        path = "/inventory/v1/maintenances/:id",
        method = "delete",
        operation_id = "deleteMaintenance"
    )]
    async fn delete(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(
            changing::delete::<Maintenances>(&call.into_order(), &id).await?,
        ))
    }

    /// Move traffic off a maintenance's devices
    ///
    /// BGP graceful shutdown asks both ends to prefer any other path. No session is reset, and a connection with no other
    /// path goes on working. If a tenant's second path is down, drained or unread, this takes `acceptOutage`.
    #[oai(
        path = "/inventory/v1/maintenances/:id/_verb/drain",
        method = "post",
        operation_id = "drainMaintenance"
    )]
    async fn drain(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: OptionalBody<DrainRequest>,
    ) -> Reply<Operation> {
        Ok(Json(
            maintenances::drain(&call.into_order(), &id, &body).await?,
        ))
    }

    /// Let traffic back onto a maintenance's devices
    #[oai(
        path = "/inventory/v1/maintenances/:id/_verb/restore",
        method = "post",
        operation_id = "restoreMaintenance"
    )]
    async fn restore(&self, call: Call<MutationQuery>, id: Path<String>) -> Reply<Operation> {
        Ok(Json(maintenances::restore(&call.into_order(), &id).await?))
    }

    /// Tell from the counters whether the traffic has left a maintenance's devices
    #[oai(
        path = "/inventory/v1/maintenances/:id/readiness",
        method = "get",
        operation_id = "getMaintenanceReadiness"
    )]
    async fn readiness(&self, call: Call, id: Path<String>) -> Reply<Readiness> {
        Ok(Json(readiness(&call, &id).await?))
    }

    /// Compare light, sessions and prefix counts with those from before a maintenance's drain
    #[oai(
        path = "/inventory/v1/maintenances/:id/comparison",
        method = "get",
        operation_id = "getMaintenanceComparison"
    )]
    async fn comparison(&self, call: Call, id: Path<String>) -> Reply<MaintenanceComparison> {
        Ok(Json(comparison(&call, &id).await?))
    }

    /// List whom a maintenance hits, and who has no other path
    #[oai(
        path = "/inventory/v1/maintenances/:id/impact",
        method = "get",
        operation_id = "getMaintenanceImpact"
    )]
    async fn impact(&self, call: Call<PagedQuery>, id: Path<String>) -> Reply<PageOf<Impact>> {
        let whole = maintenances::impact(&call, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.resources, &call.params.paging)?;
        Ok(Json(page))
    }

    /// List whom work on a cluster, or on some of its devices, would hit
    #[oai(
        path = "/inventory/v1/clusters/:id/impact",
        method = "get",
        operation_id = "getClusterImpact"
    )]
    async fn cluster_impact(
        &self,
        call: Call<PagedQuery<ImpactQuery>>,
        id: Path<String>,
    ) -> Reply<PageOf<Impact>> {
        let whole = maintenances::cluster_impact(&call, &call.params.query, &id).await?;
        let page = cut_to_page(whole, |list| &mut list.resources, &call.params.paging)?;
        Ok(Json(page))
    }

    /// List the maintenances that are to come or under way, and that hit the caller's links
    #[oai(
        path = "/cic/v1/maintenanceNotices",
        method = "get",
        operation_id = "listMaintenanceNotices"
    )]
    async fn list_notices(
        &self,
        call: Call<PagedQuery<NoticeQuery>>,
    ) -> Reply<PageOf<MaintenanceNotices>> {
        let whole = maintenances::list_notices(&call, &call.params.query).await?;
        let page = cut_to_page(whole, |list| &mut list.notices, &call.params.paging)?;
        Ok(Json(page))
    }
}
