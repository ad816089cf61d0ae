//! One cluster's loop: hold the lease, wait for work, and make an attempt.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use trunkline_client::Result;
use trunkline_device::FailureKind;
use trunkline_domain::{Reason, id::ClusterId, marker::Fence};
use trunkline_wire::agent::LeaseRequest;

use crate::{Agent, attempt, takeover};

/// Short, so that a poll to a server that has frozen is soon given up.
const LONG_POLL: Duration = Duration::from_secs(5);

#[tracing::instrument(name = "cluster", skip_all, fields(%cluster))]
pub async fn work(agent: Arc<Agent>, cluster: ClusterId, stop: CancellationToken) {
    let held = metrics::gauge!("trunkline_agent_lease_held", "cluster" => cluster.to_string());
    let ask = LeaseRequest { agent_id: agent.id.clone(), epoch: None };
    while let Some(lease) = stop.run_until_cancelled(agent.api.lease(&cluster, &ask)).await {
        let pause = match lease {
            Ok(lease) => {
                tracing::debug!(epoch = lease.fence.epoch, "took the lease");
                let (fence, duration) = (lease.fence, Duration::from_millis(lease.duration_ms));
                held.set(1);
                Tenure { agent: &agent, cluster: &cluster, fence, duration }.hold(&stop).await;
                held.set(0);
                // Long enough for an agent that can reach the devices to get its turn now and then.
                Duration::from_millis(250)
            }
            Err(error) => {
                if error.reason() != Some(Reason::LeaseHeld) {
                    tracing::warn!("cannot take the lease: {error}");
                }
                Duration::from_secs(1)
            }
        };
        stop.run_until_cancelled(sleep(pause)).await;
    }
}

/// The time for which one lease is held.
struct Tenure<'a> {
    agent: &'a Agent,
    cluster: &'a ClusterId,
    fence: Fence,
    duration: Duration,
}

impl Tenure<'_> {
    async fn hold(&self, stop: &CancellationToken) {
        // A deploy is never dropped half-way. If the lease is lost meanwhile, the devices' markers stop it.
        let ending = stop.child_token();
        let renew = async {
            if let Some(Err(error)) = ending.run_until_cancelled(self.renew()).await {
                tracing::warn!("lost the lease: {error}");
            }
            ending.cancel();
        };
        let serve = async {
            if let Err(error) = self.serve(&ending).await {
                tracing::warn!("giving up the lease: {error}");
            }
            ending.cancel();
        };
        tokio::join!(renew, serve);
        // If this fails, the lease runs out by itself.
        let api = self.agent.api.with_timeouts(Duration::from_secs(1), Duration::ZERO);
        let _ = api.release(self.cluster, self.fence.epoch).await;
    }

    async fn renew(&self) -> Result<Infallible> {
        let request = LeaseRequest { agent_id: self.agent.id.clone(), epoch: Some(self.fence.epoch) };
        loop {
            sleep(self.duration / 3).await;
            self.agent.api.lease(self.cluster, &request).await?;
        }
    }

    async fn serve(&self, ending: &CancellationToken) -> Result<()> {
        // The first check is due at once: it raises the epoch on every device, even with nothing to change.
        let mut check_at = Instant::now();
        let (mut ready, mut surveyed) = (true, None);
        loop {
            let until_check = check_at.saturating_duration_since(Instant::now());
            let timeout = if ready { until_check } else { self.agent.drift_interval }.min(LONG_POLL);
            let Some(pointers) = ending.run_until_cancelled(self.agent.api.pointers(self.cluster, timeout)).await
            else {
                return Ok(());
            };
            let pointers = pointers?;
            ready = pointers.ready;
            if ready && pointers.mirrored {
                // A look reads every device, so it waits for a new version or for the next drift check.
                if surveyed.replace(pointers.last_new) != Some(pointers.last_new) || Instant::now() >= check_at {
                    if takeover::attempt(self.agent, self.cluster, self.fence.epoch).await? {
                        return Ok(());
                    }
                    check_at = Instant::now() + self.agent.drift_interval;
                }
                continue;
            }
            if !ready || pointers.next.is_none() && Instant::now() < check_at {
                continue;
            }
            match attempt::run(self.agent, self.cluster, &self.fence, &pointers.devices).await {
                Ok(None | Some(FailureKind::Rejected)) => check_at = Instant::now() + self.agent.drift_interval,
                // A write that timed out may still arrive. Only a new epoch fences it.
                Ok(Some(FailureKind::Unreachable | FailureKind::Fenced)) => return Ok(()),
                Err(error) if matches!(error.reason(), Some(Reason::ClusterPaused | Reason::DevicesChanged)) => {
                    tracing::info!("{error}")
                }
                Err(error) => return Err(error),
            }
        }
    }
}
