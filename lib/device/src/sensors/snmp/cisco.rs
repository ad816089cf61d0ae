//! Reads sessions on Cisco IOS XR from CISCO-BGP4-MIB and CISCO-IETF-BFD-MIB.

use std::net::IpAddr;

use async_snmp::{Result, Value};
use tokio::time::Instant;
use trunkline_domain::telemetry::{DownCause, LinkState, Session, gateway_address_for};

use super::{
    neighbors::neighbor,
    sessions::{
        self, Bfd, MAX_CONTEXT_ROWS, Peer, SessionCells, Sessions, address, gather, notification,
        typed_address, unicast,
    },
    view::{Arcs, Column, View},
};

// Columns of cbgpPeer2Table, which is indexed by the peer's address alone.
const STATE: &Arcs = &bgp(5, 3);
const ADMIN_STATUS: &Arcs = &bgp(5, 4);
const LAST_ERROR: &Arcs = &bgp(5, 17);
const ESTABLISHED_TIME: &Arcs = &bgp(5, 19);
// Columns of cbgpPeer2AddrFamilyPrefixTable, which is indexed by address and family.
const ACCEPTED_PREFIXES: &Arcs = &bgp(8, 1);
const ADVERTISED_PREFIXES: &Arcs = &bgp(8, 6);
// Columns of ciscoBfdSessTable.
const BFD_STATE: &Arcs = &bfd(6);
const BFD_ADDRESS_TYPE: &Arcs = &bfd(13);
const BFD_INTERFACE: &Arcs = &bfd(25);

pub async fn sessions(view: &View<'_>, peers: &[Peer<'_>], deadline: Instant) -> Result<Sessions> {
    let without_context = view.first_rows(STATE, MAX_CONTEXT_ROWS).await?;
    let queries = peers
        .iter()
        .map(|peer| vrf(view, peer, &without_context))
        .collect();
    let advice =
        "check that monapp's group may read the contexts tl-v…, or that each has its community-map";
    Ok(gather(peers, queries, deadline, advice).await)
}

/// Reads one connection's sessions in its VRF's context. Returns `None` if the rows may belong to
/// another VRF.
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
    let states = view.first_rows(STATE, MAX_CONTEXT_ROWS).await?;
    let neighbors: Vec<_> = states
        .keys()
        .map(|row| address(row.get(2..)?).filter(|address| typed_address(*address) == *row))
        .collect();
    // A router that ignores the context may merge tenants that share an address into rows that look
    // like one VRF's. So the rows must also differ from those of the default context.
    if !peer.has_neighbors(&neighbors) || states.keys().eq(without_context.keys()) {
        return Ok(None);
    }
    let mut bfd = Vec::new();
    for (row, interface) in view.first_rows(BFD_INTERFACE, MAX_CONTEXT_ROWS).await? {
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
    let mut link_state = LinkState::default();
    for &address in &peer.addresses {
        if let Some(state) = states.get(&typed_address(address)) {
            link_state.set_peer(
                address,
                session(&view, address, state, &bfd).await?,
                neighbor(&view, peer, address).await?,
            );
        }
        link_state.set_gateway(
            address,
            states
                .get(&typed_address(gateway_address_for(address)))
                .and_then(sessions::bgp_state),
        );
    }
    Ok(Some(link_state))
}

async fn session(
    view: &View<'_>,
    address: IpAddr,
    state: &Value,
    bfd: &[Bfd],
) -> Result<Option<Session>> {
    const STOP: u32 = 1;
    let row = typed_address(address);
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
        // The prefix limit is checked first, because it may also set the admin status to `STOP`.
        DownCause::PrefixLimit => DownCause::PrefixLimit,
        _ if status.as_ref().and_then(Value::as_u32) == Some(STOP) => DownCause::Shutdown,
        cause => cause,
    };
    let last_reason = error.map(notification);
    let bfd_up = sessions::bfd_up(bfd, address);
    Ok(SessionCells {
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
