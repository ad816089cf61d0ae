//! Reads vendor devices over SNMP. Interfaces are read in the same way on all of them. A vendor's
//! file reads a switch's light levels, or a router's BGP sessions.
//!
//! Only the interfaces' names are required. Any other object that cannot be read leaves its own
//! values unknown.

mod arista;
mod cisco;
mod gaps;
mod huawei;
mod interfaces;
mod juniper;
mod juniper_light;
mod neighbors;
mod object;
mod sessions;
mod settings;
mod trunks;
mod view;

use std::time::Duration;

pub use async_snmp::{AuthProtocol, PrivProtocol};
use async_snmp::{Error, ErrorKind};
pub(super) use gaps::GapLog;
use gaps::Gaps;
use interfaces::{Interfaces, Names};
use sessions::{Peer, Sessions};
use settings::Credentials;
pub use settings::{Snmp, SnmpSettingError};
use trunkline_domain::{
    inventory::{DevicePlatform, DeviceRole},
    telemetry::{LinkState, Neighbor, Place, Reading, Watched, Watchlist},
};
use trunks::LanesByPort;
use view::View;

use super::Readings;
use crate::Failure;

/// Reads one vendor device.
pub(super) struct Reader<'a> {
    pub snmp: &'a Snmp,
    pub host: &'a str,
    pub platform: DevicePlatform,
    /// The time limit for one whole read.
    pub timeout: Duration,
}

impl Reader<'_> {
    pub async fn read(&self, list: &Watchlist, log: &GapLog) -> Result<Readings, Failure> {
        let gaps = Gaps::default();
        let (view, names) = self.open(list, &gaps).await?;
        let readings = match list.device.role {
            DeviceRole::Access => self.trunks(&view, list, &names).await,
            DeviceRole::Edge => self.connections(&view, list, &names).await,
        };
        log.update(&list.device.name, &gaps);
        Ok(readings)
    }

    /// Reads only the neighbor entries of the listed connections. The polls log the gaps.
    pub async fn neighbors(&self, list: &Watchlist) -> Result<Vec<Neighbor>, Failure> {
        let gaps = Gaps::default();
        let (view, names) = self.open(list, &gaps).await?;
        let sessions = self.sessions(&view, &sessions::peers(list, &names)).await;
        let states = sessions.into_values();
        Ok(states.flat_map(LinkState::into_neighbors).collect())
    }

    /// Reaches the device and reads its interfaces' names, without which no link can be found.
    async fn open<'a>(
        &'a self,
        list: &Watchlist,
        gaps: &'a Gaps,
    ) -> Result<(View<'a>, Names), Failure> {
        let Self {
            snmp,
            host,
            timeout,
            ..
        } = *self;
        let open = async {
            let view = View::open(snmp, host, timeout, gaps).await?;
            let names = Names::read(&view).await?;
            Ok::<_, Box<Error>>((view, names))
        };
        let problem = match tokio::time::timeout(timeout, open).await {
            Ok(Ok((view, names))) if !names.is_empty() => return Ok((view, names)),
            Ok(Ok(_)) => {
                "shows no interface. Add IF-MIB to monapp's view on the device.".to_owned()
            }
            Ok(Err(error)) => describe_error(snmp, &error),
            Err(_) => format!("took more than {timeout:?}. Raise --device-timeout."),
        };
        Err(Failure::unreachable(
            &list.device,
            format!("SNMP on {host}, port {}, {problem}", snmp.port),
        ))
    }

    async fn trunks(&self, view: &View<'_>, list: &Watchlist, names: &Names) -> Readings {
        let early = view.with_half_the_time();
        let (lanes, lacp) = tokio::join!(self.lanes(&early, names), trunks::lacp(&early, list));
        let interfaces = Interfaces::read(view).await;
        trunks::readings(list, names, &interfaces, &lacp, &lanes)
    }

    async fn connections(&self, view: &View<'_>, list: &Watchlist, names: &Names) -> Readings {
        let peers = sessions::peers(list, names);
        let early = view.with_half_the_time();
        let is_trunk = |link: &Watched| matches!(link.place, Place::Trunk(_));
        let lanes = async {
            match list.links.iter().any(is_trunk) {
                true => self.lanes(&early, names).await,
                false => LanesByPort::new(),
            }
        };
        let (mut sessions, lanes) = tokio::join!(self.sessions(&early, &peers), lanes);
        let interfaces = Interfaces::read(view).await;
        let reading = |peer: &Peer| {
            let mut reading: Reading = interfaces.reading(peer.if_index);
            reading.state = LinkState {
                link_up: reading.state.link_up,
                ..sessions.remove(peer.id).unwrap_or_default()
            };
            for (index, uplink) in peer.uplinks.iter().enumerate() {
                let is_up = uplink.if_index.and_then(|index| interfaces.is_up(index));
                reading.state.gateway_mut(index).link_up = is_up;
            }
            (peer.id.clone(), reading)
        };
        // An edge's own ports have no LAGs.
        let mut readings = trunks::readings(list, names, &interfaces, &Default::default(), &lanes);
        readings.extend(peers.iter().map(reading));
        readings
    }

    async fn lanes(&self, view: &View<'_>, names: &Names) -> LanesByPort {
        match self.platform {
            DevicePlatform::Eos => arista::lanes(view, names).await,
            DevicePlatform::HuaweiVrp => huawei::lanes(view).await,
            DevicePlatform::Junos => juniper_light::lanes(view, names).await,
            // Trunkline reads no light levels on IOS XR, and Linux has a reader of its own.
            DevicePlatform::IosXr | DevicePlatform::Linux => LanesByPort::new(),
        }
    }

    async fn sessions(&self, view: &View<'_>, peers: &[Peer<'_>]) -> Sessions {
        match self.platform {
            DevicePlatform::IosXr => cisco::sessions(view, peers).await,
            DevicePlatform::Junos => juniper::sessions(view, peers).await,
            // The inventory accepts no edge of these vendors.
            DevicePlatform::Eos | DevicePlatform::HuaweiVrp | DevicePlatform::Linux => {
                Sessions::new()
            }
        }
    }
}

fn describe_error(snmp: &Snmp, error: &Error) -> String {
    let settings = match snmp.credentials {
        Credentials::Community(_) => "--snmp-community",
        Credentials::User(_) => "--snmp-user and its passwords and protocols",
    };
    match error.kind() {
        // Wrong credentials also cause a timeout: v2c gets no answer, and v3 gets one that it
        // cannot authenticate.
        ErrorKind::Timeout => {
            format!(
                "does not answer. Check that the device is up and admits monapp, --snmp-port, and {settings}."
            )
        }
        ErrorKind::Snmp => {
            format!("refuses a request ({error}). Check what the device lets monapp read.")
        }
        _ => format!("cannot be read ({error}). Check the device's `connect`, and --snmp-port."),
    }
}
