//! Sessions on Cisco IOS XR, from CISCO-BGP4-MIB and CISCO-IETF-BFD-MIB.

use std::net::IpAddr;

use async_snmp::{Result, Value};
use tokio::time::Instant;
use trunkline_domain::telemetry::{DownCause, LinkState, Session, gateway_beside};

use super::{
    neighbors::neighbor,
    sessions::{
        self, Bfd, Cells, Peer, ROWS_TO_ASK, Sessions, address, gather, notification, typed,
        unicast,
    },
    view::{Arcs, Column, View},
};

// cbgpPeer2Table, by the peer's address alone.
const STATE: &Arcs = &bgp(5, 3);
const ADMIN_STATUS: &Arcs = &bgp(5, 4);
const LAST_ERROR: &Arcs = &bgp(5, 17);
const ESTABLISHED_TIME: &Arcs = &bgp(5, 19);
// cbgpPeer2AddrFamilyPrefixTable, by address and family.
const ACCEPTED_PREFIXES: &Arcs = &bgp(8, 1);
const ADVERTISED_PREFIXES: &Arcs = &bgp(8, 6);
// ciscoBfdSessTable.
const BFD_STATE: &Arcs = &bfd(6);
const BFD_ADDRESS_TYPE: &Arcs = &bfd(13);
const BFD_INTERFACE: &Arcs = &bfd(25);

pub async fn sessions(view: &View<'_>, peers: &[Peer<'_>], deadline: Instant) -> Result<Sessions> {
    let without_context = view.first_rows(STATE, ROWS_TO_ASK).await?;
    let asks = peers
        .iter()
        .map(|peer| vrf(view, peer, &without_context))
        .collect();
    let advice =
        "check that monapp's group may read the contexts tl-v…, or that each has its community-map";
    Ok(gather(peers, asks, deadline, advice).await)
}

async fn vrf(
    view: &View<'_>,
    peer: &Peer<'_>,
    without_context: &Column,
) -> Result<Option<LinkState>> {
    let view = view
        .context(&peer.vrf, |community, context| {
            format!("{community}-{context}")
        })
        .await?;
    let states = view.first_rows(STATE, ROWS_TO_ASK).await?;
    let neighbors: Vec<_> = states
        .keys()
        .map(|row| address(row.get(2..)?).filter(|it| typed(*it) == *row))
        .collect();
    // A router that ignores the context may fold tenants with one address into rows that look like one VRF's.
    if !peer.has_neighbors(&neighbors) || states.keys().eq(without_context.keys()) {
        return Ok(None);
    }
    let mut bfd = Vec::new();
    for (row, interface) in view.first_rows(BFD_INTERFACE, ROWS_TO_ASK).await? {
        if interface.as_u32() == Some(peer.if_index) {
            let cells = view
                .cells([(BFD_STATE, &row), (BFD_ADDRESS_TYPE, &row)])
                .await?;
            let [state, address_type] = cells.map(|cell| cell?.as_u32());
            bfd.push(Bfd {
                state,
                address_type,
            });
        }
    }
    let mut found = LinkState::default();
    for &address in &peer.addresses {
        if let Some(state) = states.get(&typed(address)) {
            found.set_peer(
                address,
                session(&view, address, state, &bfd).await?,
                neighbor(&view, peer, address).await?,
            );
        }
        found.set_gateway(
            address,
            states
                .get(&typed(gateway_beside(address)))
                .and_then(sessions::bgp_state),
        );
    }
    Ok(Some(found))
}

async fn session(
    view: &View<'_>,
    address: IpAddr,
    state: &Value,
    bfd: &[Bfd],
) -> Result<Option<Session>> {
    const STOP: u32 = 1;
    let row = typed(address);
    let family = [&row[..], &unicast(address)].concat();
    let [status, error, age, accepted, advertised] = view
        .cells([
            (ADMIN_STATUS, &row),
            (LAST_ERROR, &row),
            (ESTABLISHED_TIME, &row),
            (ACCEPTED_PREFIXES, &family),
            (ADVERTISED_PREFIXES, &family),
        ])
        .await?;
    let error = sessions::error(error);
    let cause = match sessions::cause(error) {
        // The limit may stop a session too.
        DownCause::PrefixLimit => DownCause::PrefixLimit,
        _ if status.as_ref().and_then(Value::as_u32) == Some(STOP) => DownCause::Shutdown,
        cause => cause,
    };
    let last_reason = error.map(notification);
    let bfd_up = sessions::bfd_up(bfd, address);
    Ok(Cells {
        state,
        last_reason,
        cause,
        age,
        accepted,
        advertised,
        bfd_up,
    }
    .session())
}

const fn bgp(table: u32, column: u32) -> [u32; 14] {
    [1, 3, 6, 1, 4, 1, 9, 9, 187, 1, 2, table, 1, column]
}

const fn bfd(column: u32) -> [u32; 13] {
    [1, 3, 6, 1, 4, 1, 9, 10, 137, 1, 2, 1, column]
}
