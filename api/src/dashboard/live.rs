//! Live pages. A page's own address, asked for as an event stream, sends the page's content whenever that changes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use poem::{
    IntoResponse, Request, Response,
    http::Uri,
    web::sse::{Event, SSE},
};
use trunkline_domain::Code;
use trunkline_service::{Error, Result};

use super::{Answer, Page, templates, visit::Visit};
use crate::http::Router;

const PACE: Duration = Duration::from_secs(1);

struct Watch {
    api: Arc<Router>,
    secret: String,
    uri: Uri,
    sent: Option<Update>,
    pause: Duration,
}

#[derive(Clone, PartialEq)]
enum Update {
    Content(String),
    /// What the visitor sees is out of date, for this reason.
    Stale(String),
    SignedOut,
}

pub fn is_asked_for(request: &Request) -> bool {
    request.header("Accept") == Some("text/event-stream")
}

pub fn stream(api: Arc<Router>, secret: String, uri: Uri) -> Response {
    let watch = Watch {
        api,
        secret,
        uri,
        sent: None,
        pause: Duration::ZERO,
    };
    let events = futures::stream::unfold(watch, async |mut watch| {
        let stopping = watch.api.service.stopping().clone();
        let update = stopping.run_until_cancelled(watch.next()).await??;
        Some((update.event(), watch))
    });
    SSE::new(events)
        .keep_alive(Duration::from_secs(10))
        .into_response()
}

impl Watch {
    async fn next(&mut self) -> Option<Update> {
        while self.sent != Some(Update::SignedOut) {
            tokio::time::sleep(self.pause).await;
            let started = Instant::now();
            let update = self
                .look()
                .await
                .unwrap_or_else(|error| Update::Stale(error.into_refusal().message));
            // However heavy a page is, watching it takes at most a tenth of the time.
            self.pause = PACE.max(started.elapsed() * 9);
            if self.sent.as_ref() != Some(&update) {
                return Some(self.sent.insert(update).clone());
            }
        }
        None
    }

    /// Signs in afresh each time, so that a revoked token or a lost role ends the view too.
    async fn look(&self) -> Result<Update> {
        if !self.api.service.is_database_up() {
            return Err(Error::unavailable());
        }
        let Some(visit) = Visit::resume(&self.api, &self.secret, &self.uri).await? else {
            return Ok(Update::SignedOut);
        };
        let page = match super::get(&visit).await {
            Ok(Answer::Page(page)) => page,
            Ok(_) => Page::problem(visit.no_such_page()),
            Err(error) => match error.into_refusal() {
                gone if matches!(gone.reason.code(), Code::NotFound | Code::PermissionDenied) => {
                    Page::problem(gone.into())
                }
                passing => return Err(passing.into()),
            },
        };
        templates::render(&page, Some(&visit), true).map(Update::Content)
    }
}

impl Update {
    /// As JSON, so that no line break in a tenant's text can end the event.
    fn event(self) -> Event {
        let (name, text) = match self {
            Self::Content(html) => ("content", html),
            Self::Stale(why) => ("stale", why),
            Self::SignedOut => ("signed-out", String::new()),
        };
        Event::message(serde_json::Value::from(text).to_string()).event_type(name)
    }
}
