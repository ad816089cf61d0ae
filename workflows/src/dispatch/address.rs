//! Parses the Redis URL, and finds the server to connect to: a fixed address, or the master that
//! the sentinels name.

use std::time::Duration;

use anyhow::Context;
use redis::{
    AsyncConnectionConfig, Client, ConnectionAddr, RedisConnectionInfo, RedisResult,
    TlsCertificates, TlsMode,
    aio::MultiplexedConnection,
    sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType},
};
use trunkline_tls::Trust;

const DEFAULT_SENTINEL_PORT: u16 = 26379;

#[derive(Clone)]
pub enum RedisAddress {
    Direct(Client),
    Sentinel(Sentinels),
}

/// The contents of a URL of the form
/// `redis+sentinel://[user:password@]host[:26379],…/service[/db][?sentinel_password=…]`.
/// The credentials before the hosts are the master's.
#[derive(Clone)]
pub struct Sentinels {
    addresses: Vec<ConnectionAddr>,
    sentinel_password: Option<String>,
    service: String,
    /// The master's user, password and database.
    master: RedisConnectionInfo,
    uses_tls: bool,
    trust: Trust,
}

impl RedisAddress {
    /// Parses a URL, in which `rediss` in place of `redis` asks for TLS. The error never quotes
    /// the URL, which may hold passwords.
    pub fn new(url: &str, trust: &Trust) -> Result<Self, &'static str> {
        let parsed = match url.split_once("+sentinel://") {
            Some((scheme @ ("redis" | "rediss"), rest)) => {
                Sentinels::parse(scheme, rest, trust).map(Self::Sentinel)
            }
            _ => client(url, trust).ok().map(Self::Direct),
        };
        parsed.ok_or(
            "the Redis URL must look like redis://:password@host:6379 or \
             redis+sentinel://:password@host1:26379,host2:26379/service, with rediss for TLS",
        )
    }

    /// Returns a client for the current master.
    ///
    /// The `redis` crate asks up to three sentinels at once, and takes the first listed one whose
    /// master confirms its role. That check matters because a sentinel that is cut off may name
    /// the old master. The crate allows a second for each connection and half a second for each
    /// reply, so a frozen sentinel delays the lookup but cannot hang it.
    pub(super) async fn resolve(&self) -> anyhow::Result<Client> {
        match self {
            Self::Direct(client) => Ok(client.clone()),
            Self::Sentinel(sentinels) => {
                let master = sentinels.client()?.async_get_client().await;
                master.context("asking the sentinels for the master")
            }
        }
    }
}

impl Sentinels {
    /// Parses what follows `://`. The parts are rewritten as ordinary Redis URLs, so that the
    /// `redis` crate decodes the passwords and the hosts.
    fn parse(scheme: &str, rest: &str, trust: &Trust) -> Option<Self> {
        let (rest, sentinel_password) = rest
            .rsplit_once("?sentinel_password=")
            .unwrap_or((rest, ""));
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/')?;
        let (service, db) = path.split_once('/').unwrap_or((path, "0"));
        let db: u8 = db.parse().ok()?;
        if service.is_empty() {
            return None;
        }

        let address = |host: &str| {
            let has_port = host
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let url = if has_port {
                format!("{scheme}://{host}")
            } else {
                format!("{scheme}://{host}:{DEFAULT_SENTINEL_PORT}")
            };
            // With TLS, the address carries the trust roots.
            Some(
                client(&url, trust)
                    .ok()?
                    .get_connection_info()
                    .addr()
                    .clone(),
            )
        };
        let sentinel_password = match sentinel_password {
            "" => None,
            encoded => Some(
                parse_login(&format!(":{encoded}@"), 0)?
                    .password()?
                    .to_owned(),
            ),
        };
        Some(Self {
            addresses: hosts.split(',').map(address).collect::<Option<_>>()?,
            sentinel_password,
            service: service.to_owned(),
            master: parse_login(credentials, db)?,
            uses_tls: scheme == "rediss",
            trust: trust.clone(),
        })
    }

    fn client(&self) -> RedisResult<SentinelClient> {
        let addresses = self.addresses.clone();
        let mut builder =
            SentinelClientBuilder::new(addresses, &self.service, SentinelServerType::Master)?
                .set_client_to_redis_db(self.master.db());
        if let Some(password) = &self.sentinel_password {
            builder = builder.set_client_to_sentinel_password(password);
        }
        if let Some(username) = self.master.username() {
            builder = builder.set_client_to_redis_username(username);
        }
        if let Some(password) = self.master.password() {
            builder = builder.set_client_to_redis_password(password);
        }
        if self.uses_tls {
            builder = builder.set_client_to_redis_tls_mode(TlsMode::Secure);
            if let Some(certificates) = certificates(&self.trust) {
                builder = builder.set_client_to_redis_certificates(certificates);
            }
        }
        builder.build()
    }
}

pub(super) async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    // With the crate's default of half a second for a reply, a busy machine would look like a
    // dead Redis.
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(Duration::from_secs(2)))
        .set_response_timeout(Some(Duration::from_secs(5)));
    client
        .get_multiplexed_async_connection_with_config(&config)
        .await
}

/// Decodes `credentials`, which are empty or a URL's `user:password@`. The host is a placeholder
/// that nothing connects to.
fn parse_login(credentials: &str, db: u8) -> Option<RedisConnectionInfo> {
    let client = Client::open(format!("redis://{credentials}placeholder/{db}")).ok()?;
    Some(client.get_connection_info().redis_settings().clone())
}

fn client(url: &str, trust: &Trust) -> RedisResult<Client> {
    match certificates(trust).filter(|_| url.starts_with("rediss:")) {
        Some(certificates) => Client::build_with_tls(url, certificates),
        None => Client::open(url),
    }
}

/// Returns the configured trust roots, or `None` if the system's roots apply.
fn certificates(trust: &Trust) -> Option<TlsCertificates> {
    trust.pem().map(|pem| TlsCertificates {
        client_tls: None,
        root_cert: Some(pem.to_vec()),
    })
}
