//! An HTTP server that plays someone else's endpoint, and records what is posted to it.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU16, AtomicU64, Ordering::Relaxed},
};

use poem::{
    IntoResponse, Request,
    http::{HeaderMap, StatusCode},
};
use serde_json::Value;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use trunkline_runtime::Listener;
use trunkline_tls::Identity;

pub struct Receiver {
    pub url: String,
    state: Arc<State>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone)]
pub struct Post {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The status that the receiver answered with. A sender that died first never saw it.
    pub status: u16,
}

#[derive(Default)]
struct State {
    posts: Mutex<Vec<Post>>,
    status: AtomicU16,
    delay_ms: AtomicU64,
    refused: Mutex<Option<String>>,
}

impl Receiver {
    pub async fn start(status: u16) -> Self {
        Self::start_with(status, None).await
    }

    pub async fn start_with(status: u16, tls: Option<Identity>) -> Self {
        let state = Arc::new(State {
            status: status.into(),
            ..State::default()
        });
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), tls)
            .await
            .unwrap();
        let shared = state.clone();
        let endpoint = poem::endpoint::make(move |mut request: Request| {
            let state = shared.clone();
            async move {
                let body = request.take_body().into_vec().await?;
                let refused = state
                    .refused
                    .lock()
                    .unwrap()
                    .as_ref()
                    .is_some_and(|text| String::from_utf8_lossy(&body).contains(text));
                let status = if refused {
                    422
                } else {
                    state.status.load(Relaxed)
                };
                state.posts.lock().unwrap().push(Post {
                    headers: request.headers().clone(),
                    body,
                    status,
                });
                tokio::time::sleep(std::time::Duration::from_millis(
                    state.delay_ms.load(Relaxed),
                ))
                .await;
                // A sender that follows a redirect then posts a second time.
                let status = StatusCode::from_u16(status).unwrap();
                poem::Result::<_>::Ok(status.with_header("Location", "/moved"))
            }
        });
        let url = listener.url.clone();
        Self {
            url,
            state,
            _task: AbortOnDropHandle::new(tokio::spawn(
                listener.serve(endpoint, CancellationToken::new()),
            )),
        }
    }

    pub fn answer_with(&self, status: u16) {
        self.state.status.store(status, Relaxed);
    }

    pub fn refuse_containing(&self, text: Option<&str>) {
        *self.state.refused.lock().unwrap() = text.map(str::to_owned);
    }

    /// Makes the receiver answer this much later. It still records each post at once.
    pub fn delay_by(&self, milliseconds: u64) {
        self.state.delay_ms.store(milliseconds, Relaxed);
    }

    pub fn posts(&self) -> Vec<Post> {
        self.state.posts.lock().unwrap().clone()
    }

    /// Waits until the receiver has accepted an event of this type, and returns the first such event.
    pub async fn event(&self, event_type: &str) -> Value {
        let accepted = async || {
            let posts = self.posts().into_iter().filter(|post| post.status < 300);
            let mut events = posts.map(|post| serde_json::from_slice::<Value>(&post.body).unwrap());
            events.find(|event| event["type"] == event_type)
        };
        crate::until(&format!("{event_type} is delivered"), accepted).await
    }

    /// Returns the usage records in the posts that the receiver accepted, including repeats.
    pub fn usage_records(&self) -> Vec<trunkline_domain::billing::UsageRecord> {
        let records = |post: Post| {
            serde_json::from_slice::<trunkline_wire::billing::UsageRecordList>(&post.body)
                .unwrap()
                .records
        };
        self.posts()
            .into_iter()
            .filter(|post| post.status < 300)
            .flat_map(records)
            .collect()
    }
}
