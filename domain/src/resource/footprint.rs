//! A footprint is everything that a resource occupies outside its own row. The workflows take and
//! release the difference between two footprints, and the invariant checker adds them up again.

use std::collections::{BTreeMap, BTreeSet};

use super::{Access, Connection, Joint, Kind, Relocation, Resource, Spec, Trunk};
use crate::{
    id::ResourceId,
    net::Prefix,
    pool::{Pool, PoolKind, PoolValue, port_name},
    quota::{self, Measure, Usage},
};

/// In `parents`, `claims` and `prefixes`, each value names the request field that asks for its key.
#[derive(Debug, Default)]
pub struct Footprint {
    pub parents: BTreeMap<Reference, String>,
    pub claims: BTreeMap<Claim, String>,
    pub prefixes: BTreeMap<PrefixClaim, String>,
    pub usage: Usage,
    pub values: BTreeSet<PoolValue>,
}

/// A resource that cannot be deleted while another refers to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub id: ResourceId,
    pub kind: Kind,
}

/// Something that only one resource may have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    /// A resource's name. The scope is made of its folder and its kind.
    Name { scope: String, name: String },
    /// A network's or a connection's place in a routing instance.
    Membership(ResourceId),
    /// The cloud's own id for a network. Two networks with one id would lead two tenants to it.
    ExternalId(String),
}

/// Addresses that may overlap no other party's within a scope.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PrefixClaim {
    pub scope: String,
    pub party: String,
    pub prefix: Prefix,
}

impl Footprint {
    /// The footprint of a resource. `None` has an empty footprint.
    pub fn of(resource: Option<&Resource>) -> Self {
        let mut footprint = Self::default();
        if let Some(resource) = resource {
            footprint.add(resource);
        }
        footprint
    }

    /// Removes everything that `other` occupies too.
    pub fn minus(mut self, other: &Self) -> Self {
        self.parents
            .retain(|parent, _| !other.parents.contains_key(parent));
        self.claims
            .retain(|claim, _| !other.claims.contains_key(claim));
        self.prefixes
            .retain(|claim, _| !other.prefixes.contains_key(claim));
        self.values.retain(|value| !other.values.contains(value));
        self.usage = quota::excess(&self.usage, &other.usage);
        self
    }

    fn add(&mut self, resource: &Resource) {
        if !resource.name.as_str().is_empty() {
            let scope = format!("{}/{}", resource.folder_id, resource.kind());
            self.claims.insert(
                Claim::Name {
                    scope,
                    name: resource.name.to_string(),
                },
                "name".to_owned(),
            );
        }
        match &resource.spec {
            Spec::Trunk(trunk) => self.add_trunk(resource, trunk),
            Spec::Connection(connection) => self.add_connection(resource, connection),
            Spec::RoutingInstance(instance) => {
                for (i, member) in instance.networks.iter().enumerate() {
                    self.add_member(
                        &member.network.0,
                        Kind::Network,
                        format!("vpcInfo[{i}].vpcNetworkId"),
                    );
                }
                for (i, connection) in instance.connections.iter().enumerate() {
                    let field = format!("cicPrivateConnectionInfo[{i}].cicPrivateConnectionId");
                    self.add_member(&connection.0, Kind::PrivateConnection, field);
                }
                self.count(Measure::RoutingInstances, &resource.organization_id, 1);
                self.count(
                    Measure::NetworksPerRoutingInstance,
                    &resource.id,
                    instance.networks.len(),
                );
                self.count(
                    Measure::ConnectionsPerRoutingInstance,
                    &resource.id,
                    instance.connections.len(),
                );
                self.count(
                    Measure::PrefixesPerRoutingInstance,
                    &resource.id,
                    instance.prefixes().len(),
                );
            }
            Spec::Network(network) => {
                let claim = network
                    .external_id
                    .as_ref()
                    .map(|id| Claim::ExternalId(id.to_string()));
                self.claims
                    .extend(claim.map(|claim| (claim, "externalId".to_owned())));
            }
            Spec::Ticket(_) | Spec::Maintenance(_) => {}
            Spec::Subnet(subnet) => {
                self.add_parent(&subnet.network.0, Kind::Network, "networkId".to_owned());
                for (i, block) in subnet.blocks.iter().enumerate() {
                    self.claim_prefix(
                        &subnet.network,
                        &resource.id,
                        *block,
                        format!("v4CidrBlocks[{i}]"),
                    );
                }
            }
        }
    }

    fn add_trunk(&mut self, resource: &Resource, trunk: &Trunk) {
        self.count(Measure::Trunks, &resource.organization_id, 1);
        if let Some(Relocation { placement, .. }) = trunk.relocation.as_deref() {
            let port = |port| PoolValue::port(&placement.cluster, &placement.device, port);
            self.values.extend(placement.ports.iter().map(port));
        }
        let Some(placement) = &trunk.placement else {
            return;
        };
        for port in &placement.ports {
            if let Joint::Partner { .. } = trunk.joint {
                self.count(
                    Measure::JointMbps,
                    port_name(&placement.device, port),
                    trunk.capacity.mbps() as usize,
                );
            } else {
                self.values
                    .insert(PoolValue::port(&placement.cluster, &placement.device, port));
            }
        }
        self.values.extend(
            trunk
                .service_vlan
                .map(|vlan| PoolValue::vlan(PoolKind::ServiceVlan, &placement.cluster, vlan)),
        );
    }

    fn add_connection(&mut self, resource: &Resource, connection: &Connection) {
        // This pattern has no `..`, so that a new field fails to compile until it is handled.
        let Connection {
            trunk,
            vlan,
            handoff,
            addresses,
            peer_asn: _,
            key: _,
            access,
            ipv6: _,
            failover_until: _,
            mtu: _,
            bandwidth_limit: _,
            bgp_options: _,
            failover_needs_other_path: _,
        } = connection;
        self.add_parent(&trunk.0, Kind::Trunk, "trunkConnectionId".to_owned());
        self.values
            .extend(vlan.map(|vlan| Pool::tenant_vlans(trunk).value(vlan)));
        if let Some(handoff) = handoff {
            self.values.insert(PoolValue::vlan(
                PoolKind::HandoffVlan,
                &handoff.cluster,
                handoff.vlan,
            ));
        }
        let Access::Public(public) = access else {
            return self.count(Measure::PrivateConnectionsPerTrunk, trunk, 1);
        };
        self.count(Measure::PublicConnectionsPerTrunk, trunk, 1);
        let organization = &resource.organization_id;
        for (i, prefix) in public.peer_prefixes.iter().enumerate() {
            self.claim_prefix(
                "public",
                organization,
                *prefix,
                format!("ipv4PeerAnnouncedPrefixes[{i}]"),
            );
        }
        match addresses.map(|addresses| addresses.subnet) {
            Some(subnet) if public.subnet_allotted => self
                .values
                .extend([Pool::public(PoolKind::PublicSubnet).value(subnet)]),
            Some(subnet) => self.claim_prefix(
                "public",
                organization,
                subnet,
                "ipv4Peering.peeringSubnet".to_owned(),
            ),
            None => {}
        }
        let nat = Pool::public(PoolKind::NatAddress);
        self.values.extend(
            public
                .nat_addresses
                .iter()
                .map(|address| nat.value(Prefix::host(*address))),
        );
    }

    fn add_member(&mut self, id: &ResourceId, kind: Kind, field: String) {
        self.claims
            .insert(Claim::Membership(id.clone()), field.clone());
        self.add_parent(id, kind, field);
    }

    fn add_parent(&mut self, id: &ResourceId, kind: Kind, field: String) {
        self.parents.insert(
            Reference {
                id: id.clone(),
                kind,
            },
            field,
        );
    }

    fn claim_prefix(
        &mut self,
        scope: impl ToString,
        party: impl ToString,
        prefix: Prefix,
        field: String,
    ) {
        self.prefixes.insert(
            PrefixClaim {
                scope: scope.to_string(),
                party: party.to_string(),
                prefix,
            },
            field,
        );
    }

    fn count(&mut self, measure: Measure, scope: impl ToString, amount: usize) {
        if amount > 0 {
            self.usage.insert(measure.on(scope), amount as i64);
        }
    }
}

impl Claim {
    /// The text under which the claim is stored.
    pub fn key(&self) -> String {
        match self {
            Self::Name { scope, name } => format!("name/{scope}/{name}"),
            Self::Membership(id) => format!("member/{id}"),
            Self::ExternalId(id) => format!("external/{id}"),
        }
    }
}
