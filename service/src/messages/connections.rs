//! Converts between a private or public connection and its message.
//!
//! `Connection` and its messages are taken apart and built without `..`, so that a new field does
//! not compile until it is handled.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    config::MAX_PREFIXES,
    ipv6::Ipv6Addresses,
    line::ServiceType,
    net::{Prefix, TenantTag},
    peering::Addresses,
    resource::{Access, Change, Connection, Kind, MAX_NAT_ADDRESSES, PublicAccess, Resource, Spec},
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{Int64, cic::*, resource::Header};

use super::peering::{self, KindSpecific, SharedFields};
use crate::messages::collection::{Collection, View, read_prefixes};

pub struct PrivateConnections;

pub struct PublicConnections;

impl Collection for PrivateConnections {
    const KIND: Kind = Kind::PrivateConnection;
    type Message = PrivateConnection;
    type List = PrivateConnectionList;

    fn show(header: Header, resource: &Resource, view: &View) -> PrivateConnection {
        let Some(connection) = resource.spec.connection() else {
            return PrivateConnection::default();
        };
        let Connection {
            trunk,
            vlan,
            handoff: _,
            // `peering::show` shows these three.
            addresses: _,
            peer_asn: _,
            key: _,
            access: _,
            ipv6,
            mtu,
            bandwidth_limit,
            bgp_options,
            failover_until,
            failover_needs_other_path: _,
        } = connection;
        PrivateConnection {
            header,
            trunk_connection_id: trunk.to_string(),
            vlan_id: vlan
                .and_then(TenantTag::vlan)
                .map(|vlan| Int64(vlan.get().into())),
            untagged: *vlan == Some(TenantTag::Untagged),
            bandwidth_limit_mbps: bandwidth_limit.map(|limit| Int64(limit.get().into())),
            ipv4_peering: Some(peering::show(connection, view)),
            ipv4_static_routes: show_routes(connection.static_routes()),
            ipv6_peering: ipv6.map(show_ipv6),
            mtu: mtu.map(|mtu| Int64(mtu.get().into())),
            bgp_options: peering::show_options(bgp_options),
            failover_test_ends_at: *failover_until,
        }
    }

    fn read(
        message: &PrivateConnection,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec {
        let PrivateConnection {
            header: _,
            trunk_connection_id,
            vlan_id,
            untagged,
            bandwidth_limit_mbps,
            ipv4_peering,
            ipv4_static_routes,
            ipv6_peering,
            mtu,
            bgp_options,
            failover_test_ends_at: _,
        } = message;
        let before = before.and_then(Spec::connection);
        let peering = &require_peering(ipv4_peering, bgp_options, faults);
        let addresses = if wants_allotment(peering) {
            // An update keeps the peering, because another one would take the tenant offline. A new
            // connection gets one when its order is accepted.
            before.and_then(|before| before.addresses)
        } else {
            let subnet = Addresses::private_subnet(&peering.peering_subnet);
            Addresses::read(subnet, &peering.peer_ip, &peering.cloud_ip, faults)
        };
        let specific = KindSpecific {
            addresses,
            access: Access::Private {
                static_routes: read_routes(ipv4_static_routes, faults),
            },
            ipv6: ipv6_peering
                .as_ref()
                .and_then(|peering| read_ipv6(peering, faults)),
        };
        let shared = SharedFields {
            trunk: trunk_connection_id,
            vlan: *vlan_id,
            untagged: *untagged,
            bandwidth_limit: *bandwidth_limit_mbps,
            peering,
            mtu: *mtu,
            bgp_options: bgp_options.as_ref(),
        };
        Spec::Connection(shared.read(specific, before, cipher, faults))
    }
}

impl Collection for PublicConnections {
    const KIND: Kind = Kind::PublicConnection;
    type Message = PublicConnection;
    type List = PublicConnectionList;

    fn show(header: Header, resource: &Resource, view: &View) -> PublicConnection {
        let Some(connection) = resource.spec.connection() else {
            return PublicConnection::default();
        };
        let Connection {
            trunk,
            vlan,
            handoff: _,
            // `peering::show` shows these three.
            addresses: _,
            peer_asn: _,
            key: _,
            access,
            ipv6: _,
            mtu,
            bandwidth_limit,
            bgp_options,
            failover_until,
            failover_needs_other_path: _,
        } = connection;
        let Access::Public(public) = access else {
            return PublicConnection::default();
        };
        let PublicAccess {
            services,
            peer_prefixes,
            static_routes,
            subnet_allotted: _,
            nat_count,
            nat_addresses,
        } = public;
        PublicConnection {
            header,
            trunk_connection_id: trunk.to_string(),
            vlan_id: vlan
                .and_then(TenantTag::vlan)
                .map(|vlan| Int64(vlan.get().into())),
            untagged: *vlan == Some(TenantTag::Untagged),
            bandwidth_limit_mbps: bandwidth_limit.map(|limit| Int64(limit.get().into())),
            ipv4_peering: Some(peering::show(connection, view)),
            ipv4_allowed_service_types: services.iter().map(ToString::to_string).collect(),
            ipv4_peer_announced_prefixes: peer_prefixes.iter().map(ToString::to_string).collect(),
            ipv4_static_routes: show_routes(static_routes),
            mtu: mtu.map(|mtu| Int64(mtu.get().into())),
            bgp_options: peering::show_options(bgp_options),
            failover_test_ends_at: *failover_until,
            ipv4_nat_address_count: Int64((*nat_count).into()),
            ipv4_nat_addresses: nat_addresses.iter().map(ToString::to_string).collect(),
        }
    }

    fn read(
        message: &PublicConnection,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec {
        let PublicConnection {
            header: _,
            trunk_connection_id,
            vlan_id,
            untagged,
            bandwidth_limit_mbps,
            ipv4_peering,
            ipv4_allowed_service_types,
            ipv4_peer_announced_prefixes,
            ipv4_static_routes,
            mtu,
            bgp_options,
            failover_test_ends_at: _,
            ipv4_nat_address_count,
            ipv4_nat_addresses: _,
        } = message;
        let before = before.and_then(Spec::connection);
        let old = before.and_then(Connection::public);
        let peering = &require_peering(ipv4_peering, bgp_options, faults);
        let allotted = before
            .and_then(|before| before.addresses)
            .filter(|_| old.is_some_and(|old| old.subnet_allotted));
        let wants_allotment = wants_allotment(peering);
        let addresses = if wants_allotment {
            allotted
        } else {
            let subnet = Addresses::public_subnet(&peering.peering_subnet);
            Addresses::read(subnet, &peering.peer_ip, &peering.cloud_ip, faults)
        };
        let nat_count = u8::try_from(ipv4_nat_address_count.0)
            .ok()
            .filter(|count| *count <= MAX_NAT_ADDRESSES);
        if nat_count.is_none() {
            faults.add(
                "ipv4NatAddressCount",
                Reason::OutOfRange,
                format!("Use 0 to {MAX_NAT_ADDRESSES}."),
            );
        }
        let prefixes = ipv4_peer_announced_prefixes;
        let field = |i| format!("ipv4PeerAnnouncedPrefixes[{i}]");
        check_prefix_count("ipv4PeerAnnouncedPrefixes", prefixes.len(), faults);
        let access = Access::Public(PublicAccess {
            services: read_services(ipv4_allowed_service_types, faults),
            peer_prefixes: read_prefixes(
                prefixes,
                field,
                Prefix::public,
                &mut HashSet::new(),
                faults,
            ),
            static_routes: read_routes(ipv4_static_routes, faults),
            subnet_allotted: wants_allotment
                || allotted
                    .zip(addresses)
                    .is_some_and(|(old, new)| old.subnet == new.subnet),
            nat_count: nat_count.unwrap_or(0),
            nat_addresses: old.map(|old| old.nat_addresses.clone()).unwrap_or_default(),
        });
        let shared = SharedFields {
            trunk: trunk_connection_id,
            vlan: *vlan_id,
            untagged: *untagged,
            bandwidth_limit: *bandwidth_limit_mbps,
            peering,
            mtu: *mtu,
            bgp_options: bgp_options.as_ref(),
        };
        let specific = KindSpecific {
            addresses,
            access,
            ipv6: None,
        };
        Spec::Connection(shared.read(specific, before, cipher, faults))
    }

    /// Only support may order or change a public connection, but its tenant may run a failover
    /// test.
    fn permission(change: &Change) -> Permission {
        if change.only_toggles_link() {
            Permission::Edit
        } else {
            Permission::Provision
        }
    }
}

fn wants_allotment(peering: &Peering) -> bool {
    let texts = [&peering.peering_subnet, &peering.peer_ip, &peering.cloud_ip];
    texts.iter().all(|text| text.is_empty())
}

fn require_peering(
    peering: &Option<Peering>,
    options: &Option<BgpOptions>,
    faults: &mut Faults,
) -> Peering {
    if peering.is_none() && options.as_ref().is_none_or(|options| !options.disabled) {
        faults.missing("ipv4Peering", "at least peerBgpAsn");
    }
    peering.clone().unwrap_or_default()
}

fn show_ipv6(addresses: Ipv6Addresses) -> Ipv6Peering {
    let Ipv6Addresses {
        subnet,
        peer_ip,
        cloud_ip,
    } = addresses;
    Ipv6Peering {
        peering_subnet: subnet.to_string(),
        peer_ip: peer_ip.to_string(),
        cloud_ip: cloud_ip.to_string(),
    }
}

/// An empty peering means that the connection has no IPv6.
fn read_ipv6(peering: &Ipv6Peering, faults: &mut Faults) -> Option<Ipv6Addresses> {
    if *peering == Ipv6Peering::default() {
        return None;
    }
    let Ipv6Peering {
        peering_subnet,
        peer_ip,
        cloud_ip,
    } = peering;
    Ipv6Addresses::read(peering_subnet, peer_ip, cloud_ip, faults)
}

fn show_routes(routes: &[Prefix]) -> Vec<StaticRoute> {
    routes
        .iter()
        .map(|route| StaticRoute {
            prefix: route.to_string(),
        })
        .collect()
}

pub(crate) fn read_routes(routes: &[StaticRoute], faults: &mut Faults) -> Vec<Prefix> {
    check_prefix_count("ipv4StaticRoutes", routes.len(), faults);
    read_prefixes(
        routes.iter().map(|route| &route.prefix),
        route_field,
        Prefix::routable,
        &mut HashSet::new(),
        faults,
    )
}

pub(crate) fn route_field(index: usize) -> String {
    format!("ipv4StaticRoutes[{index}].prefix")
}

fn read_services(names: &[String], faults: &mut Faults) -> Vec<ServiceType> {
    if names.is_empty() {
        faults.missing(
            "ipv4AllowedServiceTypes",
            "at least one service type, such as CLOUD_SERVICE_ALL_PUBLIC",
        );
    }
    let mut services = Vec::new();
    for (i, name) in names.iter().enumerate() {
        let field = format!("ipv4AllowedServiceTypes[{i}]");
        let service = faults.parse(&field, name);
        if service.is_some() && services.contains(&service) {
            faults.add(
                field,
                Reason::Duplicate,
                format!("{name} is listed already. List it once."),
            );
        }
        services.push(service);
    }
    services
        .into_iter()
        .map(|service| service.unwrap_or_default())
        .collect()
}

pub(crate) fn check_prefix_count(field: &str, count: usize, faults: &mut Faults) {
    if count > MAX_PREFIXES as usize {
        faults.add(
            field,
            Reason::TooLarge,
            format!("This makes {count} prefixes. Use at most {MAX_PREFIXES}, or aggregate them."),
        );
    }
}
