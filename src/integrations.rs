//! The flags for the identity provider and for sending events, which `serve` and `dev` share.

use std::sync::Arc;

use trunkline_oidc::Provider;
use trunkline_tls::Trust;
use trunkline_workflows::delivery::{self, Allowed, Mailer, Reach};

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
pub struct SignOnOptions {
    /// The OpenID Connect provider, such as https://login.example/realms/cloud
    #[arg(long, env = "TRUNKLINE_OIDC_ISSUER", value_name = "URL")]
    oidc_issuer: Option<String>,
    /// The dashboard's client there. Its redirect address ends in /ui/sign-in/callback
    #[arg(
        long,
        env = "TRUNKLINE_OIDC_CLIENT_ID",
        requires = "oidc_issuer",
        value_name = "ID"
    )]
    oidc_client_id: Option<String>,
    /// That client's secret, if it has one
    #[arg(
        long,
        env = "TRUNKLINE_OIDC_CLIENT_SECRET",
        hide_env_values = true,
        requires = "oidc_client_id",
        value_name = "SECRET"
    )]
    oidc_client_secret: Option<String>,
    /// The audience that the provider's bearer tokens must have [default: the client's id]
    #[arg(
        long,
        env = "TRUNKLINE_OIDC_AUDIENCE",
        requires = "oidc_issuer",
        value_name = "AUDIENCE"
    )]
    oidc_audience: Option<String>,
    /// The claim that lists a person's groups
    #[arg(
        long,
        env = "TRUNKLINE_OIDC_GROUPS_CLAIM",
        default_value = "groups",
        value_name = "CLAIM"
    )]
    oidc_groups_claim: String,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Events")]
pub struct DeliveryOptions {
    /// What webhooks may reach: addresses, ranges, and `public` for HTTPS to any public address
    #[arg(
        long,
        env = "TRUNKLINE_WEBHOOK_ALLOW",
        value_delimiter = ',',
        value_name = "RANGE"
    )]
    webhook_allow: Vec<Allowed>,
    /// The mail server, such as smtps://user:password@mail.example
    #[arg(
        long,
        env = "TRUNKLINE_SMTP_URL",
        hide_env_values = true,
        requires = "mail_from",
        value_name = "URL"
    )]
    smtp_url: Option<String>,
    /// The sender of that mail, such as "Example Cloud <noc@example.com>"
    #[arg(
        long,
        env = "TRUNKLINE_MAIL_FROM",
        requires = "smtp_url",
        value_name = "ADDRESS"
    )]
    mail_from: Option<String>,
}

impl SignOnOptions {
    pub fn provider(&self, trust: &Trust) -> anyhow::Result<Option<Arc<Provider>>> {
        let Some(issuer) = self.oidc_issuer.clone() else {
            return Ok(None);
        };
        let settings = trunkline_oidc::Settings {
            issuer,
            client_id: self.oidc_client_id.clone(),
            client_secret: self.oidc_client_secret.clone(),
            audience: self.oidc_audience.clone(),
            groups_claim: self.oidc_groups_claim.clone(),
        };
        Ok(Some(Arc::new(Provider::new(settings, trust)?)))
    }
}

impl DeliveryOptions {
    pub fn settings(&self, trust: &Trust) -> anyhow::Result<delivery::Settings> {
        let mail = self.smtp_url.as_ref().zip(self.mail_from.as_ref());
        Ok(delivery::Settings {
            reach: Reach(self.webhook_allow.clone()),
            trust: trust.clone(),
            mailer: mail.map(|(url, from)| Mailer::new(url, from)).transpose()?,
        })
    }
}
