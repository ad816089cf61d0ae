//! IPv6 prefixes, and the addresses of an IPv6 peering.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use ipnet::Ipv6Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Faults, Invalid, Reason, quoted, text::serde_as_text};

/// An IPv6 network whose host bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ipv6Prefix(Ipv6Net);

serde_as_text!(Ipv6Prefix);

/// The session between them has the peer ASN and the key of the connection's IPv4 one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ipv6Addresses {
    pub subnet: Ipv6Prefix,
    pub peer_ip: Ipv6Addr,
    pub cloud_ip: Ipv6Addr,
}

impl Ipv6Prefix {
    /// The subnet between the edge and the cloud's gateway. It is the same in every connection's
    /// VRF.
    pub const HANDOFF: Self = Self::from_segments([0xfd00, 0xa9fe, 0xff00], 126);
    /// The subnet on an edge's second uplink.
    pub const SECOND_HANDOFF: Self = Self(Ipv6Net::new_assert(
        Ipv6Addr::from_bits(Self::HANDOFF.0.addr().to_bits() + 4),
        126,
    ));
    /// Space that no route may point into. The first block holds the loopback address and the
    /// addresses that stand for IPv4 ones.
    pub const UNROUTABLE: [Self; 4] = [
        Self::from_segments([0; 3], 80),
        Self::HANDOFF,
        Self::from_segments([0xfe80, 0, 0], 10),
        Self::from_segments([0xff00, 0, 0], 8),
    ];
    /// Global and unique local addresses.
    const UNICAST: [Self; 2] = [
        Self::from_segments([0x2000, 0, 0], 3),
        Self::from_segments([0xfc00, 0, 0], 7),
    ];

    const fn from_segments([a, b, c]: [u16; 3], length: u8) -> Self {
        Self(Ipv6Net::new_assert(
            Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0),
            length,
        ))
    }

    pub const fn host(address: Ipv6Addr) -> Self {
        Self(Ipv6Net::new_assert(address, 128))
    }

    /// Parses a prefix that traffic can be routed to.
    pub fn routable(text: &str) -> Result<Self, Invalid> {
        let prefix: Self = text.parse()?;
        match Self::UNROUTABLE.iter().find(|space| space.contains(prefix)) {
            None => Ok(prefix),
            Some(space) => Err(Invalid::new(
                Reason::InvalidPrefix,
                format!(
                    "{prefix} lies in {space}, which cannot be routed. Use a prefix outside it."
                ),
            )),
        }
    }

    pub fn net(self) -> Ipv6Net {
        self.0
    }

    pub fn length(self) -> u8 {
        self.0.prefix_len()
    }

    pub fn contains(self, other: Self) -> bool {
        self.0.contains(&other.0)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// The first and the last address that an interface in a peering subnet may have. The others
    /// are anycast addresses: the lowest except in a /127 (RFC 4291, 6164), and the 128 highest of
    /// a /64 (RFC 2526).
    fn usable_range(self) -> (Ipv6Addr, Ipv6Addr) {
        let first = self.0.network().to_bits();
        let last = self.0.broadcast().to_bits();
        match self.length() {
            127 => (first.into(), last.into()),
            126 => ((first + 1).into(), last.into()),
            _ => ((first + 1).into(), (first + 0xfdff_ffff_ffff_ff7f).into()),
        }
    }
}

impl FromStr for Ipv6Prefix {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let net = text.split_once('/').and_then(|(address, length)| {
            Ipv6Net::new(address.parse().ok()?, length.parse().ok()?).ok()
        });
        let description = match net {
            Some(net) if net == net.trunc() => return Ok(Self(net)),
            Some(net) => format!("{net} has host bits set. Use {}.", net.trunc()),
            None => format!(
                "{} is not an IPv6 prefix. Write one like 2001:db8:1::/48.",
                quoted(text)
            ),
        };
        Err(Invalid::new(Reason::InvalidPrefix, description))
    }
}

impl fmt::Display for Ipv6Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Ipv6Addresses {
    /// Parses the three fields of `ipv6Peering`. Returns `None` after recording their faults.
    pub fn read(subnet: &str, peer_ip: &str, cloud_ip: &str, faults: &mut Faults) -> Option<Self> {
        let subnet = faults.check("ipv6Peering.peeringSubnet", peering_subnet(subnet));
        let mut address =
            |field: &str, text: &str| faults.check(field, usable_address(text, subnet));
        let peer_ip = address("ipv6Peering.peerIp", peer_ip);
        let cloud_ip = address("ipv6Peering.cloudIp", cloud_ip);
        let subnet = subnet?;
        let peer_ip = peer_ip?;
        let cloud_ip = cloud_ip?;
        if peer_ip == cloud_ip {
            let (first, _) = subnet.usable_range();
            let other = Ipv6Addr::from_bits(first.to_bits() + u128::from(first == peer_ip));
            let description =
                format!("{cloud_ip} is the peer's address too. Use {other} for one of them.");
            faults.add("ipv6Peering.cloudIp", Reason::Duplicate, description);
            return None;
        }
        Some(Self {
            subnet,
            peer_ip,
            cloud_ip,
        })
    }
}

fn peering_subnet(text: &str) -> Result<Ipv6Prefix, Invalid> {
    if text.is_empty() {
        return Err(Invalid::new(
            Reason::FieldRequired,
            "This field is required. Give a /126, /127 or /64.",
        ));
    }
    let subnet: Ipv6Prefix = text.parse()?;
    let [global, local] = Ipv6Prefix::UNICAST;
    let description = if ![64, 126, 127].contains(&subnet.length()) {
        format!(
            "{subnet} is a /{}. Use a /126, /127 or /64.",
            subnet.length()
        )
    } else if subnet.overlaps(Ipv6Prefix::HANDOFF) {
        format!(
            "{subnet} overlaps {}, which the cloud uses. Choose another subnet.",
            Ipv6Prefix::HANDOFF
        )
    } else if !global.contains(subnet) && !local.contains(subnet) {
        format!(
            "{subnet} is neither global nor unique local. Use a subnet within {global} or {local}."
        )
    } else {
        return Ok(subnet);
    };
    Err(Invalid::new(Reason::InvalidPeeringSubnet, description))
}

/// Parses a usable address in `subnet`. If the subnet was refused, and so is `None`, any address
/// passes.
fn usable_address(text: &str, subnet: Option<Ipv6Prefix>) -> Result<Ipv6Addr, Invalid> {
    let usable = subnet.map(Ipv6Prefix::usable_range);
    let advice = match usable {
        Some((first, last)) => format!("Use an address from {first} to {last}."),
        None => "Use an address in the peering subnet.".to_owned(),
    };
    let (reason, problem) = match (text.parse::<Ipv6Addr>(), subnet.zip(usable)) {
        (Err(_), _) if text.is_empty() => {
            (Reason::FieldRequired, "This field is required.".to_owned())
        }
        (Err(_), _) => (
            Reason::InvalidValue,
            format!("{} is not an IPv6 address.", quoted(text)),
        ),
        (Ok(address), Some((subnet, _))) if !subnet.0.contains(&address) => (
            Reason::AddressOutsideSubnet,
            format!("{address} is not in {subnet}."),
        ),
        (Ok(address), Some((subnet, (first, last)))) if !(first..=last).contains(&address) => (
            Reason::AddressOutsideSubnet,
            format!("{address} is in the part of {subnet} that is kept for anycast."),
        ),
        (Ok(address), _) => return Ok(address),
    };
    Err(Invalid::new(reason, format!("{problem} {advice}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_are_exact_and_have_one_spelling() {
        assert_eq!(
            "2001:0DB8:0:0::/48"
                .parse::<Ipv6Prefix>()
                .unwrap()
                .to_string(),
            "2001:db8::/48"
        );
        let refused = |text| Ipv6Prefix::routable(text).unwrap_err().description;
        assert_eq!(
            refused("2001:db8::1/48"),
            "2001:db8::1/48 has host bits set. Use 2001:db8::/48."
        );
        for bad in [
            "::1/128",
            "::ffff:10.0.0.0/104",
            "fe80::/64",
            "ff02::/16",
            "fd00:a9fe:ff00::2/128",
        ] {
            assert!(refused(bad).contains("cannot be routed"), "{bad}");
        }
        for bad in [
            "10.0.0.0/8",
            "2001:db8::",
            "2001:db8::/129",
            "fe80::%eth0/64",
            "2001:db8::/32\n",
        ] {
            assert!(refused(bad).contains("is not an IPv6 prefix"), "{bad}");
        }
        for good in ["::/0", "64:ff9b::/96", "fd00::/8"] {
            assert!(Ipv6Prefix::routable(good).is_ok(), "{good}");
        }
    }

    #[test]
    fn each_faulty_field_of_a_peering_is_named_with_what_would_be_right() {
        type ExpectedFaults<'a> = &'a [(&'a str, &'a str)];
        let cases: &[([&str; 3], ExpectedFaults)] = &[
            (["fd00:9::/126", "fd00:9::3", "fd00:9::1"], &[]),
            (["2001:db8::/127", "2001:db8::", "2001:db8::1"], &[]),
            (["2001:db8::/64", "2001:db8::a:b:c:d", "2001:db8::1"], &[]),
            (
                ["", "", ""],
                &[
                    ("peeringSubnet", "Give a /126"),
                    ("peerIp", "required"),
                    ("cloudIp", "required"),
                ],
            ),
            (
                ["fd00:9::/120", "fd00:9::2", "10.9.0.1"],
                &[("peeringSubnet", "Use a /126"), ("cloudIp", "not an IPv6")],
            ),
            (
                ["fd00:9::1/126", "fd00:9::2", "fd00:9::1"],
                &[("peeringSubnet", "Use fd00:9::/126")],
            ),
            (
                ["fe80::/64", "fe80::2", "fe80::1"],
                &[("peeringSubnet", "within 2000::/3 or fc00::/7")],
            ),
            (
                ["fd00:a9fe:ff00::/64", "::2", "::1"],
                &[("peeringSubnet", "which the cloud uses")],
            ),
            (
                ["fd00:9::/126", "fd00:9::", "fd00:9::4"],
                &[
                    (
                        "peerIp",
                        "anycast. Use an address from fd00:9::1 to fd00:9::3",
                    ),
                    ("cloudIp", "is not in"),
                ],
            ),
            (
                ["fd00:9::/64", "fd00:9::fdff:ffff:ffff:ff80", "fd00:9::1"],
                &[("peerIp", "anycast")],
            ),
            (
                ["fd00:9::/127", "fd00:9::", "fd00:9::"],
                &[("cloudIp", "Use fd00:9::1 for one")],
            ),
            (
                ["fd00:9::/126", "fd00:9::2", "FD00:9::2"],
                &[("cloudIp", "Use fd00:9::1 for one")],
            ),
        ];
        for ([subnet, peer_ip, cloud_ip], expected) in cases {
            let mut faults = Faults::default();
            let read = Ipv6Addresses::read(subnet, peer_ip, cloud_ip, &mut faults);
            let reported = faults
                .into_result()
                .err()
                .map(|refusal| refusal.faults)
                .unwrap_or_default();
            assert_eq!(
                (read.is_some(), reported.len()),
                (expected.is_empty(), expected.len()),
                "{subnet}: {reported:?}"
            );
            for (fault, (field, expected_text)) in reported.iter().zip(*expected) {
                assert!(
                    fault.field == format!("ipv6Peering.{field}")
                        && fault.description.contains(expected_text),
                    "{fault:?}"
                );
            }
        }
    }
}
