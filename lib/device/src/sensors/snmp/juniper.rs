//! Reads sessions on Juniper MX from BGP4-V2-MIB-JUNIPER and Juniper's two BFD MIBs.

use std::{collections::HashMap, net::IpAddr};

use async_snmp::{Result, Value};
use tokio::time::Instant;
use trunkline_domain::telemetry::{DownCause, LinkState, Session, gateway_address_for};

use super::{
    neighbors,
    sessions::{
        self, ADMINISTRATIVE_SHUTDOWN, Bfd, IPV4, IPV6, MAX_CONTEXT_ROWS, Peer, SessionCells,
        Sessions, TOO_MANY_PREFIXES, address, gather, notification, unicast,
    },
    view::{Arcs, View},
};

// Columns of jnxBgpM2PeerTable and the tables that augment it. They are indexed by routing
// instance, local address and peer address.
const STATE: &Arcs = &bgp(1, 1, 2);
const PEER_INDEX: &Arcs = &bgp(1, 1, 14);
const ERROR_RECEIVED: &Arcs = &bgp(2, 1, 1);
const ERROR_SENT: &Arcs = &bgp(2, 1, 2);
const ERROR_RECEIVED_TIME: &Arcs = &bgp(2, 1, 3);
const ERROR_SENT_TIME: &Arcs = &bgp(2, 1, 4);
const ESTABLISHED_TIME: &Arcs = &bgp(4, 1, 1);
// Columns of jnxBgpM2PrefixCountersTable, which is indexed by peer index and family.
const IN_PREFIXES_ACCEPTED: &Arcs = &bgp(6, 2, 8);
const OUT_PREFIXES: &Arcs = &bgp(6, 2, 10);
// bfdSessState, bfdSessAddrType and jnxBfdSessIntfName, which share an index.
const BFD_STATE: &Arcs = &[1, 3, 6, 1, 4, 1, 2636, 5, 3, 1, 1, 2, 1, 6];
const BFD_ADDRESS_TYPE: &Arcs = &[1, 3, 6, 1, 4, 1, 2636, 5, 3, 1, 1, 2, 1, 13];
const BFD_INTERFACE: &Arcs = &[1, 3, 6, 1, 4, 1, 2636, 3, 45, 1, 1, 1, 1, 5];

const DEFAULT_INSTANCE: u32 = 0;
const IDLE: u32 = 1;

pub async fn sessions(view: &View<'_>, peers: &[Peer<'_>], deadline: Instant) -> Result<Sessions> {
    // A BFD session names its subinterface, so it needs no context.
    let [states, address_types, interfaces] = view
        .columns([BFD_STATE, BFD_ADDRESS_TYPE, BFD_INTERFACE])
        .await?;
    let mut bfd = HashMap::<_, Vec<_>>::new();
    for (row, name) in &interfaces {
        let [state, address_type] =
            [&states, &address_types].map(|column| column.get(row)?.as_u32());
        bfd.entry(name.as_str().unwrap_or_default())
            .or_default()
            .push(Bfd {
                state,
                address_type,
            });
    }

    let queries = peers
        .iter()
        .map(|peer| {
            vrf(
                view,
                peer,
                bfd.get(&*peer.interface).map_or(&[], Vec::as_slice),
            )
        })
        .collect();
    let advice =
        "check `snmp routing-instance-access`, and that monapp's group may read the contexts tl-v…";
    let found = gather(peers, queries, deadline, advice).await;

    // If two contexts show the same routing instance, the router is ignoring contexts. Nothing then
    // says which tenant the instance belongs to, so both results are dropped.
    let mut claims = HashMap::<u32, usize>::new();
    for (instance, _) in found.values() {
        *claims.entry(*instance).or_default() += 1;
    }
    if claims.len() < found.len() {
        tracing::warn!("several SNMP contexts show one routing instance; {advice}");
    }
    let own = found
        .into_iter()
        .filter(|(_, (instance, _))| claims[instance] == 1);
    Ok(own.map(|(id, (_, state))| (id, state)).collect())
}

/// Reads one connection's sessions in its VRF's context. The result includes the number of the
/// routing instance, which no MIB ties to a name. Returns `None` if the rows may belong to another
/// VRF.
async fn vrf(view: &View<'_>, peer: &Peer<'_>, bfd: &[Bfd]) -> Result<Option<(u32, LinkState)>> {
    let view = view
        .context(&peer.vrf, |community, context| {
            format!("{context}@{community}")
        })
        .await?;
    let states = view.first_rows(STATE, MAX_CONTEXT_ROWS).await?;
    let Some(&instance) = states.keys().next().and_then(|row| row.first()) else {
        return Ok(None);
    };
    let shown: Vec<_> = states
        .keys()
        .map(|row| neighbor(row).filter(|_| row[0] == instance))
        .collect();
    if instance == DEFAULT_INSTANCE || !peer.has_neighbors(&shown) {
        return Ok(None);
    }
    let mut found = LinkState::default();
    for &address in &peer.addresses {
        if let Some((row, state)) = states
            .iter()
            .find(|(row, _)| neighbor(row) == Some(address))
        {
            let session = session(&view, address, row, state, bfd).await?;
            found.set_peer(
                address,
                session,
                neighbors::neighbor(&view, peer, address).await?,
            );
        }
        let gateway = states
            .iter()
            .find(|(row, _)| neighbor(row) == Some(gateway_address_for(address)));
        found.set_gateway(
            address,
            gateway.and_then(|(_, state)| sessions::bgp_state(state)),
        );
    }
    Ok(Some((instance, found)))
}

async fn session(
    view: &View<'_>,
    address: IpAddr,
    row: &Arcs,
    state: &Value,
    bfd: &[Bfd],
) -> Result<Option<Session>> {
    let columns = [
        PEER_INDEX,
        ESTABLISHED_TIME,
        ERROR_RECEIVED,
        ERROR_RECEIVED_TIME,
        ERROR_SENT,
        ERROR_SENT_TIME,
    ];
    let [index, age, received, received_at, sent, sent_at] =
        view.cells(columns.map(|column| (column, row))).await?;
    let [accepted, advertised] = match index.as_ref().and_then(Value::as_u32) {
        Some(index) => {
            let family = [&[index][..], &unicast(address)].concat();
            view.cells([(IN_PREFIXES_ACCEPTED, &family), (OUT_PREFIXES, &family)])
                .await?
        }
        None => [None, None],
    };
    let errors = [("received", received, received_at), ("sent", sent, sent_at)].map(
        |(direction, error, time)| {
            Some((
                time.as_ref().and_then(Value::as_u32),
                direction,
                sessions::error(error)?,
            ))
        },
    );
    let last = errors
        .into_iter()
        .flatten()
        .max()
        .map(|(_, direction, error)| (direction, error));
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
