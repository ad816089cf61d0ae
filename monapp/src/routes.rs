//! What Prometheus scrapes. Monapp knows no tokens, so it asks the API what each may see.

use std::sync::Arc;

use metrics::gauge;
use poem::{
    Endpoint, EndpointExt, IntoResponse, Request, Response, Route,
    endpoint::make_sync,
    get,
    http::StatusCode,
    web::{Data, Json, Path},
};
use serde::de::IgnoredAny;
use trunkline_client::Error;
use trunkline_domain::{Reason, Refusal, id::FolderId};
use trunkline_runtime::recorder;
use trunkline_wire::operation::Status;

use crate::{HELP, Running, board::Link, series};

pub fn all(running: Arc<Running>) -> impl Endpoint {
    Route::new()
        .at("/metrics", get(operator))
        .at("/metrics/folders/:id", get(tenant))
        .at("/healthz", get(make_sync(|_| "ok\n")))
        .data(running)
}

/// Only the links that this monapp speaks for, so that a sum over all monapps counts each once.
#[poem::handler]
async fn operator(request: &Request, Data(running): Data<&Arc<Running>>) -> poem::Result<Response> {
    if !running.monapp.settings.public_metrics {
        require(running, request, "/monapp/v1/devices").await?;
    }
    let devices = recorder::render_once(&HELP, || {
        for (device, sweep) in running.board.sweeps() {
            let labels = [("device", device.to_string())];
            gauge!("trunkline_monapp_device_up", &labels).set(u8::from(sweep.is_some()));
            gauge!("trunkline_monapp_lease_held", &labels)
                .set(u8::from(sweep.is_some_and(|sweep| sweep.leased)));
        }
    });
    exposition(running, |_, leased| leased, recorder::render() + &devices).await
}

#[poem::handler]
async fn tenant(
    request: &Request,
    Path(id): Path<String>,
    Data(running): Data<&Arc<Running>>,
) -> poem::Result<Response> {
    // Parsed first, so that it cannot name another route of the API.
    let folder: FolderId = id
        .parse()
        .map_err(|_| refuse(&Refusal::not_found("folder", &id)))?;
    require(running, request, &format!("/admin/v1/folders/{folder}")).await?;
    exposition(
        running,
        |link, _| link.watched.folder_id == folder,
        String::new(),
    )
    .await
}

async fn exposition(
    running: &Running,
    wanted: impl Fn(&Link, bool) -> bool,
    more: String,
) -> poem::Result<Response> {
    let links = running
        .board
        .links()
        .into_iter()
        .filter(|(link, leased)| wanted(link, *leased));
    let links: Vec<_> = links.map(|(link, _)| link).collect();
    let text = tokio::task::spawn_blocking(move || series::text(&links) + &more).await;
    Ok(text
        .map_err(poem::error::InternalServerError)?
        .with_content_type(recorder::CONTENT_TYPE)
        .into_response())
}

/// Passes if the request's own token may read this route of the API.
async fn require(running: &Running, request: &Request, route: &str) -> poem::Result<()> {
    let header = request
        .header("Authorization")
        .and_then(|header| header.split_once(' '));
    let Some((_, token)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        return Err(refuse(&Refusal::new(
            Reason::Unauthenticated,
            "Send a token in the header `Authorization: Bearer TOKEN`.",
        )));
    };
    match running
        .monapp
        .api
        .with_token(token)
        .get::<IgnoredAny>(route)
        .await
    {
        Ok(_) => Ok(()),
        Err(Error::Refused(status)) => Err(answer(status)),
        Err(_) => Err(refuse(&Refusal::new(
            Reason::Unavailable,
            "The API, which checks tokens, is unavailable. Try again shortly.",
        ))),
    }
}

fn refuse(refusal: &Refusal) -> poem::Error {
    answer(Status::from(refusal))
}

fn answer(status: Status) -> poem::Error {
    let code = status
        .reason()
        .and_then(|reason| StatusCode::from_u16(reason.code().http_status()).ok());
    poem::Error::from_response(
        Json(status)
            .with_status(code.unwrap_or(StatusCode::BAD_GATEWAY))
            .into_response(),
    )
}
