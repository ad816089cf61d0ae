//! The parts of reading BGP sessions that Cisco and Juniper share.
//!
//! Tenants may use the same peer address, so each session is read in the SNMP context of its own
//! VRF. A session stays unknown unless it provably belongs to the tenant.

use std::{collections::BTreeMap, net::IpAddr};

use async_snmp::Value;
use futures::{StreamExt, stream};
use trunkline_domain::{
    handoff::HandoffAddresses,
    id::ResourceId,
    telemetry::{BgpState, DownCause, GatewayState, LinkState, Place, Session, Watched, Watchlist},
};

use super::{gaps::Gap, interfaces::Names, object::Object, view::View};
use crate::vendor::names::{subinterface, vrf};

/// How many rows to read from a context's table. This is one more than a tenant's VRF can have
/// sessions, which is enough to notice a context that shows something else.
pub const MAX_CONTEXT_ROWS: usize = 7;
/// The `InetAddressType` of IPv4.
pub const IPV4: u32 = 1;
pub const IPV6: u32 = 2;
const IPV6_WITH_ZONE: u32 = 4;
// The codes and subcodes of BGP NOTIFICATION messages.
const BAD_PEER_AS: [u8; 2] = [2, 2];
pub const TOO_MANY_PREFIXES: [u8; 2] = [6, 1];
pub const ADMINISTRATIVE_SHUTDOWN: [u8; 2] = [6, 2];
const MAX_CONCURRENT_CONTEXTS: usize = 8;

/// The state of each connection, with only its sessions and neighbors filled in.
pub type Sessions = BTreeMap<ResourceId, LinkState>;

/// A connection whose subinterface the device has.
pub struct Peer<'a> {
    pub id: &'a ResourceId,
    /// The tenant's addresses, IPv4 first.
    pub addresses: Vec<IpAddr>,
    pub vrf: String,
    pub interface: String,
    pub if_index: u32,
    pub has_bgp: bool,
    pub uplinks: Vec<Uplink>,
}

/// A connection's subinterface towards one gateway.
pub struct Uplink {
    pub interface: String,
    pub if_index: Option<u32>,
    pub addresses: HandoffAddresses,
}

/// A session's cells, as the device gave them.
pub struct SessionCells<'a> {
    pub state: &'a Value,
    pub last_reason: Option<String>,
    /// Why the session is down. This is ignored while the session is up.
    pub cause: DownCause,
    pub age: Option<Value>,
    pub accepted: Option<Value>,
    pub advertised: Option<Value>,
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
        let uplinks = list.device.handoffs().map(|(link, addresses)| {
            let interface = subinterface(link, *handoff_vlan);
            Uplink {
                if_index: names.index(&interface),
                interface,
                addresses,
            }
        });
        Some(Peer {
            id: &link.id,
            addresses: link.place.peers(),
            vrf: vrf(*handoff_vlan),
            if_index: names.index(&interface)?,
            has_bgp: !link.bgp_options.disabled,
            uplinks: uplinks.collect(),
            interface,
        })
    };
    list.links.iter().filter_map(peer).collect()
}

/// Runs `queries`, one for each peer, and returns the results of those that have one. Each query
/// ends by its view's deadline, and keeps what it has read until then.
pub async fn gather<T>(
    peers: &[Peer<'_>],
    queries: Vec<impl Future<Output = Option<T>>>,
) -> BTreeMap<ResourceId, T> {
    let mut queries_by_id = Vec::new();
    for (peer, query) in peers.iter().zip(queries) {
        queries_by_id.push(async move { Some((peer.id.clone(), query.await?)) });
    }
    let answers = stream::iter(queries_by_id).buffer_unordered(MAX_CONCURRENT_CONTEXTS);
    let answers: Vec<_> = answers.collect().await;
    answers.into_iter().flatten().collect()
}

/// Records whether the column of session states was read in every peer's context.
pub fn record_contexts(
    view: &View<'_>,
    states: Object,
    peers: &[Peer<'_>],
    found: &Sessions,
    advice: &'static str,
) {
    let Some(unread) = peers.iter().find(|peer| !found.contains_key(peer.id)) else {
        return view.gaps.record_answer(states);
    };
    let gap = Gap::Contexts {
        count: peers.len() - found.len(),
        example: unread.vrf.clone(),
        advice,
    };
    view.gaps.record(states, gap);
}

impl Peer<'_> {
    /// Whether `shown` holds the neighbors that the renderer gives this VRF, and no others. The
    /// tenant's IPv6 neighbor need not be the expected one, because the device is ahead of the API
    /// while an operation changes the IPv6 peering.
    pub fn has_neighbors(&self, shown: &[Option<IpAddr>]) -> bool {
        let has = |address: IpAddr| shown.contains(&Some(address));
        let ipv6 = shown
            .iter()
            .flatten()
            .filter(|address| address.is_ipv6())
            .count();
        let gateways = || self.uplinks.iter().map(|uplink| uplink.addresses);
        let in_each_family = usize::from(self.has_bgp) + self.uplinks.len();
        let ipv6_fits =
            ipv6 == 0 || ipv6 == in_each_family && gateways().all(|it| has(it.ipv6_gateway.into()));
        shown.len() == in_each_family + ipv6
            && ipv6_fits
            && has(self.addresses[0]) == self.has_bgp
            && gateways().all(|it| has(it.gateway.into()))
    }
}

impl SessionCells<'_> {
    pub fn session(self) -> Option<Session> {
        use BgpState::Established;
        let state = bgp_state(self.state)?;
        let number = |cell: Option<Value>| cell?.as_u32();
        Some(Session {
            state,
            last_reason: self.last_reason,
            down_cause: (state != Established).then_some(self.cause),
            // While a session is down, the same timer says how long it has been down.
            age_seconds: number(self.age).filter(|_| state == Established),
            prefixes_received: number(self.accepted),
            prefixes_advertised: number(self.advertised),
            bfd_up: None,
        })
    }
}

/// Adds the state of BFD to a connection's sessions. BFD is read apart from them, so that neither
/// waits for the other.
pub fn add_bfd(state: &mut LinkState, bfd: &[Bfd]) {
    if let Some(session) = &mut state.session {
        session.bfd_up = bfd_up(bfd, false);
    }
    if let Some(session) = &mut state.ipv6_session {
        session.bfd_up = bfd_up(bfd, true);
    }
}

/// Records whether the gateway answers. Its subinterface has BFD sessions only if the edge tracks it.
pub fn add_gateway_bfd(gateway: &mut GatewayState, bfd: &[Bfd]) {
    gateway.is_silent = [false, true]
        .into_iter()
        .any(|is_ipv6| bfd_up(bfd, is_ipv6) == Some(false));
}

/// Returns whether BFD is up in one address family, or `None` unless exactly one of the sessions
/// has that family.
fn bfd_up(sessions: &[Bfd], is_ipv6: bool) -> Option<bool> {
    const UP: u32 = 4;
    let is_peers = |bfd: &&Bfd| matches!(bfd.address_type, Some(IPV6 | IPV6_WITH_ZONE)) == is_ipv6;
    match sessions.iter().filter(is_peers).collect::<Vec<_>>()[..] {
        [only] => Some(only.state? == UP),
        _ => None,
    }
}

/// Derives why a session is down from its last NOTIFICATION. The caller checks separately whether
/// the edge shut the session down.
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

/// Returns the AFI and the SAFI of unicast routes in the peer's address family.
pub fn unicast(peer: IpAddr) -> [u32; 2] {
    [if peer.is_ipv4() { IPV4 } else { IPV6 }, 1]
}

/// Parses 4 or 16 arcs of a row's index as an IP address.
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

/// Returns an address as it appears in a row's index: its type, its length and its octets.
pub fn typed_address(address: IpAddr) -> Vec<u32> {
    let type_and_length = if address.is_ipv4() {
        vec![IPV4, 4]
    } else {
        vec![IPV6, 16]
    };
    [type_and_length, octets(address)].concat()
}

/// Returns the code and the subcode of the last NOTIFICATION, or `None` if there has been none.
pub fn error(cell: Option<Value>) -> Option<[u8; 2]> {
    <[u8; 2]>::try_from(cell?.as_bytes()?)
        .ok()
        .filter(|[code, _]| *code != 0)
}

/// Describes a NOTIFICATION by its name in RFC 4271, 4486 or 9384.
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
