//! The dashboard at `/ui`. Its pages read through the service layer. It changes no resource itself:
//! every button and form calls the REST routes in the visitor's name.

mod assets;
mod chart;
mod cookies;
mod forms;
mod live;
mod page;
mod pages;
mod params;
mod routes;
mod session;
mod single_sign_on;
mod templates;
mod visit;

use std::sync::Arc;

use poem::{IntoResponse, Request, Response, http::Method};
use trunkline_domain::{Reason, Refusal};
use trunkline_service::{Error, Result};

use crate::http::{ApiError, Router};
use page::{Answer, Page, redirect};
use params::Params;
use visit::Visit;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// Says whether a path belongs to the dashboard.
pub fn serves(path: &str) -> bool {
    path == "/ui" || path.starts_with("/ui/")
}

/// Answers a request for a page or an asset, and adds the security headers.
pub async fn answer(router: &Arc<Router>, request: Request) -> Response {
    let mut response = match assets::find(request.uri().path()) {
        Some((content_type, text)) => text.with_content_type(content_type).into_response(),
        None => {
            let served = tokio::select! {
                biased;
                () = router.service.database_down() => Err(Error::unavailable()),
                served = serve(router, request) => served,
            };
            served
                .or_else(|error| Page::problem(error).respond(None))
                .unwrap_or_else(|error| ApiError(error).into_response())
        }
    };
    for (name, value) in [
        ("Content-Security-Policy", CONTENT_SECURITY_POLICY),
        ("X-Content-Type-Options", "nosniff"),
        ("Referrer-Policy", "same-origin"),
        ("Cache-Control", "no-store"),
    ] {
        response
            .headers_mut()
            .insert(name, poem::http::HeaderValue::from_static(value));
    }
    response
}

async fn serve(router: &Arc<Router>, mut request: Request) -> Result<Response> {
    let posted = match *request.method() {
        Method::GET | Method::HEAD => None,
        Method::POST => {
            session::require_own_origin(&request)?;
            Some(Params::posted(&mut request).await?)
        }
        _ => {
            return Err(Refusal::new(
                Reason::MethodNotAllowed,
                "The dashboard takes only GET and POST.",
            )
            .into());
        }
    };
    match request.uri().path() {
        "/ui/sign-in" => return session::sign_in(router, &request, posted).await,
        single_sign_on::START => return single_sign_on::start(router, &request).await,
        single_sign_on::CALLBACK => return single_sign_on::finish(router, &request).await,
        _ => {}
    }
    let secret = cookies::get(&request, cookies::SESSION);
    let is_live = live::is_requested(&request);
    if is_live && posted.is_none() {
        return Ok(live::stream(router.clone(), secret, request.uri().clone()));
    }
    let Some(visit) = Visit::resume(router, &secret, request.uri()).await? else {
        return session::ask_to_sign_in(router, &request, posted);
    };
    let answer = match &posted {
        Some(form) => routes::post(&visit, form).await,
        None => routes::get(&visit).await,
    };
    match answer.unwrap_or_else(|error| Page::problem(error).into()) {
        Answer::Page(page) => page.respond(Some(&visit)),
        Answer::Redirect(location) => Ok(redirect(&location)),
        Answer::Other(response) => Ok(response),
    }
}
