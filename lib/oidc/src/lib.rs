//! Signs people in at an OpenID Connect provider, and checks the provider's tokens. This crate knows
//! nothing of Trunkline.

mod claims;
mod discovery;
mod sign_in;

use std::sync::Arc;

use anyhow::Context;
use openidconnect::{ClientId, ClientSecret, IssuerUrl, Nonce};
use trunkline_tls::{Trust, parse_http_url};

pub use claims::Identity;
use discovery::Discovery;
pub use sign_in::PendingSignIn;

pub struct Settings {
    pub issuer: String,
    /// Without it, the provider's tokens are accepted, but nobody signs in through it.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// The audience of bearer tokens. The default is the client's id.
    pub audience: Option<String>,
    pub groups_claim: String,
}

/// One provider. Nothing is asked of it until someone needs it.
pub struct Provider {
    discovery: Arc<Discovery>,
    client_id: Option<ClientId>,
    client_secret: Option<ClientSecret>,
    audience: ClientId,
    groups_claim: String,
}

#[derive(Debug)]
pub enum Error {
    /// The provider cannot be asked now. The cause is in the log.
    Unavailable,
    /// The token or the sign-in is not valid, for this reason.
    Refused(String),
}

impl Provider {
    /// Checks the settings. Each error names the flag that is wrong.
    pub fn new(settings: Settings, trust: &Trust) -> anyhow::Result<Self> {
        let url = parse_http_url(&settings.issuer)
            .context("--oidc-issuer: write one like https://login.example/realms/cloud")?;
        trust
            .require_safe_transport(&url, true)
            .context("--oidc-issuer")?;
        let audience = settings.audience.or(settings.client_id.clone());
        let audience =
            audience.context("--oidc-issuer needs --oidc-client-id or --oidc-audience")?;
        let http = trust
            .http_client_builder([&url])
            .timeout(discovery::TIMEOUT)
            .build();
        let http = http.context("--oidc-issuer: this system trusts no authority; set --ca-file")?;
        Ok(Self {
            discovery: Arc::new(Discovery::new(IssuerUrl::new(settings.issuer)?, http)),
            client_id: settings.client_id.map(ClientId::new),
            client_secret: settings.client_secret.map(ClientSecret::new),
            audience: ClientId::new(audience),
            groups_claim: settings.groups_claim,
        })
    }

    pub fn offers_sign_in(&self) -> bool {
        self.client_id.is_some()
    }

    /// Checks a JWT that a caller has sent as its bearer token.
    pub async fn check_token(&self, token: &str) -> Result<Identity, Error> {
        let any_nonce = |_: Option<&Nonce>| Ok(());
        let claims = self.verify(token, &self.audience, any_nonce).await?;
        Ok(Identity::of(&claims, &self.groups_claim))
    }
}
