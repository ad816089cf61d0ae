//! Chooses the cluster and the ports for a trunk that is new or is being moved.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use crate::{
    Reason, Refusal,
    id::{DeviceName, PartnerId},
    inventory::{Cluster, Device, Inventory, PartnerJoint, Port},
    line::Transceiver,
    listed,
    net::InterfaceName,
    pool::{PoolKind, PoolValue},
    quota::{Measure, Usage},
    resource::{Joint, Placement, Trunk},
};

/// A cluster of the trunk's PoP, as it is now.
#[derive(Clone)]
pub struct Candidate<'a> {
    pub cluster: &'a Cluster,
    /// The cluster's ports and service VLANs that are Busy, in Limbo, marked or used by hand-built
    /// config.
    pub taken: BTreeSet<PoolValue>,
    /// How many of the taken ports wait for someone to confirm that another organization's fibre is
    /// gone.
    pub cabled_ports: usize,
    /// How many of the taken ports carry hand-built config.
    pub hand_built_ports: usize,
    /// The devices that take nothing new.
    pub out_of_service: BTreeSet<DeviceName>,
    /// Whether some of those devices take nothing new because of an unsafe setting.
    pub has_unsafe_devices: bool,
    /// The devices that a maintenance has drained, or that have just stopped answering.
    pub avoided: BTreeSet<DeviceName>,
    /// The devices that carry another trunk of this trunk's diversity group.
    pub devices_of_group: BTreeSet<DeviceName>,
    /// How many trunks the same organization has here.
    pub sibling_trunks: usize,
}

/// Places a new trunk. The choice prefers devices that are not avoided. Next it prefers the cluster
/// where the organization has the fewest trunks, so that they do not fail together, and then the
/// emptiest switch. `sold` is the capacity in use on partners' joints.
pub fn place(
    trunk: &Trunk,
    inventory: &Inventory,
    candidates: &[Candidate],
    sold: &Usage,
) -> Result<Placement, Refusal> {
    avoiding_if_possible(candidates, |candidates| {
        place_among(trunk, inventory, candidates, sold)
    })
}

/// Runs `choose` without the avoided devices, and again with them if that fails, so that such a
/// device is chosen only if no other has room. The devices of the trunk's diversity group are never
/// chosen.
fn avoiding_if_possible(
    candidates: &[Candidate],
    choose: impl Fn(&[Candidate]) -> Result<Placement, Refusal>,
) -> Result<Placement, Refusal> {
    let mut diverse = candidates.to_vec();
    for candidate in &mut diverse {
        candidate
            .out_of_service
            .append(&mut candidate.devices_of_group);
    }
    let mut preferred = diverse.clone();
    for candidate in &mut preferred {
        candidate.out_of_service.append(&mut candidate.avoided);
    }
    choose(&preferred).or_else(|_| choose(&diverse)).or_else(|_| {
        choose(candidates)?;
        let message = "Every place with room shares a switch or an edge router with another trunk of the \
                       diversity group. Take the trunk out of the group first, or order one in another PoP.";
        Err(Refusal::new(Reason::NoDiversePath, message))
    })
}

fn place_among(
    trunk: &Trunk,
    inventory: &Inventory,
    candidates: &[Candidate],
    sold: &Usage,
) -> Result<Placement, Refusal> {
    let (usable, without_vlan): (Vec<_>, Vec<_>) = candidates
        .iter()
        .partition(|candidate| candidate.has_service_vlan());
    let choose = |candidates: &[&Candidate]| match &trunk.joint {
        Joint::Partner { partner, .. } => {
            place_on_joint(trunk, partner, inventory, candidates, sold)
        }
        Joint::SinglePort { transceiver } => {
            place_on_ports(trunk, *transceiver, 1, inventory, candidates)
        }
        Joint::Lag { transceiver, size } => place_on_ports(
            trunk,
            *transceiver,
            usize::from(*size),
            inventory,
            candidates,
        ),
    };
    // If only a service VLAN is missing, the refusal says so.
    choose(&usable).map_err(|refusal| match choose(&without_vlan) {
        Err(_) => refusal,
        Ok(Placement { cluster, .. }) => Refusal::new(
            Reason::PoolExhausted,
            format!("{cluster} has room for this trunk, but no free service VLAN. Widen its service_vlans, or use another PoP."),
        ),
    })
}

/// Finds a new place for a trunk. If `switch` is named, only that device counts. Otherwise the
/// trunk's own device is tried first, then its cluster, then the whole PoP.
pub fn relocate(
    trunk: &Trunk,
    switch: Option<&DeviceName>,
    inventory: &Inventory,
    mut candidates: Vec<Candidate>,
    sold: &Usage,
) -> Result<Placement, Refusal> {
    let Some(old) = &trunk.placement else {
        return place(trunk, inventory, &candidates, sold);
    };
    for current in candidates
        .iter_mut()
        .filter(|candidate| candidate.cluster.id == old.cluster)
    {
        // In its own cluster the trunk keeps its service VLAN, so it needs no free one. Its current
        // ports are added as taken, because a partner's joint is in no pool and could otherwise be
        // chosen again.
        current
            .taken
            .retain(|value| value.pool.kind == PoolKind::Port);
        current.taken.extend(
            old.ports
                .iter()
                .map(|port| PoolValue::port(&old.cluster, &old.device, port)),
        );
    }
    let place_within = |candidates: &[Candidate], allowed: &dyn Fn(&Cluster, &Device) -> bool| {
        let mut narrowed = candidates.to_vec();
        for Candidate { cluster, taken, .. } in &mut narrowed {
            // The ports are barred and not the devices, since an edge also serves its switches.
            for device in cluster
                .devices
                .iter()
                .filter(|device| !allowed(cluster, device))
            {
                let value = |port: &Port| PoolValue::port(&cluster.id, &device.name, &port.name);
                taken.extend(device.ports.iter().map(value));
            }
        }
        place_among(trunk, inventory, &narrowed, sold)
    };
    avoiding_if_possible(&candidates, |candidates| match switch {
        Some(switch) => {
            place_within(candidates, &|_, device| device.name == *switch).map_err(|refusal| {
                Refusal::new(
                    refusal.reason,
                    format!("With only {switch} counted: {}", refusal.message),
                )
            })
        }
        None => place_within(candidates, &|_, device| device.name == old.device)
            .or_else(|_| place_within(candidates, &|cluster, _| cluster.id == old.cluster))
            .or_else(|_| place_within(candidates, &|_, _| true)),
    })
}

impl Candidate<'_> {
    /// Chooses the ports that a trunk still lacks, on the switch where it is placed.
    pub fn choose_missing_ports(
        &self,
        trunk: &Trunk,
        inventory: &Inventory,
    ) -> Result<Vec<InterfaceName>, Refusal> {
        let Some(placement) = &trunk.placement else {
            return Ok(Vec::new());
        };
        let Some((transceiver, _)) = trunk.joint.ports() else {
            return Ok(Vec::new());
        };
        let free = self
            .cluster
            .device(&placement.device)
            .into_iter()
            .flat_map(|switch| self.free_ports(inventory, switch));
        let free = free
            .filter(|port| port.transceiver == transceiver)
            .map(|port| port.name.clone());
        let ports: Vec<_> = free.take(trunk.missing_port_count()).collect();
        if ports.len() < trunk.missing_port_count() {
            let amounts = format!(
                "{} free {transceiver} ports, and this needs {}",
                ports.len(),
                trunk.missing_port_count()
            );
            return Err(Refusal::new(
                Reason::NoFreePort,
                format!("{} has {amounts}. Free or add some.", placement.device),
            ));
        }
        Ok(ports)
    }

    fn has_service_vlan(&self) -> bool {
        let mut vlans = self.cluster.service_vlans.iter();
        vlans.any(|vlan| {
            !self.taken.contains(&PoolValue::vlan(
                PoolKind::ServiceVlan,
                &self.cluster.id,
                vlan,
            ))
        })
    }

    fn switches_in_service(&self) -> impl Iterator<Item = &Device> {
        let in_service = |device: &&Device| {
            !self
                .cluster
                .path(&device.name)
                .any(|hop| self.out_of_service.contains(hop))
        };
        self.cluster.devices.iter().filter(in_service)
    }

    fn free_ports<'a>(
        &'a self,
        inventory: &'a Inventory,
        device: &'a Device,
    ) -> impl Iterator<Item = &'a Port> {
        let free = |port: &&Port| {
            !self
                .taken
                .contains(&PoolValue::port(&self.cluster.id, &device.name, &port.name))
        };
        inventory.pooled_ports(device).filter(free)
    }
}

fn place_on_ports(
    trunk: &Trunk,
    transceiver: Transceiver,
    count: usize,
    inventory: &Inventory,
    candidates: &[&Candidate],
) -> Result<Placement, Refusal> {
    let mut options = Vec::new();
    let mut max_free_on_a_switch: BTreeMap<Transceiver, usize> = BTreeMap::new();
    for candidate in candidates {
        let is_lag = matches!(trunk.joint, Joint::Lag { .. });
        let devices = candidate.switches_in_service();
        for device in devices.filter(|device| !(is_lag && device.is_vendor_edge())) {
            let mut free: BTreeMap<Transceiver, Vec<_>> = BTreeMap::new();
            for port in candidate.free_ports(inventory, device) {
                free.entry(port.transceiver)
                    .or_default()
                    .push(port.name.clone());
            }
            for (transceiver, ports) in &free {
                let max_free = max_free_on_a_switch.entry(*transceiver).or_default();
                *max_free = ports.len().max(*max_free);
            }
            if let Some(ports) = free
                .remove(&transceiver)
                .filter(|ports| ports.len() >= count)
            {
                let rank = (candidate.sibling_trunks, Reverse(ports.len()));
                let cluster = candidate.cluster.id.clone();
                let device = device.name.clone();
                options.push((
                    rank,
                    Placement {
                        cluster,
                        device,
                        ports: ports[..count].to_vec(),
                    },
                ));
            }
        }
    }
    if let Some((_, placement)) = options.into_iter().min_by_key(|(rank, _)| *rank) {
        return Ok(placement);
    }

    let shortage = match count {
        1 => format!("no free {transceiver} port"),
        _ => format!("no switch with {count} free {transceiver} ports"),
    };
    let available = listed(
        max_free_on_a_switch
            .iter()
            .map(|(transceiver, max_free)| format!("{max_free} × {transceiver}")),
    );
    let mut message = format!(
        "{} has {shortage}. The most that is free on one switch: {available}.",
        trunk.pop
    );
    let cabled: usize = candidates
        .iter()
        .map(|candidate| candidate.cabled_ports)
        .sum();
    if cabled > 0 {
        message += &format!(
            " Ports marked CABLED: {cabled}. Clear that mark where the last fibre is gone."
        );
    }
    let hand_built: usize = candidates
        .iter()
        .map(|candidate| candidate.hand_built_ports)
        .sum();
    if hand_built > 0 {
        message += &format!(" Ports with hand-built config: {hand_built}.");
    }
    if candidates
        .iter()
        .any(|candidate| candidate.has_unsafe_devices)
    {
        let cause = "A device there takes nothing new until NetInfra corrects its settings.";
        message = format!("{cause} Without it, {message}");
    }
    Err(Refusal::new(Reason::NoFreePort, message))
}

/// A partner's joint that is usable and fast enough for the trunk, though it may be sold out.
struct JointOption<'a> {
    candidate: &'a Candidate<'a>,
    joint: &'a PartnerJoint,
    sold_mbps: i64,
    free_mbps: i64,
}

fn place_on_joint(
    trunk: &Trunk,
    partner: &PartnerId,
    inventory: &Inventory,
    candidates: &[&Candidate],
    sold: &Usage,
) -> Result<Placement, Refusal> {
    let mut options = Vec::new();
    for joint in inventory
        .partner(partner)
        .iter()
        .flat_map(|partner| &partner.joints)
    {
        let serves = |candidate: &&&Candidate| {
            candidate
                .switches_in_service()
                .any(|device| device.name == joint.device)
                && joint.all_ports().iter().all(|port| {
                    let port = PoolValue::port(&candidate.cluster.id, &joint.device, port);
                    !candidate.taken.contains(&port)
                })
        };
        let (limit, speed) = inventory.joint_mbps(joint);
        if let Some(candidate) = candidates
            .iter()
            .find(serves)
            .filter(|_| trunk.capacity.mbps() <= speed)
        {
            let used = sold
                .get(&Measure::JointMbps.on(joint.name()))
                .copied()
                .unwrap_or(0);
            options.push(JointOption {
                candidate,
                joint,
                sold_mbps: used,
                free_mbps: i64::from(limit) - used,
            });
        }
    }
    let wanted = i64::from(trunk.capacity.mbps());
    // If no joint has room, the one with the most free capacity gives the figures for the refusal.
    let best = options.into_iter().min_by_key(|option| {
        let is_full = option.free_mbps < wanted;
        let sibling_trunks = if is_full {
            0
        } else {
            option.candidate.sibling_trunks
        };
        (is_full, sibling_trunks, Reverse(option.free_mbps))
    });
    match best {
        None => Err(Refusal::new(
            Reason::NoFreePort,
            format!(
                "{partner} has no joint in {} that this trunk can be given: each is out of service, marked, configured by hand, too slow or the one that it leaves.",
                trunk.pop
            ),
        )),
        Some(option) if option.free_mbps < wanted => Err(joint_full_refusal(
            inventory,
            option.joint,
            option.sold_mbps,
            wanted,
        )),
        Some(JointOption {
            candidate, joint, ..
        }) => Ok(Placement {
            cluster: candidate.cluster.id.clone(),
            device: joint.device.clone(),
            ports: vec![joint.first_port().clone()],
        }),
    }
}

/// The refusal for an order of `wanted` Mbit/s on a joint of which `used` Mbit/s are sold.
pub fn joint_full_refusal(
    inventory: &Inventory,
    joint: &PartnerJoint,
    used: i64,
    wanted: i64,
) -> Refusal {
    let (limit, _) = inventory.joint_mbps(joint);
    let limit = i64::from(limit);
    let port = joint.name();
    let amounts = format!(
        "{used} of {limit} Mbit/s are sold, so {} are left and {wanted} are needed",
        (limit - used).max(0)
    );
    let advice = "Order less, or allow oversubscription in the inventory.";
    Refusal::new(
        Reason::PartnerCapacityExceeded,
        format!("On the partner's port {port}, {amounts}. {advice}"),
    )
}
