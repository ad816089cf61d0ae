//! Reads sessions on a Junos edge from BGP4-V2-MIB-JUNIPER and Juniper's two BFD MIBs.

use std::{collections::HashMap, net::IpAddr};

use async_snmp::Value;
use futures::future::join_all;
use trunkline_domain::telemetry::{DownCause, LinkState, Session};

use super::{
    neighbors,
    object::{Arcs, Column, Object, text},
    sessions::{
        self, ADMINISTRATIVE_SHUTDOWN, Bfd, IPV4, IPV6, MAX_CONTEXT_ROWS, Peer, SessionCells,
        Sessions, TOO_MANY_PREFIXES, address, gather, notification, unicast,
    },
    view::{Cell, Unread, View, known},
};

// Columns of jnxBgpM2PeerTable and the tables that augment it. They are indexed by routing
// instance, local address and peer address.
const STATE: Object = Object("jnxBgpM2PeerState", &bgp(1, 1, 2));
const PEER_INDEX: Object = Object("jnxBgpM2PeerIndex", &bgp(1, 1, 14));
const ERROR_RECEIVED: Object = Object("jnxBgpM2PeerLastErrorReceived", &bgp(2, 1, 1));
const ERROR_SENT: Object = Object("jnxBgpM2PeerLastErrorSent", &bgp(2, 1, 2));
const ERROR_RECEIVED_TIME: Object = Object("jnxBgpM2PeerLastErrorReceivedTime", &bgp(2, 1, 3));
const ERROR_SENT_TIME: Object = Object("jnxBgpM2PeerLastErrorSentTime", &bgp(2, 1, 4));
const ESTABLISHED_TIME: Object = Object("jnxBgpM2PeerFsmEstablishedTime", &bgp(4, 1, 1));
// Columns of jnxBgpM2PrefixCountersTable, which is indexed by peer index and family.
const IN_PREFIXES_ACCEPTED: Object = Object("jnxBgpM2PrefixInPrefixesAccepted", &bgp(6, 2, 8));
const OUT_PREFIXES: Object = Object("jnxBgpM2PrefixOutPrefixes", &bgp(6, 2, 10));
// These columns of the two BFD MIBs share an index.
const BFD_STATE: Object = Object(
    "bfdSessState",
    &[1, 3, 6, 1, 4, 1, 2636, 5, 3, 1, 1, 2, 1, 6],
);
const BFD_ADDRESS_TYPE: Object = Object(
    "bfdSessAddrType",
    &[1, 3, 6, 1, 4, 1, 2636, 5, 3, 1, 1, 2, 1, 13],
);
const BFD_INTERFACE: Object = Object(
    "jnxBfdSessIntfName",
    &[1, 3, 6, 1, 4, 1, 2636, 3, 45, 1, 1, 1, 1, 5],
);

const DEFAULT_INSTANCE: u32 = 0;
const IDLE: u32 = 1;

pub async fn sessions(view: &View<'_>, peers: &[Peer<'_>]) -> Sessions {
    let queries = peers.iter().map(|peer| vrf(view, peer)).collect();
    let (found, bfd) = tokio::join!(gather(peers, queries), bfd_by_interface(view));

    // If two contexts show the same routing instance, the router is ignoring contexts. Nothing then
    // says which tenant the instance belongs to, so both results are dropped.
    let mut claims = HashMap::<u32, usize>::new();
    for (instance, _) in found.values() {
        *claims.entry(*instance).or_default() += 1;
    }
    let mut own: Sessions = found
        .into_iter()
        .filter(|(_, (instance, _))| claims[instance] == 1)
        .map(|(id, (_, state))| (id, state))
        .collect();
    let advice = "Check `snmp routing-instance-access`, and that monapp's group may read the contexts tl-v….";
    sessions::record_contexts(view, STATE, peers, &own, advice);

    let bfd = bfd.unwrap_or_default();
    for peer in peers {
        if let Some((state, bfd)) = own.get_mut(peer.id).zip(bfd.get(&peer.interface)) {
            sessions::add_bfd(state, bfd);
        }
        for (index, uplink) in peer.uplinks.iter().enumerate() {
            if let Some((state, bfd)) = own.get_mut(peer.id).zip(bfd.get(&uplink.interface)) {
                sessions::add_gateway_bfd(state.gateway_mut(index), bfd);
            }
        }
    }
    own
}

/// Reads all BFD sessions. Each one names its subinterface, so it needs no context.
async fn bfd_by_interface(view: &View<'_>) -> Result<HashMap<String, Vec<Bfd>>, Unread> {
    let ([states, interfaces], address_types) = tokio::join!(
        view.columns([BFD_STATE, BFD_INTERFACE]),
        view.try_column(BFD_ADDRESS_TYPE)
    );
    let address_types = address_types?;
    let mut found = HashMap::<_, Vec<_>>::new();
    for (row, name) in &interfaces {
        let [state, address_type] =
            [&states, &address_types].map(|column| column.get(row)?.as_u32());
        let name = text(name).unwrap_or_default().to_owned();
        found.entry(name).or_default().push(Bfd {
            state,
            address_type,
        });
    }
    Ok(found)
}

/// Reads one connection's sessions in its VRF's context. The result includes the number of the
/// routing instance, which no MIB ties to a name. Returns `None` if the rows may belong to another
/// VRF.
async fn vrf(view: &View<'_>, peer: &Peer<'_>) -> Option<(u32, LinkState)> {
    let view = view
        .context(&peer.vrf, |community, context| {
            format!("{context}@{community}")
        })
        .await
        .ok()?;
    let states = view.probe(STATE, MAX_CONTEXT_ROWS).await?;
    let instance = *states.keys().next()?.first()?;
    let shown: Vec<_> = states
        .keys()
        .map(|row| neighbor(row).filter(|_| row[0] == instance))
        .collect();
    if instance == DEFAULT_INSTANCE || !peer.has_neighbors(&shown) {
        return None;
    }
    Some((instance, link_state(&view, peer, &states).await))
}

async fn link_state(view: &View<'_>, peer: &Peer<'_>, states: &Column) -> LinkState {
    let mut found = LinkState::default();
    let mut queries = Vec::new();
    for &address in &peer.addresses {
        let row_of = |address| {
            states
                .iter()
                .find(|(row, _)| neighbor(row) == Some(address))
        };
        for (index, uplink) in peer.uplinks.iter().enumerate() {
            let row = row_of(uplink.addresses.gateway_for(address));
            let state = row.and_then(|(_, state)| sessions::bgp_state(state));
            found.gateway_mut(index).set_session(address, state);
        }
        let found_row = row_of(address);
        if found_row.is_some() || !peer.has_bgp {
            queries.push(async move {
                let session = async {
                    let (row, state) = found_row?;
                    session(view, address, row, state).await
                };
                let (session, neighbor) =
                    tokio::join!(session, neighbors::neighbor(view, peer, address));
                (address, session, neighbor)
            });
        }
    }
    for (address, session, neighbor) in join_all(queries).await {
        found.set_peer(address, session, neighbor);
    }
    found
}

async fn session(view: &View<'_>, address: IpAddr, row: &Arcs, state: &Value) -> Option<Session> {
    let columns = [
        ESTABLISHED_TIME,
        ERROR_RECEIVED,
        ERROR_RECEIVED_TIME,
        ERROR_SENT,
        ERROR_SENT_TIME,
    ];
    let (cells, [accepted, advertised]) = tokio::join!(
        view.cells(columns.map(|column| (column, row))),
        prefix_counts(view, address, row)
    );
    let [age, received, received_at, sent, sent_at] = cells;
    let last = last_error([received, received_at], [sent, sent_at]);
    let cause = match last {
        // The state must be Idle too, because a session that is back in service keeps the shutdown
        // as its last error.
        Some(("sent", ADMINISTRATIVE_SHUTDOWN)) if state.as_u32() == Some(IDLE) => {
            DownCause::Shutdown
        }
        // A received notification is about the tenant's own prefix limit, not the edge's.
        Some(("received", TOO_MANY_PREFIXES)) => DownCause::Other,
        last => sessions::cause(last.map(|(_, error)| error)),
    };
    let last_reason =
        last.map(|(direction, error)| format!("Notification {direction}: {}", notification(error)));
    SessionCells {
        state,
        last_reason,
        cause,
        age: known(age),
        accepted,
        advertised,
    }
    .session()
}

/// Reads how many prefixes a peer has had accepted, and how many it is sent. This takes two requests
/// in a row, so it runs beside the session's other cells and does not wait for a silent one.
async fn prefix_counts(view: &View<'_>, address: IpAddr, row: &Arcs) -> [Option<Value>; 2] {
    let [index] = view.cells([(PEER_INDEX, row)]).await;
    let Some(index) = known(index).as_ref().and_then(Value::as_u32) else {
        return [None, None];
    };
    let family = [&[index][..], &unicast(address)].concat();
    let cells = [(IN_PREFIXES_ACCEPTED, &family[..]), (OUT_PREFIXES, &family)];
    view.cells(cells).await.map(known)
}

/// Returns the direction and the code of the later NOTIFICATION. Each argument holds an error and
/// its time. The result is `None` if an unread cell leaves open which one is later.
fn last_error(
    [received, received_at]: [Cell; 2],
    [sent, sent_at]: [Cell; 2],
) -> Option<(&'static str, [u8; 2])> {
    let received = sessions::error(received.ok()?).map(|error| ("received", error));
    let sent = sessions::error(sent.ok()?).map(|error| ("sent", error));
    if received.is_none() || sent.is_none() {
        return received.or(sent);
    }
    let received_at = known(received_at)?.as_u32()?;
    let sent_at = known(sent_at)?.as_u32()?;
    if received_at > sent_at {
        received
    } else {
        sent
    }
}

/// Returns the peer's address from the end of a row's index. Junos leaves out the length that
/// should come before each address, and the local address may be missing too.
fn neighbor(row: &Arcs) -> Option<IpAddr> {
    // No row with two IPv4 addresses is as long as one IPv6 address.
    let is_ipv6 = row.len() > 16;
    let kind = if is_ipv6 { IPV6 } else { IPV4 };
    let length = if is_ipv6 { 16 } else { 4 };
    let (start, arcs) = row.split_at(row.len().checked_sub(length)?);
    address(arcs).filter(|_| start.ends_with(&[kind]) || start.ends_with(&[kind, length as u32]))
}

const fn bgp(group: u32, table: u32, column: u32) -> [u32; 15] {
    [1, 3, 6, 1, 4, 1, 2636, 5, 1, 1, 2, group, table, 1, column]
}
