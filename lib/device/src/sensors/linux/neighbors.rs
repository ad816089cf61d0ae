//! Reads the kernel's tables for ARP and neighbor discovery.

use std::{collections::HashMap, net::IpAddr};

use serde::Deserialize;
use trunkline_domain::telemetry::Neighbor;

/// The MAC address of each neighbor that has answered, keyed by link and IP address.
pub struct Neighbors(HashMap<(String, IpAddr), String>);

#[derive(Deserialize)]
struct Entry {
    dst: IpAddr,
    dev: String,
    lladdr: Option<String>,
}

impl Neighbors {
    /// Parses the output of `ip -json neighbor show`.
    pub fn parse(shown: &str) -> Option<Self> {
        let entries: Vec<Entry> = serde_json::from_str(shown).ok()?;
        Some(Self(
            entries
                .into_iter()
                .filter_map(|entry| Some(((entry.dev, entry.dst), entry.lladdr?)))
                .collect(),
        ))
    }

    /// Looks up a peer. BGP keeps trying to reach its peer, so a missing entry means that the peer
    /// has not answered.
    pub fn get(&self, link: &str, address: IpAddr) -> Neighbor {
        Neighbor {
            address,
            mac: self.0.get(&(link.to_owned(), address)).cloned(),
        }
    }
}
