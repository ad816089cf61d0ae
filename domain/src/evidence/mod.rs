//! What the readings show about a drain or a failover test: whether the traffic has moved, and
//! whether everything is back as it was. A missing reading shows nothing.

mod comparison;
mod failover;
mod readiness;

pub use comparison::{Difference, differences};
pub use failover::{Candidate, FailoverFindings, FailoverOutcome};
pub use readiness::{TrafficState, traffic_state};

use crate::{
    Time,
    resource::Connection,
    telemetry::{LinkState, Traffic},
};

/// A link's recent reading, with the rates that led up to it.
#[derive(Clone, Debug)]
pub struct Observation {
    pub state: LinkState,
    pub read_at: Time,
    /// They are oldest first.
    pub traffic: Vec<Rate>,
}

/// The time of a reading, and the mean traffic since the reading before.
type Rate = (Time, Traffic);

impl Observation {
    /// Returns each rate that was measured wholly after `start`, behind the rate before it.
    fn rates_since(&self, start: Time) -> impl Iterator<Item = &[Rate; 2]> {
        let pairs = self
            .current_rates()
            .windows(2)
            .filter_map(<[Rate]>::first_chunk);
        pairs.filter(move |[before, _]| before.0 >= start)
    }

    /// Returns no rates unless the newest is from this very reading. After a reset of the counters,
    /// the older ones say nothing about the present.
    fn current_rates(&self) -> &[Rate] {
        match self.traffic.last() {
            Some((time, _)) if time.timestamp_millis() == self.read_at.timestamp_millis() => {
                &self.traffic
            }
            _ => &[],
        }
    }
}

/// Whether the rate, in both directions, is no more than the connection's own BGP and BFD make.
fn is_quiet(connection: &Connection, traffic: &Traffic) -> bool {
    const BGP_AND_ARP_BITS_PER_SECOND: f64 = 2000.0;
    // Some routers send an echo packet beside each BFD packet, and both are under 100 bytes.
    const BFD_BITS_PER_INTERVAL: f64 = 2.0 * 100.0 * 8.0;
    let options = &connection.bgp_options;
    let sessions = 1 + u8::from(connection.ipv6.is_some()) + u8::from(options.track_static_routes);
    let intervals_per_second = options
        .bfd
        .timers()
        .map_or(0.0, |timers| 1000.0 / f64::from(timers.interval_ms));
    let bfd = f64::from(sessions) * intervals_per_second * BFD_BITS_PER_INTERVAL;
    let busier = f64::max(
        traffic.to_cloud_bits_per_second,
        traffic.from_cloud_bits_per_second,
    );
    busier <= BGP_AND_ARP_BITS_PER_SECOND + bfd
}

#[cfg(test)]
mod tests;
