//! The addresses between an edge and the cloud's gateways. They are the same in every connection's
//! VRF, and each of an edge's uplinks has its own.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::{any_prefix::AnyPrefix, ipv6::Ipv6Prefix, net::Prefix};

#[derive(Clone, Copy, Debug)]
pub struct HandoffAddresses {
    pub subnet: Prefix,
    pub edge: Ipv4Addr,
    pub gateway: Ipv4Addr,
    /// The gateway announces this address to show that it is alive. It lies outside `subnet`, so that
    /// only the announcement leads to it.
    pub beacon: Ipv4Addr,
    pub ipv6_subnet: Ipv6Prefix,
    pub ipv6_edge: Ipv6Addr,
    pub ipv6_gateway: Ipv6Addr,
    pub ipv6_beacon: Ipv6Addr,
}

/// The addresses on an edge's first uplink, and those on its second.
pub const HANDOFFS: [HandoffAddresses; 2] = [
    HandoffAddresses::new(Prefix::HANDOFF, Ipv6Prefix::HANDOFF, [1, 2, 255]),
    HandoffAddresses::new(
        Prefix::SECOND_HANDOFF,
        Ipv6Prefix::SECOND_HANDOFF,
        [5, 6, 254],
    ),
];

impl HandoffAddresses {
    const fn new(subnet: Prefix, ipv6_subnet: Ipv6Prefix, last_bytes: [u8; 3]) -> Self {
        const fn ipv4(last: u8) -> Ipv4Addr {
            Ipv4Addr::new(169, 254, 255, last)
        }
        const fn ipv6(last: u8) -> Ipv6Addr {
            Ipv6Addr::new(0xfd00, 0xa9fe, 0xff00, 0, 0, 0, 0, last as u16)
        }
        let [edge, gateway, beacon] = last_bytes;
        Self {
            subnet,
            edge: ipv4(edge),
            gateway: ipv4(gateway),
            beacon: ipv4(beacon),
            ipv6_subnet,
            ipv6_edge: ipv6(edge),
            ipv6_gateway: ipv6(gateway),
            ipv6_beacon: ipv6(beacon),
        }
    }

    /// The prefixes that the gateway announces, for IPv4 and for IPv6.
    pub fn beacons(&self) -> [AnyPrefix; 2] {
        [
            AnyPrefix::V4(Prefix::host(self.beacon)),
            AnyPrefix::V6(Ipv6Prefix::host(self.ipv6_beacon)),
        ]
    }

    /// The gateway's address in the same address family as `peer`.
    pub fn gateway_for(&self, peer: IpAddr) -> IpAddr {
        match peer {
            IpAddr::V4(_) => self.gateway.into(),
            IpAddr::V6(_) => self.ipv6_gateway.into(),
        }
    }

    /// The edge's address in the same address family as `peer`.
    pub fn edge_for(&self, peer: IpAddr) -> IpAddr {
        match peer {
            IpAddr::V4(_) => self.edge.into(),
            IpAddr::V6(_) => self.ipv6_edge.into(),
        }
    }
}
