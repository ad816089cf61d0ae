//! The rules for values that staff choose in place of having them allotted.

use std::collections::BTreeSet;

use super::{Change, Joint, Placement, Resources, Spec, Trunk};
use crate::{
    Faults, Invalid, Reason,
    inventory::Inventory,
    nearest,
    pool::{PoolKind, PoolValue},
};

pub const MOST_LAG_PORTS: u8 = 10;
pub const MOST_NAT_ADDRESSES: u8 = 16;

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
    /// Until a step has allotted anything, these are the values that staff pinned.
    pub fn pinned(&self) -> Vec<PoolValue> {
        self.gained()
            .values
            .into_iter()
            .filter(|value| value.pool.kind != PoolKind::TenantVlan)
            .collect()
    }
}

impl Joint {
    /// The joint that these ports make. Several are a LAG whatever `lag` says.
    pub fn on(inventory: &Inventory, placement: &Placement, lag: bool) -> Result<Self, Invalid> {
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
        if !(1..=MOST_LAG_PORTS.into()).contains(&names.len())
            || BTreeSet::from_iter(names).len() < names.len()
        {
            return Err(refuse(format!(
                "Give 1 to {MOST_LAG_PORTS} ports, each once."
            )));
        }
        let mut transceivers = BTreeSet::new();
        for name in names {
            let Some(port) = switch.port(name) else {
                let advice = match nearest(
                    name.as_str(),
                    switch.ports.iter().map(|port| port.name.as_str()),
                ) {
                    Some(other) => format!("Add it to the inventory, or use one such as {other}."),
                    None => "Use an access switch.".to_owned(),
                };
                return Err(Invalid::new(
                    Reason::UnknownReference,
                    format!("{device} has no port {name}. {advice}"),
                ));
            };
            transceivers.insert(port.transceiver);
        }
        let partner = names
            .iter()
            .find_map(|name| Some((name, &inventory.joint(device, name)?.0.id)));
        match (
            partner,
            Vec::from_iter(transceivers).as_slice(),
            lag || names.len() > 1,
        ) {
            (Some((_, partner)), _, false) => Ok(Self::of_partner(partner.clone())),
            (Some((name, partner)), _, true) => Err(refuse(format!(
                "{name} is a joint of {partner}, so it cannot be in a LAG. Give it alone."
            ))),
            (None, &[transceiver], false) => Ok(Self::SinglePort { transceiver }),
            (None, &[transceiver], true) => Ok(Self::Lag {
                transceiver,
                size: names.len() as u8,
            }),
            (None, ..) => Err(refuse(
                "These ports have different transceivers. Bundle ports of one kind.".to_owned(),
            )),
        }
    }

    /// Whether both are the same kind of link. A partner's service key plays no part.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Partner { partner, .. }, Self::Partner { partner: other, .. }) => {
                partner == other
            }
            _ => self == other,
        }
    }
}

pub(super) fn check_pins(
    change: &Change,
    inventory: &Inventory,
    related: &Resources,
    faults: &mut Faults,
) {
    let before = change.before().map(|before| &before.spec);
    match &change.resource().spec {
        Spec::Trunk(trunk) => check_pinned_ports(trunk, change, inventory, faults),
        Spec::Connection(connection) => {
            let old = before.and_then(|before| before.connection()?.handoff.as_ref());
            let new = connection
                .handoff
                .as_ref()
                .filter(|handoff| Some(*handoff) != old);
            let home = related
                .get(&connection.trunk.0)
                .and_then(|trunk| trunk.spec.trunk()?.placement.as_ref());
            if let Some((_, home)) = new
                .zip(home)
                .filter(|(new, home)| new.cluster != home.cluster)
            {
                let description = format!("The trunk is on {}. Use that cluster.", home.cluster);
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
    let Some(placement) = trunk
        .placement
        .as_ref()
        .filter(|placement| Some(*placement) != old)
    else {
        return;
    };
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
    if rewiring && trunk.ports_lacking() > 0 {
        return;
    }
    let joint = Joint::on(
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
