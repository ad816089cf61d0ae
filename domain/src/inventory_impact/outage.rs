//! Finds the connections that an inventory edit would disturb.

use crate::{
    id::ClusterId,
    inventory::{Device, Inventory},
    listed,
    net::Prefix,
    resource::{Connection, Placement},
};

impl Inventory {
    /// Returns the cause if going from `before` to this inventory interrupts the connection or
    /// withdraws prefixes from it. `placement` is where the connection's trunk is.
    pub fn outage(
        &self,
        before: &Self,
        connection: &Connection,
        placement: &Placement,
    ) -> Option<String> {
        let mut path = before.cluster(&placement.cluster)?.path(&placement.device);
        let is_tracked = self
            .cluster(&placement.cluster)
            .is_some_and(|it| it.tracks_gateway());
        let rebuilt = path.find_map(|name| {
            let (_, old) = before.device(name)?;
            let (_, new) = self.device(name)?;
            rebuilt_links(old, new).or_else(|| untracked_gateway(old, new).filter(|_| !is_tracked))
        });
        rebuilt
            .or_else(|| self.replaced_routes(before, &placement.cluster))
            .or_else(|| self.withdrawn_prefixes(before, connection))
    }

    fn replaced_routes(&self, before: &Self, cluster: &ClusterId) -> Option<String> {
        let was_tracked = before.cluster(cluster)?.tracks_gateway();
        match (was_tracked, self.cluster(cluster)?.tracks_gateway()) {
            (false, true) => Some(format!(
                "with track_gateway, {cluster} announces nothing until its gateway answers"
            )),
            (true, false) => Some(format!(
                "without track_gateway, {cluster} withdraws its routes for a moment to replace them"
            )),
            _ => None,
        }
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
        let remaining =
            ipnet::Ipv4Net::aggregate(&announced(self).iter().map(|prefix| prefix.net()).collect());
        let mut withdrawn = announced(before);
        withdrawn.retain(|old| !remaining.iter().any(|new| new.contains(&old.net())));
        (!withdrawn.is_empty())
            .then(|| format!("its services no longer have {}", listed(withdrawn)))
    }
}

/// Describes the new second uplink of an edge, which without `track_gateway` gets traffic at once.
fn untracked_gateway(old: &Device, new: &Device) -> Option<String> {
    let uplink = new.all_uplinks().get(1)?;
    (old.all_uplinks().get(1) != Some(uplink)).then(|| {
        format!(
            "without track_gateway, {} sends traffic to {uplink} before its gateway is ready",
            new.name
        )
    })
}

/// Describes the edit to a device that makes the agent rebuild its links, if there is one.
fn rebuilt_links(old: &Device, new: &Device) -> Option<String> {
    let name = &old.name;
    // Models of one platform take the same config.
    if old.platform() != new.platform() {
        return Some(format!(
            "{name} changes from {} to {}",
            old.platform(),
            new.platform()
        ));
    }
    // A second uplink may come, go or change while the first carries the traffic.
    if old.first_uplink() != new.first_uplink() {
        return Some(format!(
            "the uplink of {name} changes from {} to {}",
            old.first_uplink(),
            new.first_uplink()
        ));
    }
    let old_link = old.edge.as_ref()?;
    let new_link = new.edge.as_ref()?;
    (old_link != new_link).then(|| {
        format!(
            "the edge's interface to {name} changes from {} to {}",
            old_link.interface, new_link.interface
        )
    })
}
