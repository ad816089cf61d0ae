//! Pools of values that have at most one owner: ports, VLANs and public addresses.

use std::fmt;

pub use crate::inventory::port_name;
use crate::{
    Invalid, Reason,
    id::{ClusterId, DeviceName, TrunkId},
    inventory::{Cluster, Device, DeviceRole, Inventory},
    listed,
    net::{InterfaceName, Prefix, VlanId, VlanRanges},
    text::named_enum,
};

named_enum!(PoolKind, "a pool kind" {
    Port = "PORT",
    ServiceVlan = "SERVICE_VLAN",
    HandoffVlan = "HANDOFF_VLAN",
    TenantVlan = "TENANT_VLAN",
    PublicSubnet = "PUBLIC_SUBNET",
    NatAddress = "NAT_ADDRESS",
});

named_enum!(PoolState, "a pool state" {
    Free = "FREE",
    Busy = "BUSY",
    /// The owner has given the value up, but a device may still carry it.
    Limbo = "LIMBO",
});

named_enum!(
    /// A mark keeps a port from being allocated, whatever its state in the pool.
    PortMark, "a mark" {
    /// Staff may still pin a reserved port.
    Reserved = "RESERVED",
    Broken = "BROKEN",
    /// The fibre of the port's last tenant may still be plugged in.
    Cabled = "CABLED",
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pool {
    pub kind: PoolKind,
    /// The id of a cluster or of a trunk, or `public`.
    pub scope: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PoolValue {
    pub pool: Pool,
    pub value: String,
}

impl Pool {
    pub const CLUSTER_KINDS: [PoolKind; 3] =
        [PoolKind::Port, PoolKind::ServiceVlan, PoolKind::HandoffVlan];

    pub fn of_cluster(kind: PoolKind, cluster: &ClusterId) -> Self {
        Self {
            kind,
            scope: cluster.to_string(),
        }
    }

    pub fn tenant_vlans(trunk: &TrunkId) -> Self {
        Self {
            kind: PoolKind::TenantVlan,
            scope: trunk.to_string(),
        }
    }

    pub fn public(kind: PoolKind) -> Self {
        Self {
            kind,
            scope: "public".to_owned(),
        }
    }

    pub fn value(&self, value: impl fmt::Display) -> PoolValue {
        PoolValue {
            pool: self.clone(),
            value: value.to_string(),
        }
    }

    /// Every value of the pool, in the order that they are handed out.
    pub fn values<'a>(
        &self,
        inventory: &'a Inventory,
    ) -> Box<dyn Iterator<Item = String> + Send + 'a> {
        let cluster = self.cluster(inventory);
        let vlans = |ranges: &VlanRanges| ranges.iter().map(|vlan| vlan.to_string());
        let split = |prefixes: &'a [Prefix], length| {
            prefixes
                .iter()
                .flat_map(move |prefix| prefix.split(length))
                .map(|prefix| prefix.to_string())
        };
        match (self.kind, cluster) {
            (PoolKind::Port, Some(cluster)) => {
                Box::new(cluster.devices.iter().flat_map(move |device| {
                    inventory
                        .pooled_ports(device)
                        .map(|port| port_name(&device.name, &port.name))
                }))
            }
            (PoolKind::ServiceVlan, Some(cluster)) => Box::new(vlans(&cluster.service_vlans)),
            (PoolKind::HandoffVlan, Some(cluster)) => Box::new(vlans(&cluster.handoff_vlans)),
            (PoolKind::Port | PoolKind::ServiceVlan | PoolKind::HandoffVlan, None) => {
                Box::new(std::iter::empty())
            }
            (PoolKind::TenantVlan, _) => Box::new(vlans(&VlanRanges::all())),
            (PoolKind::PublicSubnet, _) => Box::new(split(&inventory.public_pools.peering, 31)),
            (PoolKind::NatAddress, _) => Box::new(split(&inventory.public_pools.nat, 32)),
        }
    }

    /// Counts the pool's values. It avoids formatting each of a cluster's VLANs as text.
    pub fn size(&self, inventory: &Inventory) -> usize {
        match (self.kind, self.cluster(inventory)) {
            (PoolKind::ServiceVlan, Some(cluster)) => cluster.service_vlans.iter().count(),
            (PoolKind::HandoffVlan, Some(cluster)) => cluster.handoff_vlans.iter().count(),
            _ => self.values(inventory).count(),
        }
    }

    /// The cluster that the pool belongs to, or `None` if its scope names no cluster.
    fn cluster<'a>(&self, inventory: &'a Inventory) -> Option<&'a Cluster> {
        inventory
            .clusters()
            .find(|cluster| cluster.id.as_str() == self.scope)
    }
}

impl PoolValue {
    pub fn port(cluster: &ClusterId, device: &DeviceName, port: &InterfaceName) -> Self {
        Pool::of_cluster(PoolKind::Port, cluster).value(port_name(device, port))
    }

    pub fn vlan(kind: PoolKind, cluster: &ClusterId, vlan: VlanId) -> Self {
        Pool::of_cluster(kind, cluster).value(vlan)
    }

    /// Fails unless the inventory puts this value in its pool.
    pub fn require_offered(&self, inventory: &Inventory) -> Result<(), Invalid> {
        let cluster = self.pool.cluster(inventory);
        let vlan = self
            .value
            .parse()
            .ok()
            .and_then(|number: i64| VlanId::try_from(number).ok());
        // Each closure returns whether the pool has the value, and a description of the
        // pool.
        let check_vlans = |ranges: &VlanRanges| {
            (
                vlan.is_some_and(|vlan| ranges.contains(vlan)),
                ranges.to_string(),
            )
        };
        let check_prefixes = |prefixes: &[Prefix], length| {
            let value = self
                .value
                .parse()
                .ok()
                .filter(|value: &Prefix| value.length() == length);
            let is_within =
                value.is_some_and(|value| prefixes.iter().any(|prefix| prefix.contains(value)));
            (is_within, format!("the /{length}s of {}", listed(prefixes)))
        };
        let (is_offered, pool) = match (self.pool.kind, cluster) {
            (PoolKind::ServiceVlan, Some(cluster)) => check_vlans(&cluster.service_vlans),
            (PoolKind::HandoffVlan, Some(cluster)) => check_vlans(&cluster.handoff_vlans),
            (PoolKind::PublicSubnet, _) => check_prefixes(&inventory.public_pools.peering, 31),
            (PoolKind::NatAddress, _) => check_prefixes(&inventory.public_pools.nat, 32),
            _ => (
                self.pool.values(inventory).any(|value| value == self.value),
                listed(self.pool.values(inventory)),
            ),
        };
        if is_offered {
            return Ok(());
        }
        let description = format!(
            "The {self} is not in its pool. Use one of {pool}, or widen the pool in the inventory."
        );
        Err(Invalid::new(Reason::OutOfRange, description))
    }

    /// Whether a device could have this value in its config. When in doubt, the answer is yes.
    pub fn may_be_on(&self, cluster: &ClusterId, device: &Device) -> bool {
        let in_cluster = self.pool.scope == cluster.as_str();
        let is_edge = device.role == DeviceRole::Edge;
        match self.pool.kind {
            PoolKind::Port => self
                .value
                .split_once('/')
                .is_some_and(|(name, _)| name == device.name.as_str()),
            PoolKind::ServiceVlan => in_cluster,
            PoolKind::HandoffVlan => in_cluster && is_edge,
            PoolKind::TenantVlan | PoolKind::PublicSubnet | PoolKind::NatAddress => is_edge,
        }
    }
}

impl PoolKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Port => "port",
            Self::ServiceVlan => "service VLAN",
            Self::HandoffVlan => "hand-off VLAN",
            Self::TenantVlan => "VLAN",
            Self::PublicSubnet => "public /31",
            Self::NatAddress => "NAT address",
        }
    }
}

impl fmt::Display for PoolValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} of {}",
            self.pool.kind.noun(),
            self.value,
            self.pool.scope
        )
    }
}
