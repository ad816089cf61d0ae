//! A prefix of either address family.

use std::{fmt, str::FromStr};

use crate::{Invalid, ipv6::Ipv6Prefix, net::Prefix, text::serde_as_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AnyPrefix {
    V4(Prefix),
    V6(Ipv6Prefix),
}

serde_as_text!(AnyPrefix);

impl AnyPrefix {
    /// Parses a prefix that traffic can be routed to.
    pub fn routable(text: &str) -> Result<Self, Invalid> {
        if text.contains(':') {
            Ipv6Prefix::routable(text).map(Self::V6)
        } else {
            Prefix::routable(text).map(Self::V4)
        }
    }

    pub fn v4(self) -> Option<Prefix> {
        if let Self::V4(prefix) = self {
            Some(prefix)
        } else {
            None
        }
    }

    pub fn v6(self) -> Option<Ipv6Prefix> {
        if let Self::V6(prefix) = self {
            Some(prefix)
        } else {
            None
        }
    }

    pub fn net(self) -> ipnet::IpNet {
        match self {
            Self::V4(prefix) => prefix.net().into(),
            Self::V6(prefix) => prefix.net().into(),
        }
    }
}

impl From<Prefix> for AnyPrefix {
    fn from(prefix: Prefix) -> Self {
        Self::V4(prefix)
    }
}

impl FromStr for AnyPrefix {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.contains(':') {
            text.parse().map(Self::V6)
        } else {
            text.parse().map(Self::V4)
        }
    }
}

impl fmt::Display for AnyPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.net().fmt(f)
    }
}
