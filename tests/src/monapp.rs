//! A monapp inside the test's own process.

use std::time::Duration;

use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use trunkline_device::{Access, Sensors};
use trunkline_monapp::{Monapp, Settings};
use trunkline_runtime::Listener;

use crate::{
    Res, TestCloud, sample,
    wait::{PATIENCE, within},
};

/// Dropping it ends it without a word, as a crash would.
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
    /// What the operator sees.
    pub async fn metrics(&self) -> String {
        let (status, text) = scrape(&format!("{}/metrics", self.url), &self.token).await;
        assert_eq!(status, 200, "{text}");
        text
    }

    /// Waits until the operator's metrics are as wanted.
    pub async fn shows(&self, wanted: impl Fn(&str) -> bool) -> String {
        match within(PATIENCE, async || {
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

    /// Waits for a resource's series whose name and first labels are written so, and returns its value.
    pub async fn value(&self, resource: &Res, start: &str) -> f64 {
        let find = |text: &str| {
            let line = text.lines().find(|line| {
                line.starts_with(start) && line.contains(&format!("resource_id=\"{}", resource.id))
            })?;
            sample(line, &line[..=line.rfind('}')?])
        };
        find(&self.shows(|text| find(text).is_some()).await).unwrap()
    }
}

/// The status and the body. An empty token is none.
pub async fn scrape(url: &str, token: &str) -> (u16, String) {
    let request = crate::http().get(url);
    let reply = if token.is_empty() {
        request
    } else {
        request.bearer_auth(token)
    }
    .send()
    .await
    .unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}
