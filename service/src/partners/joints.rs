//! Shows a partner what is sold, offered and free on each of its joints.

use trunkline_domain::{
    access::{Permission, Target},
    inventory::{Inventory, Partner, PartnerJoint},
    quota::{Measure, Usage},
    resource::{Joint, Resource},
};
use trunkline_entities::resources::{self, offers, quotas};
use trunkline_wire::{Int64, offers::*, query::Paging};

use crate::{
    Context, Result,
    paging::{list_of, page_of, page_request},
    request::{or_not_found, parse_id},
};

/// Needs `Sell` on the partner, or `Inspect`.
pub async fn list(context: &Context, id: &str, params: &Paging) -> Result<PartnerJointList> {
    let inventory = context.require_inventory().await?;
    let partner = or_not_found("partner", id, inventory.partner(&parse_id("partner", id)?))?;
    if !context.may(Permission::Inspect) {
        context
            .caller
            .require(Permission::Sell, Target::Partner(&partner.id))?;
    }
    let page = page_of(partner.joints.iter(), page_request(params)?);
    let tx = context.store().snapshot().await?;
    let committed = offers::committed_capacity(&tx).await?;
    let sold = quotas::of_scopes(&tx, partner.joints.iter().map(PartnerJoint::name)).await?;
    let trunks = resources::of_partner(&tx, &partner.id).await?;
    Ok(list_of(page, |joint| {
        let (limit, speed) = inventory.joint_mbps(joint);
        let pop = inventory.pop_of_device(&joint.device);
        PartnerJointUse {
            point_of_presence_id: pop.map(ToString::to_string).unwrap_or_default(),
            device_name: joint.device.to_string(),
            port_names: joint.all_ports().iter().map(ToString::to_string).collect(),
            speed_mbps: Some(Int64(speed.into())),
            sold_mbps: Some(Int64(mbps_on(joint, &sold))),
            offered_mbps: Some(Int64(mbps_on(joint, &committed) - mbps_on(joint, &sold))),
            free_mbps: Some(Int64(0.max(i64::from(limit) - mbps_on(joint, &committed)))),
            trunks: trunks
                .iter()
                .filter_map(|stored| show_trunk(&stored.resource, joint))
                .collect(),
        }
    }))
}

/// Returns the partner's joints in a PoP.
pub(super) fn in_pop<'a>(
    inventory: &Inventory,
    partner: &'a Partner,
    pop: &str,
) -> Vec<&'a PartnerJoint> {
    let is_there = |joint: &&PartnerJoint| {
        inventory
            .pop_of_device(&joint.device)
            .is_some_and(|id| id.as_str() == pop)
    };
    partner.joints.iter().filter(is_there).collect()
}

pub(super) fn mbps_on(joint: &PartnerJoint, usage: &Usage) -> i64 {
    usage
        .get(&Measure::JointMbps.on(joint.name()))
        .copied()
        .unwrap_or(0)
}

/// Returns `None` unless the trunk is on this joint.
fn show_trunk(resource: &Resource, joint: &PartnerJoint) -> Option<PartnerTrunk> {
    let trunk = resource.spec.trunk()?;
    let Joint::Partner { service_key, .. } = &trunk.joint else {
        return None;
    };
    let place = trunk.placement.as_ref()?;
    let is_here = place.device == joint.device && place.ports.contains(joint.first_port());
    let service_vlan = trunk.service_vlan.filter(|_| is_here)?;
    Some(PartnerTrunk {
        trunk_connection_id: resource.id.to_string(),
        organization_id: resource.organization_id.to_string(),
        capacity: trunk.capacity.to_string(),
        service_vlan_id: Some(Int64(service_vlan.get().into())),
        service_key: service_key.clone(),
    })
}
