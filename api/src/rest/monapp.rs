//! The routes that monapp calls.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::telemetry::Watchlist;
use trunkline_service::{
    cut_to_page,
    monitoring::{looking_glass, monapp},
};
use trunkline_wire::{
    billing::Activation,
    monapp::*,
    query::{PageOf, PagedQuery, WaitQuery},
    resource::Empty,
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct MonappRoutes;

#[OpenApi(prefix_path = "/monapp/v1", tag = "Tag::Monapp")]
impl MonappRoutes {
    /// List the devices to read
    #[oai(
        path = "/devices",
        method = "get",
        operation_id = "listMonitoredDevices"
    )]
    async fn list_devices(&self, call: Call<PagedQuery>) -> Reply<PageOf<MonitoredDevices>> {
        let whole = monapp::list_devices(&call).await?;
        let page = cut_to_page(whole, |list| &mut list.device_names, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Get the links to read on a device
    #[oai(path = "/devices/:id", method = "get", operation_id = "getWatchlist")]
    async fn get_watchlist(&self, call: Call, id: Path<String>) -> Reply<Watchlist> {
        Ok(Json(monapp::get_watchlist(&call, &id).await?))
    }

    /// Take or renew the right to speak for a device
    #[oai(
        path = "/devices/:id/_verb/lease",
        method = "post",
        operation_id = "leaseDevice"
    )]
    async fn take_lease(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReaderLeaseRequest>,
    ) -> Reply<ReaderLease> {
        Ok(Json(monapp::take_lease(&call, &id, &body).await?))
    }

    /// Report a device's readings
    ///
    /// Without the lease, or sent again, it changes nothing.
    #[oai(
        path = "/devices/:id/_verb/report",
        method = "post",
        operation_id = "reportReadings"
    )]
    async fn report_readings(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ReadingsReport>,
    ) -> Reply<Empty> {
        Ok(Json(monapp::report_readings(&call, &id, &body).await?))
    }

    /// Take the looking glass's requests for the devices that a monapp speaks for
    ///
    /// Returns as soon as there are any, or else at the time-out.
    #[oai(
        path = "/looks/_verb/take",
        method = "post",
        operation_id = "takeLooks"
    )]
    async fn take_looks(
        &self,
        call: Call<WaitQuery>,
        body: Body<TakeLooksRequest>,
    ) -> Reply<Looks> {
        Ok(Json(
            looking_glass::take_requests(&call, &call.params, &body).await?,
        ))
    }

    /// Answer one of those requests
    #[oai(
        path = "/looks/_verb/answer",
        method = "post",
        operation_id = "answerLook"
    )]
    async fn answer_look(&self, call: Call, body: Body<LookAnswer>) -> Reply<Empty> {
        Ok(Json(looking_glass::answer_request(&call, &body).await?))
    }

    /// List the trunks that are not activated yet
    #[oai(
        path = "/inactiveTrunks",
        method = "get",
        operation_id = "listInactiveTrunks"
    )]
    async fn list_inactive_trunks(
        &self,
        call: Call<PagedQuery<InactiveTrunksQuery>>,
    ) -> Reply<PageOf<InactiveTrunks>> {
        let whole = monapp::list_inactive_trunks(&call, &call.params.query).await?;
        let page = cut_to_page(whole, |list| &mut list.trunk_ids, &call.params.paging)?;
        Ok(Json(page))
    }

    /// Start billing a trunk
    ///
    /// Only the first call counts. A later one gets the first one's time and reason. A suspended trunk is not activated.
    #[oai(
        path = "/trunkConnections/:id/_verb/activate",
        method = "post",
        operation_id = "activateTrunk"
    )]
    async fn activate_trunk(
        &self,
        call: Call,
        id: Path<String>,
        body: Body<ActivateRequest>,
    ) -> Reply<Activation> {
        Ok(Json(monapp::activate_trunk(&call, &id, &body).await?))
    }
}
