//! Finds the API's address and a token. They come from the settings, or else from a `trunkline dev`
//! that runs in the current folder or above it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use serde_json::Value;
use trunkline_client::Client;
use trunkline_runtime::TrustOption;
use trunkline_tls::Trust;

use super::{failure::Failure, output::Format, refusal::Wording};

#[derive(clap::Args)]
pub struct ApiOptions {
    /// The API's addresses, separated by commas [default: a `trunkline dev` in this folder or above it]
    #[arg(
        long,
        env = "TRUNKLINE_API",
        global = true,
        value_delimiter = ',',
        value_name = "URL"
    )]
    api: Vec<String>,
    /// The variable keeps it off the command line
    #[arg(long, env = "TRUNKLINE_TOKEN", global = true, hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    trust: TrustOption,
    /// The folder of the `trunkline dev` to use
    #[arg(long, env = "TRUNKLINE_DATA_DIR", global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Which of that `dev`'s tokens to use [default: admin]
    #[arg(long = "as", global = true, value_name = "WHO", value_parser = ["tenant-a", "tenant-b", "support", "netinfra", "admin"])]
    who: Option<String>,
}

impl ApiOptions {
    /// Runs a command with a client for the API. Its error comes back as a `Failure` in `format`.
    pub async fn run(
        &self,
        format: Format,
        wording: Option<&Wording<'_>>,
        command: impl AsyncFnOnce(&Client) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let failure = |error: anyhow::Error| Failure::from(error).in_format(format);
        let api = self.client().map_err(failure)?;
        match command(&api).await {
            Ok(()) => Ok(()),
            Err(error) => Err(failure(error).reworded(&api, wording).await.into()),
        }
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        let client = if self.api.is_empty() || self.who.is_some() || self.data_dir.is_some() {
            self.dev_client()?
        } else {
            let token = self
                .token
                .as_deref()
                .context("set TRUNKLINE_TOKEN to a token for this API")?;
            Client::with_trust(&self.trust.get(), &self.api, token)?
        };
        // Some changes have no idempotency key and are unsafe to repeat, so each address gets one
        // try.
        Ok(client.with_timeouts(Duration::from_secs(30), Duration::ZERO))
    }

    /// Returns a client for a `trunkline dev`, which leaves its address and tokens in `dev.json`.
    fn dev_client(&self) -> anyhow::Result<Client> {
        let here = std::env::current_dir()?;
        let nearby = here
            .ancestors()
            .map(|dir| dir.join(".trunkline"))
            .find(|dir| dir.join("dev.json").exists());
        let dir = self.data_dir.clone().or(nearby).context(
            "there is no API to talk to; set TRUNKLINE_API, or start `trunkline dev` here",
        )?;
        let dev = read_dev_json(&dir)
            .with_context(|| format!("no `trunkline dev` is running in {}", dir.display()))?;
        let url = dev["url"].as_str().unwrap_or_default();
        let dev_token = match self.who.as_deref() {
            Some("tenant-a") => &dev["tenants"][0]["token"],
            Some("tenant-b") => &dev["tenants"][1]["token"],
            who => &dev["tokens"][who.unwrap_or("admin")],
        };
        let user_token = self.token.as_deref().filter(|_| self.who.is_none());
        // Anyone may have left a `dev.json` in a folder above this one, so the user's own token
        // goes only to a loopback address.
        let is_loopback = url
            .strip_prefix("http://")
            .and_then(|address| address.parse::<std::net::SocketAddr>().ok())
            .is_some_and(|address| address.ip().is_loopback());
        ensure!(
            user_token.is_none() || is_loopback,
            "a token goes to {url} only with --api"
        );
        let token = user_token
            .or(dev_token.as_str())
            .context("dev.json has no such token")?;
        // `dev` has no TLS, and its own tokens go only to the address that it wrote beside them.
        let trust = Trust::default().allowing_plain_http(true);
        Ok(Client::with_trust(&trust, [url], token)?)
    }
}

fn read_dev_json(dir: &Path) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(dir.join("dev.json")).ok()?).ok()
}
