//! Signs visitors in and out. The cookie holds a secret of its own, so the browser sends the token
//! itself only once.

use std::{sync::Arc, time::Duration};

use poem::{
    IntoResponse, Request, Response,
    http::header,
    web::cookie::{Cookie, SameSite},
};
use serde_json::json;
use trunkline_domain::{Reason, Refusal};
use trunkline_service::{Result, accounts::sign_in};

use super::{
    forms,
    page::{Page, redirect},
    params::{Params, query},
    visit::Visit,
};
use crate::http::Router;

const COOKIE: &str = "trunkline_session";

/// Returns the secret in the session's cookie, or an empty string if there is no such cookie.
pub fn secret(request: &Request) -> String {
    // poem's cookie jar skips a whole header that has a non-ASCII byte. Another application on this
    // host could then sign the visitor out with a cookie of its own, so each one is parsed alone.
    let headers = request.headers().get_all(header::COOKIE);
    headers
        .iter()
        .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok())
        .find(|cookie| cookie.name() == COOKIE)
        .map(|cookie| cookie.value_str().to_owned())
        .unwrap_or_default()
}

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
pub fn ask_to_sign_in(request: &Request, posted: Option<Params>) -> Result<Response> {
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
    Page::new("sign_in.html", context)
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
        let params = Params::parse(request.uri().query().unwrap_or_default().as_bytes());
        return Page::new("sign_in.html", json!({"next": params.get("next")})).respond(None);
    };

    let next = form.get("next");
    let draft = form.get("draft");
    let Some(secret) =
        sign_in::open_session(&router.service, form.get("token"), &secret(request)).await?
    else {
        let refusal = sign_in::unknown_token();
        return Page::new(
            "sign_in.html",
            json!({"next": next, "draft": draft, "error": refusal.message}),
        )
        .refused(&refusal)
        .respond(None);
    };

    let over_tls = request
        .header("Origin")
        .is_some_and(|origin| origin.starts_with("https:"));
    // Only a dashboard page may follow the sign-in. Any other `next` could lead the visitor to a
    // stranger's site.
    let is_own_page = super::serves(next.split('?').next().unwrap_or_default())
        && next.chars().all(|c| c.is_ascii_graphic());
    let response = if is_own_page && !draft.is_empty() {
        restore_draft(router, &secret, next, draft).await?
    } else {
        redirect(if is_own_page { next } else { "/ui" })
    };
    Ok(with_cookie(
        response,
        &secret,
        sign_in::SESSION_LIFETIME,
        over_tls,
    ))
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
    let response = redirect("/ui/sign-in");
    Ok(with_cookie(response, "", Duration::ZERO, false))
}

fn with_cookie(response: Response, secret: &str, lifetime: Duration, secure: bool) -> Response {
    let mut cookie = Cookie::new_with_str(COOKIE, secret);
    cookie.set_path("/ui");
    cookie.set_max_age(lifetime);
    cookie.set_http_only(true);
    cookie.set_same_site(SameSite::Lax);
    cookie.set_secure(secure);
    response
        .with_header(header::SET_COOKIE, cookie.to_string())
        .into_response()
}

#[cfg(test)]
mod tests {
    use poem::http::HeaderValue;

    use super::*;

    #[test]
    fn another_applications_cookie_does_not_hide_the_session() {
        let cookies = b"a=\xff; b=\xc3\xa9; c=%ff; junk; =; trunkline_session=abc; d=\"";
        let request = Request::builder()
            .header(header::COOKIE, HeaderValue::from_bytes(cookies).unwrap())
            .finish();
        assert_eq!(secret(&request), "abc");
    }
}
