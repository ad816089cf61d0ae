//! A BGP session as the tenant's router sees it.

use std::time::Duration;

use super::{Node, eventually};

/// When BGP first comes up, FRR 8.4 replaces its BFD session with one that has a source address. If
/// BFD was up before BGP, the other end takes that for a failure, and resets BGP within a moment.
const SETTLED_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Session {
    /// `Established`, `Active` and so on.
    pub bgp_state: String,
    pub bfd_up: bool,
    pub uptime: Duration,
    /// How often the session has come up. If the session is established and this count has not
    /// changed, the session was not reset.
    pub times_established: u64,
}

impl Session {
    pub(super) async fn read(router: &Node, cloud_ip: &str) -> Self {
        let peer = &router.show("bgp neighbors").await[cloud_ip];
        Self {
            bgp_state: peer["bgpState"].as_str().unwrap_or_default().to_owned(),
            bfd_up: peer["peerBfdInfo"]["status"] == "Up",
            uptime: Duration::from_millis(peer["bgpTimerUpMsec"].as_u64().unwrap_or_default()),
            times_established: peer["connectionsEstablished"].as_u64().unwrap_or_default(),
        }
    }

    pub(super) async fn established(router: &Node, cloud_ip: &str) -> Self {
        let what = format!("{} has BGP and BFD with {cloud_ip}", router.name);
        eventually(&what, async || {
            let session = Self::read(router, cloud_ip).await;
            session.is_up() && session.uptime >= SETTLED_AFTER
        })
        .await;
        Self::read(router, cloud_ip).await
    }

    /// Fails the test unless the session is up, and has not been down since the earlier reading.
    #[track_caller]
    pub fn assert_continues(&self, earlier: &Self) {
        assert!(
            self.is_up() && self.times_established == earlier.times_established,
            "{earlier:?}, and now {self:?}"
        );
    }

    fn is_up(&self) -> bool {
        self.bgp_state == "Established" && self.bfd_up
    }
}
