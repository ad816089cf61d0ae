//! Diagnoses the two layers of a trunk: light and link.

use super::{Diagnosis, Layer};
use crate::{
    config::TrunkKind,
    listed,
    telemetry::{Light, LinkState},
};

/// A receiver with no light on it shows noise up to about this level.
const DARK_DBM: f64 = -30.0;
/// Light at or below this level is too weak for all but long-haul transceivers.
const WEAK_DBM: f64 = -21.0;

#[derive(Clone, Copy, Debug)]
pub struct TrunkFacts<'a> {
    /// The trunk's reading, or `None` if there is no recent one.
    pub reading: Option<&'a LinkState>,
    pub kind: TrunkKind,
    pub suspended: bool,
}

pub fn diagnose_trunk(trunk: &TrunkFacts) -> Diagnosis {
    outage(trunk)
        .or_else(|| lost_members(trunk))
        .unwrap_or_else(|| match trunk.reading.and_then(|reading| reading.link_up) {
            Some(_) => Diagnosis::healthy("The link is up.", ""),
            None => Diagnosis::unread("the trunk's link"),
        })
}

/// Explains why the trunk carries no traffic, if it is known to carry none.
pub(super) fn outage(trunk: &TrunkFacts) -> Option<Diagnosis> {
    if trunk.suspended {
        let advice = "Ask support to resume it. Nothing has been deleted.";
        return Some(Diagnosis::broken(
            Layer::Link,
            "The trunk is suspended, and carries no traffic.",
            advice,
        ));
    }
    let reading = trunk
        .reading
        .filter(|reading| reading.link_up == Some(false))?;
    // If one member of a LAG has light, missing light on the others is not why the LAG is down.
    let all_dim = reading
        .light
        .iter()
        .all(|light| light_fault(std::slice::from_ref(light)).is_some());
    light_fault(&reading.light).filter(|_| all_dim).or_else(|| {
        let (summary, advice) = match trunk.kind {
            TrunkKind::SinglePort => (
                "The link is down.",
                "Check that your port is enabled and cabled, and that its speed, FEC and transceiver match the trunk's.",
            ),
            TrunkKind::Lag { .. } => (
                "No port of the LAG carries traffic.",
                "Check that your ports are enabled and cabled, and that they are in one bundle that runs LACP.",
            ),
            TrunkKind::Partner => ("The partner's link to the cloud is down.", "Tell the partner, and support."),
        };
        Some(Diagnosis::broken(Layer::Link, summary, advice))
    })
}

/// Diagnoses a LAG that carries traffic on only some of its ports.
pub(super) fn lost_members(trunk: &TrunkFacts) -> Option<Diagnosis> {
    let TrunkKind::Lag { members } = trunk.kind else {
        return None;
    };
    let reading = trunk.reading?;
    let up = reading.lag_members_up.filter(|up| *up < members)?;
    light_fault(&reading.light).or_else(|| {
        Some(Diagnosis::broken(
            Layer::Link,
            format!("The LAG carries traffic on only {up} of its {members} ports."),
            "Check that each of your ports is enabled and cabled, and is in the same LACP bundle as the others.",
        ))
    })
}

fn light_fault(lights: &[Light]) -> Option<Diagnosis> {
    let ports_below = |limit: f64, level: fn(&Light) -> Option<f64>| {
        let ports: Vec<_> = lights
            .iter()
            .filter(|light| level(light).is_some_and(|dbm| dbm <= limit))
            .collect();
        (!ports.is_empty()).then(|| listed(ports.iter().map(|light| &light.port)))
    };
    let (summary, advice) = if let Some(ports) = ports_below(DARK_DBM, |light| light.from_cloud_dbm)
    {
        (
            format!("The cloud sends no light on {ports}."),
            "The fault is on the cloud's side. Tell support.",
        )
    } else if let Some(ports) = ports_below(DARK_DBM, |light| light.to_cloud_dbm) {
        (
            format!("No light from your side arrives on {ports}."),
            "Check that your port is enabled and the cross-connect is in place, and try swapping its two fibres.",
        )
    } else {
        let ports = ports_below(WEAK_DBM, |light| light.to_cloud_dbm)?;
        (
            format!("The light that arrives on {ports} is too weak."),
            "Clean the connectors, and check that the fibre and your transceiver match the trunk's.",
        )
    };
    Some(Diagnosis::broken(Layer::Light, summary, advice))
}
