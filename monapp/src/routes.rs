//! The HTTP routes that Prometheus scrapes. Monapp cannot check a token itself, so it asks the API
//! what each caller's token may see.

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

use crate::{METRIC_HELP, Shared, cache::Link, series};

pub fn all(shared: Arc<Shared>) -> impl Endpoint {
    Route::new()
        .at("/metrics", get(operator_metrics))
        .at("/metrics/folders/:id", get(folder_metrics))
        .at("/healthz", get(make_sync(|_| "ok\n")))
        .data(shared)
}

/// Serves monapp's own metrics, and the links on the devices whose lease this monapp holds. A sum
/// over all monapps therefore counts each link once.
#[poem::handler]
async fn operator_metrics(
    request: &Request,
    Data(shared): Data<&Arc<Shared>>,
) -> poem::Result<Response> {
    if !shared.monapp.settings.public_metrics {
        require_access(shared, request, "/monapp/v1/devices").await?;
    }
    let device_metrics = recorder::render_once(&METRIC_HELP, || {
        for (device, snapshot) in shared.cache.snapshots() {
            let labels = [("device", device.to_string())];
            gauge!("trunkline_monapp_device_up", &labels).set(u8::from(snapshot.is_some()));
            gauge!("trunkline_monapp_lease_held", &labels).set(u8::from(
                snapshot.is_some_and(|snapshot| snapshot.holds_lease),
            ));
        }
    });
    let own_metrics = recorder::render() + &device_metrics;
    render_links(shared, |_, holds_lease| holds_lease, own_metrics).await
}

/// Serves all of a folder's links, whichever monapp holds their devices' leases.
#[poem::handler]
async fn folder_metrics(
    request: &Request,
    Path(id): Path<String>,
    Data(shared): Data<&Arc<Shared>>,
) -> poem::Result<Response> {
    // The id is parsed before it goes into a path, so that it cannot name another route of the API.
    let folder: FolderId = id
        .parse()
        .map_err(|_| refuse(&Refusal::not_found("folder", &id)))?;
    require_access(shared, request, &format!("/admin/v1/folders/{folder}")).await?;
    let is_in_folder = |link: &Link, _| link.watched.folder_id == folder;
    render_links(shared, is_in_folder, String::new()).await
}

/// Replies with the series of the links that `include` selects, followed by `extra_text`. `include`
/// is also told whether this monapp holds the lease of the link's device.
async fn render_links(
    shared: &Shared,
    include: impl Fn(&Link, bool) -> bool,
    extra_text: String,
) -> poem::Result<Response> {
    let links: Vec<_> = shared
        .cache
        .links()
        .into_iter()
        .filter(|(link, holds_lease)| include(link, *holds_lease))
        .map(|(link, _)| link)
        .collect();
    let text = tokio::task::spawn_blocking(move || series::render(&links) + &extra_text)
        .await
        .map_err(poem::error::InternalServerError)?;
    Ok(text
        .with_content_type(recorder::CONTENT_TYPE)
        .into_response())
}

/// Fails unless the request's own token may read the given route of the API.
async fn require_access(shared: &Shared, request: &Request, route: &str) -> poem::Result<()> {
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
    let api = shared.monapp.api.with_token(token);
    match api.get::<IgnoredAny>(route).await {
        Ok(_) => Ok(()),
        Err(Error::Refused(status)) => Err(error_reply(status)),
        Err(_) => Err(refuse(&Refusal::new(
            Reason::Unavailable,
            "The API, which checks tokens, is unavailable. Try again shortly.",
        ))),
    }
}

fn refuse(refusal: &Refusal) -> poem::Error {
    error_reply(Status::from(refusal))
}

fn error_reply(status: Status) -> poem::Error {
    let code = status
        .reason()
        .and_then(|reason| StatusCode::from_u16(reason.code().http_status()).ok())
        .unwrap_or(StatusCode::BAD_GATEWAY);
    poem::Error::from_response(Json(status).with_status(code).into_response())
}
