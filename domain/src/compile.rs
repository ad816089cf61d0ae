//! Compiles resources into pieces of config. An operation's diff and a whole cluster's config both
//! come from `compile`.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
};

use crate::{
    any_prefix::AnyPrefix,
    config::{AttachmentConfig, ConnectionConfig, DrainConfig, Piece, Ports, Reach, TrunkConfig},
    id::{ClusterId, ConnectionId, TrunkId},
    net::Prefix,
    peering::{CHANGED, HIDDEN, Peering, Sealed},
    pool::{Pool, PoolKind, PoolValue},
    resource::{
        Access, Change, Connection, Handoff, Maintenance, PublicAccess, Resource, Resources,
        RoutingInstance, Spec, Trunk,
    },
};

/// Pieces of config, keyed by their cluster and their name.
pub type Pieces = BTreeMap<(ClusterId, String), Piece<Sealed>>;

/// One piece before and after a change. `None` means that the piece does not exist on that side.
#[derive(Clone, Debug, PartialEq)]
pub struct PieceChange {
    pub cluster: ClusterId,
    pub name: String,
    pub before: Option<Piece<Sealed>>,
    pub after: Option<Piece<Sealed>>,
}

/// Compiles the resources. A resource that still waits for an allocated value gives no piece.
pub fn compile(resources: &Resources) -> Pieces {
    let mut pieces = Vec::new();
    for resource in resources.values() {
        match &resource.spec {
            Spec::Trunk(trunk) => pieces.extend(compile_trunk(resource, trunk)),
            Spec::Connection(connection) => pieces.extend(compile_connection(resource, connection)),
            Spec::RoutingInstance(instance) => {
                pieces.extend(instance.connections.iter().filter_map(|id| {
                    let handoff = resources.get(&id.0)?.spec.connection()?.handoff.as_ref()?;
                    let piece = Piece::Attachment(id.clone(), compile_attachment(instance));
                    Some((handoff.cluster.clone(), piece))
                }))
            }
            Spec::Maintenance(Maintenance {
                site,
                drained: true,
                ..
            }) => {
                let drain = DrainConfig {
                    devices: site.devices.clone(),
                };
                pieces.push((
                    site.cluster.clone(),
                    Piece::Drain(resource.id.clone(), drain),
                ));
            }
            Spec::Network(_) | Spec::Subnet(_) | Spec::Ticket(_) | Spec::Maintenance(_) => {}
        }
    }
    pieces
        .into_iter()
        .map(|(cluster, piece)| ((cluster, piece.name()), piece))
        .collect()
}

/// The pieces that a change alters, sorted by cluster. `related` holds the resources around the
/// changed one, such as its parents.
pub fn diff(change: &Change, related: &Resources) -> Vec<PieceChange> {
    let compile_with = |side: fn(&Change) -> Option<&Resource>| {
        let mut resources = related.clone();
        for part in change.all() {
            resources.remove(&part.resource().id);
            resources.extend(side(part).map(|resource| (resource.id.clone(), resource.clone())));
        }
        compile(&resources)
    };
    differences(&compile_with(Change::before), &compile_with(Change::after))
}

pub fn differences(before: &Pieces, after: &Pieces) -> Vec<PieceChange> {
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let change = |key: &(ClusterId, String)| PieceChange {
        cluster: key.0.clone(),
        name: key.1.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    keys.into_iter()
        .filter(|key| before.get(key) != after.get(key))
        .map(change)
        .collect()
}

impl PieceChange {
    /// The change as JSON that is safe to show. It says whether a BGP key changed, but contains no
    /// key.
    pub fn redacted(&self) -> serde_json::Value {
        let key = |piece: &Option<Piece<Sealed>>| match piece {
            Some(Piece::Connection(_, connection)) => connection.peering.key.clone(),
            _ => None,
        };
        let rotated = key(&self.before).is_some_and(|old| Some(old) != key(&self.after));
        let show = |piece: &Option<Piece<Sealed>>, mask: &str| {
            let Ok(piece) = piece.clone()?.map_key(|_| Ok::<_, Infallible>(mask));
            match piece {
                Piece::Trunk(_, content) => serde_json::to_value(content),
                Piece::Connection(_, content) => serde_json::to_value(content),
                Piece::Attachment(_, content) => serde_json::to_value(content),
                Piece::Drain(_, content) => serde_json::to_value(content),
            }
            .ok()
        };
        let before = show(&self.before, HIDDEN);
        let after = show(&self.after, if rotated { CHANGED } else { HIDDEN });
        serde_json::json!({"clusterId": self.cluster, "piece": self.name, "before": before, "after": after})
    }
}

impl<Key> Piece<Key> {
    /// The pool values that a device has once it carries this piece.
    pub fn values(&self, cluster: &ClusterId) -> Vec<PoolValue> {
        match self {
            Self::Trunk(_, trunk) => {
                let ports = trunk
                    .ports
                    .own()
                    .iter()
                    .chain(trunk.next_ports.iter().flat_map(Ports::own))
                    .map(|port| PoolValue::port(cluster, &trunk.access_device, port));
                let vlan = PoolValue::vlan(PoolKind::ServiceVlan, cluster, trunk.service_vlan);
                ports.chain([vlan]).collect()
            }
            Self::Connection(_, connection) => {
                let mut values = vec![
                    Pool::tenant_vlans(&connection.trunk).value(connection.vlan),
                    PoolValue::vlan(PoolKind::HandoffVlan, cluster, connection.handoff_vlan),
                ];
                if let Reach::Public {
                    nat_addresses,
                    subnet_allotted,
                    ..
                } = &connection.reach
                {
                    let subnets = Pool::public(PoolKind::PublicSubnet);
                    let nat = Pool::public(PoolKind::NatAddress);
                    values.extend(
                        subnet_allotted.then(|| subnets.value(connection.peering.addresses.subnet)),
                    );
                    values.extend(
                        nat_addresses
                            .iter()
                            .map(|address| nat.value(Prefix::host(*address))),
                    );
                }
                values
            }
            Self::Attachment(..) | Self::Drain(..) => Vec::new(),
        }
    }
}

fn compile_trunk(resource: &Resource, trunk: &Trunk) -> Option<(ClusterId, Piece<Sealed>)> {
    let placement = trunk.placement.as_ref()?;
    let relocation = trunk.relocation.as_ref();
    let on_same_device = relocation.filter(|next| next.placement.device == placement.device);
    let config = TrunkConfig {
        access_device: placement.device.clone(),
        ports: trunk.joint.on(placement)?,
        next_ports: on_same_device.and_then(|next| next.joint.on(&next.placement)),
        service_vlan: trunk.service_vlan?,
        capacity_mbps: trunk.capacity.mbps(),
        suspended: trunk.suspension.is_some(),
    };
    Some((
        placement.cluster.clone(),
        Piece::Trunk(TrunkId(resource.id.clone()), config),
    ))
}

fn compile_connection(
    resource: &Resource,
    connection: &Connection,
) -> Option<(ClusterId, Piece<Sealed>)> {
    // These patterns have no `..`, so that a new field fails to compile until it is handled.
    let Connection {
        trunk,
        vlan,
        handoff,
        addresses,
        peer_asn,
        key,
        access,
        ipv6,
        mtu,
        bandwidth_limit,
        bgp_options,
        failover_until,
        failover_needs_other_path: _,
    } = connection;
    let Handoff {
        cluster,
        vlan: handoff_vlan,
    } = handoff.as_ref()?;
    let reach = match access {
        Access::Private { static_routes } => Reach::Private {
            static_routes: static_routes.iter().copied().collect(),
        },
        Access::Public(PublicAccess {
            services,
            peer_prefixes,
            static_routes,
            subnet_allotted,
            nat_count: _,
            nat_addresses,
        }) => Reach::Public {
            services: services.iter().copied().collect(),
            accepted: peer_prefixes.iter().copied().collect(),
            static_routes: static_routes.iter().copied().collect(),
            nat_addresses: nat_addresses.iter().copied().collect(),
            subnet_allotted: *subnet_allotted,
        },
    };
    let config = ConnectionConfig {
        trunk: trunk.clone(),
        vlan: (*vlan)?,
        handoff_vlan: *handoff_vlan,
        peering: Peering {
            addresses: (*addresses)?,
            peer_asn: *peer_asn,
            key: key.clone(),
        },
        reach,
        ipv6: *ipv6,
        mtu: *mtu,
        bandwidth_limit_mbps: *bandwidth_limit,
        bgp_options: *bgp_options,
        shutdown: failover_until.is_some(),
    };
    let piece = Piece::Connection(ConnectionId(resource.id.clone()), config);
    Some((cluster.clone(), piece))
}

fn compile_attachment(instance: &RoutingInstance) -> AttachmentConfig {
    let prefixes = instance.prefixes();
    AttachmentConfig {
        prefixes: prefixes.iter().copied().filter_map(AnyPrefix::v4).collect(),
        ipv6_prefixes: prefixes.into_iter().filter_map(AnyPrefix::v6).collect(),
    }
}
