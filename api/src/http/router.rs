//! Passes a request to its REST route. It also routes custom verbs, and answers 503 at once while
//! Postgres is down.

use std::sync::Arc;

use poem::{Endpoint, IntoResponse, Request, Response, endpoint::BoxEndpoint, http::StatusCode};
use trunkline_domain::{Reason, Refusal, quoted};
use trunkline_service::{Error, Service};

use super::{ApiError, document::VERB_SEGMENT};

pub(crate) struct Router {
    pub routes: BoxEndpoint<'static>,
    pub service: Arc<Service>,
}

impl Router {
    pub async fn answer(&self, mut request: Request) -> Response {
        let path = &*request.uri().path().to_owned();
        let no_route = || {
            Refusal::new(
                Reason::NotFound,
                format!("There is no route {}. See /docs.", quoted(path)),
            )
        };
        // The rewritten form of a custom verb is internal, so a client may not send it.
        if path.contains(VERB_SEGMENT) {
            return ApiError::from(no_route()).into_response();
        }
        if let Some(uri) = with_verb_segment(path, request.uri().query()) {
            *request.uri_mut() = uri;
        }
        let needs_database =
            !["/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"].contains(&path);
        let routed = tokio::select! {
            biased;
            () = self.service.database_down(), if needs_database => return ApiError(Error::unavailable()).into_response(),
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
                return ApiError(Error::internal(error.to_string())).into_response();
            }
        };
        ApiError::from(refusal).into_response()
    }
}

/// Rewrites `/things/id:move` to the path that its route is declared with. Returns `None` for a
/// path without a custom verb.
fn with_verb_segment(path: &str, query: Option<&str>) -> Option<poem::http::Uri> {
    let path = path.replace("%3A", ":").replace("%3a", ":");
    let (target, verb) = path
        .rsplit_once(':')
        .filter(|(_, verb)| !verb.contains('/'))?;
    format!("{target}{VERB_SEGMENT}{verb}?{}", query.unwrap_or_default())
        .parse()
        .ok()
}
