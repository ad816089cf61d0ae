//! Turns the entry of a private or a public connection into a resource.
//!
//! The connection's structs are taken apart and built without `..`, so that a new field does not
//! compile until it is handled here.

use std::net::Ipv4Addr;

use trunkline_domain::{
    Faults, Invalid, Reason,
    id::{ResourceId, TrunkId},
    ipv6::Ipv6Addresses,
    line::ServiceType,
    net::{Asn, Prefix, TenantTag, VlanId},
    peering::{Addresses, Bfd, BgpOptions},
    quoted,
    resource::{
        Access, Connection, Handoff, Kind, MAX_NAT_ADDRESSES, PublicAccess, Resource, Spec,
    },
    shape::MAX_LIST_LENGTH,
};
use trunkline_wire::yaml::tidy;

use super::{
    field_names::file_field,
    keys::KeyFields,
    resolver::{Entry, Resolver},
};
use crate::document;

/// The tidied text of a peering's three addresses. A field that is absent is empty.
struct PeeringText {
    subnet: String,
    peer_ip: String,
    cloud_ip: String,
}

impl Resolver<'_> {
    pub(super) fn private_connection(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
    ) -> Option<Resource> {
        let addresses = self.ipv4_addresses(entry, given, Addresses::private_subnet);
        let static_routes = self.static_routes(entry, given);
        self.connection(entry, given, addresses, Access::Private { static_routes })
    }

    pub(super) fn public_connection(
        &mut self,
        entry: &Entry,
        given: &document::PublicConnection,
    ) -> Option<Resource> {
        let document::PublicConnection {
            link,
            services,
            peer_prefixes,
            nat_addresses,
        } = given;
        let addresses = self.ipv4_addresses(entry, link, Addresses::public_subnet);
        let services = services.as_deref().unwrap_or_default();
        if services.is_empty() {
            self.faults.missing(
                &entry.field("services"),
                "at least one service, such as all-public",
            );
        }
        let nat_addresses = self.parse_list(
            entry,
            "nat_addresses",
            nat_addresses,
            MAX_NAT_ADDRESSES.into(),
            parse_nat_address,
        );
        let services = self.parse_list(
            entry,
            "services",
            services,
            MAX_LIST_LENGTH,
            ServiceType::from_short,
        );
        let access = PublicAccess {
            services,
            peer_prefixes: self.parse_prefixes(
                entry,
                "peer_prefixes",
                peer_prefixes,
                Prefix::public,
            ),
            static_routes: self.static_routes(entry, link),
            subnet_allotted: addresses
                .is_some_and(|addresses| self.inventory.is_in_peering_pool(addresses.subnet)),
            nat_count: nat_addresses.len() as u8,
            nat_addresses,
        };
        self.connection(entry, link, addresses, Access::Public(access))
    }

    /// Reads the fields that mean the same for both kinds of connection.
    fn connection(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
        addresses: Option<Addresses>,
        access: Access,
    ) -> Option<Resource> {
        let document::Connection {
            trunk,
            vlan,
            untagged,
            bandwidth_limit_mbps,
            bgp_disabled,
            handoff_vlan,
            // The caller has read these four into `addresses` and `access`.
            subnet: _,
            cloud_ip: _,
            peer_ip: _,
            static_routes: _,
            peer_asn,
            ipv6_subnet,
            ipv6_cloud_ip,
            ipv6_peer_ip,
            key,
            key_env,
            key_file,
            mtu,
            standby,
            track_static_routes,
            prefix_limit,
            bfd_disabled,
            bfd_interval_ms,
            bfd_multiplier,
            ttl_security,
            local_asn,
            about,
        } = given;
        let vlan = self.tag(entry, *vlan, *untagged);
        let bandwidth_limit = self.number(entry, "bandwidth_limit_mbps", *bandwidth_limit_mbps);
        if peer_asn.is_none() && !bgp_disabled {
            let wanted = "the customer's ASN, or `bgp_disabled: true`";
            self.faults.missing(&entry.field("peer_asn"), wanted);
        }
        let handoff_vlan = self.number(entry, "handoff_vlan", *handoff_vlan);
        let mtu = self.number(entry, "mtu", *mtu);
        let bgp_options = BgpOptions {
            disabled: *bgp_disabled,
            standby: *standby,
            track_static_routes: *track_static_routes,
            prefix_limit: self.number(entry, "prefix_limit", *prefix_limit),
            bfd: Bfd {
                disabled: *bfd_disabled,
                interval_ms: self.number(entry, "bfd_interval_ms", *bfd_interval_ms),
                multiplier: self.number(entry, "bfd_multiplier", *bfd_multiplier),
            },
            ttl_security: *ttl_security,
            local_asn: *local_asn,
        };
        let key_fields = KeyFields {
            key: key.as_deref(),
            key_env: key_env.as_deref(),
            key_file: key_file.as_deref(),
        };
        let key = self.key(entry, key_fields);
        let ipv6_text = PeeringText::new(ipv6_subnet, ipv6_peer_ip, ipv6_cloud_ip);
        let ipv6 = self.ipv6_addresses(entry, &ipv6_text, &access);
        let trunk = trunk
            .as_ref()
            .and_then(|name| self.reference(entry, "trunk", Kind::Trunk, name));
        let spec = trunk.map(|trunk| {
            Spec::Connection(Connection {
                handoff: handoff_vlan.and_then(|vlan| self.handoff(&trunk, vlan)),
                trunk: TrunkId(trunk),
                vlan,
                addresses,
                peer_asn: peer_asn.filter(|_| !bgp_disabled).unwrap_or(Asn::PRIVATE),
                bandwidth_limit,
                key,
                access,
                ipv6,
                mtu,
                bgp_options,
                failover_until: None,
                failover_needs_other_path: false,
            })
        });
        self.resource(entry, about, spec)
    }

    fn tag(&mut self, entry: &Entry, vlan: Option<i64>, untagged: bool) -> Option<TenantTag> {
        match (vlan, untagged) {
            (None, true) => return Some(TenantTag::Untagged),
            (None, false) => self.faults.missing(
                &entry.field("vlan"),
                "the customer's tag, or `untagged: true`",
            ),
            (Some(_), true) => {
                let advice = "Give either this or `vlan`.";
                self.faults
                    .add(entry.field("untagged"), Reason::InvalidValue, advice);
            }
            (Some(_), false) => {}
        }
        self.number(entry, "vlan", vlan).map(TenantTag::Vlan)
    }

    /// Checks a number's range. Returns `None` if the number is absent or faulty.
    fn number<T: TryFrom<i64, Error = Invalid>>(
        &mut self,
        entry: &Entry,
        key: &str,
        number: Option<i64>,
    ) -> Option<T> {
        self.faults.check(&entry.field(key), number?.try_into())
    }

    /// A connection is handed off on its trunk's cluster. Returns `None` if the trunk is faulty.
    fn handoff(&self, trunk: &ResourceId, vlan: VlanId) -> Option<Handoff> {
        let trunk = self.wanted.estate.resources.get(trunk)?.spec.trunk()?;
        let cluster = trunk.placement.as_ref()?.cluster.clone();
        Some(Handoff { cluster, vlan })
    }

    fn static_routes(&mut self, entry: &Entry, given: &document::Connection) -> Vec<Prefix> {
        self.parse_prefixes(
            entry,
            "static_routes",
            &given.static_routes,
            Prefix::routable,
        )
    }

    fn ipv4_addresses(
        &mut self,
        entry: &Entry,
        given: &document::Connection,
        parse_subnet: fn(&str) -> Result<Prefix, Invalid>,
    ) -> Option<Addresses> {
        let text = PeeringText::new(&given.subnet, &given.peer_ip, &given.cloud_ip);
        let subnet = parse_subnet(&text.subnet);
        let mut faults = Faults::default();
        let addresses = Addresses::read(subnet, &text.peer_ip, &text.cloud_ip, &mut faults);
        self.add_api_faults(entry, faults);
        addresses
    }

    /// Returns `None` if the connection has no IPv6 peering, or a faulty one.
    fn ipv6_addresses(
        &mut self,
        entry: &Entry,
        text: &PeeringText,
        access: &Access,
    ) -> Option<Ipv6Addresses> {
        if text.subnet.is_empty() && text.peer_ip.is_empty() && text.cloud_ip.is_empty() {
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
        let addresses =
            Ipv6Addresses::read(&text.subnet, &text.peer_ip, &text.cloud_ip, &mut faults);
        self.add_api_faults(entry, faults);
        addresses
    }

    /// Records faults that name the API's fields, under the file's names for those fields.
    fn add_api_faults(&mut self, entry: &Entry, faults: Faults) {
        for fault in faults {
            let field = entry.field(&file_field(&fault.field));
            self.faults.add(field, fault.reason, fault.description);
        }
    }
}

impl PeeringText {
    fn new(subnet: &Option<String>, peer_ip: &Option<String>, cloud_ip: &Option<String>) -> Self {
        let tidied = |text: &Option<String>| tidy(text.as_deref().unwrap_or_default());
        Self {
            subnet: tidied(subnet),
            peer_ip: tidied(peer_ip),
            cloud_ip: tidied(cloud_ip),
        }
    }
}

fn parse_nat_address(text: &str) -> Result<Ipv4Addr, Invalid> {
    text.trim_end_matches("/32").parse().map_err(|_| {
        let description = format!(
            "{} is not an IPv4 address. Write one like 198.51.100.7.",
            quoted(text)
        );
        Invalid::new(Reason::InvalidValue, description)
    })
}
