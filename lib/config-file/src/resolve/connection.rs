//! A private or a public connection's entry.

use std::net::Ipv4Addr;

use trunkline_domain::{
    Faults, Invalid, Reason,
    id::TrunkId,
    ipv6::Ipv6Addresses,
    line::ServiceType,
    net::{Asn, Prefix, VlanId},
    peering::Addresses,
    quoted,
    resource::{
        Access, Connection, Handoff, Kind, MOST_NAT_ADDRESSES, PublicAccess, Resource, Spec,
    },
};
use trunkline_wire::yaml::tidy;

use super::{Entry, Resolver, own_field};
use crate::document;

impl Resolver<'_> {
    pub(super) fn private_connection(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
    ) -> Option<Resource> {
        let addresses = self.addresses(entry, given, Addresses::private_subnet);
        let static_routes = self.prefixes(
            entry,
            "static_routes",
            &given.static_routes,
            Prefix::routable,
        );
        self.connection(entry, given, addresses, Access::Private { static_routes })
    }

    pub(super) fn public_connection(
        &mut self,
        entry: &Entry,
        given: &document::PublicConnection,
    ) -> Option<Resource> {
        let addresses = self.addresses(entry, &given.link, Prefix::public);
        let services = given.services.as_deref().unwrap_or_default();
        if services.is_empty() {
            self.faults.missing(
                &entry.field("services"),
                "at least one service, such as all-public",
            );
        }
        let nat_addresses = self.words(
            entry,
            "nat_addresses",
            &given.nat_addresses,
            MOST_NAT_ADDRESSES.into(),
            address,
        );
        let access = PublicAccess {
            services: self.words(
                entry,
                "services",
                services,
                ServiceType::ALL.len(),
                ServiceType::from_short,
            ),
            peer_prefixes: self.prefixes(
                entry,
                "peer_prefixes",
                &given.peer_prefixes,
                Prefix::public,
            ),
            static_routes: self.prefixes(
                entry,
                "static_routes",
                &given.link.static_routes,
                Prefix::routable,
            ),
            subnet_allotted: addresses
                .is_some_and(|addresses| self.inventory.lends(addresses.subnet)),
            nat_count: nat_addresses.len() as u8,
            nat_addresses,
        };
        self.connection(entry, &given.link, addresses, Access::Public(access))
    }

    fn connection(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
        addresses: Option<Addresses>,
        access: Access,
    ) -> Option<Resource> {
        let vlan = given.vlan.and_then(|number| {
            self.faults
                .check(&entry.field("vlan"), VlanId::tenant(number))
        });
        let handoff = given.handoff_vlan.and_then(|number| {
            self.faults
                .check(&entry.field("handoff_vlan"), number.try_into())
        });
        let key = self.key(entry, given);
        let ipv6 = self.ipv6(entry, given, &access);
        let spec = given
            .trunk
            .as_ref()
            .and_then(|name| self.reference(entry, "trunk", Kind::Trunk, name))
            .map(|trunk| {
                let placement = self
                    .wanted
                    .estate
                    .resources
                    .get(&trunk)
                    .and_then(|trunk| trunk.spec.trunk()?.placement.as_ref());
                let handoff = placement.zip(handoff).map(|(placement, vlan)| Handoff {
                    cluster: placement.cluster.clone(),
                    vlan,
                });
                let peer_asn = given.peer_asn.unwrap_or(Asn::PRIVATE);
                Spec::Connection(Connection {
                    trunk: TrunkId(trunk),
                    vlan,
                    handoff,
                    addresses,
                    peer_asn,
                    key,
                    access,
                    ipv6,
                    failover_until: None,
                    failover_needs_other_path: false,
                })
            });
        self.resource(entry, &given.about, spec)
    }

    fn ipv6(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
        access: &Access,
    ) -> Option<Ipv6Addresses> {
        let texts = [
            &given.ipv6_subnet,
            &given.ipv6_peer_ip,
            &given.ipv6_cloud_ip,
        ]
        .map(|text| tidy(text.as_deref().unwrap_or_default()));
        if texts.iter().all(|text| text.is_empty()) {
            return None;
        }
        if let Access::Public(_) = access {
            self.faults.add(
                entry.field("ipv6_subnet"),
                Reason::InvalidValue,
                "Only a private connection has IPv6. Remove it.",
            );
            return None;
        }
        let mut faults = Faults::default();
        let addresses = Ipv6Addresses::read(&texts[0], &texts[1], &texts[2], &mut faults);
        faults.into_iter().for_each(|fault| {
            self.faults.add(
                entry.field(&own_field(&fault.field)),
                fault.reason,
                fault.description,
            )
        });
        addresses
    }

    fn addresses(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
        subnet: fn(&str) -> Result<Prefix, Invalid>,
    ) -> Option<Addresses> {
        let [text, peer_ip, cloud_ip] = [&given.subnet, &given.peer_ip, &given.cloud_ip]
            .map(|text| tidy(text.as_deref().unwrap_or_default()));
        let mut faults = Faults::default();
        let addresses = Addresses::read(subnet(&text), &peer_ip, &cloud_ip, &mut faults);
        faults.into_iter().for_each(|fault| {
            self.faults.add(
                entry.field(&own_field(&fault.field)),
                fault.reason,
                fault.description,
            )
        });
        addresses
    }
}

fn address(text: &str) -> Result<Ipv4Addr, Invalid> {
    let malformed = |_| {
        Invalid::new(
            Reason::InvalidValue,
            format!(
                "{} is not an IPv4 address. Write one like 198.51.100.7.",
                quoted(text)
            ),
        )
    };
    text.trim_end_matches("/32").parse().map_err(malformed)
}
