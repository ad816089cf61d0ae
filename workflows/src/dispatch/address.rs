//! Where Redis is: at one address, or wherever its sentinels say.

use std::time::Duration;

use anyhow::Context;
use redis::{AsyncConnectionConfig, Client, TlsCertificates, aio::MultiplexedConnection};
use trunkline_tls::Trust;

#[derive(Clone)]
pub enum RedisAddress {
    Direct(Client),
    Sentinel(Sentinels),
}

/// `redis+sentinel://[user:password@]host:26379,host:26379/service[/db][?sentinel_password=…]`. The credentials before the
/// hosts are the master's.
#[derive(Clone)]
pub struct Sentinels {
    all: Vec<Client>,
    service: String,
    /// The master's URL, before and after its address.
    master: [String; 2],
    trust: Trust,
}

impl RedisAddress {
    /// `rediss` in place of `redis` asks for TLS.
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

    /// Finds the current master.
    pub(super) async fn resolve(&self) -> anyhow::Result<Client> {
        let sentinels = match self {
            Self::Direct(client) => return Ok(client.clone()),
            Self::Sentinel(sentinels) => sentinels,
        };
        let mut failure = anyhow::anyhow!("no sentinel is listed");
        for sentinel in &sentinels.all {
            match sentinels.ask(sentinel).await {
                Ok(client) => return Ok(client),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

impl Sentinels {
    fn parse(scheme: &str, rest: &str, trust: &Trust) -> Option<Self> {
        let (rest, own_password) = rest
            .rsplit_once("?sentinel_password=")
            .unwrap_or((rest, ""));
        let own_credentials = if own_password.is_empty() {
            String::new()
        } else {
            format!(":{own_password}@")
        };
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/')?;
        let (service, db) = path.split_once('/').unwrap_or((path, "0"));
        let sentinel = |host: &str| {
            let has_port = host
                .rsplit_once(':')
                .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            client(
                &format!(
                    "{scheme}://{own_credentials}{host}{}",
                    if has_port { "" } else { ":26379" }
                ),
                trust,
            )
            .ok()
        };
        let all = hosts.split(',').map(sentinel).collect::<Option<_>>()?;
        let master = [
            format!("{scheme}://{credentials}"),
            format!("/{}", db.parse::<u8>().ok()?),
        ];
        (!service.is_empty()).then(|| Self {
            all,
            service: service.to_owned(),
            master,
            trust: trust.clone(),
        })
    }

    async fn ask(&self, sentinel: &Client) -> anyhow::Result<Client> {
        let Self {
            service,
            master: [before, after],
            trust,
            ..
        } = self;
        let mut question = redis::cmd("SENTINEL");
        question.arg("get-master-addr-by-name").arg(service);
        let master: Option<(String, u16)> =
            question.query_async(&mut connect(sentinel).await?).await?;
        let (host, port) =
            master.with_context(|| format!("the sentinel knows no service {service}"))?;
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let client = client(&format!("{before}{host}:{port}{after}"), trust)?;
        // A sentinel that is cut off may name the old master.
        let role: redis::Role = redis::cmd("ROLE")
            .query_async(&mut connect(&client).await?)
            .await?;
        anyhow::ensure!(
            matches!(role, redis::Role::Primary { .. }),
            "{host}:{port} is not the master"
        );
        Ok(client)
    }
}

pub(super) async fn connect(client: &Client) -> redis::RedisResult<MultiplexedConnection> {
    // The library's own limit of half a second takes a busy machine for a dead Redis.
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(Duration::from_secs(2)))
        .set_response_timeout(Some(Duration::from_secs(5)));
    client
        .get_multiplexed_async_connection_with_config(&config)
        .await
}

fn client(url: &str, trust: &Trust) -> redis::RedisResult<Client> {
    match trust.pem().filter(|_| url.starts_with("rediss:")) {
        Some(pem) => Client::build_with_tls(
            url,
            TlsCertificates {
                client_tls: None,
                root_cert: Some(pem.to_vec()),
            },
        ),
        None => Client::open(url),
    }
}
