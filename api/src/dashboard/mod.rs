//! The dashboard at `/ui`. It changes nothing itself: every button and form calls the API in the visitor's name.

mod chart;
mod forms;
mod live;
mod pages;
mod params;
mod session;
mod templates;
mod visit;

use std::sync::Arc;

use poem::{
    IntoResponse, Request, Response,
    http::{Method, StatusCode},
};
use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal};
use trunkline_service::{Error, Result};

use crate::http::{ApiError, Router};
use params::Params;
use visit::Visit;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

/// A template, and what it shows.
struct Page {
    template: &'static str,
    context: Value,
    status: StatusCode,
}

enum Answer {
    Page(Page),
    Redirect(String),
    Other(Response),
}

pub fn serves(path: &str) -> bool {
    path == "/ui" || path.starts_with("/ui/")
}

pub async fn answer(api: &Arc<Router>, request: Request) -> Response {
    let mut response = match asset(request.uri().path()) {
        Some((content_type, text)) => text.with_content_type(content_type).into_response(),
        None => {
            let served = tokio::select! {
                biased;
                () = api.service.database_down() => Err(Error::unavailable()),
                served = serve(api, request) => served,
            };
            served
                .or_else(|error| Page::problem(error).respond(None))
                .unwrap_or_else(|error| ApiError(error).into_response())
        }
    };
    for (name, value) in [
        ("Content-Security-Policy", POLICY),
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

fn asset(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path.strip_prefix("/ui/assets/")? {
        "style.css" => ("text/css; charset=utf-8", include_str!("assets/style.css")),
        "app.js" => (
            "text/javascript; charset=utf-8",
            include_str!("assets/app.js"),
        ),
        "icon.svg" => ("image/svg+xml", include_str!("assets/icon.svg")),
        _ => return None,
    })
}

async fn serve(api: &Arc<Router>, mut request: Request) -> Result<Response> {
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
    if request.uri().path() == "/ui/sign-in" {
        return session::sign_in(&api.service, &request, posted).await;
    }
    let secret = session::secret(&request);
    let is_live = live::is_asked_for(&request);
    if is_live && posted.is_none() {
        return Ok(live::stream(api.clone(), secret, request.uri().clone()));
    }
    let Some(visit) = Visit::resume(api, &secret, request.uri()).await? else {
        return Ok(session::ask_to_sign_in(&request));
    };
    let answer = match &posted {
        Some(form) => post(&visit, form).await,
        None => get(&visit).await,
    };
    match answer.unwrap_or_else(|error| Page::problem(error).into()) {
        Answer::Page(page) => page.respond(Some(&visit)),
        Answer::Redirect(location) => Ok(redirect(&location)),
        Answer::Other(response) => Ok(response),
    }
}

async fn get(visit: &Visit) -> Result<Answer> {
    use pages::*;
    let page = match visit.segments()[..] {
        [] => home::show(visit).await,
        ["operations"] => operations::list(visit).await,
        ["operations", id] => operation::show(visit, id).await,
        ["resources"] => resources::list(visit).await,
        ["resources", id] => resource::show(visit, id).await,
        ["resources", id, "letter"] => link::letter(visit, id).await,
        ["resources", id, "routes"] => link::routes(visit, id).await,
        ["resources", id, "config"] => link::config(visit, id).await,
        ["search"] => search::show(visit).await,
        ["clusters", id, "impact"] => clusters::impact(visit, id).await,
        ["clusters"] => clusters::list(visit).await,
        ["clusters", id] => clusters::show(visit, id).await,
        ["clusters", id, "versions", version] => clusters::version(visit, id, version).await,
        ["workers"] => workers::show(visit).await,
        ["audit"] => audit::list(visit).await,
        ["billing"] => billing::show(visit).await,
        ["billing", "csv"] => return billing::csv(visit).await.map(Answer::Other),
        ["forms", name] => forms::open(visit, name).await,
        _ => Err(visit.no_such_page()),
    };
    page.map(Answer::Page)
}

async fn post(visit: &Visit, form: &Params) -> Result<Answer> {
    visit.require_own_form(form)?;
    match visit.segments()[..] {
        ["sign-out"] => session::sign_out(visit).await.map(Answer::Other),
        ["operations"] => pages::operations::steer_many(visit, form)
            .await
            .map(Answer::Page),
        ["operations", id] => pages::operation::steer(visit, id, form).await,
        ["clusters", id] => pages::clusters::switch(visit, id, form).await,
        ["forms", name] => forms::submit(visit, name, form).await,
        _ => Err(visit.no_such_page()),
    }
}

fn redirect(location: &str) -> Response {
    StatusCode::SEE_OTHER
        .with_header("Location", location)
        .into_response()
}

impl Page {
    fn new(template: &'static str, context: Value) -> Self {
        Self {
            template,
            context,
            status: StatusCode::OK,
        }
    }

    fn problem(error: Error) -> Self {
        let refusal = error.into_refusal();
        Self::new(
            "problem.html",
            json!({"message": refusal.message, "reason": refusal.reason}),
        )
        .refused(&refusal)
    }

    fn refused(self, refusal: &Refusal) -> Self {
        Self {
            status: crate::http::status_of(refusal),
            ..self
        }
    }

    fn respond(self, visit: Option<&Visit>) -> Result<Response> {
        let html = templates::render(&self, visit, false)?;
        Ok(poem::web::Html(html)
            .with_status(self.status)
            .into_response())
    }
}

impl From<Page> for Answer {
    fn from(page: Page) -> Self {
        Self::Page(page)
    }
}
