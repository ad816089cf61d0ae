//! Builds one call to the API and sends it, to each address in turn until one answers.

use std::{sync::atomic::Ordering, time::Duration};

use reqwest::Method;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, sleep};
use trunkline_domain::{Reason, id::random_text};

use crate::{Client, Error, Result, error::root_cause};

/// The API sends this `Retry-After` with every refusal for a rate limit, or for the quota of
/// unfinished operations.
const RETRY_AFTER: Duration = Duration::from_secs(1);
/// The pause grows by this much each time that all the addresses have failed.
const BACKOFF_STEP: Duration = Duration::from_millis(50);
const MAX_BACKOFF_STEPS: usize = 10;

/// One call, which may be sent several times.
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    headers: Vec<(&'static str, String)>,
    /// An error in serializing the body is kept here until the request is sent.
    body: Result<Vec<u8>>,
    idempotency_key: String,
    /// How long the server may hold the reply back on purpose.
    long_poll_timeout: Duration,
}

impl<'a> Request<'a> {
    pub(crate) fn new(client: &'a Client, method: Method, path: String) -> Self {
        Self {
            client,
            method,
            path,
            query: Vec::new(),
            headers: Vec::new(),
            body: Ok(Vec::new()),
            idempotency_key: random_text(26),
            long_poll_timeout: Duration::ZERO,
        }
    }

    pub fn query(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        Self {
            body: serde_json::to_vec(body).map_err(|error| Error::Invalid(error.to_string())),
            ..self
        }
    }

    /// Sets a body that is sent as it is.
    pub fn bytes(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: Ok(body.into()),
            ..self
        }
    }

    /// Replaces the random idempotency key.
    pub fn idempotency_key(self, key: &str) -> Self {
        Self {
            idempotency_key: key.to_owned(),
            ..self
        }
    }

    /// Lets the server hold the reply back for up to `timeout`, and waits that much longer for it.
    pub fn long_poll(self, timeout: Duration) -> Self {
        Self {
            long_poll_timeout: timeout,
            ..self.query("timeout", format!("{}ms", timeout.as_millis()))
        }
    }

    /// Sends the request, and parses the reply as JSON.
    pub async fn send<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.send_for_bytes().await?)
            .map_err(|error| Error::Invalid(describe_bad_json("the API's reply", &error)))
    }

    /// Sends the request, and returns the reply's body unparsed.
    ///
    /// After a retryable error the request goes to the next address. It is given up once every
    /// address has been tried and the client's retry timeout has passed.
    pub async fn send_for_bytes(mut self) -> Result<Vec<u8>> {
        let client = self.client;
        let body = std::mem::replace(&mut self.body, Ok(Vec::new()))?;
        let deadline = Instant::now() + client.retry_timeout;
        let address_count = client.addresses.len();
        let mut failures = 0;
        loop {
            let index = client.current_address.load(Ordering::Relaxed);
            let error = match self.send_to(&client.addresses[index], body.clone()).await {
                Err(error) if error.is_retryable() => error,
                answer => return answer,
            };
            // The exchange fails if a concurrent request has moved on to another address already.
            let _ = client.current_address.compare_exchange(
                index,
                (index + 1) % address_count,
                Ordering::Relaxed,
                Ordering::Relaxed,
            );
            failures += 1;
            if failures >= address_count && Instant::now() >= deadline {
                return Err(error);
            }
            if error.reason() == Some(Reason::RateLimited) {
                sleep(RETRY_AFTER).await;
            } else if failures % address_count == 0 {
                let steps = (failures / address_count).min(MAX_BACKOFF_STEPS);
                sleep(BACKOFF_STEP * steps as u32).await;
            }
        }
    }

    async fn send_to(&self, address: &str, body: Vec<u8>) -> Result<Vec<u8>> {
        let client = self.client;
        let mut request = client
            .http
            .request(self.method.clone(), format!("{address}{}", self.path))
            .bearer_auth(&client.token)
            .query(&self.query)
            .timeout(client.attempt_timeout + self.long_poll_timeout);
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        if self.method != Method::GET {
            request = request
                .header("Idempotency-Key", &self.idempotency_key)
                .header("Content-Type", "application/json")
                .body(body);
        }
        let failed = |error| transport_error(address, &error);
        let reply = request.send().await.map_err(failed)?;
        let status = reply.status();
        let bytes = reply.bytes().await.map_err(failed)?;
        if status.is_success() {
            return Ok(bytes.into());
        }
        let subject = format!("the {status} from {address}");
        Err(match serde_json::from_slice(&bytes) {
            Ok(refusal) => Error::Refused(refusal),
            Err(error) if status.is_server_error() => {
                Error::Unavailable(describe_bad_json(&subject, &error))
            }
            Err(error) => Error::Invalid(describe_bad_json(&subject, &error)),
        })
    }
}

/// Converts an error of the HTTP client, and adds advice for the two usual mistakes with TLS.
fn transport_error(address: &str, error: &reqwest::Error) -> Error {
    let mut cause = format!("{address}: {}", root_cause(error));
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
}

/// Gives only the error's position, because serde's own message could quote a key from the reply.
fn describe_bad_json(subject: &str, error: &serde_json::Error) -> String {
    format!(
        "{subject} has JSON that is unreadable at column {}",
        error.column()
    )
}
