//! Turns the hours that have passed into usage records, and sends those to the billing system.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Client, StatusCode, Url, header::HeaderValue};
use trunkline_domain::billing::UsageRecord;
use trunkline_entities::{
    Error, Result, Store,
    billing::{records, spans},
};
use trunkline_tls::{Trust, parse_http_url};

use super::Settings;
use crate::engine::Engine;

const BATCH_SIZE: i64 = 500;
/// The statuses with which an endpoint may be refusing one record rather than the whole request.
const BAD_RECORD_STATUSES: [u16; 4] = [400, 409, 413, 422];
/// How often one batch may be halved. Without a limit, an endpoint that refuses everything would
/// get a request for each record.
const MAX_SPLITS: usize = 30;
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long claimed records stay with one server. If it dies while sending, another server takes
/// them after this time.
const CLAIM_DURATION: Duration = Duration::from_secs(12);

/// The endpoint to which usage records are posted. It may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    token: Option<String>,
    http: Client,
}

/// Creates the usage records of all hours that have none yet.
pub async fn meter(store: &Store) -> Result<()> {
    while spans::meter(store.db()).await? > 0 {}
    Ok(())
}

/// Sends usage records until none is due or a post fails. Failed records are postponed, so that
/// they do not hold up the others.
pub async fn send(engine: &Engine, settings: &Settings) -> Result<()> {
    let db = engine.store.db();
    let Some(endpoint) = &settings.billing else {
        return Ok(());
    };
    loop {
        let batch = records::claim(db, BATCH_SIZE, CLAIM_DURATION).await?;
        if batch.is_empty() {
            return Ok(());
        }
        let mut parts = vec![&batch[..]];
        let mut splits = 0;
        let mut failure = None;
        while let Some(part) = parts.pop() {
            let response = endpoint.post(part).await;
            let accepted = response.as_ref().is_ok_and(StatusCode::is_success);
            let outcome = if accepted { "accepted" } else { "failed" };
            metrics::counter!("trunkline_usage_pushes_total", "outcome" => outcome).increment(1);
            match response {
                _ if accepted => {}
                // Halving the post isolates a record that the endpoint refuses, and lets the others
                // through.
                Ok(status)
                    if BAD_RECORD_STATUSES.contains(&status.as_u16())
                        && part.len() > 1
                        && splits < MAX_SPLITS =>
                {
                    parts.extend(part.chunks(part.len().div_ceil(2)));
                    splits += 1;
                    continue;
                }
                Ok(status) => {
                    failure = Some(format!(
                        "the billing endpoint answered {status} to a post that began with {}",
                        part[0].id
                    ))
                }
                Err(error) => {
                    failure = Some(format!("cannot reach the billing endpoint: {error:#}"))
                }
            }
            let retry_after = (!accepted).then_some(engine.settings.max_backoff);
            records::record_send_result(db, part, retry_after).await?;
        }
        if let Some(message) = failure {
            return Err(Error::internal(message));
        }
    }
}

impl Endpoint {
    /// Checks the billing settings. Each error names the flag that is wrong.
    pub fn new(url: &str, token: Option<&str>, trust: &Trust) -> anyhow::Result<Self> {
        let url = parse_http_url(url)
            .context("--billing-url: write one like https://billing.example/usage")?;
        let token = token.map(|token| token.trim().to_owned());
        let is_printable = token
            .as_deref()
            .is_none_or(|token| HeaderValue::from_str(token).is_ok());
        anyhow::ensure!(
            is_printable,
            "--billing-token: use only printable ASCII characters"
        );
        trust
            .require_safe_transport(&url, token.is_some())
            .context("--billing-url")?;
        // This client follows no redirect. A redirect may turn the POST into a GET, whose 200 would
        // mark the records as sent.
        let http = trust
            .http_client_builder([&url])
            .timeout(TIMEOUT)
            .build()
            .ok();
        Ok(Self {
            url,
            token,
            http: http.context("--billing-url: this system trusts no authority; set --ca-file")?,
        })
    }

    async fn post(&self, records: &[UsageRecord]) -> anyhow::Result<StatusCode> {
        let mut request = self
            .http
            .post(self.url.clone())
            .json(&serde_json::json!({"records": records}));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        Ok(request
            .send()
            .await
            .map_err(reqwest::Error::without_url)?
            .status())
    }
}
