//! The groups of fields that forms are put together from.

use trunkline_domain::resource::Kind::*;

use super::field::{
    Field,
    Input::{self, *},
    Source::*,
};

pub const fn field(name: &'static str, label: &'static str, input: Input) -> Field {
    Field::new(name, label, input)
}

pub const NAME_HINT: &str = "Optional. A letter, then letters, digits, - and _.";

pub const FOLDER: &[Field] = &[field("folderId", "Folder", One(Folders))];

pub const NAME_AND_DESCRIPTION: &[Field] = &[
    field("name", "Name", Text).hint(NAME_HINT),
    field("description", "Description", Prose),
];

pub const EXTERNAL_ID: &[Field] = &[field("externalId", "The cloud's id", Text)
    .hint("Optional. The cloud's gateway finds the network by it.")];

pub const PROTECTION: &[Field] = &[field(
    "deletionProtection",
    "Protect it from deletion",
    Flag,
)];

pub const CAPACITY: Field = field("capacity", "Capacity", One(Capacities));

pub const fn diversity_group(name: &'static str) -> Field {
    field(name, "Diversity group", Text)
        .hint("Optional. Trunks with the same name here never share a switch or an edge router.")
}

pub const JOINT: &[Field] = &[
    field(
        "joint",
        "Joint",
        Switch(&[
            ("single", "One port"),
            ("lag", "LAG"),
            ("partner", "A partner's port"),
        ]),
    ),
    field(
        "singlePortDirectJoint.transceiverType",
        "Transceiver",
        One(Transceivers),
    )
    .when("joint", "single"),
    field(
        "lagDirectJoint.transceiverType",
        "Transceiver",
        One(Transceivers),
    )
    .when("joint", "lag"),
    field(
        "lagDirectJoint.lagAllocationSettings.lagSize",
        "Ports",
        Text,
    )
    .hint("1 to 10.")
    .when("joint", "lag"),
    field("partnerJointInfo.partnerId", "Partner", One(Partners)).when("joint", "partner"),
];

pub const NEW_LINK: &[Field] = &[
    field("trunkConnectionId", "Trunk", One(Resources(Trunk))),
    field("vlanId", "VLAN", Text).hint("2 to 4094. Leave it empty to get a free one."),
    UNTAGGED,
    BANDWIDTH_LIMIT,
];

const UNTAGGED: Field = field("untagged", "Its frames have no tag, and so no VLAN", Flag);

const BANDWIDTH_LIMIT: Field = field("bandwidthLimitMbps", "Bandwidth limit, in Mbit/s", Text)
    .hint("Optional. Without it, only the trunk's capacity limits the connection.");

pub const RECORDS: &[Field] = &[
    field("records.crossConnectId", "Cross-connect id", Text).hint("The site's reference."),
    field("records.contacts", "Contacts", Lines)
        .free_text()
        .hint("One on each line, such as: NOC, noc@example.com"),
];

pub const EXISTING_LINK: &[Field] = &[
    NEW_LINK[0],
    field("vlanId", "VLAN", Text).hint("2 to 4094."),
    UNTAGGED,
    BANDWIDTH_LIMIT,
];

const SUBNET: Field = field("ipv4Peering.peeringSubnet", "Peering subnet", Text);

pub const PRIVATE_SUBNET: &[Field] = &[SUBNET
    .hint("A /29, /30 or /31. A new connection gets one if this and both addresses are empty.")];

pub const PUBLIC_SUBNET: &[Field] =
    &[SUBNET.hint("A public /30 or /31. Leave it and both addresses empty to get one.")];

pub const PEERING: &[Field] = &[
    field("ipv4Peering.cloudIp", "Cloud's address", Text),
    field("ipv4Peering.peerIp", "Peer's address", Text),
    field("ipv4Peering.peerBgpAsn", "Peer's ASN", Text),
    field(
        "bgpOptions.disabled",
        "Use no BGP, only static routes",
        Flag,
    ),
    field("ipv4Peering.peerBgpMd5Key", "BGP key", Secret)
        .hint("Optional. Empty means no key, and dots that you leave keep the present one."),
    field("ipv4StaticRoutes", "Static routes", Routes)
        .hint("Optional. One prefix on each line. They point at the peer."),
    field("mtu", "MTU", Text)
        .hint("Optional. 1500 to 8910. The default is 8910 if private, and 1500 if public."),
    field(
        "bgpOptions.standby",
        "Use it only while no other path is up",
        Flag,
    ),
    field(
        "bgpOptions.trackStaticRoutes",
        "Withdraw static routes while the peer does not answer BFD",
        Flag,
    ),
    field("bgpOptions.prefixLimit", "Prefix limit", Text)
        .hint("Optional. How many prefixes the peer may announce. The default is 500."),
    field("bgpOptions.localAsn", "Cloud's ASN", Text)
        .hint("Optional. The ASN that the cloud shows here, in place of its own."),
    field("bgpOptions.bfd.intervalMs", "BFD interval, in ms", Text)
        .hint("Optional. 100 to 10000. The default is 300."),
    field("bgpOptions.bfd.multiplier", "BFD multiplier", Text)
        .hint("Optional. 2 to 50. The default is 3."),
    field("bgpOptions.bfd.disabled", "Turn BFD off", Flag),
    field(
        "bgpOptions.ttlSecurity",
        "Accept BGP only with a TTL of 255 (GTSM)",
        Flag,
    ),
];

pub const IPV6: &[Field] = &[
    field("ipv6Peering.peeringSubnet", "IPv6 peering subnet", Text)
        .hint("Optional. A /126, /127 or /64."),
    field("ipv6Peering.cloudIp", "Cloud's IPv6 address", Text),
    field("ipv6Peering.peerIp", "Peer's IPv6 address", Text),
];

pub const ANNOUNCED: &[Field] = &[
    field("vpcNetworkId", "Network", One(Resources(Network))),
    field("vpcAzInfoPrefixes[0].azId", "Zone", One(Zones)),
    field("vpcAzInfoPrefixes[0].prefixes", "Prefixes", Lines)
        .hint("One on each line, IPv4 or IPv6."),
];

pub const MAINTENANCE: &[Field] = &[
    field("deviceNames", "Devices", Lines)
        .hint("One on each line. Leave it empty for the whole cluster."),
    field("startsAt", "Starts, in UTC", Time),
    field("endsAt", "Ends, in UTC", Time),
    field("description", "Notice", Prose).hint("The tenants whose links it hits read this."),
    field("name", "Name", Text).hint(NAME_HINT),
];

pub const PUBLIC_ACCESS: &[Field] = &[
    field("ipv4PeerAnnouncedPrefixes", "Peer's prefixes", Lines)
        .hint("One on each line. No others are accepted."),
    field("ipv4NatAddressCount", "NAT addresses", Text)
        .hint("Optional. How many to lend, up to 16."),
    field("ipv4AllowedServiceTypes", "Services", Several(Services)),
];
