//! The commands for private and public connections.

use trunkline_domain::line::ServiceType;

use super::{filters, link, pinning, resource::resource_noun};
use crate::cli::verb::{Flag, Input, Noun, flag, verb};

pub const CONNECTION_COLUMNS: &str = "ID=id NAME=name STATUS=status TRUNK=trunkConnectionId VLAN=vlanId PEER=ipv4Peering.peerIp ASN=ipv4Peering.peerBgpAsn FOLDER=folderId";

pub fn private_connection() -> Noun {
    const PATH: &str = "/cic/v1/privateConnections/{private-connection}";
    let about = "VLANs on a trunk that reach a tenant's own networks";
    let flags = || {
        let ipv6 = [
            flag(
                "ipv6-subnet",
                "ipv6Peering.peeringSubnet",
                "A /126, /127 or /64; \"\" for all three removes IPv6",
            ),
            flag(
                "ipv6-cloud-ip",
                "ipv6Peering.cloudIp",
                "The cloud's address in it",
            ),
            flag(
                "ipv6-peer-ip",
                "ipv6Peering.peerIp",
                "The tenant's address in it",
            ),
        ];
        shared_flags().into_iter().chain(ipv6).collect()
    };
    let connection = resource_noun(
        "private-connection",
        about,
        CONNECTION_COLUMNS,
        flags,
        |create| create.accepts_folder("folderId"),
    );
    connection
        .with_flags_on("list", [filters::pop(), filters::trunk()])
        .with_verbs(link::connection_verbs(PATH))
        .with_verbs([
            verb(
                "add-routes",
                format!("POST {PATH}:upsertStaticRoutes"),
                "Adds static routes",
            )
            .starts_operation()
            .with([route_flag()]),
            verb(
                "remove-routes",
                format!("POST {PATH}:removeStaticRoutes"),
                "Removes static routes",
            )
            .starts_operation()
            .with([route_flag()]),
        ])
}

pub fn public_connection() -> Noun {
    let flags = || {
        let public = [
            flag(
                "service",
                "ipv4AllowedServiceTypes[]",
                "Such as s3 or all-public",
            )
            .read_as(Input::Parsed(|text| {
                Ok(ServiceType::from_short(text)?.as_str().into())
            })),
            flag(
                "prefix",
                "ipv4PeerAnnouncedPrefixes[]",
                "The only prefixes that the tenant may announce",
            ),
            flag(
                "nat-addresses",
                "ipv4NatAddressCount",
                "How many of the cloud's addresses to lend",
            ),
            pinning::nat_addresses(),
        ];
        shared_flags().into_iter().chain(public).collect()
    };
    let about = "VLANs on a trunk that reach the cloud's public services";
    resource_noun(
        "public-connection",
        about,
        CONNECTION_COLUMNS,
        flags,
        |create| create.accepts_folder("folderId"),
    )
    .with_flags_on("list", [filters::pop(), filters::trunk()])
    .with_verbs(link::connection_verbs(
        "/cic/v1/publicConnections/{public-connection}",
    ))
}

/// Returns the flags that both kinds of connection have.
fn shared_flags() -> Vec<Flag> {
    const KEY: &str = "ipv4Peering.peerBgpMd5Key";
    let mut flags = vec![
        flag("trunk", "trunkConnectionId", "The trunk that carries it").refers_to("trunk"),
        flag(
            "vlan",
            "vlanId",
            "The tenant's tag, 2 to 4094; a new connection without one gets a free one",
        ),
        flag(
            "untagged",
            "untagged",
            "In place of a VLAN: its frames have no tag",
        )
        .read_as(Input::Switch),
        flag(
            "limit-mbps",
            "bandwidthLimitMbps",
            "Its bandwidth limit in each direction; 0 for none",
        ),
        flag(
            "no-bgp",
            "bgpOptions.disabled",
            "Uses only static routes; =false turns BGP on",
        )
        .read_as(Input::Switch),
        flag(
            "subnet",
            "ipv4Peering.peeringSubnet",
            "A /30 or /31, or on a private connection a /29; a new connection without one gets one",
        ),
        flag(
            "cloud-ip",
            "ipv4Peering.cloudIp",
            "The cloud's address in it",
        ),
        flag(
            "peer-ip",
            "ipv4Peering.peerIp",
            "The tenant's address in it",
        ),
        flag("peer-asn", "ipv4Peering.peerBgpAsn", "The tenant's ASN"),
        flag(
            "key-file",
            KEY,
            "A file with the BGP key, or - for standard input",
        )
        .read_as(Input::SecretFile),
        flag("ask-key", KEY, "Asks for the BGP key").read_as(Input::SecretPrompt),
        flag("no-key", KEY, "Removes the BGP key").read_as(Input::Blank),
        route_flag(),
        flag("mtu", "mtu", "1500 to 8910; 0 for the default"),
        flag(
            "standby",
            "bgpOptions.standby",
            "Uses it only while no other path is up; =false ends that",
        )
        .read_as(Input::Switch),
        flag(
            "track-routes",
            "bgpOptions.trackStaticRoutes",
            "Withdraws static routes while the peer does not answer BFD; =false keeps them",
        )
        .read_as(Input::Switch),
        flag(
            "prefix-limit",
            "bgpOptions.prefixLimit",
            "How many prefixes the peer may announce; 0 for the default of 500",
        ),
        flag(
            "bfd-interval",
            "bgpOptions.bfd.intervalMs",
            "100 to 10000 ms; 0 for the default of 300",
        ),
        flag(
            "bfd-multiplier",
            "bgpOptions.bfd.multiplier",
            "2 to 50; 0 for the default of 3",
        ),
        flag(
            "no-bfd",
            "bgpOptions.bfd.disabled",
            "Turns BFD off; =false turns it on",
        )
        .read_as(Input::Switch),
        flag(
            "ttl-security",
            "bgpOptions.ttlSecurity",
            "Accepts BGP only with a TTL of 255 (GTSM); =false ends that",
        )
        .read_as(Input::Switch),
        flag(
            "local-asn",
            "bgpOptions.localAsn",
            "The ASN that the cloud shows here; 0 for its own",
        ),
    ];
    flags.extend(pinning::connection());
    flags
}

fn route_flag() -> Flag {
    flag(
        "route",
        "ipv4StaticRoutes[].prefix",
        "Prefixes that are routed to the peer",
    )
}
