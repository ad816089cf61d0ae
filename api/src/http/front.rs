//! What happens around every request: its id, its log line, custom verbs, and a quick 503 while Postgres is away.

use std::{sync::Arc, time::Instant};

use poem::{Endpoint, IntoResponse, Request, Response, endpoint::BoxEndpoint, http::StatusCode};
use poem_openapi::OperationId;
use tracing::Instrument;
use trunkline_domain::{Reason, Refusal, id::random_text, quoted};

use super::ApiError;
use crate::{App, dashboard};

/// poem cannot route `/things/{id}:move`, so such a route is declared as `/things/:id/_verb/move`.
pub(super) const VERB: &str = "/_verb/";

/// The API and the dashboard.
pub struct Front(pub(crate) Arc<Api>);

pub(crate) struct Api {
    pub routes: BoxEndpoint<'static>,
    pub app: Arc<App>,
}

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

impl Api {
    pub async fn answer(&self, mut request: Request) -> Response {
        let path = &*request.uri().path().to_owned();
        let no_route = || {
            Refusal::new(
                Reason::NotFound,
                format!("There is no route {}. See /docs.", quoted(path)),
            )
        };
        if path.contains(VERB) {
            return ApiError::from(no_route()).into_response();
        }
        if let Some(uri) = with_verb_segment(path, request.uri().query()) {
            *request.uri_mut() = uri;
        }
        let needs_database =
            !["/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"].contains(&path);
        let routed = tokio::select! {
            biased;
            () = self.app.workflows.engine.store.down(), if needs_database => return ApiError::unavailable().into_response(),
            routed = self.routes.call(request) => routed,
        };
        let refusal = match routed {
            Ok(response) => return response,
            Err(error) if error.is_from_response() => return error.into_response(),
            Err(error) if error.status() == StatusCode::METHOD_NOT_ALLOWED => Refusal::new(
                Reason::MethodNotAllowed,
                format!("{} does not take this method. See /docs.", quoted(path)),
            ),
            Err(error) if error.status().is_client_error() => no_route(),
            Err(error) => {
                return ApiError(trunkline_entities::Error::internal(error.to_string()))
                    .into_response();
            }
        };
        ApiError::from(refusal).into_response()
    }
}

fn with_verb_segment(path: &str, query: Option<&str>) -> Option<poem::http::Uri> {
    let path = path.replace("%3A", ":").replace("%3a", ":");
    let (target, verb) = path
        .rsplit_once(':')
        .filter(|(_, verb)| !verb.contains('/'))?;
    format!("{target}{VERB}{verb}?{}", query.unwrap_or_default())
        .parse()
        .ok()
}
