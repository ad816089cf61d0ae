//! Trunkline over HTTP: the REST routes and the dashboard. A handler parses its request, calls one
//! function of `trunkline_service` and converts the result. This crate cannot reach the database.

mod dashboard;
mod entry;
pub mod http;
pub mod rest;

use std::sync::Arc;

use poem::Endpoint;
use poem_openapi::OpenApi;
use trunkline_service::Service;

/// Serves the dashboard, all REST routes, and any `extra` ones.
pub fn endpoint(
    service: Arc<Service>,
    extra: impl OpenApi + 'static,
) -> impl Endpoint<Output = poem::Response> {
    entry::Entry(Arc::new(rest::router(service, extra)))
}
