//! A BGP peering: its addresses, its key and its options.

mod options;
mod support;

use std::{fmt, net::Ipv4Addr, ops::RangeInclusive, str::FromStr};

pub use options::{
    BandwidthLimit, Bfd, BfdInterval, BfdMultiplier, BfdTimers, BgpOptions, Mtu, PrefixLimit,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use support::IOS_XR_NEIGHBOR_MULTIPLIER;

use crate::{
    Faults, Invalid, Reason,
    net::{Asn, Prefix},
    quoted,
};

/// What a read shows in place of a key.
pub const HIDDEN: &str = "*** hidden ***";
/// What a diff shows in place of a key that replaces another.
pub const CHANGED: &str = "*** changed ***";

/// `Key` is `Sealed` in the database and `BgpKey` on the way to a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PeeringConfig")]
pub struct Peering<Key> {
    pub addresses: Addresses,
    pub peer_asn: Asn,
    pub key: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Addresses {
    pub subnet: Prefix,
    pub peer_ip: Ipv4Addr,
    pub cloud_ip: Ipv4Addr,
}

/// A key in the clear: one word of printable ASCII. It has no `Display`, so that it is not logged by accident.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct BgpKey(String);

/// An encrypted secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed(pub String);

impl Addresses {
    /// Parses the three address fields of `ipv4Peering`. Returns `None` after recording their
    /// faults.
    pub fn read(
        subnet: Result<Prefix, Invalid>,
        peer_ip: &str,
        cloud_ip: &str,
        faults: &mut Faults,
    ) -> Option<Self> {
        let subnet = faults.check("ipv4Peering.peeringSubnet", subnet);
        let mut address =
            |field: &str, text: &str| faults.check(field, usable_address(text, subnet));
        let peer_ip = address("ipv4Peering.peerIp", peer_ip);
        let cloud_ip = address("ipv4Peering.cloudIp", cloud_ip);
        let subnet = subnet?;
        let peer_ip = peer_ip?;
        let cloud_ip = cloud_ip?;
        if peer_ip == cloud_ip {
            let suggestion = subnet.net().hosts().find(|address| *address != peer_ip)?;
            let description =
                format!("{cloud_ip} is the peer's address too. Use {suggestion} for one of them.");
            faults.add("ipv4Peering.cloudIp", Reason::Duplicate, description);
            return None;
        }
        Some(Self {
            subnet,
            peer_ip,
            cloud_ip,
        })
    }

    /// Parses the subnet of a private connection. It may be the tenant's own public one, which stays
    /// within the connection's VRF.
    pub fn private_subnet(text: &str) -> Result<Prefix, Invalid> {
        if text.is_empty() {
            return Err(Invalid::new(
                Reason::FieldRequired,
                "This field is required. Give a /29, /30 or /31.",
            ));
        }
        let subnet: Prefix = text.parse()?;
        let reserved = Prefix::UNROUTABLE
            .into_iter()
            .find(|it| it.overlaps(subnet));
        let description = if subnet.overlaps(Prefix::HANDOFF) {
            format!(
                "{subnet} overlaps {}, which the cloud uses. Choose another subnet.",
                Prefix::HANDOFF
            )
        } else if let Some(space) = reserved {
            format!("{subnet} overlaps {space}, which no link can have. Choose another subnet.")
        } else {
            return require_length(subnet, 29..=31, "a /29, /30 or /31");
        };
        Err(Invalid::new(Reason::InvalidPeeringSubnet, description))
    }

    /// Parses the subnet of a public connection.
    pub fn public_subnet(text: &str) -> Result<Prefix, Invalid> {
        require_length(Prefix::public(text)?, 30..=31, "a /30 or /31")
    }

    /// The addresses in a subnet that the cloud allots. The cloud takes the lower one.
    pub fn allotted(subnet: Prefix) -> Self {
        let mut hosts = subnet.net().hosts();
        let network = subnet.net().network();
        Self {
            subnet,
            cloud_ip: hosts.next().unwrap_or(network),
            peer_ip: hosts.next().unwrap_or(network),
        }
    }

    /// Allots a private peering that overlaps none of `used`. Returns `None` if there is none left.
    pub fn allot_private(used: &[Prefix]) -> Option<Self> {
        let is_free = |subnet: &Prefix| used.iter().all(|other| !other.overlaps(*subnet));
        let mut subnets = Prefix::ALLOTTED_PEERINGS.split(30);
        subnets.find(is_free).map(Self::allotted)
    }
}

fn require_length(
    subnet: Prefix,
    lengths: RangeInclusive<u8>,
    in_words: &str,
) -> Result<Prefix, Invalid> {
    let length = subnet.length();
    if lengths.contains(&length) {
        return Ok(subnet);
    }
    let description = format!("{subnet} is a /{length}. Use {in_words}.");
    Err(Invalid::new(Reason::InvalidPeeringSubnet, description))
}

/// Parses a host address in `subnet`. If the subnet was refused, and so is `None`, any address
/// passes.
fn usable_address(text: &str, subnet: Option<Prefix>) -> Result<Ipv4Addr, Invalid> {
    let usable: Vec<Ipv4Addr> = subnet
        .iter()
        .flat_map(|subnet| subnet.net().hosts())
        .collect();
    let advice = match usable[..] {
        [first, second] => format!("Use {first} or {second}."),
        [first, .., last] => format!("Use one from {first} to {last}."),
        _ => "Use an address in the peering subnet.".to_owned(),
    };
    let (reason, problem) = match (text.parse(), subnet) {
        (Err(_), _) if text.is_empty() => {
            (Reason::FieldRequired, "This field is required.".to_owned())
        }
        (Err(_), _) => (
            Reason::InvalidValue,
            format!("{} is not an IPv4 address.", quoted(text)),
        ),
        (Ok(address), Some(subnet)) if !subnet.contains(Prefix::host(address)) => (
            Reason::AddressOutsideSubnet,
            format!("{address} is not in {subnet}."),
        ),
        (Ok(address), Some(subnet)) if !usable.contains(&address) => (
            Reason::AddressOutsideSubnet,
            format!("{address} is the network or broadcast address of {subnet}."),
        ),
        (Ok(address), _) => return Ok(address),
    };
    Err(Invalid::new(reason, format!("{problem} {advice}")))
}

impl BgpKey {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for BgpKey {
    type Err = Invalid;

    /// The error messages never quote the key.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        // A router's command line treats these as a separator, a quote, a request for help and an
        // escape.
        let unstorable = [
            (' ', "a space"),
            ('"', "a double quote (\")"),
            ('?', "a question mark (?)"),
            ('\\', "a backslash (\\)"),
        ];
        let description = if text == HIDDEN {
            "This is the text that reads show in place of a key. Give the real key, or leave the field out.".to_owned()
        } else if text.is_empty() || text.chars().count() > 80 {
            format!(
                "The key has {} characters. Use 1 to 80.",
                text.chars().count()
            )
        } else if let Some((_, name)) = unstorable.iter().find(|(c, _)| text.contains(*c)) {
            format!("The key contains {name}, which routers cannot store. Use a key without it.")
        } else if !text.chars().all(|c| c.is_ascii_graphic()) {
            "The key contains a control or non-ASCII character. Use printable ASCII only."
                .to_owned()
        } else {
            return Ok(Self(text.to_owned()));
        };
        Err(Invalid::new(Reason::InvalidBgpKey, description))
    }
}

impl TryFrom<String> for BgpKey {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Debug for BgpKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}
