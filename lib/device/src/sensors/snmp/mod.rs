//! Reads vendor devices over SNMP. Interfaces are read in the same way on all of them. A switch
//! vendor's file reads light levels, and a router vendor's file reads BGP sessions.

mod arista;
mod cisco;
mod huawei;
mod interfaces;
mod juniper;
mod neighbors;
mod sessions;
mod settings;
mod trunks;
mod view;

use std::time::Duration;

pub use async_snmp::{AuthProtocol, PrivProtocol};
use async_snmp::{Error, ErrorKind};
use interfaces::{Interfaces, Names};
use sessions::{Peer, Sessions};
use settings::Credentials;
pub use settings::{Snmp, SnmpSettingError};
use tokio::time::Instant;
use trunkline_domain::{
    inventory::Vendor,
    telemetry::{LinkState, Reading, Watchlist},
};
use view::View;

use super::Readings;
use crate::Failure;

pub(super) async fn read(
    snmp: &Snmp,
    host: &str,
    vendor: Vendor,
    list: &Watchlist,
    timeout: Duration,
) -> Result<Readings, Failure> {
    // Sessions get only half the time, so that contexts that do not answer leave time for the
    // counters.
    let sessions_deadline = Instant::now() + timeout / 2;
    let read = async {
        let view = View::open(snmp, host, timeout).await?;
        let names = Names::read(&view).await?;
        if names.is_empty() {
            return Ok(None);
        }
        let peers = sessions::peers(list, &names);
        let readings = match vendor {
            Vendor::Arista => {
                trunks::read(&view, list, &names, &arista::lanes(&view, &names).await?).await
            }
            Vendor::Huawei => trunks::read(&view, list, &names, &huawei::lanes(&view).await?).await,
            Vendor::Cisco => {
                let sessions = cisco::sessions(&view, &peers, sessions_deadline).await?;
                connections(&view, &peers, sessions).await
            }
            Vendor::Juniper => {
                let sessions = juniper::sessions(&view, &peers, sessions_deadline).await?;
                connections(&view, &peers, sessions).await
            }
        };
        readings.map(Some)
    };
    let problem = match tokio::time::timeout(timeout, read).await {
        Ok(Ok(Some(readings))) => return Ok(readings),
        Ok(Ok(None)) => "shows no interface. Add IF-MIB to monapp's view on the device.".to_owned(),
        Ok(Err(error)) => describe_error(snmp, &error),
        Err(_) => format!("took more than {timeout:?}. Raise --device-timeout."),
    };
    Err(Failure::unreachable(
        &list.device,
        format!("SNMP on {host}, port {}, {problem}", snmp.port),
    ))
}

/// Reads the connections' interfaces, and combines them with their sessions. Counters are read
/// last, because rates are computed as if the counters were taken at the end of the read.
async fn connections(
    view: &View<'_>,
    peers: &[Peer<'_>],
    mut sessions: Sessions,
) -> Result<Readings, Box<Error>> {
    let interfaces = Interfaces::read(view).await?;
    let reading = |peer: &Peer| {
        let mut reading: Reading = interfaces.reading(peer.if_index);
        let handoff_link_up = peer.uplink_index.and_then(|index| interfaces.is_up(index));
        reading.state = LinkState {
            link_up: reading.state.link_up,
            handoff_link_up,
            ..sessions.remove(peer.id).unwrap_or_default()
        };
        (peer.id.clone(), reading)
    };
    Ok(peers.iter().map(reading).collect())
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
