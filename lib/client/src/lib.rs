//! A typed client for Trunkline's API. The client knows several addresses, and moves on to the next
//! when one fails.

mod agent;
mod error;
mod migration;
mod monapp;
mod operations;
mod request;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use error::root_cause;
pub use error::{Error, Result};
pub use request::Request;
pub use reqwest::Method;
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use trunkline_domain::Reason;
use trunkline_tls::{Trust, parse_http_url};
use trunkline_wire::query::List;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    addresses: Arc<[String]>,
    /// The index of the address to try first. All clones of a client share it.
    current_address: Arc<AtomicUsize>,
    token: Arc<str>,
    /// How long one address may take to answer.
    attempt_timeout: Duration,
    /// For how long a request is retried.
    retry_timeout: Duration,
}

impl Client {
    /// Creates a client that trusts the system's certificate authorities.
    pub fn new(addresses: impl IntoIterator<Item = impl AsRef<str>>, token: &str) -> Result<Self> {
        Self::with_trust(&Trust::default(), addresses, token)
    }

    /// Fails if an address is malformed, or would expose the token against the rules of `trust`.
    pub fn with_trust(
        trust: &Trust,
        addresses: impl IntoIterator<Item = impl AsRef<str>>,
        token: &str,
    ) -> Result<Self> {
        let parse = |address: &str| {
            let advice = "Write one like https://trunkline.example:8080 or http://127.0.0.1:8080.";
            parse_http_url(address).ok_or_else(|| {
                Error::Invalid(format!("{address:?} is not an API address. {advice}"))
            })
        };
        let urls: Vec<_> = addresses
            .into_iter()
            .map(|address| parse(address.as_ref().trim()))
            .collect::<Result<_>>()?;
        if urls.is_empty() {
            return Err(Error::Invalid("Give at least one API address.".to_owned()));
        }
        for url in &urls {
            trust
                .require_safe_transport(url, true)
                .map_err(|error| Error::Invalid(format!("--api: {error}")))?;
        }
        let http = trust
            .http_client_builder(&urls)
            .connect_timeout(Duration::from_secs(2))
            .build()
            .map_err(|error| Error::Invalid(format!("{}. Set --ca-file.", root_cause(&error))))?;
        let addresses = urls
            .iter()
            .map(|url| url.as_str().trim_end_matches('/').to_owned())
            .collect();
        Ok(Self {
            http,
            addresses,
            current_address: Arc::default(),
            token: token.trim().into(),
            attempt_timeout: Duration::from_secs(20),
            retry_timeout: Duration::from_secs(60),
        })
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    /// Returns a client that gives each address `attempt_timeout` to answer, and goes round the
    /// addresses until `retry_timeout` has passed. Even with zero, every address gets one attempt.
    pub fn with_timeouts(&self, attempt_timeout: Duration, retry_timeout: Duration) -> Self {
        Self {
            attempt_timeout,
            retry_timeout,
            ..self.clone()
        }
    }

    /// Returns a client that sends a request only once, to the address that answered last. It is
    /// for the changes that take no idempotency key.
    pub fn without_repeats(&self) -> Self {
        let address = &self.addresses[self.current_address.load(Ordering::Relaxed)];
        Self {
            addresses: [address.clone()].into(),
            current_address: Arc::default(),
            retry_timeout: Duration::ZERO,
            ..self.clone()
        }
    }

    /// Starts to build a request. Every mutation carries an idempotency key, so it is safe to send
    /// one again after its reply was lost.
    pub fn request(&self, method: Method, path: impl Into<String>) -> Request<'_> {
        Request::new(self, method, path.into())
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

    /// Fails only if the API refuses the token on this route. Any other error is ignored, since an
    /// API that is down may come back.
    pub async fn check_token(&self, path: &str) -> Result<()> {
        let client = self.with_timeouts(Duration::from_secs(2), Duration::ZERO);
        let Err(error) = client.get::<IgnoredAny>(path).await else {
            return Ok(());
        };
        match error.reason() {
            Some(Reason::Unauthenticated | Reason::PermissionDenied) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns the items of every page of a list.
    pub async fn list<L: List>(&self, path: &str) -> Result<Vec<L::Item>> {
        let mut all_items = Vec::new();
        let mut page_token = String::new();
        loop {
            let page: L = self
                .request(Method::GET, path)
                .query("pageSize", 1000)
                .query("pageToken", page_token)
                .send()
                .await?;
            let (items, next_page_token) = page.into_parts();
            all_items.extend(items);
            if next_page_token.is_empty() {
                return Ok(all_items);
            }
            page_token = next_page_token;
        }
    }
}
