//! The rules for partners and their joints.

use std::collections::BTreeSet;

use super::Checker;
use crate::{
    Reason,
    inventory::{Cluster, Device, Inventory, PartnerJoint},
};

const MAX_JOINT_PORTS: usize = 16;

impl Checker<'_> {
    pub(super) fn check_partners(&mut self, inventory: &Inventory) {
        for (p, partner) in inventory.partners.iter().enumerate() {
            self.require_unique(
                format!("partners[{p}].id"),
                format!("Partner {}", partner.id),
            );
            for (j, joint) in partner.joints.iter().enumerate() {
                self.check_joint(&format!("partners[{p}].joints[{j}]"), inventory, joint);
            }
        }
    }

    fn check_joint(&mut self, path: &str, inventory: &Inventory, joint: &PartnerJoint) {
        let is_lag = !joint.ports.is_empty();
        let field = format!("{path}.{}", if is_lag { "ports" } else { "port" });
        match joint.port {
            None if !is_lag => self.faults.missing(&field, "a port, or `ports` for a LAG"),
            Some(_) if is_lag => {
                let advice = "Give either `port` or `ports`.";
                self.faults.add(&field, Reason::InvalidValue, advice);
            }
            _ => {}
        }
        let location = inventory.device(&joint.device);
        for port in joint.all_ports() {
            self.require_unique(field.clone(), format!("Joint {port} of {}", joint.device));
            if location.and_then(|(_, device)| device.port(port)).is_none() {
                let description = format!(
                    "{} has no port {port}. List it under that device's ports.",
                    joint.device
                );
                self.faults
                    .add(&field, Reason::UnknownReference, description);
            }
        }
        if let Some((cluster, device)) = location.filter(|_| is_lag) {
            self.check_lag_ports(&field, device, joint);
            self.check_lag_number(format!("{path}.lag_number"), cluster, device, joint);
        } else if joint.lag_number.is_some() && !is_lag {
            let advice = "Only a LAG has this. Remove it, or list the LAG's `ports`.";
            self.faults
                .add(format!("{path}.lag_number"), Reason::InvalidValue, advice);
        }
        if let Some(ratio) = joint
            .oversubscription
            .filter(|ratio| !(1.0..=100.0).contains(ratio))
        {
            let description = format!("{ratio} is not a usable ratio. Use 1 to 100.");
            self.faults.add(
                format!("{path}.oversubscription"),
                Reason::OutOfRange,
                description,
            );
        }
    }

    fn check_lag_ports(&mut self, field: &str, device: &Device, joint: &PartnerJoint) {
        let ports = joint.ports.iter().filter_map(|name| device.port(name));
        let speeds: BTreeSet<_> = ports.map(|port| port.transceiver.mbps()).collect();
        let description = if device.is_vendor_edge() {
            "Trunkline builds no LAG on a vendor's edge. Use one `port`, or a switch.".to_owned()
        } else if joint.ports.len() > MAX_JOINT_PORTS {
            format!("A LAG has at most {MAX_JOINT_PORTS} ports. List fewer.")
        } else if speeds.len() > 1 {
            "These ports have different speeds. Bundle ports of one speed.".to_owned()
        } else {
            return;
        };
        self.faults.add(field, Reason::InvalidValue, description);
    }

    fn check_lag_number(
        &mut self,
        field: String,
        cluster: &Cluster,
        device: &Device,
        joint: &PartnerJoint,
    ) {
        let names = device.platform().interface_names();
        let last = names.as_ref().map_or(u16::MAX, |names| names.last_lag);
        let is_in_range = |number: i64| (1..=last.into()).contains(&number);
        if !joint.lag_number.is_none_or(is_in_range) {
            return self
                .faults
                .add(field, Reason::OutOfRange, format!("Use 1 to {last}."));
        }
        let Some(lag) = joint.lag(device) else { return };
        if let Some(names) = names.filter(|_| !device.is_vendor_edge()) {
            let is_uplink = |uplink| names.lag_number(uplink) == Some(lag.number.into());
            let is_taken = device.all_uplinks().iter().any(is_uplink)
                || cluster.service_vlans.among(&[lag.number].into()).is_some();
            let wanted = format!(
                "a number that no other LAG on {} has, outside the service VLANs {}",
                device.name, cluster.service_vlans
            );
            if joint.lag_number.is_none() {
                self.faults.missing(&field, &wanted);
            } else if is_taken {
                let description =
                    format!("The uplink or a trunk needs this number. Give {wanted}.");
                self.faults.add(&field, Reason::InvalidValue, description);
            }
        }
        self.require_unique(field, format!("LAG {} of {}", lag.number, device.name));
    }
}
