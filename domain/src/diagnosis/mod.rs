//! Finds the first broken layer of a link from its latest readings, and says what the tenant can
//! do.

mod connection;
#[cfg(test)]
mod tests;
mod trunk;

pub use connection::{ConnectionFacts, Routing, diagnose_connection};
pub use trunk::{TrunkFacts, diagnose_trunk};

use crate::text::named_enum;

named_enum!(
    /// The layers of a link, from the fibre upwards. `ARP` stands for IPv6's neighbor discovery
    /// too.
    Layer, "a layer" {
    Light = "LIGHT",
    Link = "LINK",
    /// A device of the cloud lacks the current config.
    Config = "CONFIG",
    Arp = "ARP",
    Bgp = "BGP",
    /// The edge's link to the cloud's gateway, or its session with it.
    Gateway = "GATEWAY",
    Routes = "ROUTES",
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Healthy,
    Broken(Layer),
    /// Nothing is known to be broken, but a reading is missing.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnosis {
    pub verdict: Verdict,
    /// What was found, in one sentence.
    pub summary: String,
    /// What the tenant can do. It is empty if there is nothing to do.
    pub advice: String,
}

impl Diagnosis {
    pub fn broken_layer(&self) -> Option<Layer> {
        match self.verdict {
            Verdict::Broken(layer) => Some(layer),
            Verdict::Healthy | Verdict::Unknown => None,
        }
    }

    /// Adjusts the diagnosis for a device that lacks the current config. Only a fault of the light
    /// or the link can still be trusted there, so any other verdict is replaced.
    pub fn with_stale_config(self) -> Self {
        if matches!(self.broken_layer(), Some(Layer::Light | Layer::Link)) {
            return self;
        }
        Self::broken(
            Layer::Config,
            "A device of the cloud has missed a change, and still runs an older config for this link.",
            "The fault is on the cloud's side, and the device gets the change when it is back. Tell support.",
        )
    }

    fn broken(layer: Layer, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            verdict: Verdict::Broken(layer),
            summary: summary.into(),
            advice: advice.into(),
        }
    }

    fn healthy(summary: &str, advice: &str) -> Self {
        Self {
            verdict: Verdict::Healthy,
            summary: summary.to_owned(),
            advice: advice.to_owned(),
        }
    }

    fn unread(what: &str) -> Self {
        Self {
            verdict: Verdict::Unknown,
            summary: format!("There is no recent reading of {what}."),
            advice: "Try again in a minute. If there is still none, tell support.".to_owned(),
        }
    }
}
