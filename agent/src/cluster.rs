//! The loop that serves one cluster for the API: hold the lease, wait for work, and make an
//! attempt.

use std::{convert::Infallible, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use trunkline_client::Result;
use trunkline_device::FailureKind;
use trunkline_domain::{Reason, id::ClusterId, inventory::Device, marker::Fence};
use trunkline_wire::agent::LeaseRequest;

use crate::{
    Agent,
    attempt::{self, Outcome},
    catch_up::{self, Backoffs},
    takeover,
};

/// The timeout is short, so that the agent soon gives up a poll to a server that has frozen.
const LONG_POLL_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the agent asks for a lease that another agent holds.
const LEASE_RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long the agent waits after it gives up a lease. The pause now and then lets another agent
/// take the lease, which may reach more of the devices.
const SHORT_PAUSE: Duration = Duration::from_millis(250);
/// How long the agent waits instead if it suspects its own connection to the devices. Every other
/// agent asks for the lease within this time, so one of them is sure to get it.
const LONG_PAUSE: Duration = LEASE_RETRY_INTERVAL.saturating_mul(2);
/// How often the agent probes the devices that are behind.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// While a device that is behind does not answer, the agent gives up its lease after this long, in
/// case another agent can reach the device.
const MAX_HOLD_WHILE_UNREACHABLE: Duration = Duration::from_secs(60);

/// Takes the cluster's lease whenever it is free and works under it, until `stop` is cancelled.
#[tracing::instrument(name = "cluster", skip_all, fields(%cluster))]
pub async fn run(agent: Arc<Agent>, cluster: ClusterId, stop: CancellationToken) {
    let held_gauge =
        metrics::gauge!("trunkline_agent_lease_held", "cluster" => cluster.to_string());
    let request = LeaseRequest {
        agent_id: agent.id.clone(),
        epoch: None,
    };
    let mut backoffs = Backoffs::default();
    while let Some(lease) = stop
        .run_until_cancelled(agent.api.lease(&cluster, &request))
        .await
    {
        let pause = match lease {
            Ok(lease) => {
                tracing::debug!(epoch = lease.fence.epoch, "took the lease");
                let lease = HeldLease {
                    agent: &agent,
                    cluster: &cluster,
                    fence: lease.fence,
                    duration: Duration::from_millis(lease.duration_ms),
                };
                held_gauge.set(1);
                let pause = lease.hold(&stop, &mut backoffs).await;
                held_gauge.set(0);
                pause
            }
            Err(error) => {
                if error.reason() != Some(Reason::LeaseHeld) {
                    tracing::warn!("cannot take the lease: {error}");
                }
                LEASE_RETRY_INTERVAL
            }
        };
        stop.run_until_cancelled(sleep(pause)).await;
    }
}

/// An agent's work on a cluster under one lease.
struct HeldLease<'a> {
    agent: &'a Agent,
    cluster: &'a ClusterId,
    fence: Fence,
    duration: Duration,
}

impl HeldLease<'_> {
    /// Renews the lease and serves the cluster until either of the two ends, and then releases the
    /// lease. Returns how long to wait before asking for the lease again.
    async fn hold(&self, stop: &CancellationToken, backoffs: &mut Backoffs) -> Duration {
        // `serve` looks at this token only between deploys, so a deploy is never dropped half-way.
        // If the lease is lost during a deploy, the devices' markers stop that deploy.
        let lease_ended = stop.child_token();
        let renew = async {
            if let Some(Err(error)) = lease_ended.run_until_cancelled(self.renew()).await {
                tracing::warn!("lost the lease: {error}");
            }
            lease_ended.cancel();
        };
        let serve = async {
            let result = self.serve(&lease_ended, backoffs).await;
            lease_ended.cancel();
            result
                .inspect_err(|error| tracing::warn!("giving up the lease: {error}"))
                .unwrap_or(SHORT_PAUSE)
        };
        let ((), pause) = tokio::join!(renew, serve);
        // If the release fails, the lease expires by itself.
        let api = self
            .agent
            .api
            .with_timeouts(Duration::from_secs(1), Duration::ZERO);
        let _ = api.release(self.cluster, self.fence.epoch).await;
        pause
    }

    /// Keeps renewing the lease, and returns only when a renewal fails.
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

    /// Polls the API for work and does it, until the lease ends or should be given up. Returns how
    /// long to wait before asking for the lease again.
    async fn serve(
        &self,
        lease_ended: &CancellationToken,
        backoffs: &mut Backoffs,
    ) -> Result<Duration> {
        let started = Instant::now();
        let drift_interval = self.agent.drift_interval;
        // The first drift check is due at once, because it raises the epoch on every device, even
        // if there is nothing to change.
        let mut next_check = Instant::now();
        let mut ready = true;
        // The newest version at the last try to take the cluster over from a config file.
        let mut compared_version = None;
        let mut behind = Vec::new();
        let mut all_are_behind = false;
        let probe_interval = PROBE_INTERVAL.min(drift_interval);
        let start_probe = |devices| catch_up::probe(self.agent, devices, probe_interval);
        let mut probe = Box::pin(start_probe(Vec::new()));
        loop {
            let until_check = if ready {
                next_check.saturating_duration_since(Instant::now())
            } else {
                drift_interval
            };
            let timeout = until_check.min(LONG_POLL_TIMEOUT);
            let pointers = tokio::select! {
                biased;
                () = lease_ended.cancelled() => return Ok(SHORT_PAUSE),
                reachable = &mut probe => {
                    let may_keep_lease = self.catch_up(&reachable, backoffs).await?;
                    if !may_keep_lease {
                        return Ok(SHORT_PAUSE);
                    }
                    let held_too_long = reachable.len() < behind.len()
                        && started.elapsed() > MAX_HOLD_WHILE_UNREACHABLE;
                    let reaches_no_device = reachable.is_empty() && all_are_behind;
                    if held_too_long || reaches_no_device {
                        return Ok(LONG_PAUSE);
                    }
                    probe.set(start_probe(behind.clone()));
                    continue;
                }
                pointers = self.agent.api.pointers(self.cluster, timeout) => pointers?,
            };
            all_are_behind = pointers.devices.is_empty();
            if pointers.behind_devices != behind {
                behind = pointers.behind_devices;
                probe.set(start_probe(behind.clone()));
            }
            ready = pointers.ready;
            if !ready {
                continue;
            }
            let check_is_due = Instant::now() >= next_check;
            if pointers.mirrored {
                // Trying a takeover reads every device, so the agent tries only when there is a new
                // version or a drift check is due.
                if compared_version != Some(pointers.last_new) || check_is_due {
                    compared_version = Some(pointers.last_new);
                    if takeover::attempt(self.agent, self.cluster, self.fence.epoch).await? {
                        return Ok(SHORT_PAUSE);
                    }
                    next_check = Instant::now() + drift_interval;
                }
                continue;
            }
            if pointers.next.is_none() && !check_is_due {
                continue;
            }
            match attempt::run(self.agent, self.cluster, &self.fence, &pointers.devices).await {
                Ok(Outcome::Answered) => next_check = Instant::now() + drift_interval,
                // A write that timed out may still arrive. Only a new lease's epoch fences it.
                Ok(Outcome::Interrupted) => return Ok(SHORT_PAUSE),
                Ok(Outcome::AllUnreachable) => return Ok(LONG_PAUSE),
                Err(error) if is_stale_poll(&error) => tracing::info!("{error}"),
                Err(error) => return Err(error),
            }
        }
    }

    /// Catches up each of the devices whose backoff is over. Returns whether the agent may keep the
    /// lease: after a write that may still arrive, only a new epoch is safe.
    async fn catch_up(&self, devices: &[Device], backoffs: &mut Backoffs) -> Result<bool> {
        for device in devices {
            if !backoffs.is_due(device) {
                continue;
            }
            let started = Instant::now();
            match catch_up::run(self.agent, self.cluster, &self.fence, device).await {
                Ok(None) => {}
                Ok(Some(failure_kind)) => {
                    backoffs.record_failure(device, started.elapsed(), self.agent.drift_interval);
                    if failure_kind != FailureKind::Rejected {
                        return Ok(false);
                    }
                }
                Err(error) if is_stale_poll(&error) => tracing::info!("{error}"),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

/// Whether the API refused a call because the cluster has changed since the agent's last poll. The
/// next poll then tells the agent what to do.
fn is_stale_poll(error: &trunkline_client::Error) -> bool {
    matches!(
        error.reason(),
        Some(Reason::ClusterPaused | Reason::DevicesChanged)
    )
}
