//! What the two edges' sessions have in common. Tenants may share a peer address, so each is asked for in its own
//! VRF's context, and one that cannot be shown to be the tenant's stays unknown.

use std::{collections::BTreeMap, net::IpAddr};

use async_snmp::{Result, Value};
use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};
use trunkline_domain::{
    id::ResourceId,
    ipv6::Ipv6Prefix,
    net::Prefix,
    telemetry::{BgpState, DownCause, LinkState, Place, Session, Watched, Watchlist},
};

use super::interfaces::Names;
use crate::vendor::names::{subinterface, vrf};

/// One more than a tenant's VRF has sessions, which is enough to tell that a context shows something else.
pub const ROWS_TO_ASK: usize = 5;
/// Of `InetAddressType`.
pub const IPV4: u32 = 1;
pub const IPV6: u32 = 2;
const IPV6_WITH_ZONE: u32 = 4;
// A NOTIFICATION's code and subcode.
const BAD_PEER_AS: [u8; 2] = [2, 2];
pub const TOO_MANY_PREFIXES: [u8; 2] = [6, 1];
pub const ADMINISTRATIVE_SHUTDOWN: [u8; 2] = [6, 2];
const CONTEXTS_AT_ONCE: usize = 8;

/// Each state has only its sessions and neighbors.
pub type Sessions = BTreeMap<ResourceId, LinkState>;

/// A connection whose subinterface the device has.
pub struct Peer<'a> {
    pub id: &'a ResourceId,
    /// IPv4 first.
    pub addresses: Vec<IpAddr>,
    pub vrf: String,
    pub interface: String,
    pub if_index: u32,
    /// Of its subinterface towards the gateway.
    pub uplink_index: Option<u32>,
}

/// A session's cells, as the device gave them.
pub struct Cells<'a> {
    pub state: &'a Value,
    pub last_reason: Option<String>,
    /// It counts only if the session is down.
    pub cause: DownCause,
    pub age: Option<Value>,
    pub accepted: Option<Value>,
    pub advertised: Option<Value>,
    pub bfd_up: Option<bool>,
}

/// A BFD session on a connection's subinterface.
pub struct Bfd {
    pub state: Option<u32>,
    pub address_type: Option<u32>,
}

pub fn peers<'a>(list: &'a Watchlist, names: &Names) -> Vec<Peer<'a>> {
    let peer = |link: &'a Watched| {
        let Place::Connection {
            downlink,
            handoff_vlan,
            ..
        } = &link.place
        else {
            return None;
        };
        let interface = subinterface(downlink, *handoff_vlan);
        Some(Peer {
            id: &link.id,
            addresses: link.place.peers(),
            vrf: vrf(*handoff_vlan),
            if_index: names.index(&interface)?,
            uplink_index: names.index(&subinterface(&list.device.uplink, *handoff_vlan)),
            interface,
        })
    };
    list.links.iter().filter_map(peer).collect()
}

/// What `asks`, one for each peer, have found by the deadline. One that fails costs no other its answer.
pub async fn gather<T>(
    peers: &[Peer<'_>],
    asks: Vec<impl Future<Output = Result<Option<T>>>>,
    deadline: Instant,
    advice: &str,
) -> BTreeMap<ResourceId, T> {
    let mut asks_by_id = Vec::new();
    for (peer, ask) in peers.iter().zip(asks) {
        asks_by_id.push(async move { Some((peer.id.clone(), ask.await.ok()??)) });
    }
    let answers = stream::iter(asks_by_id)
        .buffer_unordered(CONTEXTS_AT_ONCE)
        .take_until(sleep_until(deadline));
    let found: BTreeMap<_, _> = answers
        .collect::<Vec<_>>()
        .await
        .into_iter()
        .flatten()
        .collect();
    if let Some(peer) = peers.iter().find(|peer| !found.contains_key(peer.id)) {
        let unknown = peers.len() - found.len();
        let context = &peer.vrf;
        tracing::warn!(
            unknown,
            context,
            "an SNMP context is silent, slow or shows another VRF; {advice}"
        );
    }
    found
}

impl Peer<'_> {
    /// Whether these are the neighbors that the renderer gives this VRF, and no others. The IPv6 pair need not be the
    /// expected one, since the device is ahead of the API while an operation changes it.
    pub fn has_neighbors(&self, shown: &[Option<IpAddr>]) -> bool {
        let has = |address: IpAddr| shown.contains(&Some(address));
        let ipv6 = shown
            .iter()
            .flatten()
            .filter(|address| address.is_ipv6())
            .count();
        let ipv6_fits = ipv6 == 0 || ipv6 == 2 && has(Ipv6Prefix::HANDOFF_GATEWAY.into());
        shown.len() == 2 + ipv6
            && ipv6_fits
            && has(self.addresses[0])
            && has(Prefix::HANDOFF_GATEWAY.into())
    }
}

impl Cells<'_> {
    pub fn session(self) -> Option<Session> {
        use BgpState::Established;
        let state = bgp_state(self.state)?;
        let number = |cell: Option<Value>| cell?.as_u32();
        Some(Session {
            state,
            last_reason: self.last_reason,
            down_cause: (state != Established).then_some(self.cause),
            // While a session is down, the same timer tells for how long.
            age_seconds: number(self.age).filter(|_| state == Established),
            prefixes_received: number(self.accepted),
            prefixes_advertised: number(self.advertised),
            bfd_up: self.bfd_up,
        })
    }
}

/// Unknown unless exactly one of the sessions can be the peer's.
pub fn bfd_up(sessions: &[Bfd], peer: IpAddr) -> Option<bool> {
    const UP: u32 = 4;
    let is_peers =
        |bfd: &&Bfd| matches!(bfd.address_type, Some(IPV6 | IPV6_WITH_ZONE)) == peer.is_ipv6();
    match sessions.iter().filter(is_peers).collect::<Vec<_>>()[..] {
        [only] => Some(only.state? == UP),
        _ => None,
    }
}

/// What the last NOTIFICATION says of a session that is down, and that the edge has not shut down.
pub fn cause(error: Option<[u8; 2]>) -> DownCause {
    match error {
        Some(BAD_PEER_AS) => DownCause::WrongAsn,
        Some(TOO_MANY_PREFIXES) => DownCause::PrefixLimit,
        _ => DownCause::Other,
    }
}

/// Both vendors number the states as RFC 4273 does.
pub fn bgp_state(cell: &Value) -> Option<BgpState> {
    BgpState::ALL
        .get(cell.as_u32()?.checked_sub(1)? as usize)
        .copied()
}

/// AFI and SAFI.
pub fn unicast(peer: IpAddr) -> [u32; 2] {
    [if peer.is_ipv4() { IPV4 } else { IPV6 }, 1]
}

/// The address that is these 4 or 16 arcs of a row's name.
pub fn address(arcs: &[u32]) -> Option<IpAddr> {
    let octets: Vec<u8> = arcs
        .iter()
        .map(|arc| u8::try_from(*arc).ok())
        .collect::<Option<_>>()?;
    <[u8; 4]>::try_from(&*octets)
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&*octets).map(IpAddr::from))
        .ok()
}

pub fn octets(address: IpAddr) -> Vec<u32> {
    match address {
        IpAddr::V4(address) => address.octets().map(u32::from).into(),
        IpAddr::V6(address) => address.octets().map(u32::from).into(),
    }
}

/// An address in a row's name, after its type and its length.
pub fn typed(address: IpAddr) -> Vec<u32> {
    [
        if address.is_ipv4() {
            vec![IPV4, 4]
        } else {
            vec![IPV6, 16]
        },
        octets(address),
    ]
    .concat()
}

/// A NOTIFICATION's code and subcode, if there has been one.
pub fn error(cell: Option<Value>) -> Option<[u8; 2]> {
    <[u8; 2]>::try_from(cell?.as_bytes()?)
        .ok()
        .filter(|[code, _]| *code != 0)
}

/// Names it by RFC 4271, 4486 and 9384.
pub fn notification([code, subcode]: [u8; 2]) -> String {
    let name = match (code, subcode) {
        (1, _) => "Message header error",
        (2, 2) => "Bad peer AS",
        (2, 3) => "Bad BGP identifier",
        (2, 6) => "Unacceptable hold time",
        (2, _) => "OPEN message error",
        (3, _) => "UPDATE message error",
        (4, _) => "Hold timer expired",
        (5, _) => "Finite state machine error",
        (6, 1) => "Maximum number of prefixes reached",
        (6, 2) => "Administrative shutdown",
        (6, 3) => "Peer de-configured",
        (6, 4) => "Administrative reset",
        (6, 5) => "Connection rejected",
        (6, 6) => "Other configuration change",
        (6, 10) => "BFD down",
        (6, _) => "Cease",
        _ => "Error",
    };
    format!("{name} ({code}/{subcode})")
}
