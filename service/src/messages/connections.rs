//! Converts between a private or public connection and its message.

use std::collections::HashSet;

use trunkline_domain::{
    Faults, Reason,
    access::Permission,
    config::MAX_PREFIXES,
    ipv6::Ipv6Addresses,
    line::ServiceType,
    net::Prefix,
    peering::Addresses,
    resource::{
        Access, Change, Connection, Kind, MOST_NAT_ADDRESSES, PublicAccess, Resource, Spec,
    },
};
use trunkline_entities::db::cipher::Cipher;
use trunkline_wire::{Int64, cic::*, resource::Header};

use super::peering::{self, Link};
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
        let (vlan_id, ipv4_peering) = peering::show(connection, view);
        PrivateConnection {
            header,
            trunk_connection_id: connection.trunk.to_string(),
            vlan_id,
            ipv4_peering,
            ipv4_static_routes: show_routes(connection),
            ipv6_peering: connection.ipv6.map(|addresses| Ipv6Peering {
                peering_subnet: addresses.subnet.to_string(),
                peer_ip: addresses.peer_ip.to_string(),
                cloud_ip: addresses.cloud_ip.to_string(),
            }),
            failover_test_ends_at: connection.failover_until,
        }
    }

    fn read(
        message: &PrivateConnection,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec {
        let peering = &required(
            &message.ipv4_peering,
            "peeringSubnet, peerIp, cloudIp and peerBgpAsn",
            faults,
        );
        let addresses = Addresses::read(
            Addresses::private_subnet(&peering.peering_subnet),
            &peering.peer_ip,
            &peering.cloud_ip,
            faults,
        );
        let access = Access::Private {
            static_routes: read_routes(&message.ipv4_static_routes, faults),
        };
        let link = Link {
            trunk: &message.trunk_connection_id,
            vlan: message.vlan_id,
            peering,
        };
        let ipv6 = message
            .ipv6_peering
            .as_ref()
            .filter(|given| **given != Ipv6Peering::default());
        let ipv6 = ipv6.and_then(|given| {
            Ipv6Addresses::read(
                &given.peering_subnet,
                &given.peer_ip,
                &given.cloud_ip,
                faults,
            )
        });
        Spec::Connection(Connection {
            ipv6,
            ..link.read(
                addresses,
                access,
                before.and_then(Spec::connection),
                cipher,
                faults,
            )
        })
    }
}

impl Collection for PublicConnections {
    const KIND: Kind = Kind::PublicConnection;
    type Message = PublicConnection;
    type List = PublicConnectionList;

    fn show(header: Header, resource: &Resource, view: &View) -> PublicConnection {
        let Some(
            connection @ Connection {
                access: Access::Public(public),
                ..
            },
        ) = resource.spec.connection()
        else {
            return PublicConnection::default();
        };
        let (vlan_id, ipv4_peering) = peering::show(connection, view);
        PublicConnection {
            header,
            trunk_connection_id: connection.trunk.to_string(),
            vlan_id,
            ipv4_peering,
            ipv4_allowed_service_types: public.services.iter().map(ToString::to_string).collect(),
            ipv4_peer_announced_prefixes: public
                .peer_prefixes
                .iter()
                .map(ToString::to_string)
                .collect(),
            ipv4_static_routes: show_routes(connection),
            failover_test_ends_at: connection.failover_until,
            ipv4_nat_address_count: Int64(public.nat_count.into()),
            ipv4_nat_addresses: public
                .nat_addresses
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    }

    fn read(
        message: &PublicConnection,
        before: Option<&Spec>,
        cipher: &Cipher,
        faults: &mut Faults,
    ) -> Spec {
        let before = before.and_then(Spec::connection);
        let old = before.and_then(Connection::public);
        let peering = &required(&message.ipv4_peering, "at least peerBgpAsn", faults);
        let allotted = before
            .and_then(|before| before.addresses)
            .filter(|_| old.is_some_and(|old| old.subnet_allotted));
        let wants_allotment = [&peering.peering_subnet, &peering.peer_ip, &peering.cloud_ip]
            .iter()
            .all(|text| text.is_empty());
        let addresses = match wants_allotment {
            true => allotted,
            false => Addresses::read(
                Prefix::public(&peering.peering_subnet),
                &peering.peer_ip,
                &peering.cloud_ip,
                faults,
            ),
        };
        let nat_count = u8::try_from(message.ipv4_nat_address_count.0)
            .ok()
            .filter(|count| *count <= MOST_NAT_ADDRESSES);
        if nat_count.is_none() {
            faults.add(
                "ipv4NatAddressCount",
                Reason::OutOfRange,
                format!("Use 0 to {MOST_NAT_ADDRESSES}."),
            );
        }
        let prefixes = &message.ipv4_peer_announced_prefixes;
        let field = |i| format!("ipv4PeerAnnouncedPrefixes[{i}]");
        limit("ipv4PeerAnnouncedPrefixes", prefixes.len(), faults);
        let access = Access::Public(PublicAccess {
            services: read_services(&message.ipv4_allowed_service_types, faults),
            peer_prefixes: read_prefixes(
                prefixes,
                field,
                Prefix::public,
                &mut HashSet::new(),
                faults,
            ),
            static_routes: read_routes(&message.ipv4_static_routes, faults),
            subnet_allotted: wants_allotment
                || allotted
                    .zip(addresses)
                    .is_some_and(|(old, new)| old.subnet == new.subnet),
            nat_count: nat_count.unwrap_or(0),
            nat_addresses: old.map(|old| old.nat_addresses.clone()).unwrap_or_default(),
        });
        let link = Link {
            trunk: &message.trunk_connection_id,
            vlan: message.vlan_id,
            peering,
        };
        Spec::Connection(link.read(addresses, access, before, cipher, faults))
    }

    /// A failover test is the tenant's own to run.
    fn permission(change: &Change) -> Permission {
        if change.only_switches() {
            Permission::Edit
        } else {
            Permission::Provision
        }
    }
}

fn required(peering: &Option<Peering>, what: &str, faults: &mut Faults) -> Peering {
    peering.clone().unwrap_or_else(|| {
        faults.missing("ipv4Peering", what);
        Peering::default()
    })
}

fn show_routes(connection: &Connection) -> Vec<StaticRoute> {
    connection
        .static_routes()
        .iter()
        .map(|route| StaticRoute {
            prefix: route.to_string(),
        })
        .collect()
}

pub fn read_routes(routes: &[StaticRoute], faults: &mut Faults) -> Vec<Prefix> {
    limit("ipv4StaticRoutes", routes.len(), faults);
    read_prefixes(
        routes.iter().map(|route| &route.prefix),
        route_field,
        Prefix::routable,
        &mut HashSet::new(),
        faults,
    )
}

pub fn route_field(index: usize) -> String {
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
        .map(|service| service.unwrap_or(ServiceType::AllPublic))
        .collect()
}

pub fn limit(field: &str, count: usize, faults: &mut Faults) {
    if count > MAX_PREFIXES as usize {
        faults.add(
            field,
            Reason::TooLarge,
            format!("This makes {count} prefixes. Use at most {MAX_PREFIXES}, or aggregate them."),
        );
    }
}
