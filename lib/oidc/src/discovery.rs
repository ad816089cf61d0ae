//! Keeps the provider's description and keys. The last ones stay in use while the provider is down.

use std::{
    pin::Pin,
    sync::{Arc, PoisonError, RwLock},
    time::Duration,
};

use openidconnect::{
    AsyncHttpClient, HttpRequest, HttpResponse, IssuerUrl, core::CoreProviderMetadata,
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};

use crate::Error;

pub const TIMEOUT: Duration = Duration::from_secs(5);
/// A key that the provider has withdrawn stops working after about this time.
const MAX_AGE: Duration = Duration::from_secs(60);
/// Anyone can send a token with an unknown key, so the provider is asked at most this often.
const MIN_PAUSE: Duration = Duration::from_secs(1);

pub struct Discovery {
    issuer: IssuerUrl,
    http: reqwest::Client,
    known: RwLock<Option<(Instant, Arc<CoreProviderMetadata>)>>,
    /// When the last request for the description began. Its lock lets one request run at a time.
    last_asked: Mutex<Option<Instant>>,
}

impl Discovery {
    pub fn new(issuer: IssuerUrl, http: reqwest::Client) -> Self {
        Self {
            issuer,
            http,
            known: RwLock::default(),
            last_asked: Mutex::default(),
        }
    }

    /// Returns the description without waiting for the provider, unless there is none yet.
    pub async fn get(self: &Arc<Self>) -> Result<Arc<CoreProviderMetadata>, Error> {
        let Some((fetched_at, metadata)) = self.known() else {
            return self.refresh().await;
        };
        let is_due = |asked: &Option<Instant>| asked.is_none_or(|asked| asked.elapsed() > TIMEOUT);
        if fetched_at.elapsed() > MAX_AGE
            && self.last_asked.try_lock().is_ok_and(|asked| is_due(&asked))
        {
            let discovery = self.clone();
            tokio::spawn(async move { discovery.refresh().await });
        }
        Ok(metadata)
    }

    /// Returns a description that was asked for after this call began.
    pub async fn refresh(&self) -> Result<Arc<CoreProviderMetadata>, Error> {
        let began = Instant::now();
        let mut last_asked = self.last_asked.lock().await;
        if last_asked.is_none_or(|asked| asked < began) {
            sleep_until(last_asked.map_or(began, |asked| asked + MIN_PAUSE)).await;
            let asked = *last_asked.insert(Instant::now());
            match CoreProviderMetadata::discover_async(self.issuer.clone(), self).await {
                Ok(metadata) => {
                    let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
                    *known = Some((asked, Arc::new(metadata)));
                }
                Err(error) => drop(unavailable(error)),
            }
        }
        let fresh = self.known().filter(|(fetched_at, _)| *fetched_at >= began);
        fresh
            .map(|(_, metadata)| metadata)
            .ok_or(Error::Unavailable)
    }

    async fn send(&self, request: HttpRequest) -> Result<HttpResponse, reqwest::Error> {
        let reply = self.http.execute(request.try_into()?).await?;
        let mut response = HttpResponse::default();
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        *response.body_mut() = reply.bytes().await?.into();
        Ok(response)
    }

    fn known(&self) -> Option<(Instant, Arc<CoreProviderMetadata>)> {
        self.known
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

impl<'a> AsyncHttpClient<'a> for Discovery {
    type Error = reqwest::Error;
    type Future = Pin<Box<dyn Future<Output = reqwest::Result<HttpResponse>> + Send + 'a>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send(request))
    }
}

/// Logs why the provider could not be asked.
pub fn unavailable(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    tracing::warn!(
        "the identity provider failed: {:#}",
        anyhow::Error::from(error)
    );
    Error::Unavailable
}
