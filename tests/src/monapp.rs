//! Runs a monapp inside the test's own process.

use std::time::Duration;

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use trunkline_device::{Access, Sensors};
use trunkline_monapp::{Monapp, Settings};
use trunkline_runtime::Listener;

use crate::{
    ResourceRef, TestCloud, sample,
    wait::{WAIT_TIMEOUT, within},
};

/// A running monapp. Dropping it aborts monapp with no clean shutdown, as a crash would.
pub struct TestMonapp {
    pub url: String,
    token: String,
    _task: AbortOnDropHandle<()>,
}

impl TestCloud {
    pub async fn monapp(&self, id: &str) -> TestMonapp {
        self.monapp_with(id, |_| {}).await
    }

    pub async fn monapp_with(&self, id: &str, edit: impl FnOnce(&mut Monapp)) -> TestMonapp {
        let token = self.accounts.tokens.monapp.clone();
        let mut monapp = Monapp {
            id: id.parse().unwrap(),
            api: self.admin.with_token(&token),
            sensors: Sensors::new(
                Access {
                    sim_dir: Some(self.sim_dir()),
                    ..Access::default()
                },
                None,
            )
            .unwrap(),
            settings: Settings {
                interval: Duration::from_millis(250),
                ..Settings::default()
            },
        };
        edit(&mut monapp);
        let listener = Listener::bind("127.0.0.1:0".parse().unwrap(), None)
            .await
            .unwrap();
        let url = listener.url.clone();
        TestMonapp {
            url,
            token,
            _task: AbortOnDropHandle::new(tokio::spawn(
                monapp.run(listener, CancellationToken::new()),
            )),
        }
    }
}

impl TestMonapp {
    /// Returns the metrics that the operator sees.
    pub async fn metrics(&self) -> String {
        let (status, text) = scrape(&format!("{}/metrics", self.url), &self.token).await;
        assert_eq!(status, 200, "{text}");
        text
    }

    /// Waits until the operator's metrics satisfy `wanted`, and returns them.
    pub async fn shows(&self, wanted: impl Fn(&str) -> bool) -> String {
        match within(WAIT_TIMEOUT, async || {
            Some(self.metrics().await).filter(|text| wanted(text))
        })
        .await
        {
            Some(text) => text,
            None => panic!(
                "monapp never showed what was wanted:\n{}",
                self.metrics().await
            ),
        }
    }

    /// Waits for a series of the resource whose name and first labels are written as `start`, and
    /// returns its value.
    pub async fn value(&self, resource: &ResourceRef, start: &str) -> f64 {
        let find = |text: &str| {
            let line = text.lines().find(|line| {
                line.starts_with(start) && line.contains(&format!("resource_id=\"{}", resource.id))
            })?;
            sample(line, &line[..=line.rfind('}')?])
        };
        find(&self.shows(|text| find(text).is_some()).await).unwrap()
    }
}

/// Gets a URL, and returns the reply's status and body. An empty token sends no `Authorization`
/// header.
pub async fn scrape(url: &str, token: &str) -> (u16, String) {
    let mut request = crate::http().get(url);
    if !token.is_empty() {
        request = request.bearer_auth(token);
    }
    let reply = request.send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}
