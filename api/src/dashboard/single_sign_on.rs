//! Sends a visitor to the identity provider, and opens a session when the visitor comes back.

use poem::{Request, Response, http::Uri};
use trunkline_domain::{Reason, Refusal, quoted};
use trunkline_service::{Result, accounts::sign_in};

use super::{
    cookies::{self, SESSION, SIGN_IN},
    page::redirect,
    params::Params,
    session,
};
use crate::http::Router;

pub const START: &str = "/ui/sign-in/provider";
pub const CALLBACK: &str = "/ui/sign-in/callback";

pub async fn start(router: &Router, request: &Request) -> Result<Response> {
    let params = Params::of_query(request.uri());
    let origin = own_origin(request);
    let callback = format!("{origin}{CALLBACK}");
    let next = session::own_page(params.get("next")).unwrap_or("/ui");
    let (address, carried) =
        sign_in::begin_single_sign_on(&router.service, &callback, next).await?;
    Ok(cookies::set(
        redirect(&address),
        SIGN_IN,
        &carried,
        sign_in::SIGN_IN_TIMEOUT,
        origin.starts_with("https:"),
    ))
}

pub async fn finish(router: &Router, request: &Request) -> Result<Response> {
    let params = Params::of_query(request.uri());
    if let Some(error) = params.term("error") {
        let message = format!(
            "The identity provider has not signed you in. It says {}.",
            quoted(error)
        );
        return Err(Refusal::new(Reason::Unauthenticated, message).into());
    }
    let carried = cookies::get(request, SIGN_IN);
    let answer = [params.get("state"), params.get("code")];
    let earlier = cookies::get(request, SESSION);
    let (secret, next) =
        sign_in::finish_single_sign_on(&router.service, &carried, answer, &earlier).await?;
    let over_tls = own_origin(request).starts_with("https:");
    let response = cookies::remove(redirect(&next), SIGN_IN);
    Ok(cookies::set(
        response,
        SESSION,
        &secret,
        sign_in::SESSION_LIFETIME,
        over_tls,
    ))
}

/// Returns the origin under which the browser knows the dashboard. A proxy may have ended the TLS, so
/// only loopback counts as plain HTTP. A forged `Host` gains nothing, because the provider leads back
/// only to the addresses that it has on record.
fn own_origin(request: &Request) -> String {
    let authority = request.uri().authority().map(|it| it.as_str());
    let authority = request.header("Host").or(authority).unwrap_or_default();
    let uri: Uri = authority.parse().unwrap_or_default();
    let is_loopback = matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"));
    let is_plain = is_loopback && request.scheme().as_str() == "http";
    format!("{}://{authority}", if is_plain { "http" } else { "https" })
}
