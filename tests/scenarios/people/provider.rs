//! Runs an installation beside a real OpenID Connect provider.

use std::{process::Command, sync::Arc};

use rustix::process::Signal;
use serde_json::Value;
use tempfile::NamedTempFile;
use trunkline::local::{Process, free_port};
use trunkline_oidc::Settings;
use trunkline_tests::{TestCloud, http, in_repository};
use trunkline_tls::Trust;

pub struct Provider {
    port: u16,
    callback: String,
    running: Option<(Process, NamedTempFile)>,
}

impl Provider {
    /// The installation starts first, as it must be able to while its provider is down.
    pub async fn with_cloud() -> (Self, TestCloud) {
        let port = free_port().unwrap();
        let settings = Settings {
            issuer: format!("http://127.0.0.1:{port}"),
            client_id: Some("trunkline".to_owned()),
            client_secret: Some("secret".to_owned()),
            audience: None,
            groups_claim: "groups".to_owned(),
        };
        let client = trunkline_oidc::Provider::new(settings, &Trust::default()).unwrap();
        let cloud =
            TestCloud::builder().with(|it| it.api.identity_provider = Some(Arc::new(client)));
        let cloud = cloud.start().await;
        let mut provider = Self {
            port,
            callback: format!("{}/ui/sign-in/callback", cloud.server.url),
            running: None,
        };
        provider.start_with_new_key().await;
        (provider, cloud)
    }

    pub async fn start_with_new_key(&mut self) {
        self.stop().await;
        let mut command = Command::new("node");
        command.arg(in_repository("tests/scenarios/people/provider.mjs"));
        command.arg(in_repository(
            ".npm-tools/oidc-provider/node_modules/oidc-provider/lib/index.js",
        ));
        command.args([&self.port.to_string(), &self.callback]);
        let log = NamedTempFile::new().unwrap();
        let mut process = Process::spawn(command, log.path(), Signal::KILL).unwrap();
        process.wait_for_output("listening").await.unwrap();
        self.running = Some((process, log));
    }

    pub async fn stop(&mut self) {
        if let Some((mut process, _)) = self.running.take() {
            process.stop(Signal::KILL).await;
        }
    }

    /// Returns an access token of a program in the group `robots`.
    pub async fn token(&self, audience: &str) -> String {
        let request = http()
            .post(format!("http://127.0.0.1:{}/token", self.port))
            .basic_auth("robot", Some("secret"))
            .header("Content-Type", "application/x-www-form-urlencoded")
            .body(format!(
                "grant_type=client_credentials&resource=urn:{audience}"
            ));
        let reply = request.send().await.unwrap().text().await.unwrap();
        let token = &serde_json::from_str::<Value>(&reply).unwrap()["access_token"];
        token.as_str().expect(&reply).to_owned()
    }
}
