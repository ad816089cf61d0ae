//! The routes for outages and availability.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::billing::availability::{list_outages, of_month};
use trunkline_wire::billing::{MonthlyAvailability, OutageList, OutageListing};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct AvailabilityRoutes;

#[OpenApi(tag = "Tag::Billing")]
impl AvailabilityRoutes {
    /// List a trunk's outages, oldest first
    #[oai(
        path = "/cic/v1/trunkConnections/:id/outages",
        method = "get",
        operation_id = "listTrunkOutages"
    )]
    async fn of_trunk(&self, call: Call<OutageListing>, id: Path<String>) -> Reply<OutageList> {
        Ok(Json(
            list_outages(&call, Kind::Trunk, &id, &call.params).await?,
        ))
    }

    /// List a private connection's outages, oldest first
    #[oai(
        path = "/cic/v1/privateConnections/:id/outages",
        method = "get",
        operation_id = "listPrivateOutages"
    )]
    async fn of_private(&self, call: Call<OutageListing>, id: Path<String>) -> Reply<OutageList> {
        Ok(Json(
            list_outages(&call, Kind::PrivateConnection, &id, &call.params).await?,
        ))
    }

    /// List a public connection's outages, oldest first
    #[oai(
        path = "/cic/v1/publicConnections/:id/outages",
        method = "get",
        operation_id = "listPublicOutages"
    )]
    async fn of_public(&self, call: Call<OutageListing>, id: Path<String>) -> Reply<OutageList> {
        Ok(Json(
            list_outages(&call, Kind::PublicConnection, &id, &call.params).await?,
        ))
    }

    /// List the times in which all of a routing instance's connections were down, oldest first
    #[oai(
        path = "/cloudrouter/v1/routingInstances/:id/outages",
        method = "get",
        operation_id = "listRoutingInstanceOutages"
    )]
    async fn of_instance(&self, call: Call<OutageListing>, id: Path<String>) -> Reply<OutageList> {
        Ok(Json(
            list_outages(&call, Kind::RoutingInstance, &id, &call.params).await?,
        ))
    }

    /// Get a routing instance's availability in a month, such as 2026-03
    #[oai(
        path = "/cloudrouter/v1/routingInstances/:id/availability/:month",
        method = "get",
        operation_id = "getAvailability"
    )]
    async fn availability(
        &self,
        call: Call,
        id: Path<String>,
        month: Path<String>,
    ) -> Reply<MonthlyAvailability> {
        Ok(Json(of_month(&call, &id, &month).await?))
    }
}
