//! The short faults of a chaos run, and how each is injected and healed.

use std::time::Duration;

use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};
use rustix::process::Signal;
use tokio::time::{Instant, sleep, sleep_until};
use trunkline_device::SimFaults;
use trunkline_domain::id::DeviceName;

use super::{NETWORK, ledger::REFUSED_ASN};
use crate::{Layout, Zones};

/// Faults that come together are injected in this order. Finding a lease's holder needs the API, so
/// the agents' faults come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillAgent,
    FreezeAgent,
    KillServer,
    FreezeServer,
    DeviceUnreachable,
    DeviceRejects,
    FlushRedis,
    KillRedis,
    CrashPostgres,
}

/// One fault, with its target and its duration.
struct Injection {
    fault: Fault,
    zone: usize,
    device: DeviceName,
    duration: Duration,
}

impl Fault {
    pub const ALL: [Self; 9] = [
        Self::KillAgent,
        Self::FreezeAgent,
        Self::KillServer,
        Self::FreezeServer,
        Self::DeviceUnreachable,
        Self::DeviceRejects,
        Self::FlushRedis,
        Self::KillRedis,
        Self::CrashPostgres,
    ];

    fn duration(self, rng: &mut StdRng) -> Duration {
        let lease = Layout::SHORT_LEASE.as_millis() as u64;
        Duration::from_millis(match self {
            Self::FlushRedis => 0,
            // Long enough for another agent to take over, and for Postgres to end a frozen server's
            // transactions.
            Self::FreezeAgent => lease + rng.random_range(1_200..2_500),
            Self::FreezeServer => rng.random_range(lease + 500..5_500),
            Self::KillAgent => rng.random_range(0..2 * lease),
            _ => rng.random_range(300..2_000),
        })
    }
}

/// Returns a device's settings between faults. Its commits take a moment, so that a fault can hit
/// an agent in the middle of one.
pub fn healthy() -> SimFaults {
    SimFaults {
        reject_containing: Some(format!("remote-as {REFUSED_ASN}")),
        apply_delay_ms: 20,
        ..SimFaults::default()
    }
}

/// Injects the faults so that they overlap, and returns when all of them are healed.
pub async fn inject_together(
    zones: &mut Zones,
    faults: &[Fault],
    rng: &mut StdRng,
) -> anyhow::Result<()> {
    let mut injections = Vec::new();
    for &fault in faults {
        let index = rng.random_range(0..zones.servers.len());
        let device = NETWORK.devices().choose(rng).unwrap();
        let zone = match fault {
            Fault::KillAgent | Fault::FreezeAgent => {
                zones.lease_holder(&NETWORK.cluster(index)).await
            }
            _ => index,
        };
        injections.push(Injection {
            fault,
            zone,
            device,
            duration: fault.duration(rng),
        });
    }
    injections.sort_by_key(|injection| injection.fault);
    for injection in &injections {
        // The random pause keeps a fault from always following straight on the reply that was just
        // awaited.
        sleep(Duration::from_millis(rng.random_range(0..100))).await;
        injection.inject(zones).await;
    }
    // A server does not start without Postgres, so a killed server stays down until Postgres is
    // back.
    let outage = injections
        .iter()
        .find(|injection| injection.fault == Fault::CrashPostgres)
        .map_or(Duration::ZERO, |injection| injection.duration);
    injections
        .iter_mut()
        .filter(|injection| injection.fault == Fault::KillServer)
        .for_each(|injection| injection.duration += outage);
    injections.sort_by_key(|injection| injection.duration);
    let injected_at = Instant::now();
    for injection in &injections {
        sleep_until(injected_at + injection.duration).await;
        injection.heal(zones).await?;
    }
    Ok(())
}

impl Injection {
    async fn inject(&self, zones: &mut Zones) {
        match self.fault {
            Fault::KillAgent => zones.agents[self.zone].signal(Signal::KILL),
            Fault::FreezeAgent => zones.agents[self.zone].signal(Signal::STOP),
            Fault::KillServer => zones.servers[self.zone].signal(Signal::KILL),
            Fault::FreezeServer => zones.servers[self.zone].signal(Signal::STOP),
            Fault::DeviceUnreachable => self.set(
                zones,
                SimFaults {
                    unreachable: true,
                    ..healthy()
                },
            ),
            Fault::DeviceRejects => self.set(
                zones,
                SimFaults {
                    reject_containing: Some(String::new()),
                    ..healthy()
                },
            ),
            Fault::FlushRedis => zones.ask_redis("FLUSHALL").await,
            Fault::KillRedis => zones.redis.process.signal(Signal::KILL),
            Fault::CrashPostgres => zones.postgres.crash().await,
        }
    }

    async fn heal(&self, zones: &mut Zones) -> anyhow::Result<()> {
        match self.fault {
            Fault::KillAgent => zones.restart_agent(self.zone).await,
            Fault::FreezeAgent => zones.agents[self.zone].signal(Signal::CONT),
            Fault::KillServer => zones.restart_server(self.zone).await,
            Fault::FreezeServer => zones.servers[self.zone].signal(Signal::CONT),
            Fault::DeviceUnreachable | Fault::DeviceRejects => self.set(zones, healthy()),
            Fault::FlushRedis => {}
            Fault::KillRedis => zones.redis.restart().await?,
            Fault::CrashPostgres => zones.postgres.restart().await?,
        }
        Ok(())
    }

    fn set(&self, zones: &mut Zones, faults: SimFaults) {
        // A frozen agent may hold the device's lock, and must then be resumed so that it releases
        // the lock.
        if zones
            .simulator
            .set_faults(&self.device, faults.clone())
            .is_err()
        {
            zones
                .agents
                .iter_mut()
                .for_each(|agent| agent.signal(Signal::CONT));
            zones.simulator.set_faults(&self.device, faults).unwrap();
        }
    }
}
