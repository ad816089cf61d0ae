//! Posts an event to a URL, signed as the Standard Webhooks specification says.

use std::{error::Error, net::IpAddr, sync::OnceLock};

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{
    Client, Url,
    dns::{Addrs, Name, Resolve, Resolving},
};
use serde_json::json;
use sha2::Sha256;
use trunkline_domain::{event::Event, now};
use trunkline_tls::{Trust, parse_http_url};

use super::Reach;

const SECRET_PREFIX: &str = "whsec_";
const NOT_ALLOWED: &str =
    "The operator does not let webhooks reach this address. A public one needs https.";

pub struct Sender {
    reach: Reach,
    trust: Trust,
    /// The clients for HTTP and for HTTPS. Each is built when it is first needed.
    clients: [OnceLock<Option<Client>>; 2],
}

/// Gives the client only the allowed addresses of a name. The client connects to exactly those, so
/// a name cannot change its address between the check and the connection.
struct AllowedAddresses {
    reach: Reach,
    is_https: bool,
}

pub fn new_secret() -> String {
    format!(
        "{SECRET_PREFIX}{}",
        STANDARD.encode(rand::random::<[u8; 32]>())
    )
}

impl Reach {
    /// Parses a webhook's URL, and refuses it if no name resolution could make it allowed.
    pub fn check_url(&self, text: &str) -> Result<Url, &'static str> {
        let url = parse_http_url(text).filter(|_| text.len() <= 2000);
        let url = url.ok_or(
            "Write a URL of up to 2000 characters, such as https://hooks.example/trunkline.",
        )?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        match host.parse::<IpAddr>() {
            _ if self.0.is_empty() => {
                Err("The operator allows no webhooks. Ask it to set --webhook-allow.")
            }
            Ok(address) if !self.allows(address, url.scheme() == "https") => Err(NOT_ALLOWED),
            _ => Ok(url),
        }
    }
}

impl Sender {
    pub fn new(reach: &Reach, trust: &Trust) -> Self {
        Self {
            reach: reach.clone(),
            trust: trust.clone(),
            clients: Default::default(),
        }
    }

    /// Either result is a line for the log. It holds nothing of the reply but its status.
    pub async fn post(&self, url: &str, secret: &str, event: &Event) -> Result<String, String> {
        let url = self.reach.check_url(url)?;
        let client = self
            .client_for(&url)
            .ok_or("The server trusts no certificate authority.")?;
        let mut body = json!(event);
        body["timestamp"] = json!(event.time);
        let body = body.to_string();
        let timestamp = now().timestamp();
        let signature = sign(secret, &format!("{}.{timestamp}.{body}", event.id));
        let request = client
            .post(url)
            .header("Content-Type", "application/json")
            .header("User-Agent", "Trunkline")
            .header("webhook-id", event.id.as_str())
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", signature)
            .body(body);
        let reply = request
            .send()
            .await
            .map_err(|error| root_cause(&error.without_url()))?;
        match reply.status() {
            status if status.is_success() => Ok(format!("HTTP {status}")),
            status if status.is_redirection() => {
                Err(format!("HTTP {status}. No redirect is followed."))
            }
            status => Err(format!("HTTP {status}")),
        }
    }

    fn client_for(&self, url: &Url) -> Option<&Client> {
        let is_https = url.scheme() == "https";
        let build = || {
            let reach = self.reach.clone();
            let builder = self.trust.http_client_builder([url]);
            builder
                .dns_resolver(AllowedAddresses { reach, is_https })
                .build()
                .ok()
        };
        self.clients[usize::from(is_https)]
            .get_or_init(build)
            .as_ref()
    }
}

impl Resolve for AllowedAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = self.reach.clone();
        let is_https = self.is_https;
        Box::pin(async move {
            // An unknown name fails like a forbidden one, so that a tenant learns no inner names.
            let found = tokio::net::lookup_host((name.as_str().to_owned(), 0)).await;
            let found = found.into_iter().flatten();
            let allowed: Vec<_> = found.filter(|it| reach.allows(it.ip(), is_https)).collect();
            if allowed.is_empty() {
                return Err(
                    "The name has no address that the operator lets webhooks reach.".into(),
                );
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

fn sign(secret: &str, content: &str) -> String {
    let key = STANDARD.decode(secret.trim_start_matches(SECRET_PREFIX));
    let mac = Hmac::<Sha256>::new_from_slice(&key.expect("`new_secret` has encoded it"));
    let mac = mac
        .expect("HMAC takes a key of any length")
        .chain_update(content);
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
