//! The server's side of a deploy: leases, versions, the agents' reports, and the controls on a
//! cluster. Each call that changes something is one transaction under the cluster's lock.

mod absence;
pub mod catch_up;
mod cluster;
pub mod commands;
pub mod deploys;
pub mod hand_edits;
pub mod inventory_edit;
pub mod leases;
mod markers;
pub mod mirror;
mod partners;
pub mod progress;
mod renames;
mod surveys;

use std::time::Duration;

use crate::engine::Engine;
use catch_up::CatchUps;
use commands::ClusterControls;
use deploys::Deploys;
use inventory_edit::InventoryEditor;
use leases::Leases;
use mirror::Mirrors;

/// The entry points for agents and for NetInfra, grouped by subject.
#[derive(Clone)]
pub struct Rollout {
    pub leases: Leases,
    pub deploys: Deploys,
    pub catch_ups: CatchUps,
    pub controls: ClusterControls,
    pub mirrors: Mirrors,
    pub inventory: InventoryEditor,
}

#[derive(Clone)]
pub struct Settings {
    /// How long an agent keeps a cluster's lease without renewing it.
    pub lease: Duration,
    /// How long a device may fail to answer before deploys skip it.
    pub set_aside_after: Duration,
}

impl Rollout {
    pub fn new(engine: &Engine, settings: Settings) -> Self {
        Self {
            leases: Leases {
                engine: engine.clone(),
                duration: settings.lease,
            },
            deploys: Deploys {
                engine: engine.clone(),
                set_aside_after: settings.set_aside_after,
            },
            catch_ups: CatchUps {
                engine: engine.clone(),
            },
            controls: ClusterControls {
                engine: engine.clone(),
            },
            mirrors: Mirrors {
                engine: engine.clone(),
            },
            inventory: InventoryEditor {
                engine: engine.clone(),
            },
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            lease: Duration::from_secs(10),
            set_aside_after: Duration::from_secs(60),
        }
    }
}
