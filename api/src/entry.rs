//! Receives every request. It gives the request an id, passes it to the REST routes or the
//! dashboard, and then logs and counts it.

use std::{sync::Arc, time::Instant};

use poem::{Endpoint, IntoResponse, Request, Response};
use poem_openapi::OperationId;
use tracing::Instrument;
use trunkline_domain::id::{ResourceId, random_text};

use crate::{dashboard, http::Router};

pub struct Entry(pub(crate) Arc<Router>);

impl Endpoint for Entry {
    type Output = Response;

    async fn call(&self, request: Request) -> poem::Result<Response> {
        // The caller's own id is kept only if it is well formed, which makes it safe to log.
        let sent = request
            .header("X-Request-Id")
            .filter(|id| id.parse::<ResourceId>().is_ok());
        let id = sent.map_or_else(|| random_text(16), str::to_owned);
        let started = Instant::now();
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let span = tracing::info_span!("request", request_id = id);
        let (response, fallback_label) = if dashboard::serves(&path) {
            let answer = Box::pin(dashboard::answer(&self.0, request));
            (answer.instrument(span.clone()).await, "dashboard")
        } else {
            let answer = self.0.answer(request);
            (answer.instrument(span.clone()).await, "other")
        };

        let status = response.status().as_u16();
        let route = response
            .data::<OperationId>()
            .map_or(fallback_label, |route| route.0);
        span.in_scope(
            || tracing::debug!(%method, path, status, elapsed = ?started.elapsed(), "answered"),
        );
        metrics::counter!("trunkline_http_requests_total", "route" => route, "status" => status.to_string())
            .increment(1);
        Ok(response.with_header("X-Request-Id", id).into_response())
    }
}
