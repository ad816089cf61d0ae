//! Reads the state of BGP sessions from FRR's output about its neighbors.

use std::{collections::HashMap, net::IpAddr};

use serde::Deserialize;
use trunkline_domain::telemetry::{BgpState, DownCause, Session};

/// One VRF's part of `show bgp neighbors json`, by address.
#[derive(Default, Deserialize)]
pub struct Peers(HashMap<String, Entry>);

/// An entry in a VRF's JSON object. Besides the peers, the object holds a few facts about the VRF
/// itself.
#[derive(Deserialize)]
#[serde(untagged)]
enum Entry {
    Peer(Box<Peer>),
    Other(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peer {
    pub local_as: Option<u32>,
    /// The edge's own address in the session. FRR shows it once a TCP connection has been made.
    pub host_local: Option<String>,
    bgp_state: String,
    bgp_timer_up_msec: Option<u64>,
    last_reset_due_to: Option<String>,
    last_notification_reason: Option<String>,
    last_error_code_subcode: Option<String>,
    #[serde(default)]
    admin_shut_down: bool,
    #[serde(default)]
    prefixes_config_exceed_max: bool,
    peer_bfd_info: Option<Bfd>,
    #[serde(default)]
    address_family_info: HashMap<String, Family>,
}

#[derive(Deserialize)]
struct Bfd {
    status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Family {
    accepted_prefix_counter: Option<u32>,
    sent_prefix_counter: Option<u32>,
}

impl Peers {
    pub fn get(&self, address: IpAddr) -> Option<&Peer> {
        match self.0.get(&address.to_string())? {
            Entry::Peer(peer) => Some(peer),
            Entry::Other(_) => None,
        }
    }

    pub fn session(&self, address: IpAddr) -> Option<Session> {
        let peer = self.get(address)?;
        // FRR has nonstandard states for a session that is going down. They count as `Idle`.
        let state = peer.bgp_state.parse().unwrap_or(BgpState::Idle);
        let up = state == BgpState::Established;
        let family = peer.address_family_info.get(if address.is_ipv4() {
            "ipv4Unicast"
        } else {
            "ipv6Unicast"
        });
        let last_reason =
            peer.last_reset_due_to
                .as_ref()
                .map(|cause| match &peer.last_notification_reason {
                    Some(notification) => format!("{cause}: {notification}"),
                    None => cause.clone(),
                });
        Some(Session {
            state,
            last_reason,
            down_cause: (!up).then(|| peer.down_cause()),
            age_seconds: peer
                .bgp_timer_up_msec
                .filter(|_| up)
                .map(|milliseconds| (milliseconds / 1000) as u32),
            prefixes_received: family.and_then(|family| family.accepted_prefix_counter),
            prefixes_advertised: family
                .map(|family| family.sent_prefix_counter.unwrap_or_default()),
            bfd_up: peer.peer_bfd_info.as_ref().map(|bfd| bfd.status == "Up"),
        })
    }
}

impl Peer {
    fn down_cause(&self) -> DownCause {
        const BAD_PEER_AS: &str = "0202";
        if self.admin_shut_down {
            DownCause::Shutdown
        } else if self.prefixes_config_exceed_max {
            DownCause::PrefixLimit
        } else if self.last_error_code_subcode.as_deref() == Some(BAD_PEER_AS) {
            DownCause::WrongAsn
        } else {
            DownCause::Other
        }
    }
}
