//! The long faults of a chaos run. An outage is ended only after work has gone on in spite of it.

use rustix::process::Signal;
use trunkline_device::SimFaults;
use trunkline_domain::id::DeviceName;

use super::fault::healthy;
use crate::{Relay, Zones};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outage {
    /// Every open connection to Postgres stops passing data, and neither end is told.
    SilentPostgres,
    /// Postgres falls silent for good, and its synchronous standby takes over at another address.
    PromotedStandby,
    DeadRedis,
    FrozenRedis,
    DeadDevice,
}

impl Outage {
    pub const ALL: [Self; 5] = [
        Self::SilentPostgres,
        Self::PromotedStandby,
        Self::DeadRedis,
        Self::FrozenRedis,
        Self::DeadDevice,
    ];

    pub(super) async fn begin(self, zones: &mut Zones, device: &DeviceName) -> anyhow::Result<()> {
        match self {
            Self::SilentPostgres => zones.relays().iter().for_each(Relay::silence_connections),
            Self::PromotedStandby => {
                let standby = zones.add_standby().await;
                zones.fail_over_to(standby).await;
            }
            Self::DeadRedis => zones.redis.process.signal(Signal::KILL),
            Self::FrozenRedis => zones.redis.process.signal(Signal::STOP),
            Self::DeadDevice => zones.simulator.set_faults(
                device,
                SimFaults {
                    unreachable: true,
                    ..healthy()
                },
            )?,
        }
        Ok(())
    }

    pub(super) async fn end(self, zones: &mut Zones, device: &DeviceName) -> anyhow::Result<()> {
        match self {
            Self::SilentPostgres | Self::PromotedStandby => {
                zones.relays().iter().for_each(Relay::close_silenced)
            }
            Self::DeadRedis => zones.redis.restart().await?,
            Self::FrozenRedis => zones.redis.process.signal(Signal::CONT),
            Self::DeadDevice => zones.simulator.set_faults(device, healthy())?,
        }
        Ok(())
    }
}
