//! Records the hand edits that agents find on devices.

use std::collections::BTreeMap;

use serde_json::json;
use trunkline_domain::id::DeviceName;
use trunkline_entities::{
    Result, Tx,
    accounts::audit::{self, Event},
    clusters::{ClusterState, drift},
};

use super::absence::AUDIT_SUBJECT;

/// The hand edits on one device. Both texts have their BGP keys redacted.
pub struct HandEdits {
    /// The commands that make the edits.
    pub found: String,
    /// The commands that undo them.
    pub undo: String,
    /// Whether the agent has undone them.
    pub repaired: bool,
}

/// Records what a deploy or a check found, and which devices still have hand edits.
pub(super) async fn record(
    tx: &Tx,
    state: &mut ClusterState,
    edits_by_device: BTreeMap<DeviceName, HandEdits>,
) -> Result<()> {
    state.notes.checked_at = Some(state.now);
    // Register the counter before any repair. Prometheus misses the first increase unless it has
    // seen the counter at 0.
    let repairs =
        metrics::counter!("trunkline_drift_repairs_total", "cluster" => state.id.to_string());
    if edits_by_device.is_empty() && state.notes.drifted.is_empty() {
        return Ok(());
    }
    let earlier_findings = drift::of_cluster(tx, &state.id).await?;
    state.notes.drifted.clear();
    for (device, edits) in edits_by_device {
        // Edits that are left in place are reported at every check, and are audited only once.
        let is_known = earlier_findings.iter().any(|finding| {
            finding.device == device.as_str()
                && finding.ended_at.is_none()
                && finding.commands == edits.undo
        });
        if edits.repaired || !is_known {
            audit::record(tx, &AUDIT_SUBJECT.parse()?, edits.event(&device)?).await?;
        }
        drift::record(tx, &state.id, &device, &edits.found, &edits.undo).await?;
        if edits.repaired {
            repairs.increment(1);
        } else {
            state.notes.drifted.insert(device);
        }
    }
    drift::end_all_but(tx, &state.id, &state.notes.drifted).await
}

impl HandEdits {
    fn event(&self, device: &DeviceName) -> Result<Event> {
        let found = json!({"found": self.found});
        if self.repaired {
            let sent = json!({"commands": self.undo});
            Event::new("device.RepairHandEdit", device).changing(Some(found), Some(sent))
        } else {
            Event::new("device.FindHandEdit", device).changing(None, Some(found))
        }
    }
}
