//! Config that someone has built by hand on a device's ports and links. Trunkline leaves it alone,
//! and does not hand out the ports and VLANs that it uses.

use std::collections::BTreeSet;

use trunkline_domain::{config::Topology, net::InterfaceName, survey::Survey};

/// The longest sentence about one finding. A sentence quotes the device's lines, which may be long.
const MAX_CHARS: usize = 240;

/// One piece of hand-built config.
#[derive(Default)]
pub(crate) struct Finding {
    /// The inventory's port that carries it.
    pub port: Option<InterfaceName>,
    /// The tags that it uses where trunks have their service VLANs, whether or not the pool has them.
    pub service_vlans: BTreeSet<u16>,
    pub handoff_vlans: BTreeSet<u16>,
    /// Whether it has taken the place of one of Trunkline's filters.
    pub displaces_filter: bool,
    /// The headers that lead to it in a vendor's config, if it has a name that Trunkline also uses.
    pub section: Vec<String>,
    /// The paths of Trunkline's own lines that it depends on, and that must therefore stay.
    pub needs: Vec<Vec<String>>,
    /// A sentence that says what was found.
    pub text: String,
}

/// Sums up the findings that concern the cluster's ports and pools, and adds them to `settings`.
pub(crate) fn survey(topology: &Topology, findings: &[Finding], settings: &Survey) -> Survey {
    let mut survey = settings.clone();
    let mut service_vlans = BTreeSet::new();
    let mut handoff_vlans = BTreeSet::new();
    for finding in findings {
        let is_in_pool = topology
            .service_vlans
            .among(&finding.service_vlans)
            .is_some()
            || topology
                .handoff_vlans
                .among(&finding.handoff_vlans)
                .is_some();
        if is_in_pool || finding.port.is_some() || finding.displaces_filter {
            survey.hand_built.push(finding.sentence());
            survey.ports.extend(finding.port.clone());
            service_vlans.extend(&finding.service_vlans);
            handoff_vlans.extend(&finding.handoff_vlans);
        }
    }
    survey.service_vlans = topology.service_vlans.among(&service_vlans);
    survey.handoff_vlans = topology.handoff_vlans.among(&handoff_vlans);
    survey
}

impl Finding {
    /// Returns the text without control characters, and marks it if it had to be cut.
    pub fn sentence(&self) -> String {
        let mut printable = self.text.chars().filter(|c| !c.is_control());
        let mut sentence: String = printable.by_ref().take(MAX_CHARS).collect();
        sentence.extend(printable.next().map(|_| '…'));
        sentence
    }
}

/// Returns the VLANs in a list as any vendor writes one, such as `5,7-9` or `5 7 to 9`. Other words
/// are passed over.
pub(crate) fn vlan_list(text: &str) -> BTreeSet<u16> {
    let with_dashes = text.replace(" to ", "-").replace(" - ", "-");
    let range = |word: &str| {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    };
    with_dashes
        .split([' ', ','])
        .filter_map(range)
        .flatten()
        .collect()
}

pub(crate) fn every_vlan() -> BTreeSet<u16> {
    (1..=4094).collect()
}
