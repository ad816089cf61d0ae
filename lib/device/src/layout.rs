//! Sorts a cluster's config into what one switch or one edge must carry, in no vendor's terms.

use std::collections::{BTreeMap, BTreeSet};

use trunkline_domain::{
    config::{ClusterConfig, ConnectionConfig, Reach, TrunkConfig},
    inventory::Device,
    ipv6::{Ipv6Addresses, Ipv6Prefix},
    net::{InterfaceName, Prefix, VlanId},
    peering::BgpKey,
};

/// Marks the static routes that are announced to the tenant, so that a new prefix is a new route and no new filter.
pub const ANNOUNCED_TAG: u32 = 1;

/// A connection on its edge.
pub struct Circuit<'a> {
    pub connection: &'a ConnectionConfig<BgpKey>,
    pub service_vlan: VlanId,
    pub downlink: &'a InterfaceName,
    /// Routed to the gateway, and announced to the tenant.
    pub announced: BTreeSet<Prefix>,
    /// Routed to the tenant, and passed to the gateway.
    pub to_peer: BTreeSet<Prefix>,
    /// On a public connection, all that the tenant may announce.
    pub accepted: Option<&'a BTreeSet<Prefix>>,
    /// A peering subnet that is passed to the gateway too.
    pub allotted: Option<Prefix>,
    pub ipv6: Option<Ipv6Addresses>,
    pub announced_ipv6: BTreeSet<Ipv6Prefix>,
    /// Its sessions with the tenant are down. It then has nothing in `to_peer` or `allotted`, since the gateway would
    /// go on sending traffic this way.
    pub shut: bool,
    pub drained: bool,
}

impl Circuit<'_> {
    /// The name of the filter on the tenant's IPv4 routes.
    pub fn import_filter(&self) -> String {
        self.accepted.map_or("tl-from-tenant".to_owned(), |_| {
            format!("tl-a{}", self.connection.handoff_vlan)
        })
    }

    /// The edge's own, with their lengths: towards the tenant, and towards the gateway.
    pub fn ipv6_addresses(&self) -> [Option<String>; 2] {
        let tenant = self.ipv6.map(|ipv6| (ipv6.cloud_ip, ipv6.subnet));
        let gateway = tenant.and(Some((Ipv6Prefix::HANDOFF_EDGE, Ipv6Prefix::HANDOFF)));
        [tenant, gateway]
            .map(|own| own.map(|(address, subnet)| format!("{address}/{}", subnet.length())))
    }
}

/// Lowest service VLAN first.
pub fn trunks<'a>(config: &'a ClusterConfig, switch: &Device) -> Vec<&'a TrunkConfig> {
    let mut trunks: Vec<_> = config
        .trunks
        .values()
        .filter(|trunk| trunk.access_device == switch.name)
        .collect();
    trunks.sort_by_key(|trunk| trunk.service_vlan);
    trunks
}

/// The edge's interface towards the trunk's switch, if the trunk passes through this edge.
pub fn downlink<'a>(
    config: &'a ClusterConfig,
    trunk: &TrunkConfig,
    edge: &Device,
) -> Option<&'a InterfaceName> {
    let link = config
        .topology
        .device(&trunk.access_device)?
        .edge
        .as_ref()?;
    (link.device == edge.name).then_some(&link.interface)
}

/// By hand-off VLAN.
pub fn circuits<'a>(config: &'a ClusterConfig, edge: &'a Device) -> BTreeMap<VlanId, Circuit<'a>> {
    circuits_by_id(config, edge)
        .map(|circuit| (circuit.connection.handoff_vlan, circuit))
        .collect()
}

pub fn circuits_by_id<'a>(
    config: &'a ClusterConfig,
    edge: &'a Device,
) -> impl Iterator<Item = Circuit<'a>> {
    config
        .connections
        .iter()
        .filter_map(move |(id, connection)| {
            let trunk = config.trunks.get(&connection.trunk)?;
            let downlink = downlink(config, trunk, edge)?;
            let shut = connection.shutdown || trunk.suspended;
            let (accepted, allotted) = match &connection.reach {
                Reach::Private { .. } => (None, None),
                Reach::Public {
                    accepted,
                    subnet_allotted,
                    ..
                } => (
                    Some(accepted),
                    (*subnet_allotted && !shut).then_some(connection.peering.addresses.subnet),
                ),
            };
            let announced = config.announced(id);
            // Two routes to one prefix would share its traffic.
            let to_peer = if shut {
                BTreeSet::new()
            } else {
                &connection.reach.to_peer() - &announced
            };
            Some(Circuit {
                connection,
                service_vlan: trunk.service_vlan,
                downlink,
                announced,
                to_peer,
                accepted,
                allotted,
                ipv6: connection.ipv6_peering(),
                announced_ipv6: config.announced_ipv6(id),
                shut,
                drained: config.is_drained(trunk),
            })
        })
}
