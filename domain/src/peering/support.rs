//! Which options an edge router can carry out. An order with any other is refused, because the
//! router would refuse its config, or would take it and do something else.

use super::BgpOptions;
use crate::{
    Faults, Reason,
    inventory::{Device, DevicePlatform},
    survey::Survey,
};

/// The highest BFD multipliers of IOS XR, on a BGP neighbor and on a static route.
pub const IOS_XR_NEIGHBOR_MULTIPLIER: u32 = 16;
const IOS_XR_ROUTE_MULTIPLIER: u32 = 10;

impl BgpOptions {
    /// Records a fault for each option that the edge cannot carry out. `survey` is what an agent last
    /// found on the edge. The messages name no device, because a tenant reads them.
    pub fn check_support(&self, edge: &Device, survey: Option<&Survey>, faults: &mut Faults) {
        let mut refuse = |field: &str, why: &str| {
            let description = format!("The cloud's router behind this trunk runs {why}");
            faults.add(field, Reason::NotSupported, description);
        };
        let bfd = self.bfd.timers();
        let most_on_ios_xr = if self.track_static_routes {
            IOS_XR_ROUTE_MULTIPLIER
        } else {
            IOS_XR_NEIGHBOR_MULTIPLIER
        };
        match edge.platform() {
            DevicePlatform::Linux if self.ttl_security && bfd.is_some() && !self.disabled => {
                refuse(
                    "bgpOptions.ttlSecurity",
                    "FRR, which would then send multihop BFD that your router does not answer. \
                 Leave this off, or set bgpOptions.bfd.disabled.",
                )
            }
            DevicePlatform::IosXr if bfd.is_some_and(|bfd| bfd.multiplier > most_on_ios_xr) => {
                refuse(
                    "bgpOptions.bfd.multiplier",
                    &format!(
                        "IOS XR, which takes at most {IOS_XR_NEIGHBOR_MULTIPLIER}, and \
                         {IOS_XR_ROUTE_MULTIPLIER} with tracked static routes. Use a longer interval instead."
                    ),
                )
            }
            _ => {}
        }
        if self.track_static_routes && survey.is_some_and(|survey| survey.cannot_track_routes) {
            refuse(
                "bgpOptions.trackStaticRoutes",
                "an FRR before 9.1, which cannot track static routes. \
                 Announce them over BGP, or ask support to upgrade the router.",
            );
        }
    }
}
