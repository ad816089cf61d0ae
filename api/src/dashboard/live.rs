//! Keeps pages live. When a page's own address is requested as an event stream, the server sends
//! the page's content whenever it changes.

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

use super::{
    page::{Answer, Page},
    routes,
    visit::Visit,
};
use crate::http::Router;

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a page may go without an event. The script in `app.js` stops calling the page live
/// after three times as long.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);

/// One browser tab's stream of updates.
struct Watch {
    router: Arc<Router>,
    secret: String,
    uri: Uri,
    /// The update that was sent last.
    sent: Option<Update>,
    /// How long to wait before rendering the page again.
    pause: Duration,
}

#[derive(Clone, PartialEq)]
enum Update {
    Content(String),
    /// What the visitor sees is out of date, for this reason.
    Stale(String),
    SignedOut,
    /// The page was rendered again, and has not changed.
    Unchanged,
}

pub fn is_requested(request: &Request) -> bool {
    request.header("Accept") == Some("text/event-stream")
}

pub fn stream(router: Arc<Router>, secret: String, uri: Uri) -> Response {
    let watch = Watch {
        router,
        secret,
        uri,
        sent: None,
        pause: Duration::ZERO,
    };
    let events = futures::stream::unfold(watch, async |mut watch| {
        let stopping = watch.router.service.stopping().clone();
        let update = stopping.run_until_cancelled(watch.next()).await??;
        Some((update.event(), watch))
    });
    SSE::new(events).into_response()
}

impl Watch {
    /// Waits for an update that differs from the last one, or until a heartbeat is due. Returns
    /// `None` after the visitor has been told that the session has ended.
    async fn next(&mut self) -> Option<Update> {
        let heartbeat_at = Instant::now() + HEARTBEAT_INTERVAL;
        while self.sent != Some(Update::SignedOut) {
            tokio::time::sleep(self.pause).await;
            let started = Instant::now();
            let update = self
                .render_update()
                .await
                .unwrap_or_else(|error| Update::Stale(error.into_refusal().message));
            // However slow a page is to render, watching it takes at most a tenth of the time.
            self.pause = MIN_INTERVAL.max(started.elapsed() * 9);
            if self.sent.as_ref() != Some(&update) {
                return Some(self.sent.insert(update).clone());
            }
            if Instant::now() >= heartbeat_at {
                return Some(Update::Unchanged);
            }
        }
        None
    }

    /// Renders the page's content. The session is authenticated each time, so that a revoked token
    /// or a lost role also ends the view.
    async fn render_update(&self) -> Result<Update> {
        if !self.router.service.is_database_up() {
            return Err(Error::unavailable());
        }
        let Some(visit) = Visit::resume(&self.router, &self.secret, &self.uri).await? else {
            return Ok(Update::SignedOut);
        };
        let page = match routes::get(&visit).await {
            Ok(Answer::Page(page)) => page,
            Ok(_) => Page::problem(visit.no_such_page()),
            Err(error) => match error.into_refusal() {
                refusal
                    if matches!(
                        refusal.reason.code(),
                        Code::NotFound | Code::PermissionDenied
                    ) =>
                {
                    Page::problem(refusal.into())
                }
                refusal => return Err(refusal.into()),
            },
        };
        page.render_content(&visit).map(Update::Content)
    }
}

impl Update {
    /// The text is sent as JSON, so that no line break in a tenant's text can end the event.
    fn event(self) -> Event {
        let (name, text) = match self {
            Self::Content(html) => ("content", html),
            Self::Stale(reason) => ("stale", reason),
            Self::Unchanged => ("unchanged", String::new()),
            Self::SignedOut => ("signed-out", String::new()),
        };
        Event::message(serde_json::Value::from(text).to_string()).event_type(name)
    }
}
