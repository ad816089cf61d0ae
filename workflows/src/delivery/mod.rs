//! Sends events to subscriptions, at least once.
//!
//! Each subscription is served by a task of its own, one delivery at a time. A receiver that hangs
//! therefore delays only itself.

mod mail;
mod reach;
mod webhook;

use std::{sync::Arc, time::Duration};

use trunkline_domain::{
    event::{Attempt, Event, Receiver, retry_delay},
    id::SubscriptionId,
    now,
};
use trunkline_entities::{
    Result, Store,
    events::{deliveries, subscriptions},
};
use trunkline_tls::Trust;

pub use mail::{Mailer, check_address};
pub use reach::{Allowed, Reach};
pub use webhook::new_secret;

/// How long a receiver may take.
const TIMEOUT: Duration = Duration::from_secs(10);
/// If a server dies while it sends, another takes over after this time.
const LEASE: Duration = Duration::from_secs(15);
/// After a failure, a receiver gets nothing for this long.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Settings {
    /// The addresses that a webhook may reach.
    pub reach: Reach,
    pub trust: Trust,
    /// Without it, no subscription can use mail.
    pub mailer: Option<Mailer>,
}

#[derive(Clone)]
pub struct Courier {
    store: Store,
    pub settings: Arc<Settings>,
    webhooks: Arc<webhook::Sender>,
}

impl Courier {
    pub fn new(store: Store, settings: Settings) -> Self {
        Self {
            store,
            webhooks: Arc::new(webhook::Sender::new(&settings.reach, &settings.trust)),
            settings: Arc::new(settings),
        }
    }

    /// Starts sending a subscription's due deliveries, unless a server is doing so already.
    pub(crate) fn start(&self, subscription: SubscriptionId) {
        let courier = self.clone();
        tokio::spawn(async move {
            if let Err(error) = courier.serve(&subscription).await {
                tracing::warn!(%subscription, %error, "sending events failed");
            }
        });
    }

    async fn serve(&self, id: &SubscriptionId) -> Result<()> {
        let db = self.store.db();
        while deliveries::lease(db, id, LEASE).await? {
            let subscription = subscriptions::get(db, id).await?;
            let Some((subscription, delivery)) =
                subscription.zip(deliveries::next_due(db, id).await?)
            else {
                return deliveries::end_lease(db, id, Duration::ZERO).await;
            };
            let outcome = self.send(&subscription.receiver, &delivery.event).await?;
            let is_delivered = outcome.is_ok();
            let (Ok(result) | Err(result)) = outcome;
            let retry_after = retry_delay(delivery.failures + 1).filter(|_| !is_delivered);
            let attempt = Attempt {
                time: now(),
                result,
            };
            deliveries::record_attempt(db, delivery.number, &attempt, is_delivered, retry_after)
                .await?;
            let label = if is_delivered { "delivered" } else { "failed" };
            metrics::counter!("trunkline_event_deliveries_total", "outcome" => label).increment(1);
            let pause = if is_delivered {
                Duration::ZERO
            } else {
                PAUSE_AFTER_FAILURE
            };
            deliveries::end_lease(db, id, pause).await?;
        }
        Ok(())
    }

    /// The inner result has the line for the log, which the subscriber reads.
    async fn send(&self, receiver: &Receiver, event: &Event) -> Result<Result<String, String>> {
        let cipher = self.store.cipher();
        let sending = async {
            Ok(match (receiver, &self.settings.mailer) {
                (Receiver::Webhook { url, secret }, _) => {
                    let url = cipher.open_text(url)?;
                    self.webhooks
                        .post(&url, &cipher.open_text(secret)?, event)
                        .await
                }
                (Receiver::Mail(address), Some(mailer)) => mailer.send(address, event).await,
                (Receiver::Mail(_), None) => {
                    Err("The operator has set up no mail server.".to_owned())
                }
            })
        };
        let too_slow = |_| Ok(Err(format!("There was no answer within {TIMEOUT:?}.")));
        tokio::time::timeout(TIMEOUT, sending)
            .await
            .unwrap_or_else(too_slow)
    }
}
