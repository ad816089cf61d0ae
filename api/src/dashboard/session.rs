//! Signs visitors in and out. The cookie holds a secret of its own, so the browser sends the token
//! itself only once.

use std::sync::Arc;

use poem::{Request, Response};
use serde_json::{Value, json};
use trunkline_domain::{Reason, Refusal};
use trunkline_service::{Result, accounts::sign_in};

use super::{
    cookies::{self, SESSION},
    forms,
    page::{Page, redirect},
    params::{Params, query},
    visit::Visit,
};
use crate::http::Router;

/// Refuses a form that another site has posted. The sign-in form has no session to tie a CSRF token
/// to, so this check is its only protection.
pub fn require_own_origin(request: &Request) -> Result<()> {
    let is_same_origin = match (request.header("Sec-Fetch-Site"), request.header("Origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, host)| Some(host) == request.header("Host")),
        (None, None) => true,
    };
    if !is_same_origin {
        let message =
            "This form was sent from another site. Open the dashboard, and send it from there.";
        return Err(Refusal::new(Reason::PermissionDenied, message).into());
    }
    Ok(())
}

/// Leads to the sign-in page, which later leads back to the page that was requested. The fields of
/// a posted form travel along in that page, so that nothing typed is lost.
pub fn ask_to_sign_in(
    router: &Router,
    request: &Request,
    posted: Option<Params>,
) -> Result<Response> {
    let uri = request.uri();
    let next = match uri.path_and_query() {
        Some(target) if uri.path() != "/ui/sign-out" => target.as_str(),
        _ => "/ui",
    };
    let Some(fields) = posted else {
        return Ok(redirect(&format!(
            "/ui/sign-in?{}",
            query(&[("next", next)])
        )));
    };
    let draft = uri
        .path()
        .starts_with("/ui/forms/")
        .then(|| fields.encode());
    let refusal = Refusal::new(
        Reason::Unauthenticated,
        "Your session has ended, so nothing was changed. Sign in again to go on.",
    );
    let context = json!({"next": next, "draft": draft, "ended": refusal.message});
    sign_in_page(router, context)
        .refused(&refusal)
        .respond(None)
}

/// Shows the sign-in form, or opens a session for the token that was posted.
pub async fn sign_in(
    router: &Arc<Router>,
    request: &Request,
    posted: Option<Params>,
) -> Result<Response> {
    let Some(form) = posted else {
        let params = Params::of_query(request.uri());
        return sign_in_page(router, json!({"next": params.get("next")})).respond(None);
    };

    let next = form.get("next");
    let draft = form.get("draft");
    let Some(secret) = sign_in::open_session(
        &router.service,
        form.get("token"),
        &cookies::get(request, SESSION),
    )
    .await?
    else {
        let refusal = sign_in::unknown_token();
        return sign_in_page(
            router,
            json!({"next": next, "draft": draft, "error": refusal.message}),
        )
        .refused(&refusal)
        .respond(None);
    };

    let over_tls = request
        .header("Origin")
        .is_some_and(|origin| origin.starts_with("https:"));
    let response = match own_page(next) {
        Some(next) if !draft.is_empty() => restore_draft(router, &secret, next, draft).await?,
        next => redirect(next.unwrap_or("/ui")),
    };
    Ok(cookies::set(
        response,
        SESSION,
        &secret,
        sign_in::SESSION_LIFETIME,
        over_tls,
    ))
}

/// Only a dashboard page may follow the sign-in. Any other address could lead the visitor to a
/// stranger's site.
pub fn own_page(address: &str) -> Option<&str> {
    let path = address.split('?').next()?;
    (super::serves(path) && address.chars().all(|c| c.is_ascii_graphic())).then_some(address)
}

fn sign_in_page(router: &Router, mut context: Value) -> Page {
    context["has_provider"] = sign_in::offers_single_sign_on(&router.service).into();
    Page::new("sign_in.html", context)
}

/// Shows the form at `address` with what it held when the session ended. It is not sent, because
/// someone else may have signed in.
async fn restore_draft(
    router: &Arc<Router>,
    secret: &str,
    address: &str,
    draft: &str,
) -> Result<Response> {
    let uri = address.parse().unwrap_or_default();
    let Some(visit) = Visit::resume(router, secret, &uri).await? else {
        return Ok(redirect("/ui"));
    };
    let page = match visit.segments()[..] {
        ["forms", name] => forms::restore(&visit, name, Params::parse(draft.as_bytes())).await,
        _ => Err(visit.no_such_page()),
    };
    page.unwrap_or_else(Page::problem).respond(Some(&visit))
}

pub async fn sign_out(visit: &Visit) -> Result<Response> {
    sign_in::close_session(visit, &visit.secret).await?;
    Ok(cookies::remove(redirect("/ui/sign-in"), SESSION))
}
