//! `trunkline serve`. Secrets are parsed here and not by clap, whose errors quote them.

use std::{net::SocketAddr, num::NonZero, time::Duration};

use anyhow::anyhow;
use tokio_util::sync::CancellationToken;
use trunkline_runtime::{Listener, TlsOptions, TrustOption, announce_ready, duration};
use trunkline_workflows::{
    Settings, Workflows, catalog,
    dispatch::{self, RedisAddress},
    engine,
    jobs::{self, billing::Endpoint},
    rollout,
};

use crate::{
    database::StoreOptions,
    integrations::{DeliveryOptions, SignOnOptions},
    server::Server,
};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    state: StoreOptions,
    /// redis://:password@host:6379, or redis+sentinel://:password@host1:26379,host2:26379/service. rediss asks for TLS
    #[arg(
        long,
        env = "TRUNKLINE_REDIS_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    redis_url: String,
    #[arg(
        long,
        env = "TRUNKLINE_LISTEN",
        default_value = "127.0.0.1:8080",
        value_name = "ADDRESS"
    )]
    listen: SocketAddr,
    #[command(flatten)]
    tls: TlsOptions,
    #[command(flatten)]
    trust: TrustOption,
    /// How many operations this server runs at once, half of them for one organization. It opens up to twice as many database connections
    #[arg(long, env = "TRUNKLINE_WORKERS", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..=256))]
    workers: u16,
    /// How long a silent agent keeps a cluster
    #[arg(long, env = "TRUNKLINE_LEASE", default_value = "10s", value_parser = duration)]
    lease: Duration,
    /// The longest wait before a failed step or deploy is tried again
    #[arg(long, env = "TRUNKLINE_MAX_BACKOFF", default_value = "10s", value_parser = duration)]
    max_backoff: Duration,
    /// How long a device may fail to answer before deploys skip it
    #[arg(long, env = "TRUNKLINE_SET_ASIDE_AFTER", default_value = "60s", value_parser = duration)]
    set_aside_after: Duration,
    /// How long finished operations are kept
    #[arg(long, env = "TRUNKLINE_KEEP_OPERATIONS", default_value = "90d", value_parser = duration)]
    keep_operations: Duration,
    /// How long events and their deliveries are kept
    #[arg(long, env = "TRUNKLINE_KEEP_EVENTS", default_value = "30d", value_parser = duration)]
    keep_events: Duration,
    /// How long an Idempotency-Key is remembered
    #[arg(long, env = "TRUNKLINE_KEEP_IDEMPOTENCY_KEYS", default_value = "7d", value_parser = duration)]
    keep_idempotency_keys: Duration,
    /// Requests a second for each token. 0 is no limit
    #[arg(long, env = "TRUNKLINE_RATE_LIMIT", default_value_t = 1000)]
    rate_limit: u32,
    /// How many of one token's requests this server works on at once. The others wait their turn. 0 is no limit
    /// [default: one for each core, and at least 2]
    #[arg(long, env = "TRUNKLINE_REQUESTS_IN_FLIGHT")]
    requests_in_flight: Option<u16>,
    /// Where usage records are posted. Without it they wait, and statements still work
    #[arg(
        long,
        env = "TRUNKLINE_BILLING_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    billing_url: Option<String>,
    /// Sent there as a bearer token
    #[arg(
        long,
        env = "TRUNKLINE_BILLING_TOKEN",
        hide_env_values = true,
        requires = "billing_url",
        value_name = "TOKEN"
    )]
    billing_token: Option<String>,
    /// Serves /metrics without a token
    #[arg(long, env = "TRUNKLINE_PUBLIC_METRICS")]
    public_metrics: bool,
    #[command(flatten)]
    sign_on: SignOnOptions,
    #[command(flatten)]
    delivery: DeliveryOptions,
}

impl Options {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        // The start may hang, on a silent database or behind another server's migration.
        let Some(server) = stop.run_until_cancelled(self.start()).await.transpose()? else {
            return Ok(());
        };
        tracing::info!(url = server.url, "listening");
        announce_ready();
        stop.cancelled().await;
        server.stop().await;
        Ok(())
    }

    async fn start(self) -> anyhow::Result<Server> {
        let trust = self.trust.get();
        let tls = self.tls.identity()?;
        let redis = RedisAddress::new(&self.redis_url, &trust)
            .map_err(|advice| anyhow!("--redis-url: {advice}"))?;
        anyhow::ensure!(
            self.lease >= Duration::from_secs(1),
            "--lease must be at least 1s"
        );
        let billing = self
            .billing_url
            .as_deref()
            .map(|url| Endpoint::new(url, self.billing_token.as_deref(), &trust));
        let billing = billing.transpose()?;
        let identity_provider = self.sign_on.provider(&trust)?;
        let delivery = self.delivery.settings(&trust)?;
        let store = self
            .state
            .open_to_serve(2 * u32::from(self.workers))
            .await?;
        let settings = Settings {
            engine: engine::Settings {
                max_backoff: self.max_backoff,
                ..Default::default()
            },
            dispatch: dispatch::Settings {
                workers: self.workers.into(),
                ..Default::default()
            },
            rollout: rollout::Settings {
                lease: self.lease,
                set_aside_after: self.set_aside_after,
            },
            jobs: jobs::Settings {
                keep_operations: self.keep_operations,
                keep_idempotency_keys: self.keep_idempotency_keys,
                keep_events: self.keep_events,
                billing,
                ..Default::default()
            },
            delivery,
        };
        let workflows = Workflows::new(store, catalog::registry(), settings).await?;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let requests_in_flight = Some(self.requests_in_flight.map_or(cores.max(2), usize::from));
        let api = trunkline_service::Settings {
            rate_limit: Some(self.rate_limit),
            requests_in_flight,
            public_metrics: self.public_metrics,
            identity_provider,
        };
        Ok(Server::start(
            workflows,
            redis,
            Listener::bind(self.listen, tls).await?,
            api,
            (),
        ))
    }
}
