//! A typed client for Trunkline's API. It knows several addresses, and moves to the next when one fails.

mod agent;
mod migration;
mod monapp;
mod operations;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

pub use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep};
use trunkline_domain::{Reason, id::random_text};
use trunkline_tls::{Trust, web_url};
use trunkline_wire::{operation::Status, query::List};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The API refused the request, or the operation failed.
    #[error("{}", .0.message)]
    Refused(Status),
    /// No address answered in time. A mutation may or may not have been accepted.
    #[error("the API is unavailable: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Invalid(String),
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    addresses: Arc<[String]>,
    /// The address that last answered.
    current: Arc<AtomicUsize>,
    token: Arc<str>,
    timeout: Duration,
    patience: Duration,
}

/// One call, which may be sent several times.
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Result<Vec<u8>>,
    idempotency_key: String,
    /// How long the server may hold the reply back on purpose.
    held: Duration,
}

impl Client {
    pub fn new(addresses: impl IntoIterator<Item = impl AsRef<str>>, token: &str) -> Result<Self> {
        Self::trusting(&Trust::default(), addresses, token)
    }

    pub fn trusting(
        trust: &Trust,
        addresses: impl IntoIterator<Item = impl AsRef<str>>,
        token: &str,
    ) -> Result<Self> {
        let check = |address: &str| {
            let advice = "Write one like https://trunkline.example:8080 or http://127.0.0.1:8080.";
            web_url(address).ok_or_else(|| {
                Error::Invalid(format!("{address:?} is not an API address. {advice}"))
            })
        };
        let urls: Vec<_> = addresses
            .into_iter()
            .map(|address| check(address.as_ref().trim()))
            .collect::<Result<_>>()?;
        if urls.is_empty() {
            return Err(Error::Invalid("Give at least one API address.".to_owned()));
        }
        for url in &urls {
            trust
                .require_safe_way(url, true)
                .map_err(|error| Error::Invalid(format!("--api: {error}")))?;
        }
        let http = trust
            .http(&urls)
            .connect_timeout(Duration::from_secs(2))
            .build();
        let http = http
            .map_err(|error| Error::Invalid(format!("{}. Set --ca-file.", root_cause(&error))))?;
        let addresses = urls
            .iter()
            .map(|url| url.as_str().trim_end_matches('/').to_owned())
            .collect();
        let timeout = Duration::from_secs(20);
        let patience = Duration::from_secs(60);
        Ok(Self {
            http,
            addresses,
            current: Arc::default(),
            token: token.trim().into(),
            timeout,
            patience,
        })
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    /// Gives one address `timeout` to answer, and goes round the addresses until `patience` has passed.
    pub fn with_timeouts(&self, timeout: Duration, patience: Duration) -> Self {
        Self {
            timeout,
            patience,
            ..self.clone()
        }
    }

    /// Every mutation carries an idempotency key, so sending it again after a lost reply is safe.
    pub fn request(&self, method: Method, path: impl Into<String>) -> Request<'_> {
        let path = path.into();
        let idempotency_key = random_text(26);
        Request {
            client: self,
            method,
            path,
            query: Vec::new(),
            body: Ok(Vec::new()),
            idempotency_key,
            held: Duration::ZERO,
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request(Method::GET, path).send().await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.request(Method::POST, path).json(body).send().await
    }

    pub async fn patch<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.request(Method::PATCH, path).json(body).send().await
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.request(Method::DELETE, path).send().await
    }

    /// Fails if the API refuses the token on this route. An API that is down may come back, so that passes.
    pub async fn vet_token(&self, path: &str) -> Result<()> {
        match self
            .with_timeouts(Duration::from_secs(2), Duration::ZERO)
            .get::<serde::de::IgnoredAny>(path)
            .await
        {
            Err(error)
                if matches!(
                    error.reason(),
                    Some(Reason::Unauthenticated | Reason::PermissionDenied)
                ) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Every page of a list.
    pub async fn list<L: List>(&self, path: &str) -> Result<Vec<L::Item>> {
        let mut all = Vec::new();
        let mut token = String::new();
        loop {
            let page: L = self
                .request(Method::GET, path)
                .query("pageSize", 1000)
                .query("pageToken", token)
                .send()
                .await?;
            let (items, next) = page.into_parts();
            all.extend(items);
            if next.is_empty() {
                return Ok(all);
            }
            token = next;
        }
    }
}

impl Request<'_> {
    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self {
            body: serde_json::to_vec(body).map_err(|error| Error::Invalid(error.to_string())),
            ..self
        }
    }

    pub fn bytes(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: Ok(body.into()),
            ..self
        }
    }

    pub fn idempotency_key(self, key: &str) -> Self {
        Self {
            idempotency_key: key.to_owned(),
            ..self
        }
    }

    /// For a long poll.
    pub fn held_for(self, held: Duration) -> Self {
        Self {
            held,
            ..self.query("timeout", format!("{}ms", held.as_millis()))
        }
    }

    pub async fn send<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.bytes_back().await?)
            .map_err(|error| Error::Invalid(unreadable("the API's reply", &error)))
    }

    /// For a reply that is not JSON.
    pub async fn bytes_back(mut self) -> Result<Vec<u8>> {
        let client = self.client;
        let body = std::mem::replace(&mut self.body, Ok(Vec::new()))?;
        let deadline = Instant::now() + client.patience;
        let count = client.addresses.len();
        let mut failures = 0;
        loop {
            let index = client.current.load(Ordering::Relaxed);
            let error = match self.send_to(&client.addresses[index], body.clone()).await {
                Err(error) if error.is_retryable() => error,
                answer => return answer,
            };
            let _ = client.current.compare_exchange(
                index,
                (index + 1) % count,
                Ordering::Relaxed,
                Ordering::Relaxed,
            );
            failures += 1;
            if failures >= count && Instant::now() >= deadline {
                return Err(error);
            }
            if error.reason() == Some(Reason::RateLimited) {
                sleep(RETRY_AFTER).await;
            } else if failures % count == 0 {
                sleep(Duration::from_millis(50) * (failures / count).min(10) as u32).await;
            }
        }
    }

    async fn send_to(&self, address: &str, body: Vec<u8>) -> Result<Vec<u8>> {
        let client = self.client;
        let mut request = client
            .http
            .request(self.method.clone(), format!("{address}{}", self.path));
        request = request
            .bearer_auth(&client.token)
            .query(&self.query)
            .timeout(client.timeout + self.held);
        if self.method != Method::GET {
            request = request
                .header("Idempotency-Key", &self.idempotency_key)
                .header("Content-Type", "application/json")
                .body(body);
        }
        let failed = |error: reqwest::Error| {
            let mut cause = format!("{address}: {}", root_cause(&error));
            if cause.contains("UnknownIssuer") {
                cause.push_str("; name its authority with --ca-file");
            } else if cause.contains("invalid HTTP version") {
                cause.push_str("; if it has TLS, use https://");
            }
            if error.is_builder() {
                Error::Invalid(cause)
            } else {
                Error::Unavailable(cause)
            }
        };
        let reply = request.send().await.map_err(failed)?;
        let status = reply.status();
        let bytes = reply.bytes().await.map_err(failed)?;
        if status.is_success() {
            return Ok(bytes.into());
        }
        let what = format!("the {status} from {address}");
        Err(match serde_json::from_slice(&bytes) {
            Ok(refusal) => Error::Refused(refusal),
            Err(error) if status.is_server_error() => Error::Unavailable(unreadable(&what, &error)),
            Err(error) => Error::Invalid(unreadable(&what, &error)),
        })
    }
}

/// What the API's `Retry-After` says with each refusal for a rate or a quota of unfinished operations.
const RETRY_AFTER: Duration = Duration::from_secs(1);

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Only the position: a reply may hold a key.
fn unreadable(what: &str, error: &serde_json::Error) -> String {
    format!(
        "{what} has JSON that is unreadable at column {}",
        error.column()
    )
}

impl Error {
    pub fn reason(&self) -> Option<Reason> {
        if let Self::Refused(status) = self {
            status.reason()
        } else {
            None
        }
    }

    /// Whether the same request may do better at another address, or a little later.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::Unavailable(_))
            || matches!(
                self.reason(),
                Some(Reason::Unavailable | Reason::RateLimited | Reason::ConcurrentChange)
            )
    }
}
