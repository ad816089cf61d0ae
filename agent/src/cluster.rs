//! One cluster's loop: hold the lease, wait for work, and make an attempt.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use trunkline_client::Result;
use trunkline_device::FailureKind;
use trunkline_domain::{Reason, id::ClusterId, inventory::Device, marker::Fence};
use trunkline_wire::agent::LeaseRequest;

use crate::{
    Agent,
    attempt::{self, Ending},
    catch_up::{self, Rests},
    takeover,
};

/// Short, so that a poll to a server that has frozen is soon given up.
const LONG_POLL: Duration = Duration::from_secs(5);
/// How often an agent asks for a lease that another holds.
const ASK_AGAIN: Duration = Duration::from_secs(1);
/// The wait after giving a lease up. An agent that reaches more of the devices gets its turn now and then.
const SHORT_BREAK: Duration = Duration::from_millis(250);
/// The same for an agent that has reached no device. Any other agent is sure to get its turn.
const LONG_BREAK: Duration = ASK_AGAIN.saturating_mul(2);
/// How often the devices that are behind are tried.
const TRY_AGAIN: Duration = Duration::from_secs(5);
/// While such a device does not answer, another agent gets a turn this often, in case the fault is this one's.
const LONGEST_TURN: Duration = Duration::from_secs(60);

#[tracing::instrument(name = "cluster", skip_all, fields(%cluster))]
pub async fn work(agent: Arc<Agent>, cluster: ClusterId, stop: CancellationToken) {
    let held = metrics::gauge!("trunkline_agent_lease_held", "cluster" => cluster.to_string());
    let ask = LeaseRequest {
        agent_id: agent.id.clone(),
        epoch: None,
    };
    let mut rests = Rests::default();
    while let Some(lease) = stop
        .run_until_cancelled(agent.api.lease(&cluster, &ask))
        .await
    {
        let pause = match lease {
            Ok(lease) => {
                tracing::debug!(epoch = lease.fence.epoch, "took the lease");
                let fence = lease.fence;
                let duration = Duration::from_millis(lease.duration_ms);
                held.set(1);
                let pause = HeldLease {
                    agent: &agent,
                    cluster: &cluster,
                    fence,
                    duration,
                }
                .hold(&stop, &mut rests)
                .await;
                held.set(0);
                pause
            }
            Err(error) => {
                if error.reason() != Some(Reason::LeaseHeld) {
                    tracing::warn!("cannot take the lease: {error}");
                }
                ASK_AGAIN
            }
        };
        stop.run_until_cancelled(sleep(pause)).await;
    }
}

/// The time for which one lease is held.
struct HeldLease<'a> {
    agent: &'a Agent,
    cluster: &'a ClusterId,
    fence: Fence,
    duration: Duration,
}

impl HeldLease<'_> {
    /// Returns how long to wait before asking for the lease again.
    async fn hold(&self, stop: &CancellationToken, rests: &mut Rests) -> Duration {
        // A deploy is never dropped half-way. If the lease is lost meanwhile, the devices' markers stop it.
        let ending = stop.child_token();
        let renew = async {
            if let Some(Err(error)) = ending.run_until_cancelled(self.renew()).await {
                tracing::warn!("lost the lease: {error}");
            }
            ending.cancel();
        };
        let serve = async {
            let served = self.serve(&ending, rests).await;
            ending.cancel();
            served
                .inspect_err(|error| tracing::warn!("giving up the lease: {error}"))
                .unwrap_or(SHORT_BREAK)
        };
        let ((), pause) = tokio::join!(renew, serve);
        // If this fails, the lease runs out by itself.
        let api = self
            .agent
            .api
            .with_timeouts(Duration::from_secs(1), Duration::ZERO);
        let _ = api.release(self.cluster, self.fence.epoch).await;
        pause
    }

    async fn renew(&self) -> Result<Infallible> {
        let request = LeaseRequest {
            agent_id: self.agent.id.clone(),
            epoch: Some(self.fence.epoch),
        };
        loop {
            sleep(self.duration / 3).await;
            self.agent.api.lease(self.cluster, &request).await?;
        }
    }

    async fn serve(&self, ending: &CancellationToken, rests: &mut Rests) -> Result<Duration> {
        let started = Instant::now();
        // The first check is due at once: it raises the epoch on every device, even with nothing to change.
        let mut check_at = Instant::now();
        let mut ready = true;
        let mut surveyed = None;
        let try_again = TRY_AGAIN.min(self.agent.drift_interval);
        let mut behind = Vec::new();
        let mut all_are_behind = false;
        let mut answering = Box::pin(catch_up::answering(self.agent, Vec::new(), try_again));
        loop {
            let until_check = check_at.saturating_duration_since(Instant::now());
            let timeout = if ready {
                until_check
            } else {
                self.agent.drift_interval
            }
            .min(LONG_POLL);
            let pointers = tokio::select! {
                biased;
                () = ending.cancelled() => return Ok(SHORT_BREAK),
                answered = &mut answering => {
                    if !self.catch_up(&answered, rests).await? {
                        return Ok(SHORT_BREAK);
                    }
                    let has_had_its_turn = answered.len() < behind.len() && started.elapsed() > LONGEST_TURN;
                    if has_had_its_turn || answered.is_empty() && all_are_behind {
                        return Ok(LONG_BREAK);
                    }
                    answering.set(catch_up::answering(self.agent, behind.clone(), try_again));
                    continue;
                }
                pointers = self.agent.api.pointers(self.cluster, timeout) => pointers?,
            };
            all_are_behind = pointers.devices.is_empty();
            if pointers.behind_devices != behind {
                behind = pointers.behind_devices;
                answering.set(catch_up::answering(self.agent, behind.clone(), try_again));
            }
            ready = pointers.ready;
            if ready && pointers.mirrored {
                // A look reads every device, so it waits for a new version or for the next drift check.
                if surveyed.replace(pointers.last_new) != Some(pointers.last_new)
                    || Instant::now() >= check_at
                {
                    if takeover::attempt(self.agent, self.cluster, self.fence.epoch).await? {
                        return Ok(SHORT_BREAK);
                    }
                    check_at = Instant::now() + self.agent.drift_interval;
                }
                continue;
            }
            if !ready || pointers.next.is_none() && Instant::now() < check_at {
                continue;
            }
            match attempt::run(self.agent, self.cluster, &self.fence, &pointers.devices).await {
                Ok(Ending::Answered) => check_at = Instant::now() + self.agent.drift_interval,
                // A write that timed out may still arrive. Only a new epoch fences it.
                Ok(Ending::CutOff) => return Ok(SHORT_BREAK),
                Ok(Ending::ReachedNone) => return Ok(LONG_BREAK),
                Err(error) if is_overtaken(&error) => tracing::info!("{error}"),
                Err(error) => return Err(error),
            }
        }
    }

    /// Returns whether the lease may be kept. After a write that may still arrive, only a new epoch is safe.
    async fn catch_up(&self, devices: &[Device], rests: &mut Rests) -> Result<bool> {
        for device in devices {
            if !rests.is_over(device) {
                continue;
            }
            let started = Instant::now();
            match catch_up::run(self.agent, self.cluster, &self.fence, device).await {
                Ok(None) => {}
                Ok(Some(kind)) => {
                    rests.begin(device, started.elapsed(), self.agent.drift_interval);
                    if kind != FailureKind::Rejected {
                        return Ok(false);
                    }
                }
                Err(error) if is_overtaken(&error) => tracing::info!("{error}"),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

/// Whether the cluster has changed since the poll, so the next poll tells what to do.
fn is_overtaken(error: &trunkline_client::Error) -> bool {
    matches!(
        error.reason(),
        Some(Reason::ClusterPaused | Reason::DevicesChanged)
    )
}
