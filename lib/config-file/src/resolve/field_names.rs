//! Translates the API's names for fields into the file's, so that a fault names what the user
//! wrote.

use trunkline_domain::{Fault, line::shorten_api_names};

/// Each pair is a field's name in the API, and then its name in the file.
const FIELDS: [(&str, &str); 27] = [
    ("externalId", "external_id"),
    ("bandwidthLimitMbps", "bandwidth_limit_mbps"),
    ("bgpOptions.disabled", "bgp_disabled"),
    ("bgpOptions.trackStaticRoutes", "track_static_routes"),
    ("bgpOptions.bfd.disabled", "bfd_disabled"),
    ("bgpOptions.bfd.multiplier", "bfd_multiplier"),
    ("bgpOptions.ttlSecurity", "ttl_security"),
    ("bgpOptions.localAsn", "local_asn"),
    ("diversityGroup", "diversity_group"),
    ("ipv6Peering.peeringSubnet", "ipv6_subnet"),
    ("ipv6Peering.peerIp", "ipv6_peer_ip"),
    ("ipv6Peering.cloudIp", "ipv6_cloud_ip"),
    ("ipv4Peering.peeringSubnet", "subnet"),
    ("ipv4Peering.peerIp", "peer_ip"),
    ("ipv4Peering.cloudIp", "cloud_ip"),
    ("ipv4Peering.peerBgpAsn", "peer_asn"),
    ("ipv4StaticRoutes", "static_routes"),
    ("ipv4AllowedServiceTypes", "services"),
    ("ipv4PeerAnnouncedPrefixes", "peer_prefixes"),
    ("trunkConnectionId", "trunk"),
    ("vlanId", "vlan"),
    ("pinned.portNames", "ports"),
    ("pinned.serviceVlanId", "service_vlan"),
    ("pinned.handoffVlanId", "handoff_vlan"),
    ("pinned.natAddresses", "nat_addresses"),
    ("cicPrivateConnectionInfo", "connections"),
    ("vpcInfo", "networks"),
];

/// Translates a field's path. A list's index is kept, except for the networks, which the file has
/// by name.
pub fn file_field(api_field: &str) -> String {
    let matched = FIELDS
        .iter()
        .find_map(|(in_api, in_file)| Some((*in_file, api_field.strip_prefix(in_api)?)));
    match matched {
        Some(("networks", _)) => "networks".to_owned(),
        Some((in_file, rest)) => {
            let index = rest.split('.').next().unwrap_or_default();
            format!("{in_file}{index}")
        }
        None => api_field.to_owned(),
    }
}

/// Translates every field, capacity and transceiver that a message mentions.
pub fn with_file_fields(message: String) -> String {
    let message = shorten_api_names(&message);
    FIELDS.iter().fold(message, |text, (in_api, in_file)| {
        text.replace(in_api, in_file)
    })
}

/// Words one of the API's faults as `field: description`, with the file's names for the fields.
pub fn in_file_words(fault: &Fault) -> String {
    let description = with_file_fields(fault.description.clone());
    format!("{}: {description}", file_field(&fault.field))
}
