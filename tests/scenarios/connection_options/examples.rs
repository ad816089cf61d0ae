//! One row for each field of a connection's create request. A new field needs only a new row here.

use serde_json::json;

use super::field::{Field, Kind, Place};

pub const KEY: &str = "example-bgp-key";
pub const KEY_FILE: &str = "key.txt";

/// The names of what every installation of this test has before it gets a connection.
pub const PLAIN_TRUNK: &str = "plain-trunk";
pub const EXAMPLE_TRUNK: &str = "example-trunk";
pub const EXAMPLE_FOLDER: &str = "example-folder";

/// The ids that go with those names. Each installation has its own.
pub struct Ids {
    pub plain_trunk: String,
    pub example_trunk: String,
    pub example_folder: String,
}

const ONLY_FOR_PEOPLE: &str = "a tenant's own words never reach a device";

/// An address and its subnet are only valid together.
const IPV4_ADDRESSES: &[&str] = &[
    "ipv4Peering.peeringSubnet",
    "ipv4Peering.cloudIp",
    "ipv4Peering.peerIp",
];
const IPV6_ADDRESSES: &[&str] = &[
    "ipv6Peering.peeringSubnet",
    "ipv6Peering.cloudIp",
    "ipv6Peering.peerIp",
];

pub fn fields(kind: Kind, ids: &Ids) -> Vec<Field> {
    let mut fields = shared_fields(ids);
    fields.extend(match kind {
        Kind::Private => private_fields(),
        Kind::Public => public_fields(),
    });
    fields
}

fn shared_fields(ids: &Ids) -> Vec<Field> {
    vec![
        Field::new("name", "example-name")
            .flag("name")
            .not_in(Place::Edge, ONLY_FOR_PEOPLE),
        Field::new("description", "An example of a description")
            .flag("description")
            .not_in(Place::Edge, ONLY_FOR_PEOPLE),
        Field::new("labels", json!({"team": "example-team"}))
            .flag_with("label", "team=example-team")
            .on_page("team example-team")
            .not_in(Place::Edge, ONLY_FOR_PEOPLE)
            .not_in(Place::Form, "the manual leaves labels to the command line"),
        Field::new("folderId", ids.example_folder.as_str())
            .flag("folder")
            .on_page(EXAMPLE_FOLDER)
            .not_in(Place::Edge, "devices know nothing of folders")
            .not_in(Place::Form, "the form uses the trunk's folder"),
        Field::new("trunkConnectionId", ids.example_trunk.as_str())
            .required(ids.plain_trunk.as_str())
            .flag("trunk")
            .on_page(EXAMPLE_TRUNK),
        Field::new("vlanId", "3456")
            .flag("vlan")
            .only_on(Kind::Private),
        Field::new("untagged", true)
            .flag("untagged")
            .on_page("VLAN Untagged")
            .only_on(Kind::Public),
        Field::new("bandwidthLimitMbps", "432")
            .flag("limit-mbps")
            .on_page("432 Mbit/s"),
        // It excludes the peer's ASN and most other options, so `real_network` tests it.
        Field::new("bgpOptions.disabled", true)
            .flag("no-bgp")
            .not_tried(),
        Field::new("ipv4Peering.peerBgpAsn", "64999")
            .required("65001")
            .flag("peer-asn"),
        Field::new("ipv4Peering.peerBgpMd5Key", KEY)
            .flag_with("key-file", KEY_FILE)
            .not_in(Place::Page, "a page says only whether a key is set"),
        Field::new("mtu", "4470").flag("mtu"),
        Field::new("bgpOptions.standby", true)
            .flag("standby")
            .on_page("Used only while no other path is up"),
        Field::new("bgpOptions.trackStaticRoutes", true)
            .needs(&["ipv4StaticRoutes[0].prefix"])
            .flag("track-routes")
            .on_page("Static routes follow BFD")
            .on_edge(&[])
            .only_on(Kind::Private),
        Field::new("bgpOptions.prefixLimit", "321")
            .flag("prefix-limit")
            .on_page("Prefix limit 321"),
        Field::new("bgpOptions.localAsn", "64888")
            .flag("local-asn")
            .on_page("AS64888"),
        // The two kinds share the code for these options. So one tries those that need BFD, and the
        // other those that need it off.
        Field::new("bgpOptions.bfd.intervalMs", "750")
            .flag("bfd-interval")
            .on_page("750 ms")
            .only_on(Kind::Private),
        Field::new("bgpOptions.bfd.multiplier", "7")
            .flag("bfd-multiplier")
            .on_page("ms × 7")
            .only_on(Kind::Private),
        Field::new("bgpOptions.bfd.disabled", true)
            .flag("no-bfd")
            .on_page("BFD Turned off")
            .only_on(Kind::Public),
        Field::new("bgpOptions.ttlSecurity", true)
            .needs(&["bgpOptions.bfd.disabled"])
            .flag("ttl-security")
            .on_page("TTL of 255")
            .on_edge(&[])
            .only_on(Kind::Public),
        // One row covers all of `pinned`, because its parts are not options of a connection. They
        // only choose values that Trunkline would otherwise allot.
        Field::new(
            "pinned",
            json!({"clusterId": "ams-1-a", "handoffVlanId": "1777"}),
        )
        .on_page("hand-off 1777")
        .not_in(Place::Reply, "it is only part of a request")
        .not_in(Place::Flag, "each of its parts has a flag of its own")
        .not_in(Place::Form, "staff pin values on the command line"),
    ]
}

fn private_fields() -> Vec<Field> {
    vec![
        Field::new("ipv4Peering.peeringSubnet", "10.9.7.4/30")
            .required("10.9.0.0/30")
            .needs(IPV4_ADDRESSES)
            .flag("subnet")
            .on_edge(&["10.9.7.5/30", "10.9.7.5 255.255.255.252"]),
        Field::new("ipv4Peering.cloudIp", "10.9.7.5")
            .required("10.9.0.1")
            .needs(IPV4_ADDRESSES)
            .flag("cloud-ip"),
        Field::new("ipv4Peering.peerIp", "10.9.7.6")
            .required("10.9.0.2")
            .needs(IPV4_ADDRESSES)
            .flag("peer-ip"),
        Field::new("ipv6Peering.peeringSubnet", "2001:db8:9::/126")
            .needs(IPV6_ADDRESSES)
            .flag("ipv6-subnet")
            .on_edge(&["2001:db8:9::1/126"]),
        Field::new("ipv6Peering.cloudIp", "2001:db8:9::1")
            .needs(IPV6_ADDRESSES)
            .flag("ipv6-cloud-ip"),
        Field::new("ipv6Peering.peerIp", "2001:db8:9::2")
            .needs(IPV6_ADDRESSES)
            .flag("ipv6-peer-ip"),
        Field::new("ipv4StaticRoutes[0].prefix", "172.16.0.0/16")
            .flag("route")
            .form_field("ipv4StaticRoutes"),
    ]
}

fn public_fields() -> Vec<Field> {
    vec![
        Field::new("ipv4Peering.peeringSubnet", "192.0.2.4/30")
            .needs(IPV4_ADDRESSES)
            .flag("subnet")
            .on_edge(&["192.0.2.5/30", "192.0.2.5 255.255.255.252"]),
        Field::new("ipv4Peering.cloudIp", "192.0.2.5")
            .needs(IPV4_ADDRESSES)
            .flag("cloud-ip"),
        Field::new("ipv4Peering.peerIp", "192.0.2.6")
            .needs(IPV4_ADDRESSES)
            .flag("peer-ip"),
        Field::new("ipv4AllowedServiceTypes", json!(["CLOUD_SERVICE_APIGW"]))
            .required(json!(["CLOUD_SERVICE_S3"]))
            .flag_with("service", "apigw")
            .on_page("apigw"),
        // A static route must lie within an announced prefix, so both lists cover the route below.
        Field::new("ipv4PeerAnnouncedPrefixes", json!(["192.0.2.128/26"]))
            .required(json!(["192.0.2.128/25"]))
            .flag("prefix"),
        Field::new("ipv4StaticRoutes[0].prefix", "192.0.2.160/27")
            .flag("route")
            .form_field("ipv4StaticRoutes"),
        // The page lists the addresses themselves, which are the first two of the pool.
        Field::new("ipv4NatAddressCount", "2")
            .flag("nat-addresses")
            .on_page("198.51.100.128, 198.51.100.129"),
    ]
}
