//! Reads sessions on Cisco IOS XR from CISCO-BGP4-MIB and CISCO-IETF-BFD-MIB.

use std::net::IpAddr;

use async_snmp::Value;
use futures::future::join_all;
use trunkline_domain::telemetry::{DownCause, LinkState, Session};

use super::{
    neighbors::neighbor,
    object::{Column, Object},
    sessions::{
        self, Bfd, MAX_CONTEXT_ROWS, Peer, SessionCells, Sessions, address, gather, notification,
        typed_address, unicast,
    },
    view::{Unread, View, known},
};

// Columns of cbgpPeer2Table, which is indexed by the peer's address alone.
const STATE: Object = Object("cbgpPeer2State", &bgp(5, 3));
const ADMIN_STATUS: Object = Object("cbgpPeer2AdminStatus", &bgp(5, 4));
const LAST_ERROR: Object = Object("cbgpPeer2LastError", &bgp(5, 17));
const ESTABLISHED_TIME: Object = Object("cbgpPeer2FsmEstablishedTime", &bgp(5, 19));
// Columns of cbgpPeer2AddrFamilyPrefixTable, which is indexed by address and family.
const ACCEPTED_PREFIXES: Object = Object("cbgpPeer2AcceptedPrefixes", &bgp(8, 1));
const ADVERTISED_PREFIXES: Object = Object("cbgpPeer2AdvertisedPrefixes", &bgp(8, 6));
// Columns of ciscoBfdSessTable.
const BFD_STATE: Object = Object("ciscoBfdSessState", &bfd(6));
const BFD_ADDRESS_TYPE: Object = Object("ciscoBfdSessAddrType", &bfd(13));
const BFD_INTERFACE: Object = Object("ciscoBfdSessInterface", &bfd(25));

pub async fn sessions(view: &View<'_>, peers: &[Peer<'_>]) -> Sessions {
    // Without the default context's rows, no other context's rows can be shown to be its own.
    let Ok(without_context) = view.first_rows(STATE, MAX_CONTEXT_ROWS).await else {
        return Sessions::new();
    };
    let queries = peers
        .iter()
        .map(|peer| vrf(view, peer, &without_context))
        .collect();
    let found = gather(peers, queries).await;
    let advice = "Check that monapp's group may read the contexts tl-v…, or that each has its community-map.";
    sessions::record_contexts(view, STATE, peers, &found, advice);
    found
}

/// Reads one connection's sessions in its VRF's context. Returns `None` if the rows may belong to
/// another VRF.
async fn vrf(view: &View<'_>, peer: &Peer<'_>, without_context: &Column) -> Option<LinkState> {
    let view = view
        .context(&peer.vrf, |community, context| {
            format!("{community}-{context}")
        })
        .await
        .ok()?;
    let states = view.probe(STATE, MAX_CONTEXT_ROWS).await?;
    let neighbors: Vec<_> = states
        .keys()
        .map(|row| address(row.get(2..)?).filter(|address| typed_address(*address) == *row))
        .collect();
    // A router that ignores the context may merge tenants that share an address into rows that look
    // like one VRF's. So the rows must also differ from those of the default context.
    if !peer.has_neighbors(&neighbors) || states.keys().eq(without_context.keys()) {
        return None;
    }
    let (mut state, bfd) =
        tokio::join!(link_state(&view, peer, &states), bfd_sessions(&view, peer));
    if let Some((with_tenant, with_gateways)) = bfd.unwrap_or_default().split_first() {
        sessions::add_bfd(&mut state, with_tenant);
        for (index, bfd) in with_gateways.iter().enumerate() {
            sessions::add_gateway_bfd(state.gateway_mut(index), bfd);
        }
    }
    Some(state)
}

async fn link_state(view: &View<'_>, peer: &Peer<'_>, states: &Column) -> LinkState {
    let mut found = LinkState::default();
    let mut queries = Vec::new();
    for &address in &peer.addresses {
        for (index, uplink) in peer.uplinks.iter().enumerate() {
            let state = states.get(&typed_address(uplink.addresses.gateway_for(address)));
            found
                .gateway_mut(index)
                .set_session(address, state.and_then(sessions::bgp_state));
        }
        let state = states.get(&typed_address(address));
        if state.is_some() || !peer.has_bgp {
            queries.push(async move {
                let session = async { session(view, address, state?).await };
                let (session, neighbor) = tokio::join!(session, neighbor(view, peer, address));
                (address, session, neighbor)
            });
        }
    }
    for (address, session, neighbor) in join_all(queries).await {
        found.set_peer(address, session, neighbor);
    }
    found
}

/// Returns the BFD sessions with the tenant, then those with each gateway.
async fn bfd_sessions(view: &View<'_>, peer: &Peer<'_>) -> Result<Vec<Vec<Bfd>>, Unread> {
    let uplinks = peer.uplinks.iter().map(|uplink| uplink.if_index);
    let sides: Vec<_> = [Some(peer.if_index)].into_iter().chain(uplinks).collect();
    let mut found: Vec<_> = sides.iter().map(|_| Vec::new()).collect();
    for (row, interface) in view.first_rows(BFD_INTERFACE, MAX_CONTEXT_ROWS).await? {
        let is_on = |side: &Option<u32>| side.is_some() && *side == interface.as_u32();
        if let Some(side) = sides.iter().position(is_on) {
            let [state, address_type] = view
                .cells([(BFD_STATE, &row), (BFD_ADDRESS_TYPE, &row)])
                .await;
            found[side].push(Bfd {
                state: state?.as_ref().and_then(Value::as_u32),
                address_type: address_type?.as_ref().and_then(Value::as_u32),
            });
        }
    }
    Ok(found)
}

async fn session(view: &View<'_>, address: IpAddr, state: &Value) -> Option<Session> {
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
        .await
        .map(known);
    let error = sessions::error(error);
    let cause = match sessions::cause(error) {
        // The prefix limit is checked first, because it may also set the admin status to `STOP`.
        DownCause::PrefixLimit => DownCause::PrefixLimit,
        _ if status.as_ref().and_then(Value::as_u32) == Some(STOP) => DownCause::Shutdown,
        cause => cause,
    };
    let last_reason = error.map(notification);
    SessionCells {
        state,
        last_reason,
        cause,
        age,
        accepted,
        advertised,
    }
    .session()
}

const fn bgp(table: u32, column: u32) -> [u32; 14] {
    [1, 3, 6, 1, 4, 1, 9, 9, 187, 1, 2, table, 1, column]
}

const fn bfd(column: u32) -> [u32; 13] {
    [1, 3, 6, 1, 4, 1, 9, 10, 137, 1, 2, 1, column]
}
