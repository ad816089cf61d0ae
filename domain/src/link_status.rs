//! Sums up a trunk or a connection in one word.

use serde::Serialize;

use crate::{
    resource::{Connection, Trunk},
    telemetry::{BgpState, LinkState},
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkStatus {
    Up,
    Down,
    /// Staff have stopped the trunk on purpose.
    Suspended,
    /// The tenant has shut the connection's BGP on purpose.
    FailoverTest,
    /// Nothing is known to be down, but staff have taken one of its devices out of service.
    DeviceOutOfService,
    NoReading,
}

/// What is known about a trunk. A reading is `None` unless it is recent.
#[derive(Clone, Copy)]
pub struct TrunkState<'a> {
    pub trunk: &'a Trunk,
    pub reading: Option<&'a LinkState>,
    pub has_device_out_of_service: bool,
}

impl TrunkState<'_> {
    pub fn status(self) -> LinkStatus {
        match self.reading.and_then(|reading| reading.link_up) {
            _ if self.trunk.suspension.is_some() => LinkStatus::Suspended,
            is_up => self.judge(is_up),
        }
    }

    /// Returns the status of one of the trunk's connections.
    pub fn status_of(self, connection: &Connection, reading: Option<&LinkState>) -> LinkStatus {
        match self.status() {
            LinkStatus::Suspended => LinkStatus::Suspended,
            _ if connection.failover_until.is_some() => LinkStatus::FailoverTest,
            LinkStatus::Down => LinkStatus::Down,
            _ => self.judge(reading.and_then(|reading| carries_traffic(connection, reading))),
        }
    }

    fn judge(self, is_up: Option<bool>) -> LinkStatus {
        match is_up {
            Some(false) => LinkStatus::Down,
            _ if self.has_device_out_of_service => LinkStatus::DeviceOutOfService,
            Some(true) => LinkStatus::Up,
            None => LinkStatus::NoReading,
        }
    }
}

/// Returns `None` if the reading does not tell.
fn carries_traffic(connection: &Connection, reading: &LinkState) -> Option<bool> {
    let reaches_gateway = reading.reaches_gateway(connection.ipv6.is_some());
    if reading.link_up == Some(false) || reaches_gateway == Some(false) {
        return Some(false);
    }
    if connection.bgp_options.disabled {
        return reading.peer_answers();
    }
    let is_established = reading.session.as_ref()?.state == BgpState::Established;
    if !is_established && connection.is_routed_without_bgp() {
        if connection.bgp_options.track_static_routes {
            return reading.session.as_ref()?.bfd_up;
        }
        // Static routes work as long as the tenant's router answers ARP.
        return reading.peer_answers();
    }
    Some(is_established)
}
