//! The HTTP API. A handler authorizes, parses, calls one function and converts the result.

mod dashboard;
pub mod http;
mod rest;

use std::sync::Arc;

use poem::{
    EndpointExt, IntoResponse, Route,
    endpoint::make_sync,
    get,
    http::StatusCode,
    web::{Data, Html},
};
use poem_openapi::{OpenApi, OpenApiService};
use trunkline_entities::reports::totals::RecentlyTaken;
use trunkline_workflows::Workflows;

use crate::{
    http::{Api, Front, Limiter},
    rest::{admin, agent, billing, metrics, monapp, operator, tenant},
};

pub struct App {
    pub workflows: Workflows,
    pub settings: Settings,
    limiter: Limiter,
    taken: RecentlyTaken,
}

#[derive(Clone)]
pub struct Settings {
    /// Requests a second for each token, on each server.
    pub rate_limit: Option<u32>,
    /// How many of one token's requests a server works on at once.
    pub requests_in_flight: Option<usize>,
    /// Whether `/metrics` answers without a token.
    pub public_metrics: bool,
}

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

/// All routes, and any `extra` ones.
pub fn endpoint(workflows: Workflows, settings: Settings, extra: impl OpenApi + 'static) -> Front {
    metrics::install();
    let service = service(extra);
    let document = http::document(&service).to_string();
    let page = service
        .swagger_ui_html()
        .replace(&service.spec(), &document);
    let routes = Route::new()
        .nest("/", service)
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
    let app = Arc::new(App {
        limiter: Limiter::new(&settings),
        taken: RecentlyTaken::default(),
        workflows,
        settings,
    });
    Front(Arc::new(Api {
        routes: routes.data(app.clone()).map_to_response().boxed(),
        app,
    }))
}

/// The OpenAPI document of `trunkline serve`.
pub fn document() -> serde_json::Value {
    http::document(&service(()))
}

fn service(extra: impl OpenApi) -> OpenApiService<impl OpenApi, ()> {
    let routes = (
        tenant::routes(),
        operator::routes(),
        admin::routes(),
        billing::Billing,
        agent::Agents,
        monapp::Monapps,
        extra,
    );
    OpenApiService::new(routes, "Trunkline", env!("CARGO_PKG_VERSION")).description(
        "The control plane for dedicated cloud interconnects. JSON follows the proto-JSON rules: \
         64-bit numbers are strings, and defaults are left out. Requests may also use snake_case names and plain numbers.",
    )
}

/// Redis plays no part: without it, orders are still accepted.
#[poem::handler]
fn ready(Data(app): Data<&Arc<App>>) -> (StatusCode, &'static str) {
    let store = &app.workflows.engine.store;
    match store.is_up() && !store.is_full() && !app.workflows.engine.stopping.is_cancelled() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
    }
}
