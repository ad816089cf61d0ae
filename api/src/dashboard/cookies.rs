//! Reads and sets the dashboard's cookies. No script can read them.

use std::time::Duration;

use poem::{
    IntoResponse, Request, Response,
    http::header,
    web::cookie::{Cookie, SameSite},
};

pub const SESSION: &str = "trunkline_session";
/// Ties a sign-in at the identity provider to the browser that began it.
pub const SIGN_IN: &str = "trunkline_sign_in";

/// Returns an empty string if there is no such cookie.
pub fn get(request: &Request, name: &str) -> String {
    // poem's cookie jar skips a whole header that has a non-ASCII byte. Another application on this
    // host could then sign the visitor out with a cookie of its own, so each one is parsed alone.
    let headers = request.headers().get_all(header::COOKIE);
    headers
        .iter()
        .flat_map(|header| header.as_bytes().split(|byte| *byte == b';'))
        .filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok())
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value_str().to_owned())
        .unwrap_or_default()
}

pub fn set(
    response: Response,
    name: &str,
    value: &str,
    lifetime: Duration,
    secure: bool,
) -> Response {
    let mut cookie = Cookie::new_with_str(name, value);
    cookie.set_path("/ui");
    cookie.set_max_age(lifetime);
    cookie.set_http_only(true);
    cookie.set_same_site(SameSite::Lax);
    cookie.set_secure(secure);
    response
        .with_header(header::SET_COOKIE, cookie.to_string())
        .into_response()
}

pub fn remove(response: Response, name: &str) -> Response {
    set(response, name, "", Duration::ZERO, false)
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
        assert_eq!(get(&request, SESSION), "abc");
    }
}
