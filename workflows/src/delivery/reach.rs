//! Decides which addresses a webhook may reach. A tenant chooses the URL, and the server sits inside
//! the operator's network.

use std::{net::IpAddr, str::FromStr};

use ipnet::IpNet;

/// Space that belongs to no receiver on the internet, or that leads into other address space.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
    192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";

/// One item of `--webhook-allow`.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowed {
    /// Every public address, over HTTPS only.
    Public,
    Range(IpNet),
}

/// By default it allows nothing.
#[derive(Clone, Default)]
pub struct Reach(pub Vec<Allowed>);

impl Reach {
    pub fn loopback() -> Self {
        Self(
            ["127.0.0.0/8", "::1"]
                .iter()
                .flat_map(|range| range.parse())
                .collect(),
        )
    }

    pub fn allows(&self, address: IpAddr, is_https: bool) -> bool {
        let address = address.to_canonical();
        self.0.iter().any(|allowed| match allowed {
            Allowed::Public => is_https && is_public(address),
            Allowed::Range(range) => range.contains(&address),
        })
    }
}

impl FromStr for Allowed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("public") {
            return Ok(Self::Public);
        }
        let range = text
            .parse()
            .or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range
            .map(Self::Range)
            .map_err(|_| "write `public`, an address, or a range such as 192.0.2.0/24")
    }
}

fn is_public(address: IpAddr) -> bool {
    let mut ranges = NOT_PUBLIC
        .split_whitespace()
        .map(|range| range.parse::<IpNet>());
    !ranges.any(|range| range.expect("each is a range").contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_means_no_inner_address_and_no_plain_http() {
        let reach = Reach(vec![Allowed::Public, "10.1.0.0/16".parse().unwrap()]);
        let allows = |address: &str, is_https| reach.allows(address.parse().unwrap(), is_https);
        for inner in "127.0.0.1 0.0.0.0 10.2.0.1 169.254.0.1 100.64.0.1 ::1 :: ::ffff:127.0.0.1 fd00::1 fe80::1 64:ff9b::a00:1 2002:a00:1::".split(' ') {
            assert!(!allows(inner, true), "{inner}");
        }
        for public in ["193.0.0.1", "2a00::1"] {
            assert!(allows(public, true) && !allows(public, false), "{public}");
        }
        assert!(allows("10.1.0.1", false) && allows("::ffff:10.1.0.1", false));
        assert!(!Reach::default().allows("193.0.0.1".parse().unwrap(), true));
    }
}
