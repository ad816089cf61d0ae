//! What an edge knows of one of the cloud's gateways, on one connection's hand-off.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::BgpState;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct GatewayState {
    /// Whether the edge's VLAN towards the gateway is up.
    #[serde(rename = "handoffLinkUp", skip_serializing_if = "Option::is_none")]
    pub link_up: Option<bool>,
    #[serde(rename = "gatewayBgpState", skip_serializing_if = "Option::is_none")]
    pub bgp_state: Option<BgpState>,
    #[serde(
        rename = "ipv6GatewayBgpState",
        skip_serializing_if = "Option::is_none"
    )]
    pub ipv6_bgp_state: Option<BgpState>,
    /// The edge tracks the gateway and gets no sign of life from it, so it routes nothing there.
    #[serde(rename = "gatewayIsSilent", skip_serializing_if = "std::ops::Not::not")]
    pub is_silent: bool,
}

impl GatewayState {
    /// Records the state of the gateway's session in the address family of `peer`.
    pub fn set_session(&mut self, peer: IpAddr, state: Option<BgpState>) {
        match peer {
            IpAddr::V4(_) => self.bgp_state = state,
            IpAddr::V6(_) => self.ipv6_bgp_state = state,
        }
    }

    /// Whether the gateway has a session in each of the connection's address families, and the
    /// hand-off link is not known to be down. `None` means that nothing is known to be down, but a
    /// session is unread.
    pub fn is_up(&self, has_ipv6: bool) -> Option<bool> {
        let sessions = [self.bgp_state]
            .into_iter()
            .chain(has_ipv6.then_some(self.ipv6_bgp_state));
        let established: Vec<_> = sessions
            .map(|state| Some(state? == BgpState::Established))
            .collect();
        let is_cut_off = self.link_up == Some(false) || self.is_silent;
        if is_cut_off || established.contains(&Some(false)) {
            return Some(false);
        }
        (!established.contains(&None)).then_some(true)
    }
}
