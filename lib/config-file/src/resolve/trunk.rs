//! Turns a trunk's entry into a resource. The trunk's PoP, transceiver and partner follow from its
//! ports.

use trunkline_domain::{
    Reason,
    id::DeviceName,
    label::Name,
    line::Capacity,
    nearest,
    net::VlanId,
    parse_past_time,
    resource::{Joint, MAX_LAG_PORTS, Placement, Records, Resource, Spec, Trunk},
    truncate_to_second,
};

use super::{
    references::parse_in_known_case,
    resolver::{Entry, Resolver},
};
use crate::document;

impl Resolver<'_> {
    pub(super) fn trunk(&mut self, entry: &Entry, given: &document::Trunk) -> Option<Resource> {
        // A faulty capacity is replaced by a valid one, so that the ports and the VLAN are still
        // checked.
        let capacity = self
            .parse_value(entry, "capacity", &given.capacity, Capacity::from_short)
            .unwrap_or(Capacity::SMALLEST);
        let service_vlan = given.service_vlan.and_then(|number| {
            self.faults
                .check(&entry.field("service_vlan"), VlanId::try_from(number))
        });
        let billed_since = self
            .parse_value(entry, "activated_at", &given.activated_at, parse_past_time)
            .map(truncate_to_second);
        self.wanted
            .estate
            .activated
            .extend(billed_since.map(|time| (entry.id.clone(), time)));
        let fields = ["circuit_id", "cross_connect_id", "contacts"].map(|key| entry.field(key));
        let records = Records::read(
            [&given.circuit_id, &given.cross_connect_id],
            &given.contacts,
            fields.each_ref().map(String::as_str),
            self.faults,
        );
        let spec = self.placement(entry, given).and_then(|placement| {
            let joint = self.faults.check(
                &entry.field("ports"),
                Joint::from_ports(self.inventory, &placement, given.lag),
            )?;
            let trunk = Trunk::new(
                self.inventory.pop_of(&placement.cluster)?.id.clone(),
                capacity,
                joint,
            );
            Some(Spec::Trunk(Trunk {
                placement: Some(placement),
                service_vlan,
                billed_since,
                records,
                diversity_group: given.diversity_group.as_ref().and_then(|text| {
                    Name::optional(&entry.field("diversity_group"), text, self.faults)
                }),
                ..trunk
            }))
        });
        let resource = self.resource(entry, &given.about, spec)?;
        Some(Resource {
            deletion_protection: given.deletion_protection,
            ..resource
        })
    }

    /// Returns `None` if the device or the ports are missing or faulty.
    fn placement(&mut self, entry: &Entry, given: &document::Trunk) -> Option<Placement> {
        let inventory = self.inventory;
        let typed = given.device.as_ref()?;
        let devices: Vec<_> = inventory
            .clusters()
            .flat_map(|cluster| &cluster.devices)
            .map(|device| device.name.as_str())
            .collect();
        let name: DeviceName = parse_in_known_case(typed.as_str(), devices.iter().copied()).ok()?;
        let Some((cluster, switch)) = inventory.device(&name) else {
            let describe = || {
                let advice = nearest(typed.as_str(), devices)
                    .map_or("Add it there.".to_owned(), |candidate| {
                        format!("Did you mean {candidate}?")
                    });
                format!("The inventory has no device {typed}. {advice}")
            };
            self.faults
                .add_with(entry.field("device"), Reason::UnknownReference, describe);
            return None;
        };
        let parse_port = |text: &str| {
            parse_in_known_case(text, switch.ports.iter().map(|port| port.name.as_str()))
        };
        let ports = self.parse_list(
            entry,
            "ports",
            given.ports.as_ref()?,
            MAX_LAG_PORTS.into(),
            parse_port,
        );
        (!self.faults.within(&entry.field("ports"))).then(|| Placement {
            cluster: cluster.id.clone(),
            device: name,
            ports,
        })
    }
}
