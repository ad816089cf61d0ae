//! The rules for pinned values, which staff choose instead of letting Trunkline allocate them.

use std::collections::BTreeSet;

use super::{Change, Joint, Placement, Resources, Spec, Trunk};
use crate::{
    Faults, Invalid, Reason,
    inventory::Inventory,
    nearest,
    pool::{PoolKind, PoolValue},
};

pub const MAX_LAG_PORTS: u8 = 10;
pub const MAX_NAT_ADDRESSES: u8 = 16;

/// The request field that asks for a value of this kind.
pub fn pin_field(kind: PoolKind) -> &'static str {
    match kind {
        PoolKind::Port => "pinned.portNames",
        PoolKind::ServiceVlan => "pinned.serviceVlanId",
        PoolKind::HandoffVlan => "pinned.handoffVlanId",
        PoolKind::TenantVlan => "vlanId",
        PoolKind::PublicSubnet => "ipv4Peering.peeringSubnet",
        PoolKind::NatAddress => "pinned.natAddresses",
    }
}

impl Change {
    /// The values that staff pinned. Call this before any step allocates, because allocated values
    /// would be included too.
    pub fn pinned(&self) -> Vec<PoolValue> {
        self.gained()
            .values
            .into_iter()
            .filter(|value| value.pool.kind != PoolKind::TenantVlan)
            .collect()
    }
}

impl Joint {
    /// Works out the joint that the placement's ports make. Several ports are always a LAG, and a
    /// single port is one if `lag` is set.
    pub fn from_ports(
        inventory: &Inventory,
        placement: &Placement,
        lag: bool,
    ) -> Result<Self, Invalid> {
        let Placement {
            cluster,
            device,
            ports: names,
        } = placement;
        let refuse = |description: String| Invalid::new(Reason::InvalidValue, description);
        let Some(switch) = inventory
            .cluster(cluster)
            .and_then(|cluster| cluster.device(device))
        else {
            return Err(refuse(format!(
                "{cluster} has no device {device}. Name a cluster and one of its switches."
            )));
        };
        if !(1..=MAX_LAG_PORTS.into()).contains(&names.len())
            || BTreeSet::from_iter(names).len() < names.len()
        {
            return Err(refuse(format!(
                "Give 1 to {MAX_LAG_PORTS} ports, each once."
            )));
        }
        let mut transceivers = BTreeSet::new();
        for name in names {
            let Some(port) = switch.port(name) else {
                let known = switch.ports.iter().map(|port| port.name.as_str());
                let first = known.clone().next();
                let advice = match nearest(name.as_str(), known).or(first) {
                    Some(suggestion) => {
                        format!("Add it to the inventory, or use one such as {suggestion}.")
                    }
                    None => "Use a device that has ports.".to_owned(),
                };
                return Err(Invalid::new(
                    Reason::UnknownReference,
                    format!("{device} has no port {name}. {advice}"),
                ));
            };
            transceivers.insert(port.transceiver);
        }
        let is_lag = lag || names.len() > 1;
        let partner_port = names.iter().find_map(|name| {
            let (partner, joint) = inventory.joint(device, name)?;
            Some((name, &partner.id, joint))
        });
        if let Some((name, partner, joint)) = partner_port {
            let first = joint.first_port();
            return match joint.port {
                _ if !is_lag && name == first => Ok(Self::of_partner(partner.clone())),
                Some(_) => Err(refuse(format!(
                    "{name} is a joint of {partner}, so it cannot be in a LAG. Give it alone."
                ))),
                None => Err(refuse(format!(
                    "{name} is in a LAG that is a joint of {partner}. Give its first port, {first}, alone."
                ))),
            };
        }
        if is_lag && switch.is_vendor_edge() {
            let advice = "Trunkline builds no LAG on a vendor's edge. Use one port, or a switch.";
            return Err(Invalid::new(Reason::NotSupported, advice));
        }
        let [transceiver] = Vec::from_iter(transceivers)[..] else {
            return Err(refuse(
                "These ports have different transceivers. Bundle ports of one kind.".to_owned(),
            ));
        };
        if is_lag {
            Ok(Self::Lag {
                transceiver,
                size: names.len() as u8,
            })
        } else {
            Ok(Self::SinglePort { transceiver })
        }
    }

    /// Whether both joints are the same kind of link. A partner's service key is ignored.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Partner { partner, .. }, Self::Partner { partner: other, .. }) => {
                partner == other
            }
            _ => self == other,
        }
    }
}

/// Records a fault for each pinned value that the inventory does not offer, or that does not fit
/// the rest of the resource.
pub(super) fn check_pins(
    change: &Change,
    inventory: &Inventory,
    related: &Resources,
    faults: &mut Faults,
) {
    let before = change.before().map(|before| &before.spec);
    match &change.resource().spec {
        Spec::Trunk(trunk) => {
            check_pinned_ports(trunk, change, inventory, faults);
            if let Some(next) = trunk.after_cut_over() {
                check_pinned_ports(&next, change, inventory, faults);
            }
        }
        Spec::Connection(connection) => {
            let old_handoff = before.and_then(|before| before.connection()?.handoff.as_ref());
            let new_handoff = connection
                .handoff
                .as_ref()
                .filter(|handoff| Some(*handoff) != old_handoff);
            let trunk_placement = related
                .get(&connection.trunk.0)
                .and_then(|trunk| trunk.spec.trunk()?.placement.as_ref());
            if let Some(new_handoff) = new_handoff
                && let Some(trunk_placement) = trunk_placement
                && new_handoff.cluster != trunk_placement.cluster
            {
                let description = format!(
                    "The trunk is on {}. Use that cluster.",
                    trunk_placement.cluster
                );
                faults.add("pinned.clusterId", Reason::InvalidValue, description);
            }
        }
        _ => return,
    }
    for value in change.pinned() {
        faults.check(pin_field(value.pool.kind), value.require_offered(inventory));
    }
}

fn check_pinned_ports(trunk: &Trunk, change: &Change, inventory: &Inventory, faults: &mut Faults) {
    let old = change
        .before()
        .and_then(|before| before.spec.trunk()?.placement.as_ref());
    let rewiring = matches!(change, Change::Rewire { .. });
    let held = change
        .before()
        .and_then(|before| before.spec.trunk()?.relocation.as_ref());
    // An update leaves the ports that are held for a move as they are.
    let is_kept =
        |placement: &Placement| !rewiring && held.is_some_and(|held| held.placement == *placement);
    let Some(placement) = trunk
        .placement
        .as_ref()
        .filter(|placement| Some(*placement) != old)
    else {
        return;
    };
    if trunk.relocation.is_some() {
        let advice = "The trunk holds ports for a move. Use :cutOver or :abandonRelocation first.";
        return faults.add("pinned.portNames", Reason::ResourceInUse, advice);
    }
    if is_kept(placement) {
        return;
    }
    if let Some(old) = old.filter(|old| old.cluster != placement.cluster && !rewiring) {
        let description = format!(
            "The trunk is on {}, and an update cannot take it elsewhere. Use :relocate.",
            old.cluster
        );
        faults.add("pinned.clusterId", Reason::FieldImmutable, description);
    } else if let Some(pop) = inventory
        .pop_of(&placement.cluster)
        .filter(|pop| pop.id != trunk.pop)
    {
        let description = format!(
            "{} is in {}. Name that PoP, or use another cluster.",
            placement.cluster, pop.id
        );
        faults.add("pinned.clusterId", Reason::InvalidValue, description);
    }
    if rewiring && trunk.missing_port_count() > 0 {
        return;
    }
    let joint = Joint::from_ports(
        inventory,
        placement,
        matches!(trunk.joint, Joint::Lag { .. }),
    );
    if faults
        .check("pinned.portNames", joint)
        .is_some_and(|joint| !joint.is_like(&trunk.joint))
    {
        let description = "These ports are not the joint that is ordered. Match their number, transceiver and partner.";
        faults.add("pinned.portNames", Reason::InvalidValue, description);
    }
}
