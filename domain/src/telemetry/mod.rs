//! What monapp looks for on a device, and what it finds. `None` always means unknown.

mod gateway;

use std::{
    net::{IpAddr, Ipv4Addr},
    time::Duration,
};

pub use gateway::GatewayState;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Time,
    any_prefix::AnyPrefix,
    config::Ports,
    id::{FolderId, ResourceId},
    inventory::{Cluster, Device},
    ipv6::Ipv6Addresses,
    net::{InterfaceName, TenantTag, VlanId},
    peering::BgpOptions,
    resource::{Connection, Resource, Resources},
    text::named_enum,
};

/// The trunks on a device's ports, and an edge's connections. It holds no key and no text of a tenant's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Watchlist {
    pub device: Device,
    pub links: Vec<Watched>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Watched {
    pub id: ResourceId,
    pub folder_id: FolderId,
    /// A trunk's is its own.
    pub trunk_id: ResourceId,
    pub created_at: Time,
    /// The speed of the trunk's ports together.
    pub line_mbps: u32,
    pub service_vlan: VlanId,
    pub place: Place,
    /// Whether a connection has routes to its tenant that need no BGP session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_static_routes: bool,
    /// A private connection in no routing instance leads to no network, so the gateway need not answer on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_detached: bool,
    /// Whether the link is a suspended trunk. Its port stays up, so SNMP cannot tell.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_suspended: bool,
    #[serde(default, skip_serializing_if = "BgpOptions::is_default")]
    pub bgp_options: BgpOptions,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Place {
    Trunk(Ports),
    Connection {
        /// The edge's interface towards the trunk's switch, or the trunk's port on the edge.
        downlink: InterfaceName,
        vlan: TenantTag,
        handoff_vlan: VlanId,
        peer_ip: Ipv4Addr,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ipv6: Option<Ipv6Addresses>,
    },
}

/// What one poll found for one trunk or connection.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    pub state: LinkState,
    pub to_cloud: Counters,
    pub from_cloud: Counters,
}

/// A device's own counters for one direction. Any of them may start again from zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub bytes: Option<u64>,
    pub packets: Option<u64>,
    pub drops: Option<u64>,
    pub errors: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LinkState {
    pub link_up: Option<bool>,
    /// Only a LAG has it.
    pub lag_members_up: Option<u32>,
    pub light: Vec<Light>,
    pub session: Option<Session>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub neighbor: Option<Neighbor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6_session: Option<Session>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ipv6_neighbor: Option<Neighbor>,
    /// The addresses that the tenant announces, in as few prefixes as cover exactly those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub received: Option<Vec<AnyPrefix>>,
    #[serde(flatten)]
    pub gateway: GatewayState,
    /// Only an edge with two uplinks has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub second_gateway: Option<GatewayState>,
}

/// What ARP or IPv6's neighbor discovery has found for a peer's address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Neighbor {
    pub address: IpAddr,
    /// Absent if the peer has not answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<String>,
}

/// Of a port's weakest lane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Light {
    pub port: InterfaceName,
    /// What the port receives.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_cloud_dbm: Option<f64>,
    /// What it sends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_cloud_dbm: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub state: BgpState,
    /// Why it last went down, or has not come up.
    pub last_reason: Option<String>,
    /// Only while it is not established.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub down_cause: Option<DownCause>,
    /// Only while it is established.
    pub age_seconds: Option<u32>,
    pub prefixes_received: Option<u32>,
    pub prefixes_advertised: Option<u32>,
    pub bfd_up: Option<bool>,
}

named_enum!(
    /// A BGP session's state, in the order of RFC 4271. `Active` means that there is no TCP
    /// connection.
    BgpState, "a BGP state" {
    Idle = "Idle",
    Connect = "Connect",
    Active = "Active",
    OpenSent = "OpenSent",
    OpenConfirm = "OpenConfirm",
    Established = "Established",
});

named_enum!(
    /// Why a session is down, as far as the edge knows.
    DownCause, "a cause" {
    /// One side refused the other's ASN at the last attempt.
    WrongAsn = "WRONG_ASN",
    /// The tenant announced too many prefixes.
    PrefixLimit = "PREFIX_LIMIT",
    /// The cloud's own config shuts the session down.
    Shutdown = "SHUTDOWN",
    Other = "OTHER",
});

/// The mean between two readings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Traffic {
    pub to_cloud_bits_per_second: f64,
    pub from_cloud_bits_per_second: f64,
}

impl Watchlist {
    /// Lists the links to watch on one device. `resources` are the cluster's trunks and
    /// connections, and those that are not placed yet are left out.
    pub fn new(cluster: &Cluster, device: &Device, resources: &Resources) -> Self {
        let links = resources
            .values()
            .filter_map(|resource| watched(cluster, device, resource, resources));
        Self {
            device: device.clone(),
            links: links.collect(),
        }
    }
}

/// What to watch for a resource, or `None` if it is not on this device or lacks an allocated value.
fn watched(
    cluster: &Cluster,
    device: &Device,
    resource: &Resource,
    resources: &Resources,
) -> Option<Watched> {
    let connection = resource.spec.connection();
    let trunk_resource = connection.map_or(Some(resource), |connection| {
        resources.get(&connection.trunk.0)
    })?;
    let trunk = trunk_resource.spec.trunk()?;
    let placement = trunk.placement.as_ref()?;
    let switch = cluster.device(&placement.device)?;
    let ports = trunk.joint.on(placement)?;
    // Only the device that is read has its `joint_lags`.
    let line_ports = ports.all(if switch.name == device.name {
        device
    } else {
        switch
    });
    let speed_of = |name| Some(switch.port(name)?.transceiver.mbps());
    let place = match connection {
        None if switch.name != device.name => return None,
        None => Place::Trunk(ports.clone()),
        Some(_) if *switch.edge_name() != device.name => return None,
        // This pattern has no `..`, so that a new field fails to compile until it is handled.
        Some(Connection {
            trunk: _,
            vlan,
            handoff,
            addresses,
            peer_asn: _,
            key: _,
            access: _,
            ipv6,
            failover_until: _,
            mtu: _,
            bandwidth_limit: _,
            bgp_options: _,
            failover_needs_other_path: _,
        }) => {
            let to_switch = switch.edge.as_ref().map(|link| &link.interface);
            Place::Connection {
                downlink: to_switch.or(ports.first())?.clone(),
                vlan: (*vlan)?,
                handoff_vlan: handoff.as_ref()?.vlan,
                peer_ip: addresses.as_ref()?.peer_ip,
                ipv6: *ipv6,
            }
        }
    };
    Some(Watched {
        id: resource.id.clone(),
        folder_id: resource.folder_id.clone(),
        trunk_id: trunk_resource.id.clone(),
        created_at: resource.created_at,
        line_mbps: trunk
            .capacity
            .mbps()
            .max(line_ports.iter().filter_map(speed_of).sum()),
        service_vlan: trunk.service_vlan?,
        place,
        bgp_options: connection.map(|it| it.bgp_options).unwrap_or_default(),
        is_detached: false,
        is_suspended: connection.is_none() && trunk.suspension.is_some(),
        has_static_routes: connection.is_some_and(|connection| {
            !connection.static_routes().is_empty()
                || connection
                    .public()
                    .is_some_and(|public| public.nat_count > 0)
        }),
    })
}

impl Place {
    /// A connection's peer in each of its address families, IPv4 first.
    pub fn peers(&self) -> Vec<IpAddr> {
        match self {
            Self::Trunk(_) => Vec::new(),
            Self::Connection { peer_ip, ipv6, .. } => [IpAddr::from(*peer_ip)]
                .into_iter()
                .chain(ipv6.map(|ipv6| ipv6.peer_ip.into()))
                .collect(),
        }
    }
}

impl LinkState {
    /// Records the session and the neighbor entry of one of `Place::peers`.
    pub fn set_peer(
        &mut self,
        address: IpAddr,
        session: Option<Session>,
        neighbor: Option<Neighbor>,
    ) {
        match address {
            IpAddr::V4(_) => {
                self.session = session;
                self.neighbor = neighbor;
            }
            IpAddr::V6(_) => {
                self.ipv6_session = session;
                self.ipv6_neighbor = neighbor;
            }
        }
    }

    /// Whether the tenant's router answers ARP.
    pub fn peer_answers(&self) -> Option<bool> {
        Some(self.neighbor.as_ref()?.mac.is_some())
    }

    /// The state of the gateway on the edge's first uplink, or on its second.
    pub fn gateway_mut(&mut self, uplink_index: usize) -> &mut GatewayState {
        match uplink_index {
            0 => &mut self.gateway,
            _ => self.second_gateway.get_or_insert_default(),
        }
    }

    /// Makes everything about the hand-offs and the gateways unknown.
    pub fn forget_gateway(&mut self) {
        self.gateway = GatewayState::default();
        self.second_gateway = None;
    }

    /// Makes the state of BFD unknown. A connection without BFD is not to be reported as lacking it.
    pub fn forget_bfd(&mut self) {
        for session in self.session.iter_mut().chain(&mut self.ipv6_session) {
            session.bfd_up = None;
        }
    }

    /// Records the prefixes that the tenant announces, aggregated. Every poll stores the list, so
    /// one that is too long is left unknown.
    pub fn set_received<'a>(&mut self, prefixes: impl IntoIterator<Item = &'a str>) {
        const MAX_RECEIVED_PREFIXES: usize = 64;
        let prefixes: Vec<IpNet> = prefixes
            .into_iter()
            .filter_map(|text| text.parse().ok())
            .collect();
        let merged = Some(IpNet::aggregate(&prefixes))
            .filter(|merged| merged.len() <= MAX_RECEIVED_PREFIXES);
        self.received = merged.and_then(|merged| {
            merged
                .iter()
                .map(|net| net.to_string().parse().ok())
                .collect()
        });
    }

    /// Whether any gateway is up. `None` means that none is known to be up, but one is unread.
    pub fn reaches_gateway(&self, has_ipv6: bool) -> Option<bool> {
        let gateways = [&self.gateway].into_iter().chain(&self.second_gateway);
        let states: Vec<_> = gateways.map(|gateway| gateway.is_up(has_ipv6)).collect();
        if states.contains(&Some(true)) {
            return Some(true);
        }
        (!states.contains(&None)).then_some(false)
    }

    /// How many of two gateways are up. Returns `None` if the edge has only one, or one is unread.
    pub fn gateways_up(&self, has_ipv6: bool) -> Option<u32> {
        let gateways = [&self.gateway, self.second_gateway.as_ref()?];
        let counts = gateways.map(|gateway| gateway.is_up(has_ipv6).map(u32::from));
        counts.into_iter().sum()
    }

    pub fn into_neighbors(self) -> Vec<Neighbor> {
        self.neighbor
            .into_iter()
            .chain(self.ipv6_neighbor)
            .collect()
    }
}

impl Reading {
    /// Whether a BGP session with the tenant is established in either address family.
    pub fn is_established(&self) -> bool {
        self.state
            .session
            .iter()
            .chain(&self.state.ipv6_session)
            .any(|session| session.state == BgpState::Established)
    }
}

impl Traffic {
    /// The mean rates between two readings. Returns `None` if a counter is unread or was reset, if
    /// `elapsed` exceeds `max_gap`, or if the line cannot have carried that much.
    pub fn between(
        old: &Reading,
        new: &Reading,
        elapsed: Duration,
        max_gap: Duration,
        line_mbps: u32,
    ) -> Option<Self> {
        let line_bps = f64::from(line_mbps) * 1e6;
        let rate = |old: &Counters, new: &Counters| {
            let rate = new.bytes?.checked_sub(old.bytes?)? as f64 * 8.0 / elapsed.as_secs_f64();
            // A device updates its counters every few seconds, so a full line may seem a little
            // more than full.
            (elapsed <= max_gap && rate <= 1.25 * line_bps).then(|| rate.min(line_bps).round())
        };
        Some(Self {
            to_cloud_bits_per_second: rate(&old.to_cloud, &new.to_cloud)?,
            from_cloud_bits_per_second: rate(&old.from_cloud, &new.from_cloud)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_a_gap_or_a_jump_is_unknown_and_no_rate_passes_the_line() {
        const START: u64 = 9_000_000_000_000;
        let reading = |bytes| {
            let counters = Counters {
                bytes: Some(bytes),
                ..Counters::default()
            };
            Reading {
                to_cloud: counters,
                from_cloud: counters,
                ..Reading::default()
            }
        };
        for (old, new, seconds, rate) in [
            (START, START + 600_000_000, 60, Some(80e6)),
            (START, START, 60, Some(0.0)),
            (START + 600_000_000, 1000, 60, None),
            (1000, 2000, 600, None),
            (1000, START, 60, None),
            (0, 8_000_000_000, 60, Some(1e9)),
            (0, 0, 0, None),
        ] {
            let elapsed = Duration::from_secs(seconds);
            let max_gap = Duration::from_secs(180);
            let traffic = Traffic::between(&reading(old), &reading(new), elapsed, max_gap, 1000);
            assert_eq!(
                traffic.map(|traffic| traffic.to_cloud_bits_per_second),
                rate,
                "{old} to {new}"
            );
        }
    }
}
