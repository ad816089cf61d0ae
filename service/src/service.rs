//! Holds what all requests to one server share.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use trunkline_entities::{Store, reports::totals::TakenValuesCache};
use trunkline_oidc::Provider;
use trunkline_workflows::Workflows;

use crate::limiter::Limiter;

pub struct Service {
    pub(crate) workflows: Workflows,
    pub(crate) settings: Settings,
    pub(crate) limiter: Limiter,
    /// A recent count of the taken pool values, which is too costly to repeat for each page.
    pub(crate) taken_values: TakenValuesCache,
    /// Lets one request at a time bring the gateway's feed up to date.
    pub(crate) refreshing_handoffs: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default)]
pub struct Settings {
    /// Requests a second for each token, on each server.
    pub rate_limit: Option<u32>,
    /// How many of one token's requests a server works on at once.
    pub requests_in_flight: Option<usize>,
    /// Whether the metrics may be read without a token.
    pub public_metrics: bool,
    pub identity_provider: Option<Arc<Provider>>,
}

impl Service {
    pub fn new(workflows: Workflows, settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            limiter: Limiter::new(settings.rate_limit, settings.requests_in_flight),
            taken_values: TakenValuesCache::default(),
            refreshing_handoffs: Default::default(),
            workflows,
            settings,
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Says whether this server can accept orders. Redis plays no part, because orders are accepted
    /// and run without it.
    pub fn is_ready(&self) -> bool {
        self.is_database_up() && !self.store().is_full() && !self.stopping().is_cancelled()
    }

    pub fn is_database_up(&self) -> bool {
        self.store().is_up()
    }

    /// Returns when Postgres is found to be down, so that a request can fail at once.
    pub async fn database_down(&self) {
        self.store().down().await
    }

    /// Returns the token that is cancelled when this server begins to stop.
    pub fn stopping(&self) -> &CancellationToken {
        &self.workflows.engine.stopping
    }

    pub(crate) fn store(&self) -> &Store {
        &self.workflows.engine.store
    }
}
