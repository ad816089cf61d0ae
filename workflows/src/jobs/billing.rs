//! Meters the hours that have passed, and sends their records to the billing system.

use std::time::Duration;

use anyhow::Context;
use reqwest::{Client, StatusCode, Url, header::HeaderValue};
use trunkline_domain::billing::UsageRecord;
use trunkline_entities::{
    Error, Result, Store,
    billing::{records, spans},
};
use trunkline_tls::{Trust, web_url};

use super::Settings;
use crate::engine::Engine;

const BATCH: i64 = 500;
const FAULT_IN_BODY: [u16; 4] = [400, 409, 413, 422];
/// For one batch, so that an endpoint that refuses everything is not asked about each record.
const MOST_SPLITS: usize = 30;
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a server that dies while sending keeps its records from the others.
const CLAIM: Duration = Duration::from_secs(12);

/// Where usage records are posted. It may hold secrets, and so has no `Debug`.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    token: Option<String>,
    http: Client,
}

pub async fn meter(store: &Store) -> Result<()> {
    while spans::meter(store.db()).await? > 0 {}
    Ok(())
}

/// Sends until the outbox is empty or something fails. What fails goes to the back, so that it holds up nothing else.
pub async fn send(engine: &Engine, settings: &Settings) -> Result<()> {
    let db = engine.store.db();
    let Some(endpoint) = &settings.billing else {
        return Ok(());
    };
    loop {
        let batch = records::claim(db, BATCH, CLAIM).await?;
        if batch.is_empty() {
            return Ok(());
        }
        let mut parts = vec![&batch[..]];
        let mut splits = 0;
        let mut failure = None;
        while let Some(part) = parts.pop() {
            let answer = endpoint.post(part).await;
            let accepted = answer.as_ref().is_ok_and(StatusCode::is_success);
            let outcome = if accepted { "accepted" } else { "failed" };
            metrics::counter!("trunkline_usage_pushes_total", "outcome" => outcome).increment(1);
            match answer {
                _ if accepted => {}
                // Halving finds a record that the endpoint will not take, and lets the rest through.
                Ok(status)
                    if FAULT_IN_BODY.contains(&status.as_u16())
                        && part.len() > 1
                        && splits < MOST_SPLITS =>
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
            records::settle(db, part, (!accepted).then_some(engine.settings.max_backoff)).await?;
        }
        failure.map_or(Ok(()), |message| Err(Error::internal(message)))?;
    }
}

impl Endpoint {
    /// Each error names the setting at fault.
    pub fn new(url: &str, token: Option<&str>, trust: &Trust) -> anyhow::Result<Self> {
        let url =
            web_url(url).context("--billing-url: write one like https://billing.example/usage")?;
        let token = token.map(|token| token.trim().to_owned());
        let is_printable = token
            .as_deref()
            .is_none_or(|token| HeaderValue::from_str(token).is_ok());
        anyhow::ensure!(
            is_printable,
            "--billing-token: use only printable ASCII characters"
        );
        trust
            .require_safe_way(&url, token.is_some())
            .context("--billing-url")?;
        // It follows no redirect, which may turn the POST into a GET whose 200 would drop the records.
        let http = trust.http([&url]).timeout(TIMEOUT).build().ok();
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
