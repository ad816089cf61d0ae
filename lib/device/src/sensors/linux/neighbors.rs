//! The kernel's tables for ARP and neighbor discovery.

use std::{collections::HashMap, net::IpAddr};

use serde::Deserialize;
use trunkline_domain::telemetry::Neighbor;

/// Those that have answered, by link and address.
pub struct Neighbors(HashMap<(String, IpAddr), String>);

#[derive(Deserialize)]
struct Entry {
    dst: IpAddr,
    dev: String,
    lladdr: Option<String>,
}

impl Neighbors {
    /// Reads `ip -json neighbor show`.
    pub fn parse(shown: &str) -> Option<Self> {
        let entries: Vec<Entry> = serde_json::from_str(shown).ok()?;
        Some(Self(
            entries
                .into_iter()
                .filter_map(|entry| Some(((entry.dev, entry.dst), entry.lladdr?)))
                .collect(),
        ))
    }

    /// BGP keeps looking for its peer, so one that has no entry has not answered.
    pub fn get(&self, link: &str, address: IpAddr) -> Neighbor {
        Neighbor {
            address,
            mac: self.0.get(&(link.to_owned(), address)).cloned(),
        }
    }
}
