//! The faults, and how each is healed.

use std::time::Duration;

use rand::{RngExt, rngs::StdRng, seq::IteratorRandom};
use rustix::process::Signal;
use tokio::time::{Instant, sleep, sleep_until};
use trunkline_device::SimFaults;
use trunkline_domain::id::DeviceName;

use super::{NETWORK, ledger::REFUSED_ASN};
use crate::{Layout, Zones};

/// In the order of striking. Finding a lease's holder takes the API, so the agents' faults come first.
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

/// One fault, aimed.
struct Blow {
    fault: Fault,
    zone: usize,
    device: DeviceName,
    lasts: Duration,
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

    fn lasts(self, dice: &mut StdRng) -> Duration {
        let lease = Layout::SHORT_LEASE.as_millis() as u64;
        Duration::from_millis(match self {
            Self::FlushRedis => 0,
            // Long enough for another agent to take over, and for Postgres to end a frozen server's transactions.
            Self::FreezeAgent => lease + dice.random_range(1_200..2_500),
            Self::FreezeServer => dice.random_range(lease + 500..5_500),
            Self::KillAgent => dice.random_range(0..2 * lease),
            _ => dice.random_range(300..2_000),
        })
    }
}

/// A device between faults. Its commits take a moment, so that an agent can be caught in the middle of one.
pub fn healthy() -> SimFaults {
    SimFaults {
        reject_containing: Some(format!("remote-as {REFUSED_ASN}")),
        apply_delay_ms: 20,
        ..SimFaults::default()
    }
}

/// Returns when all of them are healed.
pub async fn strike_together(
    zones: &mut Zones,
    faults: &[Fault],
    dice: &mut StdRng,
) -> anyhow::Result<()> {
    let mut blows = Vec::new();
    for &fault in faults {
        let index = dice.random_range(0..zones.servers.len());
        let device = NETWORK.devices().choose(dice).unwrap();
        let zone = match fault {
            Fault::KillAgent | Fault::FreezeAgent => {
                zones.lease_holder(&NETWORK.cluster(index)).await
            }
            _ => index,
        };
        blows.push(Blow {
            fault,
            zone,
            device,
            lasts: fault.lasts(dice),
        });
    }
    blows.sort_by_key(|blow| blow.fault);
    for blow in &blows {
        // Out of step with the replies that were just awaited.
        sleep(Duration::from_millis(dice.random_range(0..100))).await;
        blow.strike(zones).await;
    }
    // A server does not start without Postgres.
    let outage = blows
        .iter()
        .find(|blow| blow.fault == Fault::CrashPostgres)
        .map_or(Duration::ZERO, |blow| blow.lasts);
    blows
        .iter_mut()
        .filter(|blow| blow.fault == Fault::KillServer)
        .for_each(|blow| blow.lasts += outage);
    blows.sort_by_key(|blow| blow.lasts);
    let struck = Instant::now();
    for blow in &blows {
        sleep_until(struck + blow.lasts).await;
        blow.heal(zones).await?;
    }
    Ok(())
}

impl Blow {
    async fn strike(&self, zones: &mut Zones) {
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
        // A frozen agent may hold the device's lock, and then it has to let go first.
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
