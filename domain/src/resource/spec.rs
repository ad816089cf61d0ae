//! What each kind of resource holds. These types are stored in the database. A field that is
//! described as allocated is empty only while the operation that sets it is under way. Staff may
//! pin such a value, which is then set from the start.

use std::{collections::BTreeSet, net::Ipv4Addr};

use serde::{Deserialize, Serialize};

use super::{Kind, Maintenance, Records, Ticket};
use crate::{
    Faults, Time,
    any_prefix::AnyPrefix,
    config::{Ports, TrunkKind},
    id::{
        ClusterId, ConnectionId, DeviceName, NetworkId, OfferId, PartnerId, PopId, ResourceId,
        TrunkId, ZoneId, random_text,
    },
    ipv6::Ipv6Addresses,
    label::{Description, Name},
    line::{Capacity, ServiceType, Transceiver},
    net::{Asn, InterfaceName, Prefix, TenantTag, VlanId},
    peering::{Addresses, BandwidthLimit, BgpOptions, Mtu, Sealed},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Spec {
    Trunk(Trunk),
    Connection(Connection),
    RoutingInstance(RoutingInstance),
    Network(Network),
    Subnet(Subnet),
    Ticket(Ticket),
    Maintenance(Maintenance),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trunk {
    pub pop: PopId,
    pub capacity: Capacity,
    pub joint: Joint,
    /// The allocated switch and ports.
    pub placement: Option<Placement>,
    /// The allocated VLAN that carries the trunk from its switch to the edge.
    pub service_vlan: Option<VlanId>,
    /// The ticket whose approval created the trunk.
    pub ticket: Option<ResourceId>,
    /// The partner's offer whose acceptance created the trunk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offer: Option<OfferId>,
    /// When an earlier system began to bill the trunk, if staff carried that date over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub billed_since: Option<Time>,
    /// Why staff have suspended the trunk, or `None` if it is not suspended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspension: Option<Description>,
    /// The trunk shares no switch and no edge with its organization's other trunks of this group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diversity_group: Option<Name>,
    /// The ports that the trunk holds for a move, until staff cut over to them or give them back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relocation: Option<Box<Relocation>>,
    #[serde(default, skip_serializing_if = "Records::is_empty")]
    pub records: Records,
    /// No tenant may see these.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub staff_notes: String,
}

/// The joint and the ports that a trunk has after its cut-over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relocation {
    pub joint: Joint,
    pub placement: Placement,
}

/// The physical link that a tenant asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Joint {
    SinglePort {
        transceiver: Transceiver,
    },
    Lag {
        transceiver: Transceiver,
        size: u8,
    },
    Partner {
        partner: PartnerId,
        service_key: String,
    },
}

/// Where a trunk is plugged in: an access switch or an edge, and ports on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub cluster: ClusterId,
    pub device: DeviceName,
    pub ports: Vec<InterfaceName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connection {
    pub trunk: TrunkId,
    /// The tenant's own tag on the trunk. It is allocated, unless the tenant chose it.
    pub vlan: Option<TenantTag>,
    /// The allocated VLAN towards the cloud's gateway.
    pub handoff: Option<Handoff>,
    /// The IPv4 peering addresses. They are allocated for a connection that brings none.
    pub addresses: Option<Addresses>,
    /// It is a placeholder while BGP is disabled.
    pub peer_asn: Asn,
    pub key: Option<Sealed>,
    pub access: Access,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ipv6: Option<Ipv6Addresses>,
    /// `None` stands for the default of the connection's kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mtu: Option<Mtu>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bandwidth_limit: Option<BandwidthLimit>,
    #[serde(default, skip_serializing_if = "BgpOptions::is_default")]
    pub bgp_options: BgpOptions,
    /// When the failover test should end. BGP stays shut down until an operation clears this field,
    /// and Trunkline orders that operation once the time has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failover_until: Option<Time>,
    /// The test was started without consent to an outage, so it also ends when no other path is up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failover_needs_other_path: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    pub cluster: ClusterId,
    pub vlan: VlanId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Access {
    Private { static_routes: Vec<Prefix> },
    Public(PublicAccess),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublicAccess {
    pub services: Vec<ServiceType>,
    pub peer_prefixes: Vec<Prefix>,
    /// Each route lies within one of `peer_prefixes`.
    pub static_routes: Vec<Prefix>,
    /// Whether the peering subnet comes from the cloud's pool, and not from the tenant.
    pub subnet_allotted: bool,
    pub nat_count: u8,
    /// The allocated NAT addresses, of which the order asks for `nat_count`.
    pub nat_addresses: Vec<Ipv4Addr>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RoutingInstance {
    pub networks: Vec<NetworkPrefixes>,
    pub connections: Vec<ConnectionId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkPrefixes {
    pub network: NetworkId,
    pub zones: Vec<(ZoneId, Vec<AnyPrefix>)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// The cloud's own id for the network, which the gateway finds in the hand-off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<Description>,
}

impl Network {
    pub fn read(field: &str, external_id: &str, faults: &mut Faults) -> Self {
        let id = faults.check(field, Description::one_line(external_id.trim()));
        Self {
            external_id: id.filter(|id| !id.as_str().is_empty()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subnet {
    pub network: NetworkId,
    pub zone: ZoneId,
    pub blocks: Vec<Prefix>,
}

impl Spec {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Trunk(_) => Kind::Trunk,
            Self::Connection(Connection {
                access: Access::Private { .. },
                ..
            }) => Kind::PrivateConnection,
            Self::Connection(Connection {
                access: Access::Public(_),
                ..
            }) => Kind::PublicConnection,
            Self::RoutingInstance(_) => Kind::RoutingInstance,
            Self::Network(_) => Kind::Network,
            Self::Subnet(_) => Kind::Subnet,
            Self::Ticket(_) => Kind::Ticket,
            Self::Maintenance(_) => Kind::Maintenance,
        }
    }

    pub fn trunk(&self) -> Option<&Trunk> {
        if let Self::Trunk(trunk) = self {
            Some(trunk)
        } else {
            None
        }
    }

    pub fn connection(&self) -> Option<&Connection> {
        if let Self::Connection(connection) = self {
            Some(connection)
        } else {
            None
        }
    }

    pub fn routing_instance(&self) -> Option<&RoutingInstance> {
        if let Self::RoutingInstance(instance) = self {
            Some(instance)
        } else {
            None
        }
    }

    /// Returns `None` unless this is a network that has one.
    pub fn external_id(&self) -> Option<&Description> {
        match self {
            Self::Network(network) => network.external_id.as_ref(),
            _ => None,
        }
    }

    pub fn subnet(&self) -> Option<&Subnet> {
        if let Self::Subnet(subnet) = self {
            Some(subnet)
        } else {
            None
        }
    }

    pub fn maintenance(&self) -> Option<&Maintenance> {
        if let Self::Maintenance(maintenance) = self {
            Some(maintenance)
        } else {
            None
        }
    }

    /// The spec without any suspension or failover test.
    pub fn as_ordered(&self) -> Self {
        match self.clone() {
            Self::Trunk(trunk) => Self::Trunk(Trunk {
                suspension: None,
                ..trunk
            }),
            Self::Connection(connection) => Self::Connection(Connection {
                failover_until: None,
                failover_needs_other_path: false,
                ..connection
            }),
            other => other,
        }
    }

    /// Returns `None` unless this is a trunk in a group.
    pub fn diversity_group(&self) -> Option<&Name> {
        self.trunk()?.diversity_group.as_ref()
    }

    pub fn ticket(&self) -> Option<&Ticket> {
        if let Self::Ticket(ticket) = self {
            Some(ticket)
        } else {
            None
        }
    }
}

impl Trunk {
    /// How many of the trunk's ports are still to be chosen.
    pub fn missing_port_count(&self) -> usize {
        let chosen = self
            .placement
            .as_ref()
            .map_or(0, |placement| placement.ports.len());
        self.joint
            .ports()
            .map_or(0, |(_, count)| usize::from(count).saturating_sub(chosen))
    }

    /// Where the trunk is, and where it holds ports for a move.
    pub fn placements(&self) -> impl Iterator<Item = &Placement> {
        let next = self.relocation.iter().map(|next| &next.placement);
        self.placement.iter().chain(next)
    }

    /// The trunk as it is after its cut-over, or `None` if it holds no ports for one.
    pub fn after_cut_over(&self) -> Option<Self> {
        let Relocation { joint, placement } = *self.relocation.clone()?;
        Some(Self {
            joint,
            placement: Some(placement),
            relocation: None,
            ..self.clone()
        })
    }

    pub fn new(pop: PopId, capacity: Capacity, joint: Joint) -> Self {
        Self {
            pop,
            capacity,
            joint,
            placement: None,
            service_vlan: None,
            ticket: None,
            offer: None,
            billed_since: None,
            suspension: None,
            diversity_group: None,
            relocation: None,
            records: Records::default(),
            staff_notes: String::new(),
        }
    }
}

impl Joint {
    /// A joint through a partner, with a new random service key.
    pub fn of_partner(partner: PartnerId) -> Self {
        Self::Partner {
            partner,
            service_key: [(); 4].map(|()| random_text(5)).join("-"),
        }
    }

    /// The placement's ports as this joint uses them, or `None` if none is chosen yet.
    pub fn on(&self, placement: &Placement) -> Option<Ports> {
        Some(match self {
            Self::SinglePort { .. } => Ports::Single(placement.ports.first()?.clone()),
            Self::Lag { .. } => Ports::Lag(placement.ports.clone()),
            Self::Partner { .. } => Ports::Partner(placement.ports.first()?.clone()),
        })
    }

    pub fn kind(&self) -> TrunkKind {
        match self {
            Self::SinglePort { .. } => TrunkKind::SinglePort,
            Self::Lag { size, .. } => TrunkKind::Lag {
                members: (*size).into(),
            },
            Self::Partner { .. } => TrunkKind::Partner,
        }
    }

    /// The transceiver and the number of ports that a direct joint needs. A partner's joint gives
    /// `None`.
    pub fn ports(&self) -> Option<(Transceiver, u8)> {
        match self {
            Self::SinglePort { transceiver } => Some((*transceiver, 1)),
            Self::Lag { transceiver, size } => Some((*transceiver, *size)),
            Self::Partner { .. } => None,
        }
    }
}

impl Connection {
    /// Returns `None` if the connection has no BGP session.
    pub fn bgp_peer_asn(&self) -> Option<Asn> {
        (!self.bgp_options.disabled).then_some(self.peer_asn)
    }

    /// The MTU that was ordered, or else the default.
    pub fn packet_size(&self) -> u32 {
        let default = if self.public().is_some() {
            Mtu::ETHERNET
        } else {
            Mtu::JUMBO
        };
        self.mtu.unwrap_or(default).get()
    }

    /// Whether the cloud reaches the tenant over IPv4 without BGP, by static routes or allotted
    /// addresses.
    pub fn is_routed_without_bgp(&self) -> bool {
        let has_allotted = self
            .public()
            .is_some_and(|public| public.subnet_allotted || public.nat_count > 0);
        has_allotted || !self.static_routes().is_empty()
    }

    pub fn peering_subnets(&self) -> impl Iterator<Item = AnyPrefix> + use<> {
        let ipv4 = self
            .addresses
            .map(|addresses| AnyPrefix::V4(addresses.subnet));
        ipv4.into_iter()
            .chain(self.ipv6.map(|addresses| AnyPrefix::V6(addresses.subnet)))
    }

    pub fn static_routes(&self) -> &[Prefix] {
        match &self.access {
            Access::Private { static_routes } => static_routes,
            Access::Public(public) => &public.static_routes,
        }
    }

    /// The public addresses that are listed as the tenant's own, each with the request field that
    /// has it.
    pub fn tenants_public_prefixes(&self) -> Vec<(String, Prefix)> {
        let Some(public) = self.public() else {
            return Vec::new();
        };
        let announced = public.peer_prefixes.iter().enumerate();
        let announced =
            announced.map(|(i, prefix)| (format!("ipv4PeerAnnouncedPrefixes[{i}]"), *prefix));
        let own_subnet = self.addresses.filter(|_| !public.subnet_allotted);
        announced
            .chain(own_subnet.map(|own| ("ipv4Peering.peeringSubnet".to_owned(), own.subnet)))
            .collect()
    }

    pub fn public(&self) -> Option<&PublicAccess> {
        if let Access::Public(public) = &self.access {
            Some(public)
        } else {
            None
        }
    }
}

impl RoutingInstance {
    pub fn prefixes(&self) -> BTreeSet<AnyPrefix> {
        self.networks
            .iter()
            .flat_map(|network| &network.zones)
            .flat_map(|(_, prefixes)| prefixes)
            .copied()
            .collect()
    }

    /// Each announced prefix, with the request field that lists it.
    pub(super) fn prefix_fields(&self) -> Vec<(AnyPrefix, String)> {
        let mut fields = Vec::new();
        for (n, network) in self.networks.iter().enumerate() {
            for (z, (_, prefixes)) in network.zones.iter().enumerate() {
                for (p, prefix) in prefixes.iter().enumerate() {
                    fields.push((
                        *prefix,
                        format!("vpcInfo[{n}].azInfos[{z}].manualInfo.prefixes[{p}]"),
                    ));
                }
            }
        }
        fields
    }
}
