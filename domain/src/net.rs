//! Numbers and names from the network: VLANs, ASNs, prefixes and interfaces.

use std::{collections::BTreeSet, fmt, net::Ipv4Addr, ops::RangeInclusive, str::FromStr};

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::{
    Invalid, Reason,
    id::check_word,
    quoted,
    text::{checked_text, serde_as_text},
};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
)]
#[serde(try_from = "i64")]
pub struct VlanId(u16);

/// What a connection's frames carry on the tenant's side of the trunk.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TenantTag {
    Untagged,
    #[serde(untagged)]
    Vlan(VlanId),
}

/// A set of VLANs, such as "100-199, 300". The ranges are sorted and do not overlap.
#[derive(Clone, Debug, PartialEq)]
pub struct VlanRanges(Vec<RangeInclusive<u16>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Asn(u32);

/// An IPv4 network whose host bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Prefix(Ipv4Net);

checked_text!(InterfaceName, |text| check_word(
    text,
    "an interface name",
    63,
    "-_./:"
));
serde_as_text!(VlanRanges);
serde_as_text!(Prefix);

impl VlanId {
    const ANY: RangeInclusive<u16> = 2..=4094;

    pub fn get(self) -> u16 {
        self.0
    }
}

impl TryFrom<i64> for VlanId {
    type Error = Invalid;

    fn try_from(number: i64) -> Result<Self, Invalid> {
        let vlan = u16::try_from(number).ok();
        let vlan = vlan.filter(|number| Self::ANY.contains(number));
        vlan.map(Self).ok_or_else(|| {
            let (first, last) = Self::ANY.into_inner();
            let description = format!("{number} is not a usable VLAN. Use {first} to {last}.");
            Invalid::new(Reason::OutOfRange, description)
        })
    }
}

impl fmt::Display for VlanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TenantTag {
    pub fn vlan(self) -> Option<VlanId> {
        match self {
            Self::Untagged => None,
            Self::Vlan(vlan) => Some(vlan),
        }
    }
}

impl fmt::Display for TenantTag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untagged => f.write_str("untagged"),
            Self::Vlan(vlan) => vlan.fmt(f),
        }
    }
}

impl VlanRanges {
    /// Every usable VLAN.
    pub fn all() -> Self {
        Self(vec![VlanId::ANY])
    }

    pub fn iter(&self) -> impl Iterator<Item = VlanId> + Send + use<> {
        self.0.clone().into_iter().flatten().map(VlanId)
    }

    pub fn ranges(&self) -> &[RangeInclusive<u16>] {
        &self.0
    }

    pub fn contains(&self, vlan: VlanId) -> bool {
        self.0.iter().any(|range| range.contains(&vlan.0))
    }

    /// Returns the ranges that hold those of `numbers` that are also in these ranges, or `None` if
    /// there are none.
    pub fn among(&self, numbers: &BTreeSet<u16>) -> Option<Self> {
        let is_within = |number: &u16| self.contains(VlanId(*number));
        let numbers: Vec<_> = numbers.iter().copied().filter(is_within).collect();
        let runs = numbers.chunk_by(|low, high| low + 1 == *high);
        let ranges: Vec<_> = runs.map(|run| run[0]..=run[run.len() - 1]).collect();
        (!ranges.is_empty()).then_some(Self(ranges))
    }
}

impl FromStr for VlanRanges {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || {
            let advice = "Write ranges, low to high, and single numbers, such as \"100-199, 300\".";
            Invalid::new(
                Reason::InvalidValue,
                format!("{} is not a list of VLANs. {advice}", quoted(text)),
            )
        };
        let vlan =
            |text: &str| VlanId::try_from(text.trim().parse::<i64>().map_err(|_| malformed())?);
        let mut ranges = Vec::new();
        for part in text.split(',') {
            // Documents and chat programs turn a hyphen into a dash.
            let (first, last) = part
                .split_once(['-', '‐', '‑', '–', '—', '−'])
                .unwrap_or((part, part));
            let range = vlan(first)?.0..=vlan(last)?.0;
            if range.is_empty() {
                return Err(malformed());
            }
            ranges.push(range);
        }
        ranges.sort_by_key(|range| *range.start());
        let mut merged: Vec<RangeInclusive<u16>> = Vec::new();
        for range in ranges {
            match merged.last_mut() {
                Some(last) if *range.start() <= last.end() + 1 => {
                    *last = *last.start()..=*range.end().max(last.end())
                }
                _ => merged.push(range),
            }
        }
        Ok(Self(merged))
    }
}

impl fmt::Display for VlanRanges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = |range: &RangeInclusive<u16>| match (range.start(), range.end()) {
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        };
        f.write_str(&self.0.iter().map(part).collect::<Vec<_>>().join(", "))
    }
}

impl Asn {
    /// The first ASN for private use.
    pub const PRIVATE: Self = Self(64512);

    pub fn get(self) -> u32 {
        self.0
    }
}

impl TryFrom<i64> for Asn {
    type Error = Invalid;

    fn try_from(number: i64) -> Result<Self, Invalid> {
        let advice =
            "Use your public ASN, or a private one: 64512 to 65534, or 4200000000 to 4294967294.";
        match u32::try_from(number) {
            Ok(23456 | 64496..=64511 | 65535..=65551) => Err(Invalid::new(
                Reason::AsnReserved,
                format!("ASN {number} is reserved. {advice}"),
            )),
            Ok(number @ 1..=4_294_967_294) => Ok(Self(number)),
            _ => Err(Invalid::new(
                Reason::OutOfRange,
                format!("{number} is not from 1 to 4294967294. {advice}"),
            )),
        }
    }
}

impl FromStr for Asn {
    type Err = Invalid;

    /// Parses the notations asplain (`65546`) and asdot (`1.10`).
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed = || {
            let description = format!(
                "{} is not an ASN. Write a plain number, such as 64512.",
                quoted(text)
            );
            Invalid::new(Reason::InvalidValue, description)
        };
        let Some((high, low)) = text.split_once('.') else {
            return text.parse::<i64>().map_err(|_| malformed())?.try_into();
        };
        let half = |text: &str| text.parse::<u16>().map(i64::from).map_err(|_| malformed());
        let number = half(high)? << 16 | half(low)?;
        // Asdot has no leading zeros, so 65.001 is more likely 65001 with a separator for
        // thousands.
        if [high, low]
            .iter()
            .any(|half| half.len() > 1 && half.starts_with('0'))
        {
            let digits = format!("{high}{low}");
            let digits = digits.trim_start_matches('0');
            let description = format!(
                "{} may be AS {digits} with a separator, or AS {number} in asdot. Write the one that you mean as a plain number.",
                quoted(text)
            );
            return Err(Invalid::new(Reason::InvalidValue, description));
        }
        number.try_into()
    }
}

impl<'de> Deserialize<'de> for Asn {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        value
            .as_str()
            .map_or_else(|| value.to_string().parse(), str::parse)
            .map_err(serde::de::Error::custom)
    }
}

impl schemars::JsonSchema for Asn {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Asn".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "integer", "format": "Asn"})
    }
}

impl fmt::Display for Asn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Prefix {
    /// The subnet between the edge and the cloud's gateway. It is the same in every connection's
    /// VRF.
    pub const HANDOFF: Self = Self::from_octets([169, 254, 255, 0], 30);
    /// The subnet on an edge's second uplink.
    pub const SECOND_HANDOFF: Self = Self::from_octets([169, 254, 255, 4], 30);
    /// RFC 1918 and link-local space.
    pub const PRIVATE: [Self; 4] = [
        Self::from_octets([10, 0, 0, 0], 8),
        Self::from_octets([172, 16, 0, 0], 12),
        Self::from_octets([192, 168, 0, 0], 16),
        Self::LINK_LOCAL,
    ];
    /// RFC 6598's shared address space, which is neither private nor public.
    pub const SHARED: Self = Self::from_octets([100, 64, 0, 0], 10);
    /// The link-local space from which a private connection gets a peering, if it names none.
    pub const ALLOTTED_PEERINGS: Self = Self::from_octets([169, 254, 64, 0], 18);
    /// A cloud's machines reach services such as their metadata in this space, so a tenant's route
    /// into it must not reach the gateway. It contains `HANDOFF`.
    pub const LINK_LOCAL: Self = Self::from_octets([169, 254, 0, 0], 16);
    /// The space into which the edge accepts no route from a tenant.
    pub const NOT_FROM_TENANTS: [Self; 4] = [
        Self::from_octets([0, 0, 0, 0], 8),
        Self::from_octets([127, 0, 0, 0], 8),
        Self::LINK_LOCAL,
        Self::from_octets([224, 0, 0, 0], 3),
    ];
    /// Space that no route may point into.
    pub const UNROUTABLE: [Self; 4] = [
        Self::from_octets([0, 0, 0, 0], 8),
        Self::from_octets([127, 0, 0, 0], 8),
        Self::HANDOFF,
        Self::from_octets([224, 0, 0, 0], 3),
    ];

    /// The blocks that IANA reserves for protocols, apart from the private and the unroutable ones.
    /// The three blocks for documentation are left out, since examples and trials use them.
    const RESERVED: [Self; 6] = [
        Self::from_octets([192, 0, 0, 0], 24),
        Self::from_octets([192, 31, 196, 0], 24),
        Self::from_octets([192, 52, 193, 0], 24),
        Self::from_octets([192, 88, 99, 0], 24),
        Self::from_octets([192, 175, 48, 0], 24),
        Self::from_octets([198, 18, 0, 0], 15),
    ];

    const fn from_octets(octets: [u8; 4], length: u8) -> Self {
        Self(Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), length))
    }

    /// The /32 of one address.
    pub fn host(address: Ipv4Addr) -> Self {
        Self(address.into())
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

    /// Refuses a tenant's route into link-local space.
    pub fn require_not_link_local(self) -> Result<(), Invalid> {
        if !Self::LINK_LOCAL.contains(self) {
            return Ok(());
        }
        let description = format!(
            "{self} lies in link-local space, which the cloud does not route to tenants. Remove it."
        );
        Err(Invalid::new(Reason::InvalidPrefix, description))
    }

    /// Parses a prefix that lies wholly in public address space.
    pub fn public(text: &str) -> Result<Self, Invalid> {
        let prefix: Self = text.parse()?;
        let mut non_public = Self::PRIVATE
            .iter()
            .chain(&Self::UNROUTABLE)
            .chain([&Self::SHARED]);
        match non_public.find(|space| space.overlaps(prefix)) {
            None => Ok(prefix),
            Some(space) => Err(Invalid::new(
                Reason::InvalidPrefix,
                format!("{prefix} overlaps {space}, which is not public. Use public addresses."),
            )),
        }
    }

    /// Refuses a public prefix that no registry gives to anyone.
    pub fn require_ownable(self) -> Result<(), Invalid> {
        let problem = match Self::RESERVED.iter().find(|space| space.overlaps(self)) {
            _ if self.length() < 8 => {
                "is larger than a /8, which is the most that anyone owns".to_owned()
            }
            Some(space) => format!("overlaps {space}, which is reserved"),
            None => return Ok(()),
        };
        Err(Invalid::new(
            Reason::InvalidPrefix,
            format!("{self} {problem}. List only the tenant's own addresses."),
        ))
    }

    pub fn net(self) -> Ipv4Net {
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

    /// The prefixes that contain this one, from the nearest to the default route.
    pub fn supernets(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.0.supernet(), Ipv4Net::supernet).map(Self)
    }

    /// The prefixes of a given length that this one divides into.
    pub fn split(self, length: u8) -> impl Iterator<Item = Self> + Send {
        self.0.subnets(length).into_iter().flatten().map(Self)
    }
}

impl FromStr for Prefix {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // std's parser refuses leading zeros, which some systems read as octal.
        let net = text.split_once('/').and_then(|(address, length)| {
            Ipv4Net::new(address.parse().ok()?, length.parse().ok()?).ok()
        });
        let description = match net {
            Some(net) if net == net.trunc() => return Ok(Self(net)),
            Some(net) => format!("{net} has host bits set. Use {}.", net.trunc()),
            None => format!(
                "{} is not an IPv4 prefix. Write one like 10.1.0.0/24.",
                quoted(text)
            ),
        };
        Err(Invalid::new(Reason::InvalidPrefix, description))
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vlan_ranges_are_sorted_and_merged() {
        assert_eq!(
            "300, 100–199,150 - 200"
                .parse::<VlanRanges>()
                .unwrap()
                .to_string(),
            "100-200, 300"
        );
        for bad in ["", "200-100", "1-5", "4095", "100-", "1e2", "100,,200"] {
            assert!(bad.parse::<VlanRanges>().is_err(), "{bad}");
        }
    }

    #[test]
    fn asns_cover_four_bytes_less_the_reserved() {
        for good in [1, 64495, 64512, 65534, 65552, 4_294_967_294] {
            assert_eq!(i64::from(Asn::try_from(good).unwrap().get()), good);
        }
        for bad in [
            -1,
            0,
            23456,
            64496,
            64511,
            65535,
            65551,
            4_294_967_295,
            4_294_967_296,
        ] {
            assert!(Asn::try_from(bad).is_err(), "{bad}");
        }
        assert_eq!("64086.59904".parse::<Asn>().unwrap().get(), 4_200_000_000);
    }

    #[test]
    fn prefixes_are_exact() {
        assert_eq!(
            "10.0.0.5/24".parse::<Prefix>().unwrap_err().description,
            "10.0.0.5/24 has host bits set. Use 10.0.0.0/24."
        );
        assert!("010.0.0.0/8".parse::<Prefix>().is_err());
        assert!(Prefix::routable("0.0.0.0/0").is_ok());
        assert!(Prefix::routable("127.0.0.0/24").is_err());
        assert!(Prefix::public("8.0.0.0/6").is_err());
    }
}
