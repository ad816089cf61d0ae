//! Which connections an inventory edit would hurt.

use crate::{
    inventory::{Device, Inventory},
    listed,
    net::Prefix,
    resource::{Connection, Placement},
};

impl Inventory {
    /// Says why, if going from `before` to this inventory interrupts the connection or withdraws prefixes from it.
    /// `placement` is that of its trunk.
    pub fn outage(
        &self,
        before: &Self,
        connection: &Connection,
        placement: &Placement,
    ) -> Option<String> {
        let mut path = before.cluster(&placement.cluster)?.path(&placement.device);
        let rebuilt =
            path.find_map(|name| rebuilt_links(before.device(name)?.1, self.device(name)?.1));
        rebuilt.or_else(|| self.withdrawn_prefixes(before, connection))
    }

    fn withdrawn_prefixes(&self, before: &Self, connection: &Connection) -> Option<String> {
        let announced = |inventory: &Self| -> Vec<Prefix> {
            let wanted = connection
                .public()
                .map(|public| &public.services[..])
                .unwrap_or_default();
            let services = inventory
                .services
                .iter()
                .filter(|service| wanted.contains(&service.service_type));
            services
                .flat_map(|service| service.prefixes.iter().copied())
                .collect()
        };
        // A prefix that is only split in two loses no address.
        let still =
            ipnet::Ipv4Net::aggregate(&announced(self).iter().map(|prefix| prefix.net()).collect());
        let mut withdrawn = announced(before);
        withdrawn.retain(|old| !still.iter().any(|new| new.contains(&old.net())));
        (!withdrawn.is_empty())
            .then(|| format!("its services no longer have {}", listed(withdrawn)))
    }
}

fn rebuilt_links(old: &Device, new: &Device) -> Option<String> {
    let name = &old.name;
    // Models of one series take the same config.
    if old.model.series() != new.model.series() {
        return Some(format!(
            "the model of {name} changes from {} to {}",
            old.model, new.model
        ));
    }
    if old.uplink != new.uplink {
        return Some(format!(
            "the uplink of {name} changes from {} to {}",
            old.uplink, new.uplink
        ));
    }
    let (old, new) = old
        .edge
        .as_ref()
        .zip(new.edge.as_ref())
        .filter(|(old, new)| old != new)?;
    Some(format!(
        "the edge's interface to {name} changes from {} to {}",
        old.interface, new.interface
    ))
}
