//! Refuses a deploy that would put a link onto hand-built config, or onto a device whose settings
//! would expose it.
//!
//! The server avoids both once an agent has reported them. This check covers the time before that
//! report, and deploys from a config file. A link that a device already has never stands in the way
//! because of a VLAN or a setting, so the cluster's other tenants can still make changes.

use std::collections::BTreeMap;

use trunkline_domain::{config::TrunkConfig, inventory::DeviceRole, net::VlanId};

use crate::{
    Failure,
    layout::{self, Circuit},
    link_summary::summarize_links,
    models::renderer,
    plan::Plan,
};

/// The most pieces of hand-built config that a refusal names for one device.
const MAX_CLASHES: usize = 8;

/// Checks the plans of the devices that are about to get a new version of one config.
pub(crate) fn admit(plans: &[&Plan]) -> Result<(), Failure> {
    let is_plain =
        |plan: &&Plan| plan.findings.is_empty() && plan.settings.unsafe_settings.is_empty();
    if plans.iter().all(is_plain) {
        return Ok(());
    }
    // An edge need not show a trunk that has no connection, so only its switch knows that it is new.
    let new_trunks: Vec<_> = plans.iter().flat_map(|plan| new_trunks(plan)).collect();
    let refusals = plans.iter().filter_map(|plan| {
        let message = obstacle(plan, &new_trunks)?;
        Some(Failure::rejected(plan.device, message))
    });
    refusals.reduce(Failure::and).map_or(Ok(()), Err)
}

fn obstacle(plan: &Plan, new_trunks: &[&TrunkConfig]) -> Option<String> {
    let passes_here = |trunk: &&&TrunkConfig| {
        trunk.access_device == plan.device.name
            || layout::downlink(plan.config, trunk, plan.device).is_some()
    };
    let new_trunks = new_trunks.iter().filter(passes_here);
    let service_vlans: Vec<_> = new_trunks.map(|trunk| trunk.service_vlan).collect();
    let circuits = layout::circuits(plan.config, plan.device);
    let moved_vlans = moved_to_another_downlink(plan, &circuits);
    let handoff_vlans = lacking(plan, circuits.into_keys());
    let ports = layout::ports_in_use(plan.config, plan.device);
    let mut clashes = Vec::new();
    for finding in &plan.findings {
        let port = finding.port.as_ref().filter(|port| ports.contains(port));
        let mut service = service_vlans.iter();
        let service = service.find(|vlan| finding.service_vlans.contains(&vlan.get()));
        let mut handoff = handoff_vlans.iter().chain(&moved_vlans);
        let handoff = handoff.find(|vlan| finding.handoff_vlans.contains(&vlan.get()));
        let wanted = match (port, service, handoff) {
            (Some(port), _, _) => format!("port {port}"),
            (_, Some(vlan), _) => format!("service VLAN {vlan}"),
            (_, _, Some(vlan)) => format!("hand-off VLAN {vlan}"),
            (None, None, None) => continue,
        };
        clashes.push(format!(
            "The config needs {wanted}, which hand-built config uses. {}",
            finding.sentence()
        ));
    }
    if !clashes.is_empty() {
        let more = clashes.split_off(clashes.len().min(MAX_CLASHES)).len();
        clashes.extend((more > 0).then(|| format!("There are {more} more.")));
        return Some(clashes.join(" ") + " Remove that from the device, or choose other values.");
    }
    let adds_links = !service_vlans.is_empty() || !handoff_vlans.is_empty();
    (adds_links && !plan.settings.unsafe_settings.is_empty()).then(|| {
        let settings = plan.settings.unsafe_settings.join(" ");
        format!("The device takes no new link while a setting would expose it. {settings}")
    })
}

/// Returns the hand-off VLANs of the connections that a vendor's edge has on another downlink. Each
/// needs a new subinterface with that number.
fn moved_to_another_downlink(plan: &Plan, circuits: &BTreeMap<VlanId, Circuit>) -> Vec<VlanId> {
    let owned = renderer(plan.device).owned(plan.device, &plan.running);
    let rows = owned.lines().map(|line| line.trim().trim_end_matches(';'));
    let subinterfaces = rows.filter_map(|row| row.strip_prefix("interface ")?.split_once('.'));
    let moved = subinterfaces.filter_map(|(link, number)| {
        let vlan = VlanId::try_from(number.parse::<i64>().ok()?).ok()?;
        [circuits.get(&vlan)?.downlink]
            .into_iter()
            .chain(plan.device.all_uplinks())
            .all(|name| name.as_str() != link)
            .then_some(vlan)
    });
    moved.collect()
}

fn new_trunks<'a>(plan: &Plan<'a>) -> Vec<&'a TrunkConfig> {
    if plan.device.role != DeviceRole::Access {
        return Vec::new();
    }
    let trunks = layout::trunks(plan.config, plan.device);
    let new_vlans = lacking(plan, trunks.iter().map(|trunk| trunk.service_vlan));
    let trunks = trunks.into_iter().map(|trunk| trunk.config);
    trunks
        .filter(|trunk| new_vlans.contains(&trunk.service_vlan))
        .collect()
}

/// Returns those of a switch's service VLANs, or of an edge's hand-off VLANs, for which the device
/// has none of Trunkline's config yet.
fn lacking(plan: &Plan, vlans: impl Iterator<Item = VlanId>) -> Vec<VlanId> {
    let owned = renderer(plan.device).owned(plan.device, &plan.running);
    let present = summarize_links(&owned, plan.device.role);
    vlans
        .filter(|vlan| !present.contains_key(&vlan.get()))
        .collect()
}
