//! Declares the REST routes, grouped by who calls them. Each handler calls one service function.
//!
//! The doc comments of the handlers and of `Tag` are published in the OpenAPI document.

mod admin;
mod agent;
mod availability;
mod billing;
mod events;
mod gateway;
mod metrics;
mod monapp;
mod operator;
mod partners;
mod prices;
mod tenant;

use std::sync::Arc;

use poem::{
    EndpointExt, IntoResponse, Route,
    endpoint::make_sync,
    get,
    http::StatusCode,
    web::{Data, Html},
};
use poem_openapi::{OpenApi, OpenApiService};
use trunkline_service::Service;

use crate::http::{self, Router};

#[derive(poem_openapi::Tags)]
pub enum Tag {
    /// Physical links, and where they can be had.
    Trunks,
    /// VLANs with BGP sessions on a trunk.
    Connections,
    /// What ties private connections to networks.
    Routing,
    /// The registry of networks and subnets.
    Networks,
    /// Changes under way, and their records.
    Operations,
    /// What has happened, and who is told of it.
    Events,
    /// The network as NetInfra describes and runs it.
    Inventory,
    /// Accounts, quotas, the audit trail and the invariants.
    Admin,
    /// Usage, statements and prices.
    Billing,
    /// What monapp calls.
    Monapp,
    /// What the agent calls.
    Agent,
    /// The device simulator of `trunkline dev`.
    Simulator,
}

pub(crate) fn router(service: Arc<Service>, extra: impl OpenApi + 'static) -> Router {
    metrics::install();
    let api = documented_routes(extra);
    let document = http::document(&api).to_string();
    let page = api.swagger_ui_html().replace(&api.spec(), &document);
    let routes = Route::new()
        .nest("/", api)
        .at(
            "/openapi.json",
            get(make_sync(move |_| {
                document.clone().with_content_type("application/json")
            })),
        )
        .at("/docs", get(make_sync(move |_| Html(page.clone()))))
        .at("/metrics", get(metrics::scrape))
        .at("/healthz", get(make_sync(|_| "ok\n")))
        .at("/readyz", get(ready));
    Router {
        routes: routes.data(service.clone()).map_to_response().boxed(),
        service,
    }
}

/// Returns the OpenAPI document of `trunkline serve`.
pub fn document() -> serde_json::Value {
    http::document(&documented_routes(()))
}

fn documented_routes(extra: impl OpenApi) -> OpenApiService<impl OpenApi, ()> {
    let routes = (
        tenant::routes(),
        operator::routes(),
        admin::routes(),
        partners::Partners,
        events::EventRoutes,
        gateway::Gateway,
        (
            billing::Billing,
            prices::Prices,
            availability::AvailabilityRoutes,
        ),
        agent::AgentRoutes,
        monapp::MonappRoutes,
        extra,
    );
    OpenApiService::new(routes, "Trunkline", env!("CARGO_PKG_VERSION")).description(
        "The control plane for dedicated cloud interconnects. JSON follows the proto-JSON rules: \
         64-bit numbers are strings, and defaults are left out. Requests may also use snake_case names and plain numbers.",
    )
}

#[poem::handler]
fn ready(Data(service): Data<&Arc<Service>>) -> (StatusCode, &'static str) {
    if service.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}
