//! Reads a peer's entry in IP-MIB's tables for ARP and neighbor discovery.

use std::net::IpAddr;

use async_snmp::Value;
use trunkline_domain::telemetry::Neighbor;

use super::{
    object::Object,
    sessions::{Peer, octets, typed_address},
    view::{View, known},
};

/// This table covers only IPv4, but more devices support it.
const MEDIA: Object = Object("ipNetToMediaPhysAddress", &[1, 3, 6, 1, 2, 1, 4, 22, 1, 2]);
const PHYSICAL: Object = Object(
    "ipNetToPhysicalPhysAddress",
    &[1, 3, 6, 1, 2, 1, 4, 35, 1, 4],
);

/// Looks up the peer's MAC address. A missing entry may mean that the peer is silent, or that the
/// device hides the table. So the gateway's entry is read too, and the result is `None` if both are
/// missing, or if the peer's entry could not be read.
pub async fn neighbor(view: &View<'_>, peer: &Peer<'_>, address: IpAddr) -> Option<Neighbor> {
    let column = if address.is_ipv4() { MEDIA } else { PHYSICAL };
    let row = |if_index: u32, address: IpAddr| {
        let arcs = if address.is_ipv4() {
            octets(address)
        } else {
            typed_address(address)
        };
        [vec![if_index], arcs].concat()
    };
    let peer_row = row(peer.if_index, address);
    let uplink = peer.uplinks.first()?;
    let gateway_row = row(
        uplink.if_index.unwrap_or_default(),
        uplink.addresses.gateway_for(address),
    );
    let [peer_entry, gateway_entry] = view
        .cells([(column, &peer_row), (column, &gateway_row)])
        .await;
    let peer_entry = peer_entry.ok()?;
    (peer_entry.is_some() || known(gateway_entry).is_some()).then(|| Neighbor {
        address,
        mac: peer_entry.as_ref().and_then(mac),
    })
}

/// Formats a MAC address. Returns `None` for an entry that is not resolved yet, which is empty or
/// all zeros.
fn mac(cell: &Value) -> Option<String> {
    let bytes = <[u8; 6]>::try_from(cell.as_bytes()?)
        .ok()
        .filter(|bytes| *bytes != [0; 6])?;
    Some(bytes.map(|byte| format!("{byte:02x}")).join(":"))
}
