//! Tells from a connection's counters whether its traffic has left.

use super::{Observation, is_quiet};
use crate::{
    resource::{Connection, OtherPath},
    telemetry::Traffic,
    text::named_enum,
};

named_enum!(
    /// What a connection's counters show.
    TrafficState, "a state of traffic" {
    Carrying = "CARRYING",
    Unknown = "UNKNOWN",
    /// Only BGP and BFD themselves pass.
    Quiet = "QUIET",
});

/// Returns the state, and a reason for staff. It takes two quiet rates in a row, because some devices
/// update their counters less often than they are read.
pub fn traffic_state(
    connection: &Connection,
    observation: Option<&Observation>,
    other_path: OtherPath,
    is_drained: bool,
) -> (TrafficState, String) {
    let Some(observation) = observation else {
        let reason = "Monapp has no recent reading of it.";
        return (TrafficState::Unknown, reason.to_owned());
    };
    let rates = observation.current_rates();
    let last_two = &rates[rates.len().saturating_sub(2)..];
    let mut newest_first = last_two.iter().rev().map(|(_, traffic)| traffic);
    if let Some(traffic) = newest_first.find(|traffic| !is_quiet(connection, traffic)) {
        let cause = match other_path {
            OtherPath::None => {
                "Every path of its tenant passes through here, so the work will cut it off."
            }
            OtherPath::Down => "Its other path is down, drained or unread.",
            OtherPath::Up if is_drained => {
                "If this lasts, the tenant's router or the gateway ignores the drain."
            }
            OtherPath::Up => "It is not drained yet.",
        };
        let reason = format!("{} {cause}", in_words(traffic));
        return (TrafficState::Carrying, reason);
    }
    if last_two.len() < 2 {
        let reason = "Monapp does not have two rates of it yet.";
        return (TrafficState::Unknown, reason.to_owned());
    }
    let reason = match other_path {
        OtherPath::Up => "It carries no traffic, and another path is up.",
        _ => "It carries no traffic now, but no other path is up to take any.",
    };
    (TrafficState::Quiet, reason.to_owned())
}

fn in_words(traffic: &Traffic) -> String {
    format!(
        "It carried {:.0} kbit/s to the cloud and {:.0} kbit/s from it.",
        traffic.to_cloud_bits_per_second / 1000.0,
        traffic.from_cloud_bits_per_second / 1000.0
    )
}
