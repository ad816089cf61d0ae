//! Works out what one switch or one edge must carry for a cluster's config. The result is
//! vendor-neutral, and all renderers start from it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    ops::Deref,
};

use trunkline_domain::{
    config::{ClusterConfig, ConnectionConfig, Ports, Reach, TrunkConfig},
    handoff::HandoffAddresses,
    id::{ConnectionId, ResourceId},
    inventory::{Device, DeviceRole},
    ipv6::{Ipv6Addresses, Ipv6Prefix},
    net::{Asn, InterfaceName, Prefix, TenantTag, VlanId},
    peering::{BfdTimers, BgpKey, BgpOptions, Peering},
};

/// The route tag on the static routes that are announced to the tenant. Filters match this tag, so
/// announcing another prefix adds a route and changes no filter.
pub const ANNOUNCED_TAG: u32 = 1;

/// The local preference with which the gateway gets a standby connection's routes. It is below the
/// usual 100, and above the 0 of a drained path.
pub const STANDBY_PREFERENCE: u32 = 50;
/// How many more times the cloud's ASN stands in the path that a standby connection's tenant gets.
pub const STANDBY_PREPENDS: usize = 3;

/// The rate that a switch allows each kind of packet that keeps a peering alive, beside the trunk's
/// capacity.
pub const CONTROL_MBPS: u32 = 2;

/// The start of every description that Trunkline gives an interface.
pub const DESCRIPTION: &str = "trunkline";

/// A trunk, as the device with its ports needs to know it.
pub struct Trunk<'a> {
    pub config: &'a TrunkConfig,
    pub description: String,
    /// Whether any of its connections has an IPv6 peering.
    pub carries_ipv6: bool,
    pub carries_untagged: bool,
}

impl Deref for Trunk<'_> {
    type Target = TrunkConfig;

    fn deref(&self) -> &TrunkConfig {
        self.config
    }
}

/// Everything that an edge needs to know about one connection.
pub struct Circuit<'a> {
    pub id: &'a ConnectionId,
    /// The tenant's own tag.
    pub vlan: TenantTag,
    pub handoff_vlan: VlanId,
    pub mtu: u32,
    /// The most that the edge passes in each direction.
    pub limit_mbps: Option<u32>,
    /// Whether there is a BGP session with the tenant.
    pub has_bgp: bool,
    pub peering: &'a Peering<BgpKey>,
    pub service_vlan: VlanId,
    /// The edge's interface towards the trunk's switch, or the trunk's port on the edge.
    pub downlink: &'a InterfaceName,
    /// Whether frames arrive with the service VLAN, which a switch or a partner has pushed.
    pub has_service_tag: bool,
    /// Whether the edge itself must stop the tenant's frames, because the trunk is suspended and has
    /// no switch.
    pub is_blocked: bool,
    /// The edge's uplinks, each with its addresses.
    pub handoffs: Vec<(&'a InterfaceName, HandoffAddresses)>,
    /// The prefixes that are routed to the gateway and announced to the tenant.
    pub announced: BTreeSet<Prefix>,
    /// The prefixes that are routed to the tenant and passed to the gateway.
    pub to_peer: BTreeSet<Prefix>,
    /// The only prefixes that the tenant of a public connection may announce. A private connection
    /// has `None`.
    pub accepted: Option<&'a BTreeSet<Prefix>>,
    /// The only addresses from which the tenant of a public connection may send. A private
    /// connection has `None`.
    pub sources: Option<BTreeSet<Prefix>>,
    /// The peering subnet, if the cloud allotted it. Such a subnet is passed to the gateway too.
    pub allotted_subnet: Option<Prefix>,
    pub ipv6: Option<Ipv6Addresses>,
    pub announced_ipv6: BTreeSet<Ipv6Prefix>,
    /// Whether the sessions with the tenant are shut down. If so, `to_peer` and `allotted_subnet`
    /// are empty, because the gateway would otherwise keep sending traffic this way.
    pub shutdown: bool,
    /// Whether the tenant and the gateway are asked to prefer any other path.
    pub drained: bool,
    /// Whether the announced routes exist only while the gateway answers.
    pub tracks_gateway: bool,
    /// Whether the routes in `to_peer` exist only while the peer answers BFD.
    pub tracks_peer: bool,
    /// Whether both ends are asked to use the connection only while no other path is up.
    pub is_standby: bool,
    pub prefix_limit: u32,
    /// The timers of BFD with the tenant, or `None` if BFD is off.
    pub bfd: Option<BfdTimers>,
    /// Whether BGP with the tenant is sent and accepted only with a TTL of 255.
    pub ttl_security: bool,
    /// The ASN that the tenant sees, unless that is the cloud's own.
    pub local_asn: Option<Asn>,
}

/// One of a connection's interfaces on a vendor's edge.
pub struct Subinterface<'a> {
    /// The edge's downlink or uplink, which carries this subinterface.
    pub link: &'a InterfaceName,
    pub tags: Tags,
    /// The edge's own address in `subnet`.
    pub address: Ipv4Addr,
    pub subnet: Prefix,
    /// The edge's own IPv6 address, with its prefix length.
    pub ipv6_address: Option<String>,
}

/// The VLAN tags on a subinterface's frames.
pub enum Tags {
    Single(VlanId),
    /// Only the 802.1ad tag, around a tenant's untagged frames.
    Service(VlanId),
    /// The outer tag is 802.1ad and the inner tag is 802.1Q.
    Double {
        outer: VlanId,
        inner: VlanId,
    },
}

impl<'a> Circuit<'a> {
    /// Returns `None` if the connection does not pass through this edge.
    fn new(
        config: &'a ClusterConfig,
        edge: &'a Device,
        id: &'a ConnectionId,
        connection: &'a ConnectionConfig<BgpKey>,
    ) -> Option<Self> {
        // These patterns have no `..`, so a new option of a connection does not compile until it is
        // handled here. The ignored fields are read through methods of the config's types.
        let ConnectionConfig {
            trunk,
            vlan,
            handoff_vlan,
            peering,
            reach,
            ipv6: _,
            mtu: _,
            bandwidth_limit_mbps,
            bgp_options:
                options @ BgpOptions {
                    disabled,
                    standby,
                    track_static_routes,
                    prefix_limit: _,
                    bfd,
                    ttl_security,
                    local_asn,
                },
            shutdown,
        } = connection;
        let (accepted, subnet_allotted) = match reach {
            Reach::Private { static_routes: _ } => (None, false),
            Reach::Public {
                services: _,
                accepted,
                static_routes: _,
                nat_addresses: _,
                subnet_allotted,
            } => (Some(accepted), *subnet_allotted),
        };

        let trunk = config.trunks.get(trunk)?;
        let downlink = downlink(config, trunk, edge)?;
        let shutdown = *shutdown || trunk.suspended;
        let announced = config.announced(id);
        let to_peer = if shutdown {
            BTreeSet::new()
        } else {
            // An announced prefix wins, because two routes to one prefix would share its traffic.
            &reach.to_peer() - &announced
        };
        let sources = accepted.map(|accepted| {
            let mut sources = accepted | &reach.to_peer();
            sources.insert(Prefix::host(peering.addresses.peer_ip));
            sources
        });
        let is_on_edge = trunk.access_device == edge.name;
        // A vendor's edge has no policer for a whole trunk, so each connection gets the trunk's rate.
        let port_mbps = edge.port(downlink).map(|port| port.transceiver.mbps());
        let trunk_limit = Some(trunk.capacity_mbps)
            .filter(|capacity| is_on_edge && edge.is_vendor_edge() && Some(*capacity) < port_mbps);
        let own_limit = bandwidth_limit_mbps.map(|limit| limit.get());
        Some(Self {
            id,
            limit_mbps: own_limit.into_iter().chain(trunk_limit).min(),
            has_bgp: !disabled,
            has_service_tag: !is_on_edge || matches!(trunk.ports, Ports::Partner(_)),
            is_blocked: is_on_edge && trunk.suspended,
            handoffs: edge.handoffs().collect(),
            sources,
            vlan: *vlan,
            handoff_vlan: *handoff_vlan,
            mtu: connection.packet_size(),
            peering,
            service_vlan: trunk.service_vlan,
            downlink,
            announced,
            to_peer,
            accepted,
            allotted_subnet: (subnet_allotted && !shutdown).then_some(peering.addresses.subnet),
            ipv6: connection.ipv6_peering(),
            announced_ipv6: config.announced_ipv6(id),
            shutdown,
            drained: config.is_drained(trunk),
            tracks_gateway: config.topology.track_gateway,
            tracks_peer: *track_static_routes,
            is_standby: *standby,
            prefix_limit: options.max_prefixes(),
            bfd: bfd.timers(),
            ttl_security: *ttl_security,
            local_asn: local_asn.filter(|asn| *asn != config.topology.asn),
        })
    }

    pub fn description(&self) -> String {
        description(&self.id.0)
    }

    /// The name of the filter on the routes that go to the tenant.
    pub fn tenant_export(&self) -> String {
        if self.is_standby {
            with_local_asn("tl-standby-tenant", self.local_asn)
        } else {
            "tl-to-tenant".to_owned()
        }
    }

    /// The name of the filter on the routes that go to the gateway.
    pub fn gateway_export(&self) -> &'static str {
        if self.is_standby {
            "tl-standby-gateway"
        } else {
            "tl-to-gateway"
        }
    }

    /// The timers of BFD on the routes in `to_peer`, or `None` if those are not tracked.
    pub fn route_bfd(&self) -> Option<BfdTimers> {
        self.bfd.filter(|_| self.tracks_peer)
    }

    /// The timers of BFD with the gateway, or `None` if the gateway is not tracked.
    pub fn gateway_bfd(&self) -> Option<BfdTimers> {
        self.tracks_gateway.then_some(BfdTimers::DEFAULT)
    }

    /// The name of the filter on the tenant's IPv4 routes.
    pub fn import_filter(&self) -> String {
        self.accepted.map_or("tl-from-tenant".to_owned(), |_| {
            format!("tl-a{}", self.handoff_vlan)
        })
    }

    /// Returns the subinterface towards the tenant, then the one towards each gateway.
    pub fn subinterfaces(&self) -> Vec<Subinterface<'a>> {
        let outer = self.service_vlan;
        let tenant = Subinterface {
            link: self.downlink,
            tags: match self.vlan {
                TenantTag::Vlan(inner) if self.has_service_tag => Tags::Double { outer, inner },
                TenantTag::Vlan(vlan) => Tags::Single(vlan),
                // Orders for an untagged connection on a vendor edge's own port are refused.
                TenantTag::Untagged => Tags::Service(outer),
            },
            address: self.peering.addresses.cloud_ip,
            subnet: self.peering.addresses.subnet,
            ipv6_address: self
                .ipv6
                .map(|ipv6| format!("{}/{}", ipv6.cloud_ip, ipv6.subnet.length())),
        };
        let gateways = self.handoffs.iter().map(|(link, addresses)| Subinterface {
            link,
            tags: Tags::Single(self.handoff_vlan),
            address: addresses.edge,
            subnet: addresses.subnet,
            ipv6_address: self
                .ipv6
                .map(|_| format!("{}/{}", addresses.ipv6_edge, addresses.ipv6_subnet.length())),
        });
        [tenant].into_iter().chain(gateways).collect()
    }

    /// The addresses of the connection's one or two hand-offs.
    pub fn gateways(&self) -> impl Iterator<Item = &HandoffAddresses> {
        self.handoffs.iter().map(|(_, addresses)| addresses)
    }
}

/// Returns the name of a filter that lengthens a standby path. Each local ASN has its own, because the
/// tenant must see no other ASN in the path.
pub fn with_local_asn(filter: &str, local_asn: Option<Asn>) -> String {
    local_asn.map_or(filter.to_owned(), |asn| format!("{filter}-{asn}"))
}

/// Returns the `local_asn` of each standby connection.
pub fn standby_asns<'a>(
    circuits: impl IntoIterator<Item = &'a Circuit<'a>>,
) -> BTreeSet<Option<Asn>> {
    let on_standby = circuits.into_iter().filter(|circuit| circuit.is_standby);
    on_standby.map(|circuit| circuit.local_asn).collect()
}

/// Returns the description of a resource's interfaces. A config file's entry has no lasting id, so
/// its description holds none.
pub fn description(id: &ResourceId) -> String {
    if id.is_placeholder() {
        DESCRIPTION.to_owned()
    } else {
        format!("{DESCRIPTION}:{id}")
    }
}

/// Whether Trunkline wrote this description.
pub fn is_own_description(text: &str) -> bool {
    let rest = text.strip_prefix(DESCRIPTION);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
}

/// Returns the trunks on this device's ports, lowest service VLAN first.
pub fn trunks<'a>(config: &'a ClusterConfig, switch: &Device) -> Vec<Trunk<'a>> {
    let trunks_with = |has: fn(&ConnectionConfig<BgpKey>) -> bool| -> BTreeSet<_> {
        let connections = config.connections.values().filter(|it| has(it));
        connections.map(|connection| &connection.trunk).collect()
    };
    let with_ipv6 = trunks_with(|connection| connection.ipv6_peering().is_some());
    let with_untagged = trunks_with(|connection| connection.vlan == TenantTag::Untagged);
    let mut trunks: Vec<_> = config
        .trunks
        .iter()
        .filter(|(_, trunk)| trunk.access_device == switch.name)
        .map(|(id, trunk)| Trunk {
            config: trunk,
            description: description(&id.0),
            carries_ipv6: with_ipv6.contains(id),
            carries_untagged: with_untagged.contains(id),
        })
        .collect();
    trunks.sort_by_key(|trunk| trunk.service_vlan);
    trunks
}

/// Returns the switch's ports that carry a trunk.
pub fn ports_in_use<'a>(
    config: &'a ClusterConfig,
    switch: &'a Device,
) -> BTreeSet<&'a InterfaceName> {
    let trunks = config.trunks.values();
    trunks
        .filter(|trunk| trunk.access_device == switch.name)
        .flat_map(|trunk| trunk.ports.all(switch))
        .collect()
}

/// Returns the description of each port that carries a trunk. On a vendor's edge, nothing else marks a
/// trunk that has no connection.
pub fn port_descriptions<'a>(
    config: &'a ClusterConfig,
    device: &Device,
) -> BTreeMap<&'a InterfaceName, String> {
    let trunks = config.trunks.iter();
    let own = trunks.filter(|(_, trunk)| trunk.access_device == device.name);
    own.filter_map(|(id, trunk)| match &trunk.ports {
        Ports::Partner(port) => Some((port, DESCRIPTION.to_owned())),
        ports => Some((ports.first()?, description(&id.0))),
    })
    .collect()
}

/// Returns the switch's ports that carry no trunk. A renderer isolates them, because a stranger's
/// fibre may be plugged into any of them.
pub fn unused_ports<'a>(config: &ClusterConfig, switch: &'a Device) -> Vec<&'a InterfaceName> {
    let in_use = ports_in_use(config, switch);
    let names = switch.ports.iter().map(|port| &port.name);
    names.filter(|name| !in_use.contains(name)).collect()
}

/// The edge's interface towards the trunk's switch, or the trunk's first port on the edge. Returns
/// `None` unless the trunk passes through this edge.
pub fn downlink<'a>(
    config: &'a ClusterConfig,
    trunk: &'a TrunkConfig,
    edge: &Device,
) -> Option<&'a InterfaceName> {
    if trunk.access_device == edge.name {
        return trunk
            .ports
            .first()
            .filter(|_| edge.role == DeviceRole::Edge);
    }
    let link = config
        .topology
        .device(&trunk.access_device)?
        .edge
        .as_ref()?;
    (link.device == edge.name).then_some(&link.interface)
}

/// Returns the connections on this edge, keyed by hand-off VLAN.
pub fn circuits<'a>(config: &'a ClusterConfig, edge: &'a Device) -> BTreeMap<VlanId, Circuit<'a>> {
    circuits_by_id(config, edge)
        .map(|circuit| (circuit.handoff_vlan, circuit))
        .collect()
}

/// Returns the connections on this edge, in the order of their ids.
pub fn circuits_by_id<'a>(
    config: &'a ClusterConfig,
    edge: &'a Device,
) -> impl Iterator<Item = Circuit<'a>> {
    config
        .connections
        .iter()
        .filter_map(move |(id, connection)| Circuit::new(config, edge, id, connection))
}

/// The IPv6 space in which an edge with so many gateways takes no route from a tenant.
pub fn unroutable_ipv6(gateway_count: usize) -> Vec<Ipv6Prefix> {
    let second = (gateway_count > 1).then_some(Ipv6Prefix::SECOND_HANDOFF);
    Ipv6Prefix::UNROUTABLE.into_iter().chain(second).collect()
}
