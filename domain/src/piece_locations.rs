//! Which of a cluster's devices carry a piece of config.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    config::Piece,
    id::{ConnectionId, DeviceName, TrunkId},
    inventory::Cluster,
};

/// Knows which switch each trunk is on, and which trunk each connection is on. Given several
/// versions of one piece, it keeps the location of each.
pub struct PieceLocations<'a> {
    cluster: &'a Cluster,
    switches: BTreeMap<&'a TrunkId, BTreeSet<&'a DeviceName>>,
    trunks: BTreeMap<&'a ConnectionId, BTreeSet<&'a TrunkId>>,
}

impl<'a> PieceLocations<'a> {
    pub fn new<Key: 'a>(
        cluster: &'a Cluster,
        pieces: impl IntoIterator<Item = &'a Piece<Key>>,
    ) -> Self {
        let mut locations = Self {
            cluster,
            switches: BTreeMap::new(),
            trunks: BTreeMap::new(),
        };
        for piece in pieces {
            match piece {
                Piece::Trunk(id, trunk) => {
                    locations
                        .switches
                        .entry(id)
                        .or_default()
                        .insert(&trunk.access_device);
                }
                Piece::Connection(id, connection) => {
                    locations
                        .trunks
                        .entry(id)
                        .or_default()
                        .insert(&connection.trunk);
                }
                Piece::Attachment(..) | Piece::Drain(..) => {}
            }
        }
        locations
    }

    /// The devices that carry a piece. A trunk is on its switch and on that switch's edge. Every
    /// other piece is on edges alone.
    pub fn devices<Key>(&self, piece: &Piece<Key>) -> BTreeSet<DeviceName> {
        match piece {
            Piece::Trunk(_, trunk) => self.cluster.path(&trunk.access_device).cloned().collect(),
            Piece::Connection(_, connection) => self.edges_of_trunks([&connection.trunk]),
            Piece::Attachment(id, _) => {
                self.edges_of_trunks(self.trunks.get(id).into_iter().flatten().copied())
            }
            Piece::Drain(_, drain) if drain.devices.is_empty() => {
                self.edges(self.cluster.devices.iter().map(|device| &device.name))
            }
            Piece::Drain(_, drain) => self.edges(&drain.devices),
        }
    }

    fn edges_of_trunks<'t>(
        &self,
        trunks: impl IntoIterator<Item = &'t TrunkId>,
    ) -> BTreeSet<DeviceName> {
        let switches: Vec<_> = trunks
            .into_iter()
            .filter_map(|id| self.switches.get(id))
            .flatten()
            .map(|switch| (*switch).clone())
            .collect();
        self.edges(&switches)
    }

    /// The devices in the list that are edges, and the edge of each switch in the list.
    fn edges<'d>(&self, devices: impl IntoIterator<Item = &'d DeviceName>) -> BTreeSet<DeviceName> {
        let edge = |name| Some(self.cluster.device(name)?.edge_name().clone());
        devices.into_iter().filter_map(edge).collect()
    }
}
