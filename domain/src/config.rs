//! The vendor-neutral config of a cluster, and the pieces that it is made of.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    ops::Not,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    id::{ConnectionId, DeviceName, ResourceId, TrunkId},
    inventory::{Cluster, Device, Inventory, Service},
    ipv6::{Ipv6Addresses, Ipv6Prefix},
    line::ServiceType,
    net::{Asn, InterfaceName, Prefix, TenantTag, VlanId, VlanRanges},
    peering::{BandwidthLimit, BgpKey, BgpOptions, Mtu, Peering},
};

/// The most static routes that a connection may have, and also the most prefixes that it may list.
pub const MAX_PREFIXES: u32 = 500;

/// All that Trunkline wants on a cluster's devices.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterConfig {
    pub topology: Topology,
    pub trunks: BTreeMap<TrunkId, TrunkConfig>,
    pub connections: BTreeMap<ConnectionId, ConnectionConfig<BgpKey>>,
    pub attachments: BTreeMap<ConnectionId, AttachmentConfig>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub drains: BTreeMap<ResourceId, DrainConfig>,
}

/// The part of a config that comes from the inventory. Every version is deployed with the current one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Topology {
    pub asn: Asn,
    pub devices: Vec<Device>,
    pub service_prefixes: BTreeMap<ServiceType, BTreeSet<Prefix>>,
    /// An edge announces the cloud's prefixes on a connection only while its gateway answers.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub track_gateway: bool,
    /// The VLANs in which the agent looks for hand-built config. They change no device's text.
    #[serde(default = "VlanRanges::all")]
    pub service_vlans: VlanRanges,
    #[serde(default = "VlanRanges::all")]
    pub handoff_vlans: VlanRanges,
}

/// The unit of change in the config queue. One resource owns each piece, so no two operations write
/// a piece at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Piece<Key> {
    Trunk(TrunkId, TrunkConfig),
    Connection(ConnectionId, ConnectionConfig<Key>),
    Attachment(ConnectionId, AttachmentConfig),
    Drain(ResourceId, DrainConfig),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrunkConfig {
    pub access_device: DeviceName,
    pub ports: Ports,
    /// The ports of the same device that the trunk is about to move to. They carry none of its frames.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_ports: Option<Ports>,
    pub service_vlan: VlanId,
    pub capacity_mbps: u32,
    /// The switch passes none of its frames, and the edge treats its connections as shut down.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub suspended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ports {
    /// The tenant's own port, on which the switch pushes the service VLAN.
    Single(InterfaceName),
    /// The same, on an LACP bundle.
    Lag(Vec<InterfaceName>),
    /// A port that trunks share, on which the partner sends the service VLAN itself. It may be the
    /// first port of one of the device's `joint_lags`.
    Partner(InterfaceName),
}

/// A trunk's ports as its tenant knows them, without the cloud's names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrunkKind {
    SinglePort,
    Lag { members: u32 },
    Partner,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionConfig<Key> {
    pub trunk: TrunkId,
    /// The tenant's own tag.
    pub vlan: TenantTag,
    pub handoff_vlan: VlanId,
    pub peering: Peering<Key>,
    pub reach: Reach,
    /// A second peering, which only a private connection can have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<Ipv6Addresses>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mtu: Option<Mtu>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth_limit_mbps: Option<BandwidthLimit>,
    #[serde(default, skip_serializing_if = "BgpOptions::is_default")]
    pub bgp_options: BgpOptions,
    /// Its sessions with the tenant are administratively down, and the gateway learns nothing through it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub shutdown: bool,
}

/// What a connection reaches, and which of the tenant's addresses the cloud learns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Reach {
    /// Announces its attachment's prefixes, and accepts any routable prefix.
    Private {
        /// They point at the peer.
        static_routes: BTreeSet<Prefix>,
    },
    /// Announces the services' prefixes, and accepts exactly the listed ones.
    Public {
        services: BTreeSet<ServiceType>,
        accepted: BTreeSet<Prefix>,
        #[serde(default)]
        static_routes: BTreeSet<Prefix>,
        /// Allotted addresses that are routed to the peer.
        nat_addresses: BTreeSet<Ipv4Addr>,
        /// Whether the peering subnet is the cloud's own, and so is passed to the gateway too.
        subnet_allotted: bool,
    },
}

/// The networks that a routing instance gives to a private connection.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AttachmentConfig {
    pub prefixes: BTreeSet<Prefix>,
    /// Announced only if the connection has an IPv6 peering.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ipv6_prefixes: BTreeSet<Ipv6Prefix>,
}

/// Asks both ends of each connection through these switches and edges to prefer any other path. No session is reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DrainConfig {
    /// An empty set means all of the cluster's devices.
    pub devices: BTreeSet<DeviceName>,
}

impl ClusterConfig {
    pub fn new(topology: Topology, pieces: impl IntoIterator<Item = Piece<BgpKey>>) -> Self {
        let mut config = Self {
            topology,
            trunks: BTreeMap::new(),
            connections: BTreeMap::new(),
            attachments: BTreeMap::new(),
            drains: BTreeMap::new(),
        };
        for piece in pieces {
            match piece {
                Piece::Trunk(id, trunk) => drop(config.trunks.insert(id, trunk)),
                Piece::Connection(id, connection) => {
                    drop(config.connections.insert(id, connection))
                }
                Piece::Attachment(id, attachment) => {
                    drop(config.attachments.insert(id, attachment))
                }
                Piece::Drain(id, drain) => drop(config.drains.insert(id, drain)),
            }
        }
        config
    }

    /// The prefixes that the cloud announces to the tenant on a connection, and routes to the
    /// gateway.
    pub fn announced(&self, id: &ConnectionId) -> BTreeSet<Prefix> {
        match self.connections.get(id).map(|connection| &connection.reach) {
            Some(Reach::Public { services, .. }) => services
                .iter()
                .filter_map(|service| self.topology.service_prefixes.get(service))
                .flatten()
                .copied()
                .collect(),
            _ => self
                .attachments
                .get(id)
                .map(|attachment| attachment.prefixes.clone())
                .unwrap_or_default(),
        }
    }

    /// The IPv6 prefixes that the cloud announces on a connection. There are none without an IPv6
    /// peering.
    pub fn announced_ipv6(&self, id: &ConnectionId) -> BTreeSet<Ipv6Prefix> {
        let attachment = self
            .connections
            .get(id)
            .and_then(ConnectionConfig::ipv6_peering)
            .and(self.attachments.get(id));
        attachment
            .map(|attachment| attachment.ipv6_prefixes.clone())
            .unwrap_or_default()
    }

    /// Whether a drain names the trunk's switch, or that switch's edge.
    pub fn is_drained(&self, trunk: &TrunkConfig) -> bool {
        let edge = || {
            self.topology
                .device(&trunk.access_device)
                .map(Device::edge_name)
        };
        let on_path =
            |device: &DeviceName| *device == trunk.access_device || Some(device) == edge();
        self.drains
            .values()
            .any(|drain| drain.devices.is_empty() || drain.devices.iter().any(on_path))
    }
}

impl<Key> ConnectionConfig<Key> {
    /// The MTU that was ordered, or else the default.
    pub fn packet_size(&self) -> u32 {
        let default = match self.reach {
            Reach::Private { .. } => Mtu::JUMBO,
            Reach::Public { .. } => Mtu::ETHERNET,
        };
        self.mtu.unwrap_or(default).get()
    }

    /// The IPv6 peering that goes on the edge. A public connection has no IPv6 filters, and so
    /// never gets one.
    pub fn ipv6_peering(&self) -> Option<Ipv6Addresses> {
        self.ipv6
            .filter(|_| matches!(self.reach, Reach::Private { .. }))
    }
}

impl Inventory {
    /// The part of a cluster's config that comes from this inventory.
    pub fn topology(&self, cluster: &Cluster) -> Topology {
        let prefixes = |service: &Service| {
            (
                service.service_type,
                service.prefixes.iter().copied().collect(),
            )
        };
        let service_prefixes: BTreeMap<_, _> = self.services.iter().map(prefixes).collect();
        let devices = cluster
            .devices
            .iter()
            .map(|device| self.device_with_scope(cluster, device))
            .collect();
        Topology {
            asn: self.asn,
            devices,
            service_prefixes,
            track_gateway: cluster.tracks_gateway(),
            service_vlans: cluster.service_vlans.clone(),
            handoff_vlans: cluster.handoff_vlans.clone(),
        }
    }
}

impl Topology {
    /// Whether both topologies lead to the same text on the same devices.
    pub fn deploys_like(&self, other: &Self) -> bool {
        let Self {
            asn,
            devices,
            service_prefixes,
            track_gateway,
            service_vlans: _,
            handoff_vlans: _,
        } = self;
        let as_deployed = |device: &Device| Device {
            renamed_from: None,
            uplink_speed: None,
            ..device.clone()
        };
        *asn == other.asn
            && *track_gateway == other.track_gateway
            && devices
                .iter()
                .map(as_deployed)
                .eq(other.devices.iter().map(as_deployed))
            && *service_prefixes == other.service_prefixes
    }

    /// An edge's interfaces towards its switches.
    pub fn downlinks<'a>(&'a self, edge: &'a Device) -> impl Iterator<Item = &'a InterfaceName> {
        let links = self
            .devices
            .iter()
            .filter_map(|switch| switch.edge.as_ref());
        links
            .filter(|link| link.device == edge.name)
            .map(|link| &link.interface)
    }

    pub fn device(&self, name: &DeviceName) -> Option<&Device> {
        self.devices.iter().find(|device| device.name == *name)
    }
}

impl Ports {
    /// The one port, or a LAG's first.
    pub fn first(&self) -> Option<&InterfaceName> {
        match self {
            Self::Single(port) | Self::Partner(port) => Some(port),
            Self::Lag(ports) => ports.first(),
        }
    }

    /// Every port that carries the trunk. `device` must have its `joint_lags`.
    pub fn all<'a>(&'a self, device: &'a Device) -> &'a [InterfaceName] {
        match self {
            Self::Partner(port) => device
                .joint_lag(port)
                .map_or(std::slice::from_ref(port), |lag| &lag.ports),
            own => own.own(),
        }
    }

    /// The ports that belong to the trunk alone, which a partner's shared port does not.
    pub fn own(&self) -> &[InterfaceName] {
        match self {
            Self::Single(port) => std::slice::from_ref(port),
            Self::Lag(ports) => ports,
            Self::Partner(_) => &[],
        }
    }
}

impl Reach {
    /// The prefixes that the edge routes to the peer, whatever the peer announces.
    pub fn to_peer(&self) -> BTreeSet<Prefix> {
        match self {
            // Orders are refused such a route, but a stored connection may have one.
            Self::Private { static_routes } => static_routes
                .iter()
                .copied()
                .filter(|route| !Prefix::LINK_LOCAL.contains(*route))
                .collect(),
            Self::Public {
                static_routes,
                nat_addresses,
                ..
            } => nat_addresses
                .iter()
                .copied()
                .map(Prefix::host)
                .chain(static_routes.iter().copied())
                .collect(),
        }
    }
}

impl<Key> Piece<Key> {
    /// The name under which the queue stores the piece.
    pub fn name(&self) -> String {
        match self {
            Self::Trunk(id, _) => format!("trunk/{id}"),
            Self::Connection(id, _) => format!("connection/{id}"),
            Self::Attachment(id, _) => format!("attachment/{id}"),
            Self::Drain(id, _) => format!("drain/{id}"),
        }
    }

    /// The name of the piece that decides which devices carry this one: a connection's trunk, or an
    /// attachment's connection.
    pub fn parent_name(&self) -> Option<String> {
        match self {
            Self::Connection(_, connection) => Some(format!("trunk/{}", connection.trunk)),
            Self::Attachment(id, _) => Some(format!("connection/{id}")),
            Self::Trunk(..) | Self::Drain(..) => None,
        }
    }

    /// The trunk, connection or maintenance that the piece belongs to.
    pub fn owner(&self) -> &ResourceId {
        match self {
            Self::Trunk(id, _) => &id.0,
            Self::Drain(id, _) => id,
            Self::Connection(id, _) | Self::Attachment(id, _) => &id.0,
        }
    }

    /// Converts the piece's BGP key, for example to decrypt or to mask it.
    pub fn map_key<New, E>(self, map: impl FnOnce(Key) -> Result<New, E>) -> Result<Piece<New>, E> {
        Ok(match self {
            Self::Trunk(id, trunk) => Piece::Trunk(id, trunk),
            Self::Attachment(id, attachment) => Piece::Attachment(id, attachment),
            Self::Drain(id, drain) => Piece::Drain(id, drain),
            Self::Connection(
                id,
                ConnectionConfig {
                    trunk,
                    vlan,
                    handoff_vlan,
                    peering,
                    reach,
                    ipv6,
                    mtu,
                    bandwidth_limit_mbps,
                    bgp_options,
                    shutdown,
                },
            ) => {
                let Peering {
                    addresses,
                    peer_asn,
                    key,
                } = peering;
                let peering = Peering {
                    addresses,
                    peer_asn,
                    key: key.map(map).transpose()?,
                };
                Piece::Connection(
                    id,
                    ConnectionConfig {
                        trunk,
                        vlan,
                        handoff_vlan,
                        peering,
                        reach,
                        ipv6,
                        mtu,
                        bandwidth_limit_mbps,
                        bgp_options,
                        shutdown,
                    },
                )
            }
        })
    }
}
