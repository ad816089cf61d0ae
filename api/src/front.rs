//! What happens around every request: its id, its log line and its metric, and the choice between
//! the REST routes and the dashboard.

use std::{sync::Arc, time::Instant};

use poem::{Endpoint, IntoResponse, Request, Response};
use poem_openapi::OperationId;
use tracing::Instrument;
use trunkline_domain::id::random_text;

use crate::{dashboard, http::Router};

/// The API and the dashboard.
pub struct Front(pub(crate) Arc<Router>);

impl Endpoint for Front {
    type Output = Response;

    async fn call(&self, request: Request) -> poem::Result<Response> {
        let sent = request
            .header("X-Request-Id")
            .filter(|id| id.parse::<trunkline_domain::id::ResourceId>().is_ok());
        let id = sent.map_or_else(|| random_text(16), str::to_owned);
        let started = Instant::now();
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let span = tracing::info_span!("request", request_id = id);
        let (response, otherwise) = match dashboard::serves(&path) {
            true => (
                Box::pin(dashboard::answer(&self.0, request))
                    .instrument(span.clone())
                    .await,
                "dashboard",
            ),
            false => (
                self.0.answer(request).instrument(span.clone()).await,
                "other",
            ),
        };

        let status = response.status().as_u16();
        let route = response
            .data::<OperationId>()
            .map_or(otherwise, |route| route.0);
        span.in_scope(
            || tracing::debug!(%method, path, status, elapsed = ?started.elapsed(), "answered"),
        );
        metrics::counter!("trunkline_http_requests_total", "route" => route, "status" => status.to_string())
            .increment(1);
        Ok(response.with_header("X-Request-Id", id).into_response())
    }
}
