//! A peer's entry in IP-MIB's tables for ARP and neighbor discovery.

use std::net::IpAddr;

use async_snmp::{Result, Value};
use trunkline_domain::telemetry::{Neighbor, gateway_beside};

use super::{
    sessions::{Peer, octets, typed},
    view::{Arcs, View},
};

/// ipNetToMediaPhysAddress, which has only IPv4, and which more devices have.
const MEDIA: &Arcs = &[1, 3, 6, 1, 2, 1, 4, 22, 1, 2];
/// ipNetToPhysicalPhysAddress.
const PHYSICAL: &Arcs = &[1, 3, 6, 1, 2, 1, 4, 35, 1, 4];

/// A device that hides the table looks like a peer that is silent. The gateway's entry tells them apart.
pub async fn neighbor(
    view: &View<'_>,
    peer: &Peer<'_>,
    address: IpAddr,
) -> Result<Option<Neighbor>> {
    let (column, name): (_, fn(IpAddr) -> Vec<u32>) = if address.is_ipv4() {
        (MEDIA, octets)
    } else {
        (PHYSICAL, typed)
    };
    let rows = [
        (peer.if_index, address),
        (
            peer.uplink_index.unwrap_or_default(),
            gateway_beside(address),
        ),
    ];
    let [own, gateways] =
        rows.map(|(interface, address)| [vec![interface], name(address)].concat());
    let [own, gateways] = view.cells([(column, &own), (column, &gateways)]).await?;
    Ok((own.is_some() || gateways.is_some()).then(|| Neighbor {
        address,
        mac: own.as_ref().and_then(mac),
    }))
}

/// An entry that is still being looked for is empty, or all zeros.
fn mac(cell: &Value) -> Option<String> {
    let bytes = <[u8; 6]>::try_from(cell.as_bytes()?)
        .ok()
        .filter(|bytes| *bytes != [0; 6])?;
    Some(bytes.map(|byte| format!("{byte:02x}")).join(":"))
}
