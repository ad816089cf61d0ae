//! The options that a tenant may choose for a connection, each with its range and its default.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Invalid, Reason, net::Asn};

/// Defines a number that lies within a range.
macro_rules! number_in_range {
    ($(#[$doc:meta])* $type:ident, $what:literal, $least:literal..=$most:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "i64")]
        pub struct $type(u32);

        impl $type {
            pub const fn get(self) -> u32 {
                self.0
            }
        }

        impl TryFrom<i64> for $type {
            type Error = Invalid;

            fn try_from(number: i64) -> Result<Self, Invalid> {
                let in_range = u32::try_from(number).ok().filter(|it| ($least..=$most).contains(it));
                in_range.map(Self).ok_or_else(|| {
                    let description =
                        format!("{number} is not a usable {}. Use {} to {}.", $what, $least, $most);
                    Invalid::new(Reason::OutOfRange, description)
                })
            }
        }
    };
}

number_in_range!(
    /// The size of the largest IP packet that a connection carries.
    Mtu, "MTU", 1500..=8910
);
number_in_range!(
    /// The most prefixes that a tenant may announce on a connection, in each address family.
    PrefixLimit, "prefix limit", 1..=1_000_000
);
number_in_range!(
    /// The milliseconds between two BFD packets.
    BfdInterval, "BFD interval", 100..=10_000
);
number_in_range!(
    /// How many BFD packets in a row may be missed.
    BfdMultiplier, "BFD multiplier", 2..=50
);

number_in_range!(
    /// The most Mbit/s that a connection carries in each direction.
    BandwidthLimit, "limit in Mbit/s", 1..=1_000_000
);

impl Mtu {
    /// The default of a public connection.
    pub const ETHERNET: Self = Self(1500);
    /// The default of a private connection.
    pub const JUMBO: Self = Self(8910);
}

impl PrefixLimit {
    pub const DEFAULT: Self = Self(500);
}

/// A tenant's choices about how its connection routes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct BgpOptions {
    /// The connection has no BGP session with the tenant, and both ends use static routes.
    #[serde(skip_serializing_if = "Not::not")]
    pub disabled: bool,
    /// Both ends are asked to use the connection only while no other path is up.
    #[serde(skip_serializing_if = "Not::not")]
    pub standby: bool,
    /// The routes that point at the peer exist only while the peer answers BFD.
    #[serde(skip_serializing_if = "Not::not")]
    pub track_static_routes: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_limit: Option<PrefixLimit>,
    #[serde(skip_serializing_if = "Bfd::is_default")]
    pub bfd: Bfd,
    /// Both ends send BGP with a TTL of 255, and the edge accepts no other (RFC 5082).
    #[serde(skip_serializing_if = "Not::not")]
    pub ttl_security: bool,
    /// The ASN that the cloud shows to the tenant, in place of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_asn: Option<Asn>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "BfdConfig")]
pub struct Bfd {
    #[serde(skip_serializing_if = "Not::not")]
    pub disabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_ms: Option<BfdInterval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<BfdMultiplier>,
}

/// The timers of a BFD session, with the defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BfdTimers {
    pub interval_ms: u32,
    pub multiplier: u32,
}

impl BgpOptions {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// The prefix limit that was ordered, or else the default.
    pub fn max_prefixes(&self) -> u32 {
        self.prefix_limit.unwrap_or(PrefixLimit::DEFAULT).get()
    }

    /// The ASN that the tenant's router peers with.
    pub fn shown_asn(&self, cloud_asn: Asn) -> Asn {
        self.local_asn.unwrap_or(cloud_asn)
    }
}

impl Bfd {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Returns `None` if BFD is disabled.
    pub fn timers(&self) -> Option<BfdTimers> {
        let default = BfdTimers::DEFAULT;
        let timers = BfdTimers {
            interval_ms: self
                .interval_ms
                .map_or(default.interval_ms, BfdInterval::get),
            multiplier: self
                .multiplier
                .map_or(default.multiplier, BfdMultiplier::get),
        };
        (!self.disabled).then_some(timers)
    }
}

impl BfdTimers {
    pub const DEFAULT: Self = Self {
        interval_ms: 300,
        multiplier: 3,
    };
}
